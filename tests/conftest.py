"""Fixtures for the whole suite."""

import os
import sys
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "needs(*wants): abilities, or tests of a conformance subject"
    )


@pytest.fixture(scope="session")
def data_path():
    """Finds a real log in the folder that DRIFTREC_DATA names, and skips the test without it."""

    def find(name):
        folder = os.environ.get("DRIFTREC_DATA")
        if not folder or not (Path(folder) / name).exists():
            pytest.skip(f"needs {name} in DRIFTREC_DATA")
        return Path(folder) / name

    return find


@pytest.fixture(scope="session")
def cluster():
    """The client of a real scheduler and two one-thread worker processes, on 127.0.0.1."""
    from driftrec.cluster.connection import local_cluster

    with local_cluster(2, 1) as started, started.get_client() as client:
        yield client


@pytest.fixture
def toys(monkeypatch):
    """Registers the models of `tests/models/toy.py`, so that they can be named and loaded."""
    from driftrec.models import registry
    from tests.models import toy

    monkeypatch.setitem(sys.modules, "driftrec.models.toy", toy)
    for kind in (toy.Toy, toy.Flat, toy.Shortlist):
        monkeypatch.setitem(registry._CLASSES, kind.name, f"toy.{kind.__name__}")
