"""An alarm for when the confidences of new answers are unlike those of calibration.

Each confidence is ranked among all before it, ties broken at random. Without drift these ranks are
independent and uniform (Vovk and others 2003), so a bet against that is fair. The bet starts anew
with every answer, so that old traffic hides no change (the Shiryaev-Roberts rule). Its mean wealth
after n answers is n, and so its chance of reaching `PATIENCE` by then is at most n / `PATIENCE`.
"""

import math
import random
import threading
from collections.abc import Iterable

from prudent.guarantees.calibration import Calibration

PATIENCE = 1_000_000

_STEPS = 100
_TILTS = [sign * size for sign in (-1, 1) for size in (0.5, 1, 2, 4, 8)]
_BETS = [(tilt, tilt / math.expm1(tilt)) for tilt in _TILTS]  # densities on ranks from 0 to 1
_QUIET = 1000  # answers without a further alarm, after which it ends


def levels_of(confidences: Iterable[float | None]) -> tuple[int, ...]:
    """How many are undefined, and then how many fall in each hundredth."""
    counts = [0] * (_STEPS + 2)
    for confidence in confidences:
        counts[_level(confidence)] += 1
    return tuple(counts)


class Drift:
    """Watches one stream of answers. Of a calibration that kept no levels, it watches abstentions.

    Attributes:
        warning: While the alarm is on.
        first_alarm: How many answers it had seen when it first went off.
    """

    def __init__(self, calibration: Calibration | None, patience: int = PATIENCE) -> None:
        self.warning: str | None = None
        self.first_alarm: int | None = None
        self._calibration, self._patience = calibration, patience
        self._random = random.Random(0)
        self._seen = self._last_alarm = 0
        self._lock = threading.Lock()
        self._wealth: list[float] = []
        self._restart()

    def observe(self, confidence: float | None, abstained: bool) -> bool:
        """Whether this answer turns the alarm on."""
        if self._calibration is None:
            return False
        level = _level(confidence) if self._calibration.levels else int(not abstained)
        with self._lock:
            counts, was_on = self._counts, self.warning is not None
            counts[level] += 1
            self._seen += 1
            rank = (sum(counts[:level]) + self._random.random() * counts[level]) / sum(counts)
            self._wealth = [
                (wealth + 1) * scale * math.exp(tilt * rank)
                for wealth, (tilt, scale) in zip(self._wealth, _BETS, strict=True)
            ]
            if sum(self._wealth) >= self._patience * len(_BETS):
                self._sound()
            elif self._seen - self._last_alarm > _QUIET:
                self.warning = None
            return self.warning is not None and not was_on

    def _sound(self) -> None:
        is_lower = _TILTS[self._wealth.index(max(self._wealth))] < 0
        self.warning = (
            f"drift: the model is {'less' if is_lower else 'more'} sure than it was in "
            "calibration, so these questions are of another kind and the certificate may not "
            "hold; check it with `prudent audit`"
        )
        self.first_alarm, self._last_alarm = self.first_alarm or self._seen, self._seen
        self._restart()  # or the new traffic would come to pass for the usual

    def _restart(self) -> None:
        then = self._calibration
        outcomes = (then.questions - then.answered, then.answered) if then else ()
        self._counts = list((then and then.levels) or outcomes)
        self._wealth = [0.0] * len(_BETS)


def _level(confidence: float | None) -> int:
    if confidence is None or math.isnan(confidence):
        return 0
    return 1 + min(_STEPS, max(0, math.floor(confidence * _STEPS + 1e-6)))
