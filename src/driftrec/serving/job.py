"""The process that makes the next snapshot, by replay or by a refit, while the server goes on.

It only reads the state, and leaves its files and their catalogue in a work folder.
"""

import os
import signal
import sys
import threading
from pathlib import Path

RESULT = "catalogue.json"
_NICENESS = 10


def command(state: Path, work: Path, position: int, refit: bool) -> list[str]:
    task = "refit" if refit else "snapshot"
    return [sys.executable, "-P", "-m", __name__, str(state), str(work), str(position), task]


def main(state: str, work: str, position: str, task: str) -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server decides, or else its end does
    threading.Thread(target=_end_with_server, daemon=True).start()

    from driftrec.progress import quiet
    from driftrec.serving.snapshots import next_snapshot

    try:
        with quiet():
            catalogue = next_snapshot(Path(state), Path(work), int(position), task == "refit")
        (Path(work) / RESULT).write_text(catalogue.model_dump_json())
    except Exception as error:
        print(str(error) or type(error).__name__, flush=True)
        os._exit(1)
    os._exit(0)


def _end_with_server() -> None:
    """The server holds the other end of standard input for as long as it lives."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
