"""Runs each case on every registered model that has the ability in question.

A case takes `subject`, and may be marked `@needs("update")`. `pytest -k NAME` runs one model.
"""

import re
from importlib.util import find_spec

import pytest

from driftrec.models.registry import model_names
from tests.conformance.quick import NEURAL
from tests.conformance.subject import Subject


def pytest_generate_tests(metafunc):
    if "subject" in metafunc.fixturenames:
        wants = [want for mark in metafunc.definition.iter_markers("needs") for want in mark.args]
        cases = [
            pytest.param(Subject(name), id=name, marks=_marks(name))
            for name in _chosen(metafunc.config)
            if Subject(name).offers(wants)
        ]
        metafunc.parametrize("subject", cases)


@pytest.fixture(scope="session")
def subjects(request):
    """Every model in this run, for fixtures that serve them all at once."""
    return [Subject(name) for name in _chosen(request.config) if not _marks(name)]


def _chosen(config):
    """`-k` matches parts of words, so by itself `-k tf` would also run `ctf-als`."""
    words = re.findall(r"[^\s()]+", config.option.keyword)
    named = [name for name in model_names() if name in words]
    return named if named and "not" not in words else model_names()


def _marks(name):
    missing = name in NEURAL and find_spec("torch") is None
    return [pytest.mark.skip(reason="needs the extra `torch`")] if missing else []
