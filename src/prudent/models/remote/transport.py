"""Posting JSON to an endpoint: connections, the key, time-outs, retries and errors."""

import json
import os
import re
import socket
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import tenacity
import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from prudent._version import __version__
from prudent.beliefs.usage import spend
from prudent.core.errors import InputError, ModelError, RowError
from prudent.core.identity import ModelSpec
from prudent.core.scope import current_scope

_LOOPBACK = ("localhost", "127.0.0.1", "::1")

Result = TypeVar("Result")

MAX_REPLY_BYTES = 256 << 20
MAX_WAIT = 120.0  # seconds
# A shorter one is a placeholder such as "anything", and blanking it would damage samples.
_SHORTEST_REAL_KEY = 16
_FILTER_CODES = ("content_filter", "content_policy_violation")
_FLAGGED = re.compile(r"\b(was|been) flagged|requires moderation|content management policy", re.I)
_BAD_KEY = re.compile(
    r"API_KEY_INVALID|API key (not valid|expired)|(pass a valid|incorrect|invalid) API key", re.I
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|spend_limit_reached|specified API usage limits"
)
_DAILY_QUOTA = re.compile(r"quotaId\W+[\w-]*PerDay")
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_BACK_OFF = tenacity.wait_exponential(0.375, 8) + tenacity.wait_random(0, 0.125)

callers_fields: ContextVar[Mapping[str, Any] | None] = ContextVar("fields", default=None)
"""Fields that the server adds to every request for one caller. They change no sample."""


class RefusedError(RowError):
    """The server refused the request, and sending it again unchanged will not help."""

    def __init__(self, status: int, complaint: Mapping[str, Any]) -> None:
        self.status = status
        self.message = message = str(complaint["message"])
        self.parameter = parameter if isinstance(parameter := complaint.get("param"), str) else None
        super().__init__(f"the endpoint answered {status}: {message}")
        self.is_about_logprobs = status == 403 and "logprob" in message.lower()
        self.is_out_of_tokens = status == 400 and "output limit was reached" in message
        self.lacks_images = "image input is not supported" in message  # llama-server's 500
        self.lacks_provider = status == 404 and "handle the requested parameters" in message
        self.is_filtered = status in (400, 403) and bool(
            complaint.get("code") in _FILTER_CODES or _FLAGGED.search(message)
        )
        self.is_bad_key = status == 401 or (
            status == 400 and bool(_BAD_KEY.search(f"{message} {complaint.get('details')}"))
        )


class PassingError(Exception):
    """A request failed in a way that may pass, so it is worth sending again."""

    def __init__(self, cause: str, *, wait: float | None = None, reached: bool = True) -> None:
        super().__init__(cause)
        self.wait = wait
        self.reached = reached


class Transport:
    """The connection to one endpoint. Threads may share it."""

    is_strict = False  # whether it is known to take only OpenAI's own fields
    is_translated = False  # whether requests go on in another shape than OpenAI's
    lacks: frozenset[str] = frozenset()  # fields that it is known not to take

    def __init__(self, options: ModelSpec) -> None:
        self._options = options
        self.url = public_url(str(options.base_url))
        self._query = urlsplit(str(options.base_url)).query
        self._has_worked = False
        self._connect(options)

    def __reduce__(self) -> tuple[Any, ...]:
        return Transport, (self._options,)

    def _connect(self, options: ModelSpec) -> None:
        self._where_key_is = options.api_key_env
        key = _key(options.api_key_env)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"prudent/{__version__}"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        self._secrets: Collection[str] = (key, self._query)
        self._pool = pool_for(self.url, options.concurrency)

    def post(
        self, route: str, body: Mapping[str, Any], read: Callable[[Any], Result], question: Hashable
    ) -> Result:
        """Post with retries and return `read(reply)`. A reply that `read` refuses is retried."""
        body = {**body, **(callers_fields.get() or {})}
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            before=lambda _: current_scope().check(),
            wait=self._pause,
            sleep=current_scope().check,
        )
        result: Result = retrying(self._try, route, body, read, question)
        self._has_worked = True
        return result

    def _pause(self, state: Any) -> float:
        """Return the seconds to wait before the next try, or raise if it is time to give up."""
        current_scope().check()
        failure, attempt = state.outcome.exception(), state.attempt_number
        # A server that has answered before may be restarting, so it gets more patience.
        patience = self._options.retries if self._has_worked else min(self._options.retries, 2)
        if not failure.reached and attempt > patience:
            raise ModelError(
                f"cannot reach {self.url}: {failure}; is the server running?"
            ) from None
        if attempt > self._options.retries:
            raise RowError(f"{failure} (tried {attempt} times)") from None
        if failure.wait is None:
            return _BACK_OFF(state)
        if failure.wait > MAX_WAIT:
            raise RowError(f"{failure}, and asks for a wait of {failure.wait:.0f} s") from None
        return float(failure.wait)

    def _try(
        self, route: str, body: Mapping[str, Any], read: Callable[[Any], Result], question: Hashable
    ) -> Result:
        spend(question, requests=1)
        status, headers, text = self._exchange(route, body)
        if status != 200:
            raise self._failure(status, headers, self._without_secrets(text))
        try:
            reply = json.loads(self._without_secrets(text, _SHORTEST_REAL_KEY))
            if isinstance(reply, dict) and reply.get("error"):
                complaint = _complaint(said := self._without_secrets(text))
                if re.fullmatch(r"[45]\d\d", code := str(complaint.get("code"))):
                    raise self._failure(int(code), headers, said)
                raise PassingError(f"the endpoint reported: {complaint['message']}")
            return read(reply)
        except (ValueError, RecursionError) as error:
            raise PassingError(f"the endpoint's reply is broken: {str(error)[:200]}") from None

    def _exchange(self, route: str, body: Mapping[str, Any]) -> tuple[int, Mapping[str, str], str]:
        timeout = self._options.timeout
        deadline = time.monotonic() + timeout
        url = f"{self.url}{route}?{self._query}".removesuffix("?")
        try:
            response = self._pool.request(
                "POST",
                url,
                body=json.dumps(body).encode(),
                headers=self._headers,
                timeout=timeout,
                retries=False,
                redirect=False,  # the key must not follow a redirect
                preload_content=False,
            )
            received = bytearray()
            while piece := response.read1(1 << 16):
                received += piece
                if len(received) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                    response.close()
                    raise PassingError(f"the reply did not end within {timeout:g} s or 256 MB")
            response.release_conn()
        except urllib3.exceptions.ReadTimeoutError:
            raise PassingError(f"no reply within the timeout of {timeout:g} s") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            reached = isinstance(error, urllib3.exceptions.ProtocolError)
            cause = self._without_secrets(str(error.__cause__ or error))
            raise PassingError(f"the connection failed ({cause})", reached=reached) from None
        return response.status, response.headers, received.decode("utf-8", "replace")

    def _failure(self, status: int, headers: Mapping[str, str], text: str) -> Exception:
        complaint = _complaint(text)
        refused = RefusedError(status, complaint)
        if refused.is_filtered or refused.is_about_logprobs:
            return refused
        if refused.lacks_images or refused.lacks_provider:
            return refused
        if status == 402 and "in_flight_budget_exhausted" in text:  # OpenRouter's, under load
            return PassingError(str(refused), wait=_asked_wait(headers, text))
        if status == 429 and _DAILY_QUOTA.search(text):
            return ModelError(f"{refused}; the day's quota is spent, so run the same command later")
        if status == 402 or _NO_CREDIT.search(text):
            return ModelError(f"{refused}; add credit, then run the same command again")
        if refused.is_bad_key or (status == 403 and not self._has_worked):
            return ModelError(f"{refused}; check the key in {self._where_key_is}")
        is_misdirected = not self._has_worked and "tool use" not in refused.message  # OpenRouter's
        if (status in (404, 405) and is_misdirected) or 300 <= status < 400:
            return ModelError(f"{refused}; check the model's name and the base URL {self.url}")
        passing = status in (408, 409, 429) or (status >= 500 and not is_undecodable(refused))
        if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
            return PassingError(str(refused), wait=_asked_wait(headers, text))
        return refused

    def _without_secrets(self, text: str, shortest: int = 4) -> str:
        for secret in (secret for secret in self._secrets if len(secret) >= shortest):
            for spelling in (secret, secret.replace("/", "\\/")):
                text = text.replace(spelling, "[key]")
        return text


def is_undecodable(refusal: RefusedError) -> bool:
    """Return whether llama-server failed on a sample that is not UTF-8. A new seed may help."""
    return refusal.status == 500 and "Failed to parse input" in refusal.message


class _HTTP(HTTPConnection):
    def getresponse(self) -> Any:
        """Wait for the reply, and hang up if the work is abandoned, so that the server stops."""
        waited_on: Any = self.sock
        with current_scope().interrupted_by(lambda: waited_on.shutdown(socket.SHUT_RDWR)):
            return super().getresponse()


class _HTTPS(_HTTP, HTTPSConnection):
    pass


class _HTTPPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _HTTP


class _HTTPSPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _HTTPS


def pool_for(url: str, connections: int) -> urllib3.PoolManager:
    manager = _manager(url, connections)
    manager.pool_classes_by_scheme = {"http": _HTTPPool, "https": _HTTPSPool}
    return manager


def public_url(base_url: str) -> str:
    """Check a base URL, and return it without its query, which may hold a secret."""
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("the base URL must look like http://localhost:8000/v1")
    if "@" in parts.netloc:
        raise InputError("the base URL holds a user or password; put the key in OPENAI_API_KEY")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _manager(url: str, connections: int) -> urllib3.PoolManager:
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or parts.hostname in _LOOPBACK or proxy_bypass(parts.netloc):
        return urllib3.PoolManager(maxsize=connections)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
    return urllib3.ProxyManager(
        address._replace(auth=None).url, proxy_headers=login, maxsize=connections
    )


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key and variable != ModelSpec.api_key_env:
        # Not named in the message, in case the key itself was given by mistake.
        raise InputError("api_key_env must name an environment variable that is set")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has; copy it again")
    return key


def _complaint(text: str) -> dict[str, Any]:
    """Return the error in a reply, wherever this server puts it, with a short `message`."""
    found: Any = text
    with suppress(ValueError, RecursionError):
        found = json.loads(text)
    if isinstance(found, list) and found:  # Gemini
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error", found)
    fields = found if isinstance(found, dict) else {}
    message = str(fields.get("message") or fields.get("detail") or found or "no reason given")
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and (raw := metadata.get("raw")):  # the provider's, by OpenRouter
        inner = _complaint(raw if isinstance(raw, str) else json.dumps(raw))
        fields, message = inner | fields, f"{message}: {inner['message']}"
    return fields | {"message": " ".join(message.split())[:500]}


def _asked_wait(headers: Mapping[str, str], text: str) -> float | None:
    readers: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ]
    for name, read in readers:
        with suppress(KeyError, ValueError):
            return max(0.0, read(headers[name]))
    return float(delay[1]) if (delay := _RETRY_DELAY.search(text)) else None  # Gemini's
