"""Letting the threads of `prudent.aio` compute one at a time.

Python runs one thread at a time anyway. But if hundreds are ready, the caller's event loop waits
behind all of them, and switching among them costs more than their work.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from prudent.core.scope import Scope

_LONGEST_TURN = 0.005  # seconds. Its holder may be waiting for a model, or for a user's function.


class _Turns:
    def __init__(self) -> None:
        self._queue, self._own = threading.Lock(), threading.local()
        self._latest = threading.Lock()  # locked while the latest turn lasts

    def take(self) -> None:
        with self._queue:
            self._latest.acquire(timeout=_LONGEST_TURN)
            self._latest = self._own.turn = threading.Lock()
            self._latest.acquire()

    def end(self) -> bool:
        """End this thread's turn, and return whether it had one."""
        if turn := vars(self._own).pop("turn", None):
            turn.release()
        return turn is not None


_turns = _Turns()


class TakingTurns(Scope):
    """Work that holds a turn, except while it waits for a reply."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        _turns.take()
        try:
            with super().entered():
                yield
        finally:
            _turns.end()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        had_turn = _turns.end()
        yield
        if had_turn:
            _turns.take()
