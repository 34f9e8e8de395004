"""How a request becomes a call and its result becomes JSON, errors included."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from driftrec.errors import DriftrecError, UnsupportedError
from driftrec.serving.refusals import CODES, Refusal
from driftrec.serving.web.schemas import MOST_BYTES, Id

_JSON = "application/json"
_REPEATABLE = ("allow", "deny", "where")
_ID = TypeAdapter[str](Id)
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("id", _AnyText())


class Direct(APIRoute):
    """A route that gives its parameters `query` and `body` to pydantic whole.

    FastAPI's own handler, which solves each field apart, costs more than making a list does.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        endpoint, hints = self.endpoint, get_type_hints(self.endpoint)
        query, body = hints.get("query"), hints.get("body")
        awaited = inspect.iscoroutinefunction(endpoint)

        async def handle(request: Request) -> Response:
            given: dict[str, Any] = {}
            where = "body"
            try:
                for where, text in request.path_params.items():
                    given[where] = _ID.validate_python(text)
                if query:
                    given["query"] = _from_query(query, request.scope["query_string"])
                if body:
                    where = "body"
                    given["body"] = body.model_validate_json(await _read(request))
            except ValidationError as error:
                raise _refusal(error, where) from None
            result = await (endpoint(**given) if awaited else run_in_threadpool(endpoint, **given))
            return result if isinstance(result, Response) else as_json(result)

        return handle


def as_json(content: object, status: int = 200, headers: Any = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, _JSON)


def error_response(error: Exception) -> Response:
    status, message, field, headers = 500, "The server failed. Its log says why.", None, None
    if isinstance(error, Refusal):
        status, message, field = error.status, str(error), error.field
    elif isinstance(error, DriftrecError):
        status, message = 400 if isinstance(error, UnsupportedError) else 422, str(error)
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers
        message = f"{error.detail}. /openapi.json lists what the service does."
    content = {"error": message, "code": CODES.get(status, "failed"), "field": field}
    return as_json(content, status, headers or _ADVICE.get(status))


def _from_query(model: type[BaseModel], query: bytes) -> BaseModel:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(422, "The query is not UTF-8.", "query") from None
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in _REPEATABLE:
            values.setdefault(name, []).append(value)
        elif name in values:
            raise Refusal(422, f"{name} is given twice.", name)
        else:
            values[name] = value
    return model.model_validate(values)


async def _read(request: Request) -> bytearray:
    # Another site's form cannot send this type.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
        raise Refusal(415, f"Send JSON, with the header Content-Type: {_JSON}.", "Content-Type")
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        async for chunk in request.stream():
            body += chunk
            if max(declared, len(body)) > MOST_BYTES:
                raise Refusal(413, f"A body has at most {MOST_BYTES:,} bytes.", "body")
    except ClientDisconnect:
        raise Refusal(422, "The body was cut short.", "body") from None
    return body


def _refusal(error: ValidationError, whole: str) -> Refusal:
    fault = error.errors(include_url=False, include_input=False)[0]
    steps = fault["loc"]
    if steps and steps[0] in ("attributes", "where"):  # deeper steps name the types that were tried
        steps = steps[:2]
    field = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".") or whole
    unknown = fault["type"] == "extra_forbidden"
    reason = "There is no such field" if unknown else fault["msg"].removeprefix("Value error, ")
    return Refusal(422, f"{field}: {reason.rstrip('.')}.", field)
