"""Serving the files of a web page, and turning a route's failures into error replies."""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from prudent.core.errors import PrudentError
from prudent.server.guards import FaultError, fault_for, invalid

_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def add_page(app: FastAPI, page: str, *others: str) -> None:
    """Serve a page at `/`. A further HTML file among the others is served without its suffix."""
    for name in (page, *others, "common.js", "page.css"):
        file = Path(__file__).with_name("static") / name
        route = _constant(file.read_bytes(), _KINDS[file.suffix])
        app.add_route(
            "/" if name == page else f"/{name.removesuffix('.html')}",
            route,
            include_in_schema=False,
        )
    for error in (FaultError, PrudentError, RequestValidationError, HTTPException):
        app.add_exception_handler(error, _explain)


def _constant(content: bytes, kind: str) -> Callable[[Request], Response]:
    return lambda _: Response(content, headers=_HEADERS, media_type=kind)


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = max(error.errors(), key=lambda found: len(found["loc"]))
        where = "" if first["type"] == "json_invalid" else ".".join(map(str, first["loc"][1:]))
        said = f"{where or 'the body, sent as application/json'}: {first['msg']}"
        return invalid(said, where or None).response()
    if isinstance(error, HTTPException):
        said = error.detail + "; /docs lists the routes" * (error.status_code == 404)
        response = FaultError(error.status_code, "invalid_request", said).response()
        response.headers.update(error.headers or {})
        return response
    return fault_for(error).response()
