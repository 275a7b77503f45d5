"""From quantifiers' scores to the chance of being right."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field

from prudent.core import checks
from prudent.core.errors import InputError


@dataclass(frozen=True)
class Calibrator:
    """A weighted sum of the scores, turned into a chance.

    Each score goes through asinh first, which leaves a share much as it is and tames the long
    tail of a log-probability.

    Attributes:
        weights: For each quantifier that it reads.
        steps: Of an isotonic calibrator: points (sum, chance) to interpolate between. Without
            them the sum goes through the logistic function.
    """

    weights: Mapping[str, float] = field(hash=False)
    intercept: float
    steps: tuple[tuple[float, float], ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or not self.weights:
            checks.refuse("weights", "an object with a number for each quantifier", self.weights)
        weights = {name: checks.number("a weight", w) for name, w in self.weights.items()}
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "intercept", checks.number("intercept", self.intercept))
        if self.steps is not None:
            points = [checks.items("a step", step) for step in checks.items("steps", self.steps)]
            if not points or any(len(point) != 2 for point in points):
                raise InputError("steps must be a list of [sum, chance]")
            steps = [
                (checks.number("a sum", x), checks.number("a chance", y, 0, 1)) for x, y in points
            ]
            object.__setattr__(self, "steps", tuple(sorted(steps)))

    def total(self, scores: Mapping[str, float]) -> float:
        terms = (weight * math.asinh(scores[name]) for name, weight in self.weights.items())
        return self.intercept + math.fsum(terms)

    def chance(self, scores: Mapping[str, float | None]) -> float | None:
        """None if a score that it reads is undefined."""
        defined = {name: value for name, value in scores.items() if value is not None}
        if not self.weights.keys() <= defined.keys():
            return None
        total = self.total(defined)
        if self.steps is None:
            return (1 + math.tanh(total / 2)) / 2
        after = bisect_right(self.steps, total, key=lambda step: step[0])
        if after in (0, len(self.steps)):
            return self.steps[min(after, len(self.steps) - 1)][1]
        (x0, y0), (x1, y1) = self.steps[after - 1 : after + 1]
        return y0 + (y1 - y0) * (total - x0) / (x1 - x0)
