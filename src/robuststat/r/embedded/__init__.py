"""The rpy2 transport. Importing a module here loads R, so only the launcher does."""
