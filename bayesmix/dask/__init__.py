"""Fit and predict on Dask collections. The rows stay on the workers, which run the row pass."""
