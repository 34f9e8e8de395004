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
        ([1, 2, 5, 10] * 50, "1..10", 8),
        (np.repeat([1, 2, 3, 4, 5], [3000, 1000, 700, 300, 1]), "1..5", 4),
        (np.repeat([1, 4, 6, 7, 8, 9, 10], [1, 300, 900, 2000, 900, 60, 1]), "1..10", 8),
        ([0] + [1] * 5000, "0..1", 1),
        ([1, 2, 3, 4, 5] * 10 + [6], "1..6", 5),
        (np.random.default_rng(0).normal(50, 18, 5000).round().clip(0, 100), "0..100", 70),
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


@pytest.mark.parametrize("stray", [3.7, np.pi])
def test_a_stray_rating_is_named_and_does_not_stretch_the_scale(stray):
    with pytest.raises(InputError, match=f"the rarest is {stray:g}"):
        Scale.of(np.array([1, 2, 3, 4, 5] * 20 + [stray]))


@pytest.mark.parametrize("judge", [Scale.of, least_liked])
@pytest.mark.parametrize(
    ("each", "strays"), [(1000, [6]), (1000, [0]), (1000, [7, 7, 12]), (20, [10]), (5, [99])]
)
def test_a_rare_rating_beyond_the_rest_is_named(judge, each, strays):
    with pytest.raises(InputError, match=f"The rating {strays[0]} lies beyond the rest.*scale"):
        judge(np.array([1.0, 2, 3, 4, 5] * each + strays))


def test_a_code_for_no_answer_does_not_stretch_the_scale_however_common():
    with pytest.raises(InputError, match="from 1 to 99"):
        Scale.of(np.array([1.0, 2, 3, 4, 5, 99] * 20))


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
