"""What an update must change, and at once."""

import polars as pl

from tests.conformance import logs
from tests.conformance.subject import assert_sound, everything, listed, needs

pytestmark = needs("update")

FIVE = [("u9", "e", 0), ("u3", "b", 1), ("u5", "d", 2), ("u9", "a", 3), ("u3", "c", 4)]


def scores(model, user, **options):
    return everything(model, user, **options).sort("item")["score"].to_list()


def test_five_events_and_one_more_are_six(subject):
    def starred(rows, stars):
        log = logs.events(rows)
        return log.with_columns(rating=pl.Series(stars)) if subject.can("predict") else log

    model = subject.fit(starred(FIVE, [1, 2, 3, 4, 5]))
    before = scores(model, "u9", at=logs.day(5))
    model.update(starred([("u9", "b", 5)], [5]))
    assert model.describe()["events"] == 6
    assert set(listed(model, "u9", seen="exclude")) == {"c", "d"}
    assert scores(model, "u9") != before
    # The first five still count: another past gives other scores after the same update.
    other = subject.fit(starred([("u9", "c", 0), *FIVE[1:4], ("u3", "e", 4)], [1, 2, 3, 4, 5]))
    assert scores(other.update(starred([("u9", "b", 5)], [5])), "u9") != scores(model, "u9")


def test_a_new_user_and_a_new_item_are_usable_at_once(subject):
    model = subject.fit_shop().update(subject.log(logs.shop_later()))
    lists = everything(model, ["new", "u50"])
    assert_sound(lists)
    assert not lists["cold"].any()
    assert lists.filter(item="novel")["user"].to_list() == ["new", "u50"]
    assert "i71" not in listed(model, "new", seen="exclude")
    assert listed(model, "nobody", allow=["novel"]) == ["novel"]


def test_a_new_attribute_value_is_usable_at_once(subject):
    users = pl.DataFrame({"user": ["new", "absent"], "town": ["Hull", "Hull"]})
    items = pl.DataFrame({"item": ["novel"], "name": ["A novel"], "aisle": ["books"]})
    model = subject.fit_shop().update(subject.log(logs.shop_later()), users, items)
    lists = model.recommend(["new", "absent"], where={"aisle": "books"})
    assert_sound(lists)
    assert lists.select("user", "label").rows() == [("new", "A novel"), ("absent", "A novel")]


def test_attributes_alone_are_an_update(subject):
    model = subject.fit_shop().update(users=pl.DataFrame({"user": ["absent"], "age": [30]}))
    assert "absent" in model.recommend()["user"]
    assert model.describe()["events"] == len(logs.shop())


def test_a_late_event_is_taken(subject):
    model = subject.fit_shop()
    before, item = scores(model, "u52"), listed(model, "u52", seen="exclude")[-1]
    model.update(subject.log(logs.events([("u52", item, 50)])))
    assert (model.describe()["events"], model.describe()["now"]) == (261, "2024-02-25")
    assert item not in listed(model, "u52", seen="exclude")
    assert scores(model, "u52") != before


def test_an_update_after_a_real_gap_gives_no_nan(subject):
    later = logs.shop_later().with_columns(pl.col("time") + 100 * 365 * logs.DAY)
    lists = everything(subject.fit_shop(horizon="1h").update(subject.log(later)))
    assert_sound(lists)
    assert len(lists) == 16 * (logs.SHOP_ITEMS + 1)
