"""Ids come back as the text that they went in as."""

import polars as pl
import pytest

from tests.conformance import logs
from tests.conformance.subject import listed

USERS = ("007", "7", str(2**53 + 1))
ITEMS = ("NA", "null", "0042", "42", str(2**53 + 1))


def assert_unseen(model, users, items):
    """Each user of `logs.small` is left with the two items that they have not had."""
    assert set(model.recommend(seen="allow")["user"]) == set(map(str, users))
    for n, user in enumerate(users):
        unseen = {str(item) for item in items[:n] + items[n + 3 :]}
        assert set(listed(model, [user], seen="exclude")) == unseen


@pytest.mark.parametrize("source", ["frame", "file"])
def test_awkward_ids_survive(subject, source, tmp_path):
    log = subject.log(logs.small(USERS, ITEMS))
    if source == "file":
        log.write_csv(tmp_path / "log.csv")
        log = tmp_path / "log.csv"
    assert_unseen(subject.create().fit(log), USERS, ITEMS)


def test_whole_numbers_past_the_floats_stay_apart(subject):
    users, items = (2**53 + 1, 2**53, 5), (2**53 + 1, 4, 2**53, 0, 2)
    log = logs.small(users, items)
    assert log["user"].dtype == pl.Int64
    assert_unseen(subject.fit(log), users, items)


def test_a_number_finds_the_user_read_from_a_file(subject, tmp_path):
    subject.log(logs.small((7, 12, 3))).write_csv(tmp_path / "log.csv")
    lists = subject.create().fit(tmp_path / "log.csv").recommend([7], seen="exclude")
    assert set(lists.select("user", "item", "cold").rows()) == {
        ("7", "a", False),
        ("7", "c", False),
    }
