import numpy as np
import pytest

from driftrec.errors import InputError
from driftrec.models.item_mean import ItemMean
from driftrec.models.ratings import Scale, least_liked


@pytest.mark.parametrize(
    ("ratings", "scale", "liked"),
    [
        ([1, 2, 3, 4, 5] * 10, "1..5", 4),
        ([1, 2, 3] * 20, "1..3", 3),
        ([3, 4, 5] * 20, "1..5", 4),
        ([2, 4], "1..5", 4),
        ([1, 2.5, 3, 4.5, 5], "0.5..5 by 0.5", 4),
        ([0, 3, 7, 10], "0..10", 7),
        ([0, 1], "0..1", 1),
        ([-1, 1], "-1..1 by 2", 1),
        ([20, 40, 100], "20..100 by 20", 80),
        (np.float32([0.1, 0.2, 0.7, 1]), "0.1..1 by 0.1", 0.8),
    ],
)
def test_the_scale_of_a_log(ratings, scale, liked):
    ratings = np.array(ratings, float)
    found = Scale.of(ratings)
    assert str(found) == scale
    assert Scale.parse(scale) == found
    np.testing.assert_allclose(found.values[found.levels(ratings)], ratings, rtol=1e-6)
    assert least_liked(ratings) == liked


@pytest.mark.parametrize("stray", [99, 3.7, np.pi])
def test_a_stray_rating_is_named_and_does_not_stretch_the_scale(stray):
    with pytest.raises(InputError, match=f"the rarest is {stray:g}"):
        Scale.of(np.array([1, 2, 3, 4, 5] * 20 + [stray]))


@pytest.mark.parametrize("given", ["1..5", "1-5", " 1 to 5 ", "1..5 by 1", (1, 5), [1.0, 5.0, 1]])
def test_ways_to_write_a_scale(given):
    assert ItemMean(scale=given).settings.scale == "1..5"


@pytest.mark.parametrize("given", ["5..1", "1..1", "1..5 by 3", "1..5 by 0", "0..1000", "stars", 5])
def test_what_is_no_scale(given):
    with pytest.raises(InputError, match="lowest and highest"):
        ItemMean(scale=given)


def test_a_liking_can_be_moved_but_not_off_the_scale():
    pair = {"user": ["a"], "item": ["x"]}
    assert ItemMean(liked=5).predict(pair)["liking"][0] == pytest.approx(0.2)
    with pytest.raises(InputError, match="liked must be above 1 and at most 5"):
        ItemMean(liked=6).predict(pair)
