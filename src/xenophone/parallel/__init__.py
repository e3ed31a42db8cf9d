"""Parallel mapping of a function over shards, on threads or on a Dask cluster."""
