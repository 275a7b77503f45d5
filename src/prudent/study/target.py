"""What a policy is calibrated for, and how many labels that takes."""

import math
from dataclasses import dataclass

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats.split import FITTING_SHARE
from prudent.guarantees.calibration import percent
from prudent.guarantees.calibrator import CALIBRATORS
from prudent.guarantees.forecast import LIKELY, answers_needed
from prudent.guarantees.thresholds import fewest_answers

DEFAULT_DELTA = 0.1

_LEAST = 1e-4


@dataclass(frozen=True, kw_only=True)
class Target:
    """A risk to certify, or the costs of a wrong answer and of silence."""

    risk: float | None = None
    delta: float = DEFAULT_DELTA
    cost_wrong: float | None = None
    cost_silence: float | None = None
    calibrator: str = "logistic"

    def __post_init__(self) -> None:
        checks.one_of("calibrator", self.calibrator, CALIBRATORS)
        require_share("delta", self.delta)
        costs = (self.cost_wrong, self.cost_silence)
        if self.risk is not None and costs == (None, None):
            require_share("risk", self.risk)
        elif self.risk is not None or None in costs:
            raise InputError("give a target: --risk, or both --cost-wrong and --cost-silence")
        elif checks.number("cost_silence", costs[1], 0) >= checks.number("cost_wrong", costs[0]):
            raise InputError("silence costs no less than a wrong answer, so always answer")

    @property
    def break_even(self) -> float:
        """The chance of being right at which answering costs as much as silence."""
        return 1 - (self.cost_silence or 0) / (self.cost_wrong or 1)


def require_share(name: str, value: object) -> float:
    if not _LEAST <= checks.number(name, value) <= 1 - _LEAST:
        checks.refuse(name, "a share between 0 and 1, such as 0.1 for 10%", value)
    return checks.number(name, value)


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
