"""Regression that bad rows cannot ruin."""
