"""The checks that come before every route, and every failure as an HTTP status."""

import hmac
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prudent.core.errors import InputError, MissingExtraError, PrudentError, UtilityError
from prudent.core.notes import logger
from prudent.core.settings.server import ServerSettings, address_in, is_loopback
from prudent.models.protocol import NotTakenError, UnsupportedError

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CAUSE = re.compile(
    r"the endpoint answered \d+|cannot reach \S+(?=: )|no reply within the timeout"
    r"|the connection failed|the endpoint's reply is broken"
)
# The pages' own files hold no data. All that they show comes from routes that need the key.
_OPEN = re.compile(r"(/label)?/(\w+\.js|page\.css)?|/(traffic|label|docs|openapi\.json|health)")
_TAKE_IMAGES = ("/v1/chat/completions", "/v1/responses", "/v1/check")
_INLINE = re.compile(rb'"data(?::[^";]{0,100};base64,|": ?")[\w+/=\\-]*+"')


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """Write ASCII, which can also carry half of a surrogate pair back to its sender."""
        return json.dumps(content, allow_nan=False).encode()


class FaultError(Exception):
    """A failure that reaches the caller in the shape of OpenAI's errors."""

    def __init__(self, status: int, code: str, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        kind = _KINDS.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.body = {"error": {"message": message, "type": kind, "param": parameter, "code": code}}

    def response(self) -> Json:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
        # Our own retries are spent, and each of the client's would draw every sample again.
        final = {"x-should-retry": "false"} if self.status >= 500 else None
        return Json(self.body, self.status, headers.get(self.status, final))


def invalid(message: str, parameter: str | None = None) -> FaultError:
    return FaultError(400, "invalid_request", message, parameter)


def too_late(seconds: float) -> FaultError:
    return FaultError(504, "deadline_exceeded", f"no answer within {seconds:g} s")


def unsupported(parameter: str, why: str = "Prudent cannot honour it") -> FaultError:
    return FaultError(
        400, "unsupported_parameter", f"{parameter} is not supported: {why}", parameter
    )


def log_upstream_failure(cause: str) -> None:
    logger.warning(f"a request failed: {cause}")


def fault_for(error: Exception) -> FaultError:
    """Return any error as the caller should see it, and log it without the prompt."""
    if isinstance(error, FaultError):
        return error
    if isinstance(error, NotTakenError | UnsupportedError):
        return FaultError(400, "unsupported_parameter", str(error), error.field or None)
    if isinstance(error, InputError | UtilityError | MissingExtraError):
        return invalid(str(error))
    if isinstance(error, PrudentError):  # an upstream's own words could quote the prompt
        found = _CAUSE.search(str(error))
        log_upstream_failure(found[0] if found else f"the model failed ({type(error).__name__})")
    if getattr(error, "status", None) in (400, 413, 422):  # such as a prompt past its context
        return FaultError(400, "upstream_refused", str(error))
    if isinstance(error, PrudentError):
        return FaultError(502, "model_error", str(error))
    # Only its kind, as its message could quote a prompt.
    logger.error(f"a request failed with an unexpected {type(error).__name__}")
    return FaultError(500, "internal_error", f"an unexpected {type(error).__name__} occurred")


class Guards:
    """Middleware that checks a request's Host, Origin, key and size."""

    def __init__(self, app: ASGIApp, serving: ServerSettings) -> None:
        self._app, self._serving = app, serving
        self._authorisation = f"Bearer {serving.key}".encode() if serving.key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            self._check(Headers(scope=scope), scope["path"])
            unread = [await self._body(receive, scope["path"])]
        except FaultError as fault:
            await fault.response()(scope, receive, send)
            return

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)

    def _check(self, headers: Headers, path: str) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(host):
            raise FaultError(403, "host_not_allowed", "this Host is not allowed; see --allow-host")
        own = (None, f"http://{host}", f"https://{host}")
        if origin not in (*own, *self._serving.allow_origin):
            raise FaultError(
                403, "origin_not_allowed", "this Origin is not allowed; see --allow-origin"
            )
        given = headers.get("authorization", "").encode("latin-1")
        if (
            self._authorisation
            and not _OPEN.fullmatch(path)
            and not hmac.compare_digest(given, self._authorisation)
        ):
            raise FaultError(401, "invalid_api_key", "the API key is missing or wrong")
        with suppress(ValueError):
            self._require_small(int(headers.get("content-length", 0)), path)

    def _is_ours(self, host: str) -> bool:
        """Return whether the Host header is one that this server answers to.

        A page elsewhere can point a name of its own at this machine, but never an address.
        """
        serving = self._serving
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        if is_loopback(name) or name in map(str.lower, (*serving.allow_host, serving.host)):
            return True
        is_guarded_by_key = bool(self._authorisation) and not serving.allow_host
        return not is_loopback(serving.host) and (is_guarded_by_key or bool(address_in(name)))

    async def _body(self, receive: Receive, path: str) -> Message:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            self._require_small(len(body), path)
            if not message.get("more_body"):
                if len(body) > self._serving.body_limit:
                    require_short(len(_INLINE.sub(b"", body)), self._serving)
                return {"type": "http.request", "body": bytes(body)}
        return message

    def _require_small(self, size: int, path: str) -> None:
        serving = self._serving
        if path not in _TAKE_IMAGES:
            require_short(size, serving)
        elif size > serving.body_limit + serving.image_limit:
            limits = f"{serving.body_limit:,} bytes, and {serving.image_limit:,} more for images"
            raise FaultError(413, "body_too_large", f"the body is over the limit of {limits}")


def require_short(size: int, serving: ServerSettings) -> None:
    if size > (limit := serving.body_limit):
        raise FaultError(413, "body_too_large", f"the body is over the limit of {limit:,} bytes")
