"""Deals the events that a team has read, so that each member holds all those of its own users."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from driftrec.data.attributes import ID, Attributes
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Longs, offsets
from driftrec.kernels.grouping import picked, tallies
from driftrec.kernels.team import Team, TooFewUsersError

_SAMPLED_IDS = 4096


def dealt(log: EventLog, team: Team) -> EventLog:
    """This member's users' events, in no order, with the whole catalogue.

    Members own consecutive ranges of the users in text order, with about as many events each. Users
    who have only attributes are numbered after all others, so the last member has them.
    """
    if team.size == 1:
        return log
    items, recoded = Ids.merged(team.gather(log.items.column))
    item = picked(recoded[team.member], log.item)

    counts = tallies(log.user, len(log.users))
    order = log.users.column.arg_sort().to_numpy()
    order = order[counts[order] > 0]
    texts = log.users.column.gather(order)
    limits = _limits(texts, counts[order], team)
    borders = np.array([0, *texts.search_sorted(limits, "left"), len(texts)])
    ranges = [texts[first:stop] for first, stop in pairwise(borders)]
    users, recoded = Ids.merged(team.exchange(ranges))
    first_numbers = team.borders(len(users))
    numbers = np.zeros(len(counts), np.int32)
    own_first = np.int32(first_numbers[team.member])
    numbers[order] = np.concatenate(team.exchange([codes + own_first for codes in recoded]))

    given = {
        name: v for name in ("time", "rating", "count") if (v := getattr(log, name)) is not None
    }
    user, item, *columns = team.deal(
        first_numbers, picked(numbers, log.user), item, *given.values()
    )
    user -= own_first
    arrived: dict[str, Any] = dict(zip(given, columns, strict=True))
    return replace(
        log,
        users=users,
        items=items,
        user=user,
        item=item,
        team=team,
        user_attributes=log.user_attributes and _own_rows(log.user_attributes, users, limits, team),
        **arrived,
    )


def _limits(texts: pl.Series, counts: Longs, team: Team) -> pl.Series:
    """The first user of each member but the first, from a sample of everyone's users in order."""
    sampled: Codes = np.arange(0, len(texts), len(texts) // _SAMPLED_IDS + 1, dtype=np.int32)
    weights = np.diff(offsets(counts)[np.append(sampled, len(texts))])
    sample = pl.DataFrame({"text": texts.gather(sampled), "events": weights})
    sample = pl.concat(team.gather(sample)).group_by("text").sum().sort("text")
    if len(sample) < team.size:
        raise TooFewUsersError(len(sample))
    before, members = offsets(sample["events"].to_numpy()), np.arange(1, team.size)
    middles = (before[:-1] + before[1:]) / 2
    places = np.searchsorted(middles, before[-1] * members / team.size)
    # However uneven the users are, every member gets one.
    spare = np.maximum.accumulate(places - members).clip(0, len(sample) - team.size)
    return sample["text"].gather(spare + members)


def _own_rows(attributes: Attributes, users: Ids, limits: pl.Series, team: Team) -> Attributes:
    in_range = attributes.table.filter(limits.search_sorted(attributes.ids, "right") == team.member)
    active = in_range[ID].is_in(users.column.implode())
    idle = team.exchange([in_range.clear()] * (team.size - 1) + [in_range.filter(~active)])
    return Attributes(pl.concat([in_range.filter(active), *idle]))
