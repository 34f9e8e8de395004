"""What people call their columns, in any case and spelling."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

ROLES = ("user", "item", "time", "rating", "count")
SIDES, NEEDED = ROLES[:2], ROLES[:3]

SURE, LIKELY, POSSIBLE = 3, 2, 1
"""How well a name fits a role. A column is chosen only if no other fits as well."""

_ID = "id|ids|idx|uid|uuid|guid|no|nr|num|number|code|key|ref|identifier|sku|hash"
_OWNERS = {
    "user": "user|usr|customer|cust|client|member|household|visitor|shopper|buyer|account|consumer"
    "|subscriber|reviewer|listener|viewer|reader|player|patron|person|profile|student|guest"
    "|kunden?|cliente|usuario|utilisateur",
    "item": "item|product|prod|article|stock|sku|goods|movie|film|book|song|track|artist|album|game"
    "|video|content|business|venue|listing|recipe|course|anime|news|parent"
    "|artikel|produkt|producto|produit",
}
_ALONE = {"user": "uid|userpseudoid", "item": "iid|(parent)?asin|isbn1?[03]?|lineitemsku"}
_POSSIBLE = {
    "user": "e?mail(address)?|session(id)?|login",
    "item": "title|ean|upc|gtin|barcode|url|variant(id)?",
    "time": "period|week|day|month|quarter|year|step|t|when|epoch",
    "rating": "score|grade",
    "count": "units|plays|views|clicks",
}
_AMOUNTS = {
    "rating": r"(user|item|movie|book|product|review|star)?(ratings?|stars?)(value|score)?"
    "|overall|reviewscore|bewertung",
    "count": r"(order|item|lineitem|product|sales|unit)?(quantity|qty)(ordered|sold|purchased)?"
    "|(play|event|view|click|listen|purchase)?(count|cnt)|unitssold|menge|anzahl|cantidad|quantite",
}
_TIME = re.compile(
    r"(date|time|timestamp|datum|zeit|fecha)( ?(utc|gmt|ms|s|ns|us|unix|iso|local|key))?$"
    r"|^(date|time|timestamp)\b|\b(ts|dt|dat|tstamp|zeitstempel)\b|(ed| )at$|ed on$|^created$"
)
# Dates that describe a user or an item, and lengths of time.
_NOT_WHEN = re.compile(
    "birth|sign ?up|regist|join|release|publi|expir|zone|spent|dwell|life|run ?time|play ?time"
    "|(lead|watch|read|load|response) ?time|duration|elapsed|candidate|update$|validate"
)


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as lower-case words, without RecBole's type or a remark in brackets.

    >>> words("CustomerID:token"), words("Order_Date (UTC)")
    ('customer id', 'order date')
    """
    name = re.sub(r":(token|float)(_seq)?$|(?<=.)[(\[].*", "", name.strip()[:100])
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no ")
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", bare.casefold()))


def key(name: str) -> str:
    return words(name).replace(" ", "")


@lru_cache(maxsize=4096)
def fit(name: str, role: str) -> int:
    """How well a column's name fits a role, or 0."""
    joined = key(name)
    if role in _OWNERS:
        owner = _OWNERS[role]
        if re.fullmatch(f"({owner})({_ID})?|({_ID})({owner})|{_ALONE[role]}", joined):
            return POSSIBLE if re.match("stock$|parent(?!asin)", joined) else SURE
        if re.fullmatch(f"({owner})(name|title|e?mail)|.+({owner})({_ID})", joined):
            return LIKELY
    elif role == "time":
        if _TIME.search(words(name)) and not _NOT_WHEN.search(words(name)):
            return SURE
    elif re.fullmatch(_AMOUNTS[role], joined):
        return SURE
    return POSSIBLE if re.fullmatch(f"({_POSSIBLE[role]})({_ID})?", joined) else 0


def best_fitting(names: Iterable[str], role: str) -> list[str]:
    """The names that fit a role best. `product_id` beats `product`, which only names the same."""
    fits = {name: fit(name, role) for name in names}
    best = [name for name, level in fits.items() if level and level == max(fits.values())]
    if role not in _OWNERS:
        return best
    stems = {found[1] for name in best if (found := re.fullmatch(f"(.+?)(?:{_ID})", key(name)))}
    return [name for name in best if key(name) not in stems]


def is_code(name: str) -> bool:
    """Whether a column's numbers are labels rather than amounts."""
    return bool(re.search(r"\b(id|code|zip|zipcode|postcode|sku|phone|isbn|ean)$", words(name)))
