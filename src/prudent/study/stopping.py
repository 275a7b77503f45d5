"""The vote share at which a policy that stops early should look for a settled vote.

It is chosen on the fitting part alone, and the policy is then certified as it stops.
"""

import numpy as np

from prudent.core.settings.studies import Target
from prudent.guarantees.forecast import Forecast
from prudent.guarantees.thresholds import p_values, widest_certified
from prudent.study.counting import split
from prudent.study.observing import Observed
from prudent.study.parts import calibrator_for, part_of
from prudent.study.rows import with_sure_labels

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
