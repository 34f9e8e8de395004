import io
import sys
from typing import NamedTuple

import polars as pl
import pytest

from driftrec.cli import main
from tests.conformance import logs
from tests.models.toy import Toy


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, toys):
    """Runs a command in a folder with log.csv, users.csv, items.csv and their `model`."""
    monkeypatch.chdir(tmp_path)
    logs.rated(logs.shop()).write_csv("log.csv")
    logs.rated(logs.shop_later()).write_csv("later.csv")
    logs.shop_users().write_csv("users.csv")
    logs.shop_items().write_csv("items.csv")
    Toy().fit("log.csv", "users.csv", "items.csv").save("model")

    def command(line, *more, terminal=False):
        capsys.readouterr()
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *more])
        return Run(ending.value.code, *capsys.readouterr())

    return command
