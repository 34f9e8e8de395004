"""Dask: reaching a cluster, and running a team on its workers. Dask itself is imported on use."""

from driftrec.cluster.connection import Cluster, connect

__all__ = ["Cluster", "connect"]
