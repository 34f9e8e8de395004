"""How long each command takes, from the start of its process to the end.

python -m benchmarks.commands [EVENTS]

It starts with an empty cache of kernels, so the first demo includes compiling them.
"""

import os
import subprocess
import sys
import tempfile

from benchmarks.common import best_time, hardware, print_table
from driftrec.cli import app

QUICK, SLOW = 3, 1  # repeats


def main(events: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/kernels"}

        def seconds(line: str, repeats: int) -> float:
            command = [sys.executable, "-m", "driftrec", *line.split()]
            options = {"cwd": folder, "env": environment, "capture_output": True}
            return best_time(lambda: subprocess.run(command, check=True, **options), repeats)

        names = (command.callback.__name__ for command in app.registered_commands)
        times = {"--help, of the slowest command": max(seconds(f"{n} -h", 2) for n in names)}
        times["demo, with compiling"] = seconds("demo", SLOW)
        for line, repeats in [
            ("demo", SLOW),
            (f"simulate -o log.csv --events {events}", SLOW),
            ("inspect log.csv", 2),
            ("fit log.csv -o model", 2),
            ("recommend model -o lists.csv", 2),
            ("recommend model --user stranger", QUICK),
            ("evaluate log.csv", SLOW),
        ]:
            times[line] = seconds(line, repeats)
    print_table(({"command": line, "seconds": took} for line, took in times.items()), hardware())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
