"""Why a request was not carried out, in the terms of HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager

from driftrec.errors import DriftrecError, InputError

CODES = {
    400: "unsupported",
    401: "unauthorized",
    403: "forbidden",
    404: "not found",
    405: "method not allowed",
    409: "conflict",
    413: "too large",
    415: "not json",
    422: "invalid",
    429: "busy",
    500: "failed",
    507: "not stored",
}


class Refusal(DriftrecError):
    """An error with its status and, if one is at fault, the field of the request."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field


@contextmanager
def blaming(field: str, status: int = 422) -> Iterator[None]:
    """Lay the library's complaints about its input on this field."""
    try:
        yield
    except InputError as error:
        raise Refusal(status, str(error), field) from None
