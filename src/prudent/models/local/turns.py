"""Callers on many threads taking turns at one network. Those who wait together go together."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prudent.belief import Sample
from prudent.models.base import Draw
from prudent.sampling import Sampling
from prudent.scope import Scope

_GATHERING = 0.02  # seconds


@dataclass(eq=False)
class Ticket:
    draws: Sequence[Draw]
    sampling: Sampling
    scope: Scope
    samples: list[list[Sample]] = field(default_factory=list)
    error: BaseException | None = None
    is_done: bool = False


class Turns:
    """There is no worker: whoever finds the network free runs the oldest ticket and its like."""

    def __init__(self, run: Callable[[list[Ticket]], None]) -> None:
        self._run = run
        self._waiting: list[Ticket] = []
        self._is_busy = False
        self._crowd = 1
        self._changed = threading.Condition()

    def take(self, ticket: Ticket) -> list[list[Sample]]:
        with self._changed:
            self._waiting.append(ticket)
            self._changed.notify_all()
        while together := self._next(ticket):
            try:
                self._run(together)
            except BaseException as error:  # each of its callers raises it
                for each in together:
                    each.error = error
            with self._changed:
                for each in together:
                    each.is_done = True
                self._is_busy, self._crowd = False, len(together) + len(self._waiting)
                self._changed.notify_all()
        ticket.scope.check()
        if ticket.error:
            raise ticket.error
        return ticket.samples

    def _next(self, ticket: Ticket) -> list[Ticket]:
        """Nothing once `ticket` is done."""
        with self._changed:
            self._changed.wait_for(lambda: ticket.is_done or not self._is_busy)
            if ticket.is_done:
                return []
            self._is_busy = True
            # The callers of the last batch are often about to come back. A lone one never waits.
            self._changed.wait_for(lambda: len(self._waiting) >= self._crowd, _GATHERING)
            together = [t for t in self._waiting if t.sampling == self._waiting[0].sampling]
            self._waiting = [t for t in self._waiting if t not in together]
            return together
