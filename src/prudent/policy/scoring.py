"""The fourth step: each response's scores, and the confidence that a policy makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from prudent.core.belief import Belief
from prudent.parsing.reading import Reading
from prudent.policy.choosing import choose_responses
from prudent.policy.policy import Policy, calibration_in_use, quantifiers_of
from prudent.quantifiers.applying import apply_quantifier
from prudent.quantifiers.base import Score
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit


@dataclass(frozen=True)
class Scored:
    """A response with its scores.

    Attributes:
        belief: With the samples that were used.
        response: The belief's own, or else the one that the policy would give.
        scores: By quantifier.
    """

    belief: Belief
    response: str
    scores: dict[str, Score]
    _reading: Reading = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """As a row of `prudent quantify`."""
        values = {name: score.value for name, score in self.scores.items()}
        notes = [score.note for score in self.scores.values() if score.note]
        return {"response": self.response, "scores": values, "notes": notes}


def score(
    policy: Policy, readings: Sequence[Reading], quantifiers: Sequence[str], tools: Toolkit
) -> list[Scored]:
    """`combined` is the calibrated policy's chance of being right."""
    beliefs = [reading.shown for reading in readings]
    unanswered = [reading for reading in readings if reading.shown.response is None]
    chosen = iter(choose_responses(policy, unanswered, tools))
    responses = [next(chosen) if b.response is None else b.response for b in beliefs]
    inputs = quantifiers_of(policy) if COMBINED in quantifiers else ()
    names = [name for name in dict.fromkeys([*quantifiers, *inputs]) if name != COMBINED]
    # Those over all pairs go first: they ask in full batches, and the rest then ask nothing new.
    names.sort(key=lambda name: QUANTIFIERS[name].most_samples is None)
    columns = {name: apply_quantifier(name, beliefs, responses, tools) for name in names}
    scored = []
    for place, (reading, response) in enumerate(zip(readings, responses, strict=True)):
        own = {name: column[place] for name, column in columns.items()}
        wanted = {n: confidence_of(policy, own) if n == COMBINED else own[n] for n in quantifiers}
        scored.append(Scored(reading.belief, response, wanted, reading))
    return scored


def confidence_of(policy: Policy, scores: Mapping[str, Score]) -> Score:
    if (calibration := calibration_in_use(policy)) is None:
        return scores[policy.quantifier]
    read = {name: scores[name] for name in calibration.calibrator.weights}
    chance = calibration.calibrator.chance({name: score.value for name, score in read.items()})
    return Score(chance, "; ".join(score.note for score in read.values() if score.note) or None)
