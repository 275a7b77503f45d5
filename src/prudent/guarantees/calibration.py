"""What calibrating adds to a policy: the calibrator, the certificate, and what they rest on."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats.split import DIGEST_LENGTH, digest
from prudent.guarantees.calibrator import Calibrator


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The outcome of `calibrate`. As a string, it is one sentence on what the policy promises.

    Attributes:
        quantifier: The one that was calibrated, or "combined".
        risk: The certified share of answers that may be wrong; None for a threshold from costs.
        delta: The chance that the certificate is untrue.
        labels: What decided which answers were wrong.
        questions: How many were held out to certify on.
        answered: Of those, how many the policy answers.
        wrong: Of those, how many are wrong.
        calibrator: Internal, like the fields below.
        settings: All that the threshold depends on in the policy and its models.
        sources: How the samples that it saw were drawn.
        seen: Digests of every question that it saw, run together.
    """

    quantifier: str
    risk: float | None
    delta: float | None
    labels: str
    questions: int
    answered: int
    wrong: int
    calibrator: Calibrator = field(repr=False)
    settings: Mapping[str, Any] = field(repr=False, hash=False)
    sources: tuple[Mapping[str, Any], ...] = field(repr=False, hash=False)
    seen: str = field(repr=False)

    def __post_init__(self) -> None:
        for name in ("quantifier", "labels", "seen"):
            if not isinstance(getattr(self, name), str):
                checks.refuse(name, "a string", getattr(self, name))
        for name, low in (("questions", 1), ("answered", 0), ("wrong", 0)):
            checks.whole(name, getattr(self, name), low)
        if (self.risk, self.delta) != (None, None):
            checks.number("risk", self.risk, 0, 1)
            checks.number("delta", self.delta, 0, 1)
        object.__setattr__(self, "sources", checks.items("sources", self.sources))
        if not self.sources or not all(
            isinstance(p, Mapping) for p in (self.settings, *self.sources)
        ):
            raise InputError("the calibration's settings and each of its sources must be an object")

    @property
    def coverage(self) -> float:
        """The share of held-out questions that the policy answers."""
        return self.answered / self.questions

    def __str__(self) -> str:
        answers = f"answers {self.coverage:.0%} of questions"
        if self.risk is None or self.delta is None:
            were_wrong = f"{self.wrong:,} of {self.answered:,} held-out answers were wrong"
            return f"{answers}; {were_wrong}, and no error rate is certified"
        return (
            f"{answers}; with {percent(1 - self.delta)} confidence at most {percent(self.risk)} "
            "of those answers are wrong"
        )

    @cached_property
    def seal(self) -> str:
        """Changes when the calibrator or the promise is edited."""
        return digest(json.dumps([asdict(self.calibrator), self.risk, self.delta], sort_keys=True))

    def has_seen(self, question: str) -> bool:
        """Of a question's digest."""
        return question in self._seen

    @cached_property
    def _seen(self) -> frozenset[str]:
        starts = range(0, len(self.seen), DIGEST_LENGTH)
        return frozenset(self.seen[start : start + DIGEST_LENGTH] for start in starts)

    @classmethod
    def from_dict(cls, stored: object) -> Self:
        own = _complete("calibration field", stored, cls)
        calibrator = Calibrator(**_complete("calibrator field", own.pop("calibrator"), Calibrator))
        return cls(**own, calibrator=calibrator)


def percent(share: float) -> str:
    """With as many digits as it takes, so that a promise is never rounded."""
    return f"{100 * share:.6g}%"


def _complete(kind: str, stored: object, form: type) -> dict[str, Any]:
    names = [member.name for member in fields(form)]
    known = checks.fields_among(kind, stored, names)
    if missing := [name for name in names if name not in known]:
        raise InputError(f"the {kind} '{missing[0]}' is missing")
    return known
