"""Quantifiers by name, and applying one."""

import math
from collections.abc import Sequence
from functools import partial

from prudent.belief import Belief
from prudent.meaning.base import Meaning
from prudent.quantifiers import semantic
from prudent.quantifiers.base import Quantifier, Score
from prudent.registry import Registry

QUANTIFIERS: Registry[Quantifier] = Registry(
    "quantifier",
    "prudent.quantifiers",
    {
        "agreement": Quantifier(semantic.agreement, "confidence"),
        "non-contradiction": Quantifier(semantic.non_contradiction, "confidence"),
        "non-contradiction-loo": Quantifier(
            partial(semantic.non_contradiction, leave_one_out=True), "confidence"
        ),
        "semantic-entropy": Quantifier(semantic.semantic_entropy, "uncertainty", fewest_samples=1),
    },
)


def apply_quantifier(
    name: str, beliefs: Sequence[Belief], responses: Sequence[str], meaning: Meaning
) -> list[Score]:
    quantifier = QUANTIFIERS[name]
    obstacles = [_obstacle(quantifier, belief) for belief in beliefs]
    usable = [place for place, obstacle in enumerate(obstacles) if obstacle is None]
    values = quantifier.compute(
        [beliefs[i] for i in usable], [responses[i] for i in usable], meaning
    )
    scores = [Score(None, f"{name} is undefined: {obstacle}") for obstacle in obstacles]
    for place, value in zip(usable, values, strict=True):
        if not math.isfinite(value):
            scores[place] = Score(None, f"{name} is undefined: it came out as {value}")
        elif len(beliefs[place].samples) == 1:
            scores[place] = Score(value, f"{name} of a single sample shows no disagreement")
        else:
            scores[place] = Score(value)
    return scores


def _obstacle(quantifier: Quantifier, belief: Belief) -> str | None:
    if len(belief.samples) < quantifier.fewest_samples:
        return f"it needs at least {quantifier.fewest_samples} samples"
    if belief.origin and not belief.origin.sampling.is_random:
        return "greedy and beam outputs are not samples, so their agreement means nothing"
    return None
