"""Outlier rules, and the summaries that rest on them."""
