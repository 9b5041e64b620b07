"""The Python half of the R package. Importing it imports no NumPy, which the launcher must load after R."""
