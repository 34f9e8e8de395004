"""The errors that driftrec raises on purpose. Each message names the cause and what to change."""


class DriftrecError(Exception):
    """Something the caller can put right. The command prints the message and exits with 2."""


class InputError(DriftrecError, ValueError):
    """A file, a value or a setting cannot be used as given."""


class TooLargeError(InputError):
    """The input is past a stated limit, or the job would not fit in memory."""


class ModelFileError(InputError):
    """A model file is missing, damaged, foreign or from a later release."""


class UnsupportedError(DriftrecError):
    """The model lacks the ability that was asked for, or has not been fitted."""


class ClusterError(DriftrecError):
    """A Dask cluster cannot be reached, has no worker that fits, or keeps losing workers."""
