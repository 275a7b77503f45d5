"""Whether a policy abstains as often as it did when it was calibrated."""

import threading
from collections import deque

from scipy.stats import hypergeom

from prudent.core.notes import logger
from prudent.guarantees.calibration import Calibration

_WINDOW, _LOOK_EVERY = 200, 25
_SURPRISE = 0.001


class Drift:
    """Fisher's exact test of the latest answers against calibration's held-out questions."""

    def __init__(self, calibration: Calibration | None) -> None:
        self.warning: str | None = None
        self._calibration = calibration
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._seen = 0
        self._lock = threading.Lock()

    def observe(self, abstained: bool) -> None:
        with self._lock:
            self._recent.append(abstained)
            self._seen += 1
            if self._calibration and self._seen % _LOOK_EVERY == 0:
                self._look(self._calibration)

    def _look(self, calibration: Calibration) -> None:
        now, count = sum(self._recent), len(self._recent)
        then = calibration.questions - calibration.answered
        law = (count + calibration.questions, now + then, count)
        warning = None
        if 2 * min(hypergeom.cdf(now, *law), hypergeom.sf(now - 1, *law)) < _SURPRISE:
            warning = (
                f"the policy abstained on {now / count:.0%} of the last {count} requests, and on "
                f"{1 - calibration.coverage:.0%} when it was calibrated; these questions are of "
                "another kind, so check its error rate with `prudent audit`"
            )
        if warning and not self.warning:
            logger.warning(warning)
        self.warning = warning
