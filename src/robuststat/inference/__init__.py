"""Coefficients with standard errors: one model from a formula or a design matrix, or many at once."""
