"""Summaries of Dask arrays and frames. Nothing imports this until it is given one."""
