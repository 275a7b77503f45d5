"""Every failure as an HTTP status and a body in OpenAI's shape."""

import json
import re
from typing import Any

from starlette.responses import JSONResponse

from prudent.core.errors import InputError, MissingExtraError, PrudentError, UtilityError
from prudent.core.notes import logger
from prudent.models.base import NotTakenError, UnsupportedError

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CAUSE = re.compile(
    r"the endpoint answered \d+|cannot reach \S+(?=: )|no reply within the timeout"
    r"|the connection failed|the endpoint's reply is broken"
)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, which can also carry half of a surrogate pair back to whoever sent it."""
        return json.dumps(content, allow_nan=False).encode()


class FaultError(Exception):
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


def unsupported(parameter: str, why: str = "Prudent cannot honour it") -> FaultError:
    return FaultError(
        400, "unsupported_parameter", f"{parameter} is not supported: {why}", parameter
    )


def log_upstream_failure(cause: str) -> None:
    logger.warning(f"a request failed: {cause}")


def fault_for(error: Exception) -> FaultError:
    if isinstance(error, FaultError):
        return error
    if isinstance(error, NotTakenError | UnsupportedError):
        return FaultError(400, "unsupported_parameter", str(error), error.field or None)
    if isinstance(error, InputError | UtilityError | MissingExtraError):
        return FaultError(400, "invalid_request", str(error))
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
