"""Callers on many threads taking turns at one network. Those who wait together go together."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prudent.core.belief import Sample
from prudent.core.scope import Scope
from prudent.core.settings.sampling import Sampling
from prudent.models.base import Draw

_GATHERING = 0.02  # seconds


@dataclass(eq=False)
class DrawRequest:
    draws: Sequence[Draw]
    sampling: Sampling
    scope: Scope
    samples: list[list[Sample]] = field(default_factory=list)
    prompt_tokens: list[int] = field(default_factory=list)
    error: BaseException | None = None
    is_done: bool = False


class DrawQueue:
    """There is no worker: whoever finds the network free runs the oldest request and its like."""

    def __init__(self, run: Callable[[list[DrawRequest]], None]) -> None:
        self._run = run
        self._waiting: list[DrawRequest] = []
        self._is_busy = False
        self._crowd = 1
        self._changed = threading.Condition()

    def take(self, request: DrawRequest) -> list[list[Sample]]:
        with self._changed:
            self._waiting.append(request)
            self._changed.notify_all()
        while together := self._next(request):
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
        request.scope.check()
        if request.error:
            raise request.error
        return request.samples

    def _next(self, request: DrawRequest) -> list[DrawRequest]:
        """Nothing once `request` is done."""
        with self._changed:
            self._changed.wait_for(lambda: request.is_done or not self._is_busy)
            if request.is_done:
                return []
            self._is_busy = True
            # The callers of the last batch are often about to come back. A lone one never waits.
            self._changed.wait_for(lambda: len(self._waiting) >= self._crowd, _GATHERING)
            together = [t for t in self._waiting if t.sampling == self._waiting[0].sampling]
            self._waiting = [t for t in self._waiting if t not in together]
            return together
