"""Weighing the signals on a reply, and telling when more of them could hardly change the verdict.

Each signal gives log-odds for or against the reply, and a calibrator adds them up. A further
request is sent only if it is expected to prevent enough wrong verdicts. Lowering the threshold
never turns an accepted reply into a withheld one, so each reply has one `level`: the highest
threshold that accepts it. Testing thresholds on levels certifies the stopping as well.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from prudent.guarantees.calibrator import Calibrator
from prudent.policy.stopping import log_beta

VERDICT_VERSION = 1
"""Raise it when a signal, its weighing or the stopping rule changes its results."""

USUAL_THRESHOLD = 0.7
"""Without a threshold, signals are taken until the reply is clearly above or below this."""

_SUREST = 0.99  # no single signal counts for more
_REVIEW_SAYS = 0.9  # in a forecast, the chance that a review gives a reply which it accepts
_PRIOR = 0.5  # Jeffreys', on the share of samples that agree
_LOOKAHEAD = (1, 2, 3, 5, 8)  # samples

Outcomes = list[tuple[float, float]]
"""The confidences that may come next, lowest first, each with its chance."""


class Evidence(NamedTuple):
    """What is known of a reply so far, as JSON types. Values are from 0 to 1, or None if untaken.

    Attributes:
        is_covered: Whether documents speak to the whole reply, so that samples would add nothing.
        ceiling: The most that the confidence can be, as when the documents deny one field.
        agreeing: How many samples agree with the reply. None while they do not seem to be random.
        may_review: Whether a review is still to be had.
        most: How many samples can be had in all.
    """

    logprobs: float | None = None
    context: float | None = None
    is_covered: bool = False
    ceiling: float = 1.0
    review: float | None = None
    agreeing: float | None = None
    drawn: int = 0
    may_review: bool = False
    most: int = 0

    @property
    def has_signal(self) -> bool:
        values = (self.logprobs, self.context, self.review, self.agreeing)
        return any(value is not None for value in values)

    @property
    def scores(self) -> dict[str, float]:
        """The inputs of a calibrator, which takes the asinh of each. An untaken signal gives 0."""
        scores = dict.fromkeys(WEIGHTS, 0.0)
        review = "claim review" if self.is_covered else "review"
        values = {"logprobs": self.logprobs, "context": self.context, review: self.review}
        for name, value in values.items():
            if value is not None:
                chance = min(max(value, 1 - _SUREST), _SUREST)
                odds = chance / (1 - chance)
                scores[f"{name} {'for' if odds > 1 else 'against'}"] = (odds - 1 / odds) / 2
        if self.agreeing is not None:
            scores["samples for"] = self.agreeing
            scores["samples against"] = self.agreeing - self.drawn
        return scores


WEIGHTS = {
    "logprobs for": 0.3,
    "logprobs against": 0.5,
    "context for": 1.0,
    "context against": 1.0,
    "claim review for": 1.5,
    "claim review against": 1.0,
    "review for": 0.2,
    "review against": 0.5,
    "samples for": 1.2,
    "samples against": 1.2,
}
"""Before calibration. A model approves of its own reply too readily, so that counts for little."""

_USUAL = Calibrator(WEIGHTS, 0.0)
_BY_DOCUMENTS = Calibrator(WEIGHTS | {"logprobs for": 0.0, "logprobs against": 0.0}, 0.0)


class Scales(NamedTuple):
    """How evidence is weighed, and the least gain that a request must promise.

    The calibrator is None until the weights have been learned from labels.
    """

    calibrator: Calibrator | None
    min_gain: float

    def usable(self, evidence: Evidence) -> Evidence:
        """Return the first evidence without the signals that calibration found no use for."""
        if self.calibrator is None:
            return evidence
        used = {name.rpartition(" ")[0] for name in self.calibrator.weights}
        review = "claim review" if evidence.is_covered else "review"
        return evidence._replace(
            logprobs=evidence.logprobs if "logprobs" in used else None,
            may_review=evidence.may_review and review in used,
            most=evidence.most if "samples" in used else evidence.drawn,
        )

    def confidence(self, evidence: Evidence) -> float | None:
        """Return the confidence in the reply, or None if there is no signal to go by."""
        if not evidence.has_signal:
            return evidence.ceiling if evidence.ceiling < 1 else None
        weights = self.calibrator or (_BY_DOCUMENTS if evidence.is_covered else _USUAL)
        return min(evidence.ceiling, weights.chance_at(weights.total(evidence.scores)))

    def unsettled(self, evidence: Evidence) -> tuple[float, float]:
        """Return the thresholds up to which the reply is accepted, and above which it is not.

        Between the two, another request is worth its cost.
        """
        now, left = self.confidence(evidence), evidence.most - evidence.drawn
        if not (evidence.may_review or left):
            return (-math.inf, -math.inf) if now is None else (now, now)
        is_suspect = evidence.drawn > 0 and evidence.agreeing is None
        if now is None or is_suspect or evidence.is_covered or not self.min_gain:
            return -math.inf, math.inf
        low = high = now
        for requests, chances in self._forecasts(evidence, now):
            price = self.min_gain * requests
            low = min(low, _break_even(chances, price))
            high = max(high, -_break_even([(-c, w) for c, w in reversed(chances)], price))
        # However high the threshold, a reply that is on course for it gets its chance.
        rate = (evidence.agreeing or 0) / evidence.drawn if evidence.drawn else float(now >= 0.5)
        on_course = evidence._replace(agreeing=rate * evidence.most, drawn=evidence.most)
        return low, max(high, self.confidence(on_course) or 0)

    def _forecasts(self, evidence: Evidence, now: float) -> Iterator[tuple[int, Outcomes]]:
        """Yield each way to go on: its requests, and where it may lead."""
        if evidence.may_review:
            says = ((1 - _REVIEW_SAYS, 1 - now), (_REVIEW_SAYS, now))
            after = [(self.confidence(evidence._replace(review=v)) or 0, p) for v, p in says if p]
            yield 1, after
        weights, yes = self.calibrator or _USUAL, evidence.agreeing or 0
        no, rest = evidence.drawn - yes, weights.total(evidence._replace(agreeing=None).scores)
        up, down = (weights.weights.get(f"samples {side}", 0) for side in ("for", "against"))
        for more in {min(count, evidence.most - evidence.drawn) for count in _LOOKAHEAD} - {0}:
            totals = (
                rest + up * math.asinh(yes + k) - down * math.asinh(no + more - k)
                for k in range(more + 1)
            )
            after_each = (min(evidence.ceiling, weights.chance_at(total)) for total in totals)
            chances = _beta_binomial(more, round(yes, 1), round(no, 1))
            yield more, [*zip(after_each, chances, strict=True)]

    def is_settled(self, evidence: Evidence, threshold: float) -> bool:
        low, high = self.unsettled(evidence)
        return not low < threshold <= high

    def needs_two(self, evidence: Evidence, threshold: float) -> bool:
        """Return whether the next sample cannot settle the verdict, whatever it says."""
        agreeing, drawn = evidence.agreeing or 0, evidence.drawn + 1
        after = (evidence._replace(agreeing=agreeing + more, drawn=drawn) for more in (0, 1))
        return not any(self.is_settled(then, threshold) for then in after)

    def level(self, path: Iterable[Evidence]) -> float | None:
        """Return the highest threshold at which the reply is accepted, or None if there is none."""
        level, still_open = -math.inf, math.inf
        for evidence in path:
            low, high = self.unsettled(evidence)
            level, still_open = max(level, min(low, still_open)), min(still_open, high)
            if level >= still_open:
                break
        return level if level >= 0 else None


def path_of(
    evidence: Evidence,
    review: Callable[[], float | None],
    agreeing: Callable[[Evidence], float | None],
) -> Iterator[Evidence]:
    """Yield the evidence after each signal. A signal is taken only when the next item is asked for.

    Args:
        agreeing: Takes the evidence so far, and counts the agreeing samples with one more drawn.
    """
    yield evidence
    if evidence.may_review:
        yield (evidence := evidence._replace(review=review(), may_review=False))
    while evidence.drawn < evidence.most:
        evidence = evidence._replace(agreeing=agreeing(evidence), drawn=evidence.drawn + 1)
        yield evidence


@cache
def _beta_binomial(count: int, yes: float, no: float) -> list[float]:
    """Return the chance that 0, 1, ... `count` further samples agree."""
    a, b = yes + _PRIOR, no + _PRIOR
    return [
        math.comb(count, k) * math.exp(log_beta(a + k, b + count - k) - log_beta(a, b))
        for k in range(count + 1)
    ]


def _break_even(chances: Outcomes, price: float) -> float:
    """Return the threshold that these chances, lowest first, miss by `price` on average."""
    least, total, mass = math.inf, price, 0.0
    for chance, weight in chances:
        total, mass = total + weight * chance, mass + weight
        least = min(least, total / mass)
    return least
