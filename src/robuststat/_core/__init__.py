"""Compiled kernels. They run without the GIL and return status codes; their callers raise."""
