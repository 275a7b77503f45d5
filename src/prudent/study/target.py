"""What a policy is calibrated for, and how many labels that takes."""

import math

from prudent.core.stats.split import FITTING_SHARE
from prudent.guarantees.calibration import percent
from prudent.guarantees.forecast import LIKELY, answers_needed
from prudent.guarantees.thresholds import fewest_answers


def promise(risk: float, delta: float) -> str:
    return f"a risk of {percent(risk)} with {percent(1 - delta)} confidence"


def labels_for(certifying: float) -> int:
    """The labelled questions that hold about this many certifying ones."""
    return math.ceil(certifying / (1 - FITTING_SHARE))


def plan_without_data(risk: float, delta: float) -> list[str]:
    """Lines for a person."""
    fewest = fewest_answers(risk, delta)
    lines = [
        f"Certifying {promise(risk, delta)} takes at least {fewest:,} certifying answers, all of "
        f"them right: about {labels_for(fewest):,} labelled questions.",
        f"With errors it takes more. Labelled questions for an {LIKELY:.0%} chance of success:",
        "",
        "True risk of the answers   If all are answered   If half are",
    ]
    for part in (0.25, 0.5, 0.75):
        answers = answers_needed(risk, delta, part * risk)
        counts = [labels_for(answers / coverage) for coverage in (1, 0.5)]
        lines.append(f"{percent(part * risk):>24}   {counts[0]:>19,}   {counts[1]:>11,}")
    return lines
