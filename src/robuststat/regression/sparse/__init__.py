"""Sparse linear models: the elastic net with its group and fused forms, and subset selection."""
