import pytest

from tests.models.toy import Toy


@pytest.fixture
def fits(monkeypatch):
    """Every toy that is fitted, with its log."""
    seen, fit = [], Toy._fit
    monkeypatch.setattr(Toy, "_fit", lambda *call: (seen.append(call[:2]), fit(*call)))
    return seen
