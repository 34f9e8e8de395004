"""Who may ask: this machine's programs and the service's own page, or whoever has the token."""

import ipaddress
import re
import secrets
from collections.abc import Collection, Mapping
from functools import lru_cache

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from driftrec.errors import InputError
from driftrec.serving.refusals import Refusal
from driftrec.serving.web.routing import error_response

SHORTEST_TOKEN = 16
_HOST = re.compile(rb"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to open the service to other machines without a token."""
    if token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise InputError(f"A token is at least {SHORTEST_TOKEN} ASCII characters, without spaces.")
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines could reach --host {host!r}, so it needs a bearer token. "
            "Set DRIFTREC_TOKEN, or give --token-file."
        )


class Guard:
    """Middleware. The `public` paths hold no data, and need no token."""

    def __init__(self, app: ASGIApp, token: str | None, public: Collection[str]) -> None:
        self._app, self._token, self._public = app, token and token.encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(scope, dict(scope["headers"]))
        app = self._app if refusal is None else error_response(refusal)
        return await app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope, headers: Mapping[bytes, bytes]) -> Refusal | None:
        if not self._token:
            # Another site's name can be made to point here, but its pages still send that name.
            if not _names_this_machine(headers.get(b"host", b"")):
                message = "Without a token, the service answers only as localhost or 127.0.0.1."
                return Refusal(403, message, "Host")
        elif scope["path"] not in self._public:
            scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not secrets.compare_digest(
                given.strip(), self._token
            ):
                return Refusal(401, "Send the header Authorization: Bearer TOKEN.", "Authorization")
        if scope["method"] not in ("GET", "HEAD") and _from_another_site(headers):
            return Refusal(403, "Pages of other sites may not write to the service.", "Origin")
        return None


@lru_cache(maxsize=16)
def _names_this_machine(host: bytes) -> bool:
    found = _HOST.fullmatch(host)
    return found is not None and is_loopback((found["six"] or found["name"]).decode())


def _from_another_site(headers: Mapping[bytes, bytes]) -> bool:
    """Browsers set both headers, and older ones only Origin. Other programs set neither."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
