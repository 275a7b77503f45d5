"""The state of one caller's work, such as whether it is still wanted.

Models and jobs look at the current scope, so that nothing between them and a server or a terminal
has to pass it on.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from os import PathLike

from prudent.core.notes import warn_once


class AbandonedError(BaseException):
    """The caller no longer wants the result. No `except Exception` may catch this."""


class Scope:
    """One caller's work, which can be abandoned.

    `usage` counts endpoints' requests and tokens, `local_usage` counts local models' tokens, and
    `rows` counts the rows of files and their failures.
    """

    def __init__(self) -> None:
        self.usage: Counter[str] = Counter()
        self.local_usage: Counter[str] = Counter()
        self.rows: Counter[str] = Counter()
        self._abandoned = threading.Event()
        self._interrupts: set[Callable[[], None]] = set()
        self._lock = threading.Lock()

    def count(self, usage: Counter[str]) -> None:
        with self._lock:
            self.usage.update(usage)

    def advanced(self, activity: str, done: int = 0, total: int | None = None) -> None:
        """Report progress. A subclass that shows progress overrides this."""

    def unused(self, why: str) -> None:
        """Report that a setting was given which changes nothing."""
        warn_once(why)

    def respelled(self, message: str) -> str:
        """Return the message with each `setting` named as this caller would write it."""
        return message

    def call(self, verb: str, rows: object, settings: Mapping[str, object]) -> str:
        """Return a call of a verb as this caller would write it."""
        first = repr(str(rows)) if isinstance(rows, str | PathLike) else "beliefs"
        named = (f"{name}={shown_setting(value)!r}" for name, value in settings.items())
        return f"prudent.{verb}({', '.join([first, *named])})".replace("=Ellipsis", "=...")

    @property
    def is_abandoned(self) -> bool:
        return self._abandoned.is_set()

    def abandon(self) -> None:
        """Stop the work. Any thread may call this."""
        with self._lock:
            self._abandoned.set()
            for interrupt in self._interrupts:
                with suppress(OSError):
                    interrupt()

    def check(self, after: float = 0) -> None:
        """Raise `AbandonedError` if the work is abandoned now or within `after` seconds."""
        if self._abandoned.wait(after):
            raise AbandonedError

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """Call `interrupt` if the work is abandoned while the block is waiting."""
        with self._lock:
            self._interrupts.add(interrupt)
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)

    def waiting(self) -> AbstractContextManager[None]:
        """Mark a block that mostly waits for a reply, so that other work may go first."""
        return nullcontext()

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            self.check()
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Scope | None] = ContextVar("scope", default=None)


def current_scope() -> Scope:
    return _current.get() or Scope()


def shown_setting(value: object) -> object:
    """Return a setting without what may hold a key: a user's object, or a URL's login and query."""
    if isinstance(value, str | PathLike):
        return re.sub(r"^(\w+://)(?:[^/]*@)?([^?]*).*", r"\1\2", str(value))
    return value if isinstance(value, int | float | list | tuple | dict) else ...
