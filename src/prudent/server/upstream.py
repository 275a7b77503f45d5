"""The connection to the upstream when the server passes through."""

import re
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, Self, TypeVar
from urllib.parse import parse_qs, urlencode

import urllib3
from starlette.requests import Request
from starlette.responses import Response

from prudent.core.identity import ModelSpec
from prudent.core.scope import current_scope
from prudent.models.remote.dialect import Dialect
from prudent.models.remote.model import RemoteModel
from prudent.models.remote.transport import MAX_REPLY_BYTES, Transport
from prudent.server.guards import FaultError, Json, log_upstream_failure
from prudent.server.protocols.forwarded import ForwardedRequest

Result = TypeVar("Result")

# A caller's credentials, and the account that they belong to, are meant for this server alone.
_CREDENTIAL = re.compile(
    r"auth|cookie|secret|passw|credential|jwt|signature|assertion|csrf|xsrf"
    r"|(?<!idempotency-)key$|token$|^(sig|code|openai-(organization|project))$"
)
# These describe the caller's connection, or could send the request and the server's key elsewhere.
_NOT_END_TO_END = re.compile(
    r"host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|accept(-encoding)?"
    r"|(content|proxy|sec|cf|remote|x-(forwarded|original|rewrite|http-method|method|envoy))(-.*)?"
    r"|forwarded|via|x-real-ip|origin|referer|user-agent|http2-settings|.*-(host|ur[il])"
)
# An upstream would answer every sample that had one of these from its cache, or refuse it.
_NAMES_ONE_REQUEST = re.compile(r"idempoten|request-id")
_REPLY_HEADERS = ("retry-after", "x-should-retry", "x-request-id", "request-id", "x-ratelimit-")
_NO_RESPONSES_ROUTE = (
    "the upstream answered {} on /responses. If it has no such route, use the chat route, or start "
    "the server with `--hedge none`, so that Prudent answers from the upstream's chat route"
)


class Upstream(Transport):
    """The pool of connections. `serving` gives a copy for one request, which shares the pool."""

    _request: ForwardedRequest

    def __init__(self, options: ModelSpec, silence: float) -> None:
        """`silence` is how many seconds the upstream may go without sending anything."""
        super().__init__(options)
        self._silence = silence
        self._sampling_slots = threading.Semaphore(options.concurrency)
        self._dialects: Callable[[str, str], dict[object, Dialect]]
        self._dialects = lru_cache(maxsize=64)(lambda route, model: {})

    def serving(self, caller: Request) -> Self:
        """Return a copy that adds the caller's headers and query, without any credentials."""
        own = object.__new__(type(self))  # `copy` would go by `__reduce__`, and connect afresh
        vars(own).update(vars(self))
        for_one_hop = caller.headers.get("connection", "").lower().replace(",", " ").split()
        own._headers = self._headers | {
            name: ", ".join(caller.headers.getlist(name))
            for name in caller.headers
            if not (_CREDENTIAL.search(name) or _NOT_END_TO_END.fullmatch(name))
            and name not in for_one_hop
        }
        query = [
            (name, value)
            for name, value in caller.query_params.multi_items()
            if name not in parse_qs(self._query) and not _CREDENTIAL.search(name.lower())
        ]
        own._query = "&".join(filter(None, [self._query, urlencode(query)]))
        return own

    def send(
        self, method: str, route: str, body: bytes, content_type: str = "application/json"
    ) -> urllib3.BaseHTTPResponse:
        """Send a request exactly once, since it may have side effects. The caller retries."""
        with self._explained():
            return self._pool.request(
                method,
                f"{self.url}{route}?{self._query}".removesuffix("?"),
                body=body or None,
                headers=self._headers | {"Content-Type": content_type},
                timeout=self._silence,
                retries=False,
                redirect=False,  # the key must not follow a redirect
                preload_content=False,
            )

    def pieces(self, response: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
        """Yield the body as it arrives. The connection is cut if the caller leaves."""

        def interrupt() -> None:
            with suppress(ValueError, RuntimeError):  # the body has just ended
                response.shutdown()

        size = 0
        try:
            with self._explained(), current_scope().interrupted_by(interrupt):
                while piece := response.read1(1 << 16):
                    if (size := size + len(piece)) > MAX_REPLY_BYTES:
                        raise upstream_fault("the upstream's reply is over 256 MB")
                    yield piece
                current_scope().check()
        finally:
            response.close()
            response.release_conn()

    def error_response(self, response: urllib3.BaseHTTPResponse, route: str) -> Response:
        """Return the upstream's error as it is, unless the fault is in this server's set-up."""
        status, headers = response.status, reply_headers(response)
        text = self._without_secrets(b"".join(self.pieces(response)).decode(errors="replace"))
        if status == 401:  # passed on, it would blame the caller's own key
            cause = f"the upstream answered 401; check the server's key in {self._where_key_is}"
            raise upstream_fault(cause)
        if status < 400:
            raise upstream_fault(f"the upstream answered {status}; check the server's base URL")
        log_upstream_failure(f"the upstream answered {status}")
        if status in (404, 405, 501) and route == "/responses":
            said = f"{_NO_RESPONSES_ROUTE.format(status)}. It said: {text[:500]}"
            return Json(FaultError(status, "upstream_refused", said).body, status, headers)
        return Response(text, status, headers, response.headers.get("content-type"))

    def sampler(self, request: ForwardedRequest) -> RemoteModel:
        """Return a model that answers this one request, whatever prompt it is given."""
        self._request, self.lacks, self._has_worked = request, request.lacks, True
        self._headers = {n: v for n, v in self._headers.items() if not _NAMES_ONE_REQUEST.search(n)}
        return RemoteModel(self._options, self, self._dialects(request.route, request.model))

    def post(
        self, route: str, body: Mapping[str, Any], read: Callable[[Any], Result], question: Hashable
    ) -> Result:
        request = self._request
        while not self._sampling_slots.acquire(timeout=0.1):
            current_scope().check()
        try:
            asked = request.for_samples(body, self.url)
            return super().post(
                request.route, asked, lambda reply: read(request.as_completion(reply)), question
            )
        finally:
            self._sampling_slots.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as error:
            current_scope().check()
            if isinstance(error, urllib3.exceptions.ReadTimeoutError):
                raise upstream_fault(f"no answer within {self._silence:g} s", 504) from None
            cause = self._without_secrets(str(error.__cause__ or error))[:200]
            raise upstream_fault(f"the connection to the upstream failed ({cause})") from None


def reply_headers(response: urllib3.BaseHTTPResponse) -> dict[str, str]:
    return {n: v for n, v in response.headers.items() if n.lower().startswith(_REPLY_HEADERS)}


def upstream_fault(cause: str, status: int = 502) -> FaultError:
    """Log the cause, which must quote no prompt or reply, and return it as the caller's error."""
    log_upstream_failure(cause)
    return FaultError(status, "deadline_exceeded" if status == 504 else "model_error", cause)
