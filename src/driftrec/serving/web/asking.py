"""The endpoints that put a question to the model."""

from typing import Annotated, Any, NamedTuple

import polars as pl
from fastapi import FastAPI, Query

from driftrec.data.attributes import Attributes
from driftrec.errors import UnsupportedError
from driftrec.serving.history import by_period, found_items, found_users
from driftrec.serving.live import Live, Wish
from driftrec.serving.refusals import Refusal, blaming
from driftrec.serving.service import Service
from driftrec.serving.web import answers, schemas
from driftrec.serving.web.batcher import Batcher

Listed = list[dict[str, Any]]
_USERS_AT_ONCE = 32  # a large batch takes turns with the other requests


class Order(NamedTuple):
    users: list[str]
    wish: Wish
    attributes: Attributes | None = None


class Asking:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._orders = Batcher(self._fill, _USERS_AT_ONCE)

    def close(self) -> None:
        self._orders.close()

    def add_routes(self, app: FastAPI) -> None:
        app.get("/v1/recommendations", response_model=answers.Recommendations)(self.recommend)
        app.post("/v1/recommendations", response_model=answers.RecommendationLists)(self.lists)
        app.post("/v1/predictions", response_model=answers.Predictions)(self.predict)
        app.get("/v1/explanations", response_model=answers.Explanation)(self.explain)
        app.get("/v1/similar", response_model=answers.Items)(self.similar)
        app.get("/v1/history", response_model=answers.History)(self.history)
        app.get("/v1/users")(self.users)
        app.get("/v1/items")(self.items)

    async def recommend(self, query: Annotated[schemas.ListQuery, Query()]) -> Any:
        """One user's best items for now."""
        return (await self._orders.submit(Order([query.user], query.wish()), 1))[0]

    async def lists(self, body: schemas.Lists) -> Any:
        """A list for each of several users, in their order."""
        if len(body.users) * body.k > schemas.MOST_LISTED:
            raise Refusal(422, f"users × k is at most {schemas.MOST_LISTED:,}.", "k")
        live, wish, given, lists = self._service.live, body.wish(), None, []
        if body.attributes is not None:
            if "fold-in" not in live.abilities:
                raise UnsupportedError(f"{live.model.name} cannot place a user from attributes.")
            names = dict.fromkeys(live.ledger.all_meant("user", body.users))
            given = live.attributes("user", list(names), body.attributes)
        for first in range(0, len(body.users), _USERS_AT_ONCE):
            users = body.users[first : first + _USERS_AT_ONCE]
            listed = await self._orders.submit(Order(users, wish, given), len(users))
            lists += [{"user": user, **one} for user, one in zip(users, listed, strict=True)]
        return {"lists": lists}

    def predict(self, body: schemas.Pairs) -> Any:
        """The ratings that users would give items, at each pair's time or now."""
        live = self._service.live
        with live.lock:
            return {"predictions": _predicted(live, body.pairs).to_dicts()}

    def explain(self, query: Annotated[schemas.ListQuery, Query()]) -> Any:
        """A user's list with its reasons, and how their taste has moved. It names nobody else."""
        live, wish = self._service.live, query.wish()
        with live.lock:
            live.filters(wish)  # names the field at fault
            told = live.model.explain(query.user, **{**wish._asdict(), "where": dict(wish.where)})
        reasons = pl.struct("signal", "contribution", "evidence").alias("reasons")
        about = pl.selectors.by_name("label", "score", require_all=False).first()
        items = told.reasons.group_by("item", maintain_order=True).agg(about, reasons).to_dicts()
        history = told.history.to_dicts()
        return {"user": told.user, "summary": told.summary, "items": items, "history": history}

    def similar(self, query: Annotated[schemas.SimilarQuery, Query()]) -> Any:
        """The items most like an item."""
        live = self._service.live
        with live.lock, blaming("item", 404):
            return {"items": live.model.similar(query.item, k=query.k).drop("rank").to_dicts()}

    def history(self, query: Annotated[schemas.UserQuery, Query()]) -> Any:
        """A user's events by period, with the items that they had most."""
        service = self._service
        periods = by_period(service.folder.path, service.live, query.user)
        complete = service.journal.catalogue.training is not None
        return {"user": query.user, "complete": complete, "periods": periods}

    def users(self, query: Annotated[schemas.Search, Query()]) -> dict[str, Listed]:
        """The most active users whose id holds a text."""
        return {"users": found_users(self._service.live, query.search, query.k)}

    def items(self, query: Annotated[schemas.Search, Query()]) -> dict[str, Listed]:
        """The most popular items whose id or label holds a text."""
        return {"items": found_items(self._service.live, query.search, query.k)}

    def _fill(self, orders: list[Order]) -> list[Listed | Exception]:
        alike: dict[tuple[Wish, int], list[int]] = {}
        for place, order in enumerate(orders):
            alike.setdefault((order.wish, id(order.attributes)), []).append(place)
        filled: dict[int, Listed | Exception] = {}
        for places in alike.values():
            users = [user for place in places for user in orders[place].users]
            try:
                lists = iter(self._service.live.lists(users, *orders[places[0]][1:]))
                filled |= {place: [next(lists) for _ in orders[place].users] for place in places}
            except Exception as error:
                filled |= dict.fromkeys(places, error)
        return [filled[place] for place in range(len(orders))]


def _predicted(live: Live, pairs: list[schemas.Pair]) -> pl.DataFrame:
    clock, ticks = live.ledger.clock, []
    for place, pair in enumerate(pairs):
        with blaming(f"pairs[{place}].time"):
            ticks.append(live.ledger.now if pair.time is None else clock.tick(pair.time))
    rows = [
        (None, live.meant("user", pair.user), live.meant("item", pair.item), tick, None, None)
        for pair, tick in zip(pairs, ticks, strict=True)
    ]
    return live.model.predict(live.log(rows))
