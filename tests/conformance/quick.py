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
    "tf": {"rank": 4, "iterations": 5},
    "timesvd++": {"rank": 4, "epochs": 3},
    "btmf": {"rank": 4, "burn_in": 1, "samples": 2},
    "srec": {},
    "tcars": {},
    "rrn": {"rank": 4, "hidden": 4, "epochs": 1, "batches": 2},
    "deeprec": {"embedding": 4, "hidden": 4, "negatives": 8, "epochs": 2, "batches": 2},
    "gru4rec": {"hidden": 4, "window": 4, "negatives": 8, "epochs": 2, "batches": 2},
}
"""Small, quick settings. Every registered model has a row."""

SIZES = ("rank", "factors", "hidden", "topics", "user_types", "item_types", "types")
"""The settings that say how much a model keeps for each user and item."""

NEURAL = ("rrn", "deeprec", "gru4rec")
"""These are skipped without PyTorch."""

FOLLOW_TASTE = ("drift", "ctf-als", "recent", "neighbours")
"""These promise to prefer what a user has had lately."""
