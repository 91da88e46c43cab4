"""From batches to a model, on threads or on a Dask cluster."""
