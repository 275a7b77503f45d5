"""A threshold of ambiguity that bounds how often a clear question is asked back."""

import math
from collections.abc import Sequence

import numpy as np

from prudent.core.belief import Belief
from prudent.core.errors import UnreachableError
from prudent.core.notes import warn_once
from prudent.core.questions import question_of
from prudent.core.scope import current_scope
from prudent.guarantees.thresholds import fewest_answers, p_values
from prudent.policy.clarifying import scored
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy


def calibrate(pipeline: Pipeline, clear: Sequence[Belief], rate: float, delta: float) -> Policy:
    questions = list({question_of(belief): belief for belief in clear}.values())
    if len(questions) < (needed := fewest_answers(rate, delta)):
        raise UnreachableError(
            f"to ask back on at most {100 * rate:g}% takes {needed:,} distinct clear questions, "
            f"and there are {len(questions):,}"
        )
    judge, scores, doubts = pipeline.tools().judge(), [], 0
    for done, belief in enumerate(questions, 1):
        score, doubt = scored(belief, judge)
        scores.append(0.0 if math.isnan(score) else score)  # which is never asked back
        doubts += doubt is not None
        current_scope().advanced("finding readings", done, len(questions))
    if 2 * doubts > len(questions):
        warn_once(
            f"the model could not restate {doubts:,} of {len(questions):,} questions, so it is too "
            "weak to find the ambiguous ones; name a larger `judge_model`"
        )
    return pipeline.policy.replace(ambiguity_threshold=threshold_among(scores, rate, delta))


def threshold_among(scores: Sequence[float], rate: float, delta: float) -> float:
    """The lowest that at most `rate` of such scores are over, but with the chance `delta`."""
    over = np.arange(len(scores))
    allowed = over[p_values(np.full_like(over, len(scores)), over, rate) <= delta]
    return sorted(scores, reverse=True)[int(allowed[-1])]
