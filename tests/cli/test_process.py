"""What only a real process shows: imports, signals and pipes."""

import signal
import subprocess
import sys
from subprocess import PIPE

HELP = """
import contextlib, sys
from driftrec.cli import app, main

for command in app.registered_commands:
    with contextlib.suppress(SystemExit):
        main([command.callback.__name__, "--help"])
sys.exit(" ".join({"numpy", "polars", "numba", "rich"} & set(sys.modules)) or 0)
"""

ENDLESS_FIT = """
import sys, time, driftrec
from driftrec.cli import main

def endless(*arguments, **settings):
    try:
        print("started", flush=True)
        time.sleep(60)
    except KeyboardInterrupt:
        {reaction}

driftrec.create = endless
main(["fit", "log.csv", "-o", sys.argv[1]])
"""


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "driftrec evaluate" in done.stdout


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "driftrec", "simulate", "--events", "20000"]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"user,item,time,rating\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c_ends_quietly_even_if_a_library_turns_it_into_an_error(tmp_path):
    for reaction in ("raise", "raise RuntimeError('Query interrupted') from None"):
        command = [sys.executable, "-c", ENDLESS_FIT.format(reaction=reaction), tmp_path / "model"]
        with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, preexec_fn=_listen) as process:
            assert process.stdout.readline() == b"started\n"
            process.send_signal(signal.SIGINT)
            assert (process.wait(), process.stderr.read()) == (130, b"")
        assert not list(tmp_path.iterdir())


def _listen():
    """A test run in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
