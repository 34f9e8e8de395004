"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from driftrec import __version__
from driftrec.errors import DriftrecError
from driftrec.serving.keeper import Keeper
from driftrec.serving.service import Service
from driftrec.serving.web import answers
from driftrec.serving.web.asking import Asking
from driftrec.serving.web.changing import Changing
from driftrec.serving.web.guard import Guard
from driftrec.serving.web.metrics import Figures, Timing
from driftrec.serving.web.routing import Direct, error_response

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_REFUSED: dict[int | str, Any] = {
    "4XX": {"model": answers.Error, "description": "Refused. Nothing has changed."},
    507: {"model": answers.Error, "description": "The disk did not take it."},
}


def application(service: Service, keeper: Keeper, token: str | None = None) -> FastAPI:
    asking, changing = Asking(service), Changing(service, keeper)
    figures = Figures(service, keeper)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        asking.close()
        changing.close()

    app = FastAPI(
        title="driftrec",
        summary="Each user's best items for now, from a model that learns from each event.",
        version=__version__,
        lifespan=lifespan,
        responses=_REFUSED,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,  # both of FastAPI's viewers load their scripts from another site
        redoc_url=None,
    )
    app.router.route_class = Direct
    asking.add_routes(app)
    changing.add_routes(app)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Answers whenever the service is up."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def metrics() -> Response:
        """Figures for Prometheus."""
        return Response(generate_latest(figures.registry), media_type=CONTENT_TYPE_LATEST)

    async def page(request: Request) -> Response:
        name, kind = _PAGE[request.scope["path"]]
        content = (files(__package__) / "page" / name).read_bytes()
        return Response(content, headers={"Content-Security-Policy": _POLICY}, media_type=kind)

    async def refuse(request: Request, error: Exception) -> Response:
        return error_response(error)

    for path in _PAGE:
        app.add_route(path, page, include_in_schema=False)
    for kind in (DriftrecError, HTTPException, Exception):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guard, token=token, public={"/healthz", *_PAGE})
    app.add_middleware(Timing, registry=figures.registry)
    if token:
        description = app.openapi()  # which FastAPI keeps
        bearer = {"type": "http", "scheme": "bearer"}
        description["components"]["securitySchemes"] = {"token": bearer}
        description["security"], description["paths"]["/healthz"]["get"]["security"] = (
            [{"token": []}],
            [],
        )
    return app
