"""A small log, models of it, and services that run inside the test's own process."""

from contextlib import ExitStack, closing
from functools import cache

import pytest

pytest.importorskip("fastapi")

from fastapi.testclient import TestClient

import driftrec as dr
from driftrec.serving.keeper import Keeper, Schedule
from driftrec.serving.service import Service
from driftrec.serving.web.app import application
from tests.conformance.quick import SETTINGS


@pytest.fixture(scope="session")
def log():
    return dr.simulate(1500, users=30, items=60)


@pytest.fixture(scope="session")
def model_file(log, tmp_path_factory):
    @cache
    def fitted(name="drift"):
        path = tmp_path_factory.mktemp("models") / "model.driftrec"
        dr.create(name, **SETTINGS[name]).fit(log).save(path)
        return path

    return fitted


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def start(log, model_file, state):
    """Starts a service, after stopping the last. The client has it as `service` and `keeper`."""
    with ExitStack() as running:

        def started(model="drift", *, refits=False, token=None, folder=state, **schedule):
            running.close()
            path = model_file(model) if isinstance(model, str) else model
            training = log if refits is True else refits
            service = Service(folder, path, (lambda ledger: training) if refits else None)
            running.enter_context(closing(service))
            keeper = running.enter_context(closing(Keeper(service, Schedule(**schedule))))
            app = application(service, keeper, token)
            client = running.enter_context(TestClient(app, "http://127.0.0.1:8000"))
            client.service, client.keeper = service, keeper
            return client

        yield started
