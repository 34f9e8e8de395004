"""An explanation, in raw ids and labels."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from driftrec.models.contract import Account
from driftrec.models.ledger import Ledger

_REASONS = {
    "item": pl.String,
    "signal": pl.String,
    "contribution": pl.Float64,
    "evidence": pl.String,
}


@dataclass(frozen=True)
class Explanation:
    """Why a user gets their list.

    `reasons` has a row for each item and signal: rank, item, label (if items have one), score,
    signal, contribution and evidence. An item's contributions add up to its score. `summary` and
    `history` say how the user's taste has moved.
    """

    user: str
    summary: str
    reasons: pl.DataFrame
    history: pl.DataFrame

    @classmethod
    def of(cls, ledger: Ledger, user: str, listed: pl.DataFrame, account: Account) -> Self:
        rows = [(ledger.items.texts[item], *rest) for item, *rest in account.reasons]
        reasons = pl.DataFrame(rows, _REASONS, orient="row")
        shown = [name for name in ("rank", "item", "label", "score") if name in listed.columns]
        table = listed.select(shown).join(reasons, on="item", maintain_order="left_right")
        return cls(user, account.summary, table, account.history)

    def __str__(self) -> str:
        with pl.Config(tbl_rows=-1, tbl_cols=-1, fmt_str_lengths=120, tbl_width_chars=160):
            return f"{self.summary}\n{self.reasons}\n{self.history}"
