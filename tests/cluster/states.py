"""Compares what two models have learned."""

import numpy as np


def assert_same(one, other, path=""):
    """Equal but for the last bits of sums, which members add in another order."""
    if isinstance(one, dict):
        assert one.keys() == other.keys(), path
        if "columns" in one:  # the order of a table of attributes means nothing
            rows = ([*zip(*(c[2] for c in s["columns"]), strict=True)] for s in (one, other))
            assert sorted(next(rows)) == sorted(next(rows)), path
            return
        for key in one:
            assert_same(one[key], other[key], f"{path}/{key}")
    elif isinstance(one, np.ndarray):
        assert (one.shape, one.dtype) == (other.shape, other.dtype), path
        if one.dtype.kind == "f":
            np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-6, err_msg=path)
        else:
            np.testing.assert_array_equal(one, other, err_msg=path)
    else:
        assert one == other, path
