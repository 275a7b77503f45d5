"""Judging whether an answer suits its question, with no gold answer to go by.

Each judge gives, for each (belief, answer), the chance that it is adequate, or NaN.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.stats import Scores
from prudent.readers import llm
from prudent.readers.llm import LmJudge
from prudent.readers.nli import NliModel, in_context
from prudent.readers.protocol import ENTAILMENT
from prudent.utilities.neural import CrossEncoder, squashed

Cases: TypeAlias = Sequence[tuple[Belief, str]]

# In bytes, which track tokens across scripts better than characters do.
_WINDOW, _OVERLAP = 1000, 200


def by_model(cases: Cases, judge: LmJudge) -> Scores:
    """Return the chance that a language model calls each answer adequate."""
    return judge.chance([llm.is_adequate(*case) for case in cases], "Yes", "No")


def by_entailment(cases: Cases, nli: NliModel) -> Scores:
    """Return the chance that some stretch of the context entails each answer."""
    asked = [
        [(window, in_context(belief.question, answer)) for window in _windows(belief.context or "")]
        for belief, answer in cases
    ]
    chances = iter(nli.infer([pair for pairs in asked for pair in pairs])[:, ENTAILMENT])
    return np.array([max([next(chances) for _ in pairs], default=np.nan) for pairs in asked])


def by_reward(cases: Cases, model: CrossEncoder) -> Scores:
    """Return each answer's reward as a chance, which is over a half for a positive reward."""
    pairs = [(f"{b.context or ''}\n\n{b.question}".strip(), answer) for b, answer in cases]
    return squashed(model.logits(pairs))


def _windows(passage: str) -> list[str]:
    encoded = passage.strip().encode("utf-8", "replace")
    starts = range(0, max(len(encoded) - _OVERLAP, 1), _WINDOW - _OVERLAP) if encoded else ()
    return [encoded[start : start + _WINDOW].decode("utf-8", "ignore") for start in starts]
