"""Starts a server on loopback as a process of its own, for the service's benchmarks and tests."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx


class Server:
    """Runs `python -m MODULE ARGUMENTS...` until it has said where it listens."""

    def __init__(self, *arguments: object, module: str = "driftrec") -> None:
        self._output = tempfile.NamedTemporaryFile("w+")  # noqa: SIM115
        command = [sys.executable, "-m", module, *map(str, arguments)]
        self.process = subprocess.Popen(command, stderr=self._output)
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", self.output)):
            if self.process.poll() is not None:
                raise RuntimeError(self.output)
            time.sleep(0.02)
        self.url = found[0]
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    @classmethod
    def of(cls, model: Path, state: Path, *options: object) -> "Server":
        return cls("serve", model, "--state", state, "--port", 0, *options)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *error: object) -> None:
        self.client.close()
        self.process.terminate()
        self.process.wait()
        self._output.close()

    @property
    def output(self) -> str:
        return Path(self._output.name).read_text()

    def status(self) -> dict:
        return self.client.get("/v1/status").raise_for_status().json()
