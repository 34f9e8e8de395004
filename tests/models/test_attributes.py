"""Attributes in a fitted model: updates, filters, labels and erasure."""

import pytest

import driftrec as dr

LOG = dr.simulate(1500, users=30, items=60).to_frame()


def test_forget_leaves_no_value_that_only_that_user_had(tmp_path):
    users = {"user": ["u01", "u02"], "email": ["ann@example.org", "bob@example.org"]}
    model = dr.Drift(cuts=0).fit(LOG, users)
    model.forget("u01")
    model.save(path := tmp_path / "model.driftrec")
    assert [name in path.read_bytes() for name in (b"ann@", b"bob@")] == [False, True]
