"""How the conformance suite runs each model."""

SETTINGS = {
    "drift": {},
    "ctf-als": {},
    "popular": {},
    "recent": {},
    "neighbours": {},
    "eupd-ctf2": {"iterations": 30},
    "eupd-ctf1": {"iterations": 30},
    "upd-ctf": {"iterations": 30},
    "rt": {},
    "item-mean": {},
    "tf": {},
    "timesvd++": {},
    "btmf": {},
    "srec": {},
    "tcars": {},
    "rrn": {},
    "deeprec": {},
    "gru4rec": {},
}
"""Small, quick settings. Every registered model has a row."""

SIZES = ("rank", "factors", "hidden", "topics", "user_types", "item_types", "types")
"""The settings that say how much a model keeps for each user and item."""

NEURAL = ("rrn", "deeprec", "gru4rec")
"""These are skipped without PyTorch."""

FOLLOW_TASTE = ("drift", "ctf-als", "recent", "neighbours")
"""These promise to prefer what a user has had lately."""
