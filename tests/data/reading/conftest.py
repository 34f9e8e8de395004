import pytest

from driftrec.data.reading import delimited, frames


@pytest.fixture(params=["short", "long"])
def either_length(request, monkeypatch):
    """Runs a test again with its small file read as a long one is: parsed on a guess."""
    if request.param == "long":
        monkeypatch.setattr(delimited, "_WORTH_A_GUESS", 0)
        monkeypatch.setattr(frames, "_WORTH_ARROW", 0)
