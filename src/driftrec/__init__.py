"""A time-aware recommender: each user's best items for now, with reasons."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in `__init__.pyi`. Each is imported on first use, so `--help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
