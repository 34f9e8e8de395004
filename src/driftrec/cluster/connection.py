"""From `--cluster` to a client whose workers can run this release."""

import logging
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from driftrec import __version__
from driftrec.errors import ClusterError, InputError, UnsupportedError
from driftrec.kernels.executor import Threads
from driftrec.progress import notice

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

Cluster: TypeAlias = "str | Client"
"""A scheduler's address, "local" for processes on this machine, or a Dask client."""

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 60.0


@contextmanager
def connect(cluster: Cluster, threads: int | None = None) -> Iterator["Client"]:
    """A client of this cluster. What is started here ends here, and a given client stays open.

    "local" starts a worker for each core, or for each `threads` cores.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise UnsupportedError(
            'A cluster needs the extra cluster: pip install ".[cluster]" in a clone of driftrec.'
        ) from error

    with ExitStack() as started:
        if isinstance(cluster, Client):
            client = cluster
        elif not isinstance(cluster, str):
            raise InputError(f'A cluster is an address, "local" or a Dask Client, not {cluster!r}.')
        else:
            target = cluster.strip()
            if target.lower() == "local":
                each = Threads(1 if threads is None else threads).count
                try:
                    target = started.enter_context(
                        local_cluster(Threads().count // each or 1, each)
                    )
                except RuntimeError as error:
                    raise ClusterError(
                        "The local workers did not start. Each begins by importing the main "
                        'script, so put its work under `if __name__ == "__main__":`.'
                    ) from error
            client = _reach(target, cluster)
            started.callback(client.close)
        workers(client)
        yield client


def _reach(target: "str | LocalCluster", name: str) -> "Client":
    """In a thread, as Dask waits for ever on a port that is open but silent, like a dashboard's."""
    from distributed import Client

    options = {"timeout": _SECONDS_TO_CONNECT, "set_as_default": False}
    pool = ThreadPool(1)
    try:
        client: Client = pool.apply_async(Client, [target], options).get(1.5 * _SECONDS_TO_CONNECT)
    except (multiprocessing.TimeoutError, TypeError) as error:  # the second from a worker's port
        raise ClusterError(
            f"What answers at {name!r} is no Dask scheduler. A scheduler's port is usually 8786, "
            "and its dashboard's 8787."
        ) from error
    except (OSError, ValueError) as error:
        raise ClusterError(f"No Dask scheduler answers at {name!r}: {error}") from error
    finally:
        pool.terminate()
    return client


def workers(client: "Client", hoped_for: int = 1, patience: float = 0.0) -> list[str]:
    """The addresses of the workers. It waits `patience` seconds for so many, and longer for one."""
    if client.status != "running":
        raise ClusterError("The connection to the Dask cluster is closed.")
    start = time.monotonic()
    if not client.nthreads():
        notice("Waiting for the Dask cluster to have a worker.")
    while len(found := sorted(client.nthreads())) < hoped_for:
        if time.monotonic() - start >= (patience if found else _SECONDS_FOR_A_WORKER):
            break
        time.sleep(0.1)
    if not found:
        raise ClusterError(
            f"The Dask cluster has had no worker for {_SECONDS_FOR_A_WORKER:.0f} seconds. "
            "Start some with `dask worker ADDRESS`."
        )

    def release() -> str | None:  # a local function travels whole, and needs no driftrec there
        try:
            from driftrec import __version__
        except ImportError:
            return None
        return __version__

    for address, theirs in client.run(release, workers=found, on_error="ignore").items():
        if theirs != __version__:
            has = f"driftrec {theirs}" if theirs else "no driftrec"
            raise ClusterError(f"The worker at {address} has {has}. Install {__version__} there.")
    return found


def check_shared(client: "Client", folder: Path) -> None:
    """Refuse, before any long work, a folder that is not the same one on every worker."""
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".") as mark:
        for address, sees in client.run(os.path.exists, mark.name, on_error="ignore").items():
            if not sees:
                raise ClusterError(
                    f"The worker at {address} does not see {folder}. Workers write their own "
                    "shards, so give -o a place on a file system that they all share."
                )


def local_cluster(count: int, threads: int, encrypted: bool = True) -> "LocalCluster":
    """A scheduler and worker processes on 127.0.0.1. Encrypted, only this process can use them."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=count,
        threads_per_worker=threads,
        host="127.0.0.1",
        # A scheduler runs any code that it is sent, so other accounts here must be kept out.
        security=encrypted or None,
        dashboard_address="127.0.0.1:0",  # its health page is served even with no dashboard
        scheduler_kwargs={"dashboard": False},
        config={"distributed.worker.profile.enabled": False},  # which only a dashboard shows
        memory_limit=0,  # a fit checks its own memory, and none of it could be spilled
        env={"POLARS_MAX_THREADS": str(threads)},
        # A terminal sends Ctrl-C to the workers too, which would each print a traceback.
        preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
        silence_logs=logging.CRITICAL,
    )
