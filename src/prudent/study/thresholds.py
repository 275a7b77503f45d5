"""Fitting the thresholds for stopping early and for asking back.

It is chosen on the fitting part alone, and the policy is then certified as it stops.
"""

import math
from collections.abc import Sequence

import numpy as np

from prudent.beliefs.belief import Belief, question_of
from prudent.core.errors import UnreachableError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.studies import Target
from prudent.guarantees.forecast import Forecast
from prudent.guarantees.thresholds import fewest_answers, p_values, widest_certified
from prudent.policy.clarify import scored
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy
from prudent.study.counting import calibrator_for, part_of, split, with_sure_labels
from prudent.study.observing import Observed

VOTE = "agreement"


def vote_threshold_for(whole: Observed, target: Target, unit: str | None) -> float | None:
    """The share that parts the rows as the calibrated threshold is expected to; None if none is.

    `whole` has the quantifier `VOTE`, from all of each row's samples.
    """
    fitting, pool = split(with_sure_labels(whole.observations), unit, whole.observer.group)
    calibrator = calibrator_for(fitting, [VOTE], target.calibrator)
    confidence, wrong = part_of(calibrator, fitting)
    bar = target.break_even
    if target.risk is not None:
        forecast, questions = Forecast(confidence, wrong), len(pool.requests)
        weights = forecast.plan(questions, target.risk, target.delta).weights
        p = p_values(*forecast.draw(questions), target.risk)
        reached = widest_certified(p, weights, target.delta)
        if not (reached >= 0).any():
            return None
        bar = float(np.median(forecast.thresholds[reached[reached >= 0]]))
    shares = [row.scores[VOTE] for row, own in zip(fitting, confidence, strict=True) if own >= bar]
    return min(filter(None, shares), default=None)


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
