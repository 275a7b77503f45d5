"""Stopping LangChain's tools and histories while a user's chain or function is sampled."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from prudent.core.errors import InputError
from prudent.core.tools import require_no_provider_tool

REACHED = "prudent_sample"
"""A key in the metadata of each model whose randomness Prudent has set."""
ONE_STEP = (
    "Give Prudent the model's step alone: the chat model (with its tools bound), the messages "
    "that it was sent, and its reply"
)


class _Stopped(BaseException):
    """Agents and fallbacks catch every `Exception` and go on, so this is not one."""


class Guard:
    """A LangChain callback handler. LangChain tells it of each step before that step starts.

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
        """This stands in for LangChain's base class, which must not be imported with Prudent."""
        if not name.startswith(("on_", "ignore_")):
            raise AttributeError(name)
        return name.startswith("on_") and (lambda *_, **__: None)

    def on_tool_start(self, tool: Mapping[str, Any], *_: Any, **__: Any) -> None:
        self._stop(f"each sample would run the tool {tool.get('name')!r} again. {ONE_STEP}")

    def on_chain_start(self, *_: Any, name: Any = None, metadata: Any = None, **__: Any) -> None:
        is_saved = {"thread_id", "ls_integration"} <= (metadata or {}).keys()  # by LangGraph
        if is_saved or name in ("RunnableWithMessageHistory", "load_history"):
            self._stop(f"each sample would be written to the conversation's history. {ONE_STEP}")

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


@cache
def _current_guard() -> ContextVar[Any]:
    """LangChain is imported if it is installed, as a function may import it only when called."""
    current: ContextVar[Any] = ContextVar("prudent_guard", default=None)
    try:
        from langchain_core.tracers.context import register_configure_hook
    except ImportError:
        return current
    register_configure_hook(current, inheritable=True)
    return current
