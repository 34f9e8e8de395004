import numpy as np
import pytest

from driftrec.kernels.team import Guests
from tests.teams import together

BORDERS = {1: [0, 50], 2: [0, 20, 50], 4: [0, 7, 7, 30, 50]}


@pytest.mark.parametrize("size", BORDERS)
def test_dealt_rows_reach_their_owner_in_order(size):
    keys = np.random.default_rng(0).integers(50, size=300)
    borders = np.array(BORDERS[size])

    def job(executor):
        rows = np.array_split(np.arange(300), size)[executor.team.member]
        return executor.team.deal(borders, keys[rows], rows)

    for member, (found, rows) in enumerate(together(size, job)):
        expected = np.flatnonzero((keys >= borders[member]) & (keys < borders[member + 1]))
        assert rows.tolist() == expected.tolist()
        assert found.tolist() == keys[expected].tolist()


@pytest.mark.parametrize("size", BORDERS)
def test_guests_are_copies_of_their_owners_rows(size):
    table = np.random.default_rng(0).random((50, 3))

    def job(executor):
        member = executor.team.member
        own = table[BORDERS[size][member] : BORDERS[size][member + 1]]
        wanted = np.random.default_rng(member).integers(50, size=12, dtype=np.int32)
        guests = Guests(executor.team, len(own), wanted)
        copy = np.resize(own, (guests.size, 3))
        guests.refresh(copy)
        assert guests.size <= len(own) + 12
        assert np.array_equal(copy[guests.places(wanted)], table[wanted])
        assert guests.first == BORDERS[size][member]

    together(size, job)
