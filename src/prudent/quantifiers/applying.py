"""Running a quantifier on beliefs, so that every value is in range or explained."""

import math
from collections.abc import Sequence

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.quantifiers import needs
from prudent.quantifiers.base import Quantifier, Score
from prudent.quantifiers.named import QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit


def apply_quantifier(
    name: str, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> list[Score]:
    quantifier = QUANTIFIERS[name]
    scores = [Score(None, _obstacle(name, quantifier, belief)) for belief in beliefs]
    if usable := [place for place, score in enumerate(scores) if score.note is None]:
        values = quantifier.compute(
            [beliefs[i] for i in usable], [responses[i] for i in usable], tools
        )
        if len(values) != len(usable):
            raise InputError(f"{name} gave {len(values)} values for {len(usable)} beliefs")
        for place, value in zip(usable, values, strict=True):
            score = value if isinstance(value, Score) else Score(value)
            scores[place] = _checked(quantifier, score, beliefs[place])
    return [
        Score(value, note and f"{name}{' is undefined' * (value is None)}: {note}")
        for value, note in scores
    ]


def _obstacle(name: str, quantifier: Quantifier, belief: Belief) -> str | None:
    count = len(belief.samples)
    if count > (quantifier.most_samples or count):
        raise InputError(f"{name} takes at most {quantifier.most_samples:,} samples; lower `n`")
    if count < quantifier.fewest_samples:
        return f"it needs at least {quantifier.fewest_samples} samples"
    if quantifier.fewest_samples and belief.origin and not belief.origin.is_random:
        greedy = "greedy and beam outputs are not samples, so their agreement means nothing"
        return belief.origin.why_not_random or greedy
    lacking = [need for need in needs.missing_from(belief) if need in quantifier.needs]
    return f"it needs {needs.described(lacking[0])}" if lacking else None


def _checked(quantifier: Quantifier, score: Score, belief: Belief) -> Score:
    if score.value is None:
        return Score(None, score.note or "it gave no value")
    low, high = quantifier.range
    if not math.isfinite(score.value) or not low - 1e-3 <= score.value <= high + 1e-3:
        return Score(None, f"it came out as {score.value}")
    is_lone = len(belief.samples) == 1 and quantifier.fewest_samples
    note = "a single sample shows no disagreement" if is_lone else score.note
    return Score(float(min(max(score.value, low), high)) + 0.0, note)
