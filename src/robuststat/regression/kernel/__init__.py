"""Kernel ridge regression under the reweighting loop."""
