"""Keeping a user's tools from running, and their keys out of errors, while Prudent samples."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

from prudent.beliefs.messages import require_no_provider_tool
from prudent.core.errors import InputError

REACHED = "prudent_sample"
"""A key in the metadata of each model whose randomness Prudent has set."""
ONE_STEP_ADVICE = (
    "Give Prudent the model's step alone: the chat model (with its tools bound), the messages "
    "that it was sent, and its reply"
)

_SHORTEST_KEY = 8
_SECRET_NAME = re.compile(r"key|token(?!s|iz)|secret|passw|authorization|credential|^sig$", re.I)
_LOOKS_SECRET = re.compile(
    r"\b(?:sk-|sk_|gsk_|xai-|hf_|AIza)[\w.*-]{8,}"
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=://)[^/\s@]+(?=@)"
)
_LABELLED = re.compile(
    r"""((?:api.?key|[?&]key|_token|secret|password)["']?\s*[:=]\s*b?["']?)[^\s"'&,;)]{8,}""", re.I
)


class _Stopped(BaseException):
    """Stops a run. It is no `Exception`, because agents and fallbacks catch those and go on."""


class Guard:
    """A LangChain callback handler that stops tools and histories before they start.

    Attributes:
        reached: Whether a model ran whose randomness Prudent had set.
        unreached: The settings of each model that ran without Prudent having set them.
    """

    raise_error = run_inline = True

    def __init__(self) -> None:
        self.reached = False
        self.unreached: list[Mapping[str, Any]] = []
        self.refusal: str | None = None

    def __getattr__(self, name: str) -> Any:
        """Stand in for LangChain's base class, which must not be imported with Prudent."""
        if not name.startswith(("on_", "ignore_")):
            raise AttributeError(name)
        return name.startswith("on_") and (lambda *_, **__: None)

    def on_tool_start(self, tool: Mapping[str, Any], *_: Any, **__: Any) -> None:
        self._stop(f"each sample would run the tool {tool.get('name')!r} again. {ONE_STEP_ADVICE}")

    def on_chain_start(self, *_: Any, name: Any = None, metadata: Any = None, **__: Any) -> None:
        is_saved = {"thread_id", "ls_integration"} <= (metadata or {}).keys()  # by LangGraph
        if is_saved or name in ("RunnableWithMessageHistory", "load_history"):
            self._stop(f"each sample would be written to the chat's history. {ONE_STEP_ADVICE}")

    def on_llm_start(
        self, model: Any, *_: Any, invocation_params: Any, metadata: Any, **__: Any
    ) -> None:
        own = (model or {}).get("kwargs") or {}
        settings = {"temperature": metadata.get("ls_temperature"), **own, **invocation_params}
        try:
            require_no_provider_tool(settings)
        except InputError as error:
            self._stop(str(error))
        if REACHED in metadata:
            self.reached = True
        else:
            self.unreached.append(settings)

    on_chat_model_start = on_llm_start

    def _stop(self, why: str) -> None:
        self.refusal = why
        raise _Stopped


@contextmanager
def guarded() -> Iterator[Guard]:
    """Raise `InputError` in place of any LangChain tool or history that the code within starts."""
    guard, current = Guard(), _current_guard()
    token = current.set(guard)
    try:
        yield guard
    except BaseException as error:
        if guard.refusal is None or isinstance(error, KeyboardInterrupt):
            raise
    finally:
        current.reset(token)
    if guard.refusal is not None:
        raise InputError(guard.refusal)


def secrets_among(values: Mapping[str, Any]) -> set[str]:
    """Return the values whose names mark them as secret, such as among headers or attributes."""
    found = set()
    for name, value in list(values.items()):
        if callable(reveal := getattr(type(value), "get_secret_value", None)):
            found.add(str(reveal(value)))
        elif isinstance(value, str) and _SECRET_NAME.search(str(name)):
            found.add(value.removeprefix("Bearer ").strip())
    return found - {""}


def secrets_of(holder: object) -> set[str]:
    """Return the keys in the attributes, headers and URL of a client or a chat model."""
    own = getattr(holder, "__dict__", {})
    found = secrets_among(own)
    for value in list(own.values()):
        found |= secrets_among(value) if isinstance(value, dict) else set()
    password = urlsplit(str(getattr(holder, "base_url", ""))).password
    return found | ({password, unquote(password)} if password else set())


def blank_keys(text: str, error: BaseException, known: Iterable[str] = ()) -> str:
    """Blank the known keys, the request's and the environment's, and any text like a key."""
    secrets = {*known, *secrets_among(os.environ)}
    for path in (("request",), ("response", "request")):
        with suppress(AttributeError, RuntimeError, TypeError):
            request: Any = error
            for name in path:
                request = getattr(request, name)
            secrets |= secrets_among(request.headers)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST_KEY else text
    return _LABELLED.sub(r"\1[key]", _LOOKS_SECRET.sub("[key]", text))


def describe_error(error: BaseException, known: Iterable[str] = ()) -> str:
    """Return an error's type and message on one line, with any keys blanked."""
    said = " ".join(blank_keys(str(error), error, known).split())[:500]
    return f"{type(error).__name__}: {said}" if said else type(error).__name__


@cache
def _current_guard() -> ContextVar[Any]:
    """Register a variable for the guard with LangChain, if that is installed.

    LangChain is imported now, because a user's function may import it only when called.
    """
    current: ContextVar[Any] = ContextVar("prudent_guard", default=None)
    try:
        from langchain_core.tracers.context import register_configure_hook
    except ImportError:
        return current
    register_configure_hook(current, inheritable=True)
    return current
