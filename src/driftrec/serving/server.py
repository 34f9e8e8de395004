"""Runs the service on a socket until it is told to stop."""

import gc
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path
from types import FrameType

import uvicorn

from driftrec.errors import InputError
from driftrec.progress import notice
from driftrec.serving.beginning import LogReader
from driftrec.serving.keeper import Keeper, Schedule
from driftrec.serving.service import Service
from driftrec.serving.web.app import application
from driftrec.serving.web.guard import check_exposure

_SWITCH_SECONDS = 0.0005  # how long a thread that is back from a kernel may wait for the GIL
_GRACE_SECONDS = 10
_IDLE_SECONDS = 620  # longer than proxies keep a connection, so that none is closed as it is used


def serve(
    model: Path | None,
    state: Path,
    log: LogReader | None,
    address: tuple[str, int],
    token: str | None,
    schedule: Schedule,
) -> None:
    check_exposure(address[0], token)
    with _bound(*address) as listener, closing(Service(state, model, log)) as service:
        service.warm_up()
        with closing(Keeper(service, schedule)) as keeper:
            config = uvicorn.Config(
                application(service, keeper, token),
                ws="none",
                log_level="warning",
                access_log=False,  # it would keep the ids of erased users
                server_header=False,
                proxy_headers=False,
                timeout_keep_alive=_IDLE_SECONDS,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
            sys.setswitchinterval(_SWITCH_SECONDS)
            gc.collect()
            gc.freeze()  # or each full collection would stall the requests
            # uvicorn raises the signal again once it has stopped, and the state is yet to close.
            signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(0))
            listener.listen(config.backlog)
            host, port = listener.getsockname()[:2]
            place = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            accepted = service.journal.accepted
            notice(f"Serving {service.live.model.name} at {place} ({accepted:,} events accepted).")
            _Server(config, keeper).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, keeper: Keeper) -> None:
        super().__init__(config)
        self._keeper = keeper

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._keeper.stopping = True  # requests that wait for a job are answered with 202
        super().handle_exit(sig, frame)


def _bound(host: str, port: int) -> socket.socket:
    """Bound first, so that a taken port is found before the long work of opening the state."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}.") from error
    return listener
