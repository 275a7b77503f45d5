"""One caller's piece of work: whether it is still wanted, and the tokens that it has used.

Models look at the current scope, so that nothing between them and a server has to pass it on.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar


class AbandonedError(BaseException):
    """Nobody waits for the result any more. No handler of errors may catch this."""


class Scope:
    def __init__(self) -> None:
        self.usage: Counter[str] = Counter()
        self._abandoned = threading.Event()
        self._interrupt: Callable[[], None] | None = None
        self._lock = threading.Lock()

    @property
    def is_abandoned(self) -> bool:
        return self._abandoned.is_set()

    def abandon(self) -> None:
        """From any thread."""
        with self._lock, suppress(OSError):
            self._abandoned.set()
            if self._interrupt:
                self._interrupt()

    def check(self, after: float = 0) -> None:
        """Raise if it is abandoned now, or within so many seconds."""
        if self._abandoned.wait(after):
            raise AbandonedError

    @contextmanager
    def interrupted_by(self, interrupt: Callable[[], None]) -> Iterator[None]:
        """For a block that waits on something that only `interrupt` can end."""
        with self._lock:
            self._interrupt = interrupt
        try:
            self.check()
            yield
        finally:
            with self._lock:
                self._interrupt = None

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
