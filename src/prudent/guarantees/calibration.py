"""What calibrating adds to a policy, and the alarm for when new answers drift from it.

The alarm ranks each confidence among all before it, with random ties. Without drift the ranks are
independent and uniform (Vovk and others 2003), so a bet against that is fair. The bet starts anew
with every answer, so that old traffic hides no change (the Shiryaev-Roberts rule). Its mean wealth
after n answers is n, and so its chance of reaching `PATIENCE` by then is at most n / `PATIENCE`.
"""

import math
import random
import threading
from collections.abc import Collection, Iterable, Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import digests_in
from prudent.formats.migrate import seal_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.ledger import Ledger
from prudent.guarantees.sets import EACH_CLASS, Sets

UNITS = {
    "question": "counting each question once",
    "request": "counting every request",
    "both": "whether or not repeated questions are counted",
}
HELPED = ", helped by "
_LENIENT = "; they forgive a wrong figure or name, and so does the policy"
SUPPORT = "support"  # what a policy on claims is calibrated on, in place of a quantifier
VERDICT = "verdict"  # and what a policy for `check` is calibrated on

COMPARED, ALONE = "compared", "alone"  # the two ways to score an agent's run
_WAYS = {COMPARED: "that are compared with others of their task", ALONE: "that are scored alone"}

_MOST_NAMED = 5

PATIENCE = 1_000_000

_STEPS = 100
_TILTS = [sign * size for sign in (-1, 1) for size in (0.5, 1, 2, 4, 8)]
_BETS = [(tilt, tilt / math.expm1(tilt)) for tilt in _TILTS]  # densities on ranks from 0 to 1
_QUIET = 1000  # answers without a further alarm, after which it ends


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Where a cascade passes on what it will not answer. Its other settings are the first stage's.

    Attributes:
        passed: The share of held-out questions that reached it.
    """

    model: str | None
    sampling: Sampling
    threshold: float
    passed: float
    calibration: "Calibration"


@dataclass(frozen=True, kw_only=True)
class ClaimCount:
    """How many claims were held out, and the `most` that a covered answer may have.

    A policy is `lenient` if its labels forgave wrong details, so that support forgives them too.
    """

    held_out: int
    most: int
    lenient: bool

    def __post_init__(self) -> None:
        checks.whole("held_out", self.held_out, 1)
        checks.whole("most", self.most, 1)
        if not isinstance(self.lenient, bool):
            checks.refuse("lenient", "true or false", self.lenient)


@dataclass(frozen=True, kw_only=True)
class RunPromises:
    """What a policy for agents' runs adds. The calibration's `calibrator` scores a run alone.

    Attributes:
        compared: The calibrator for a run that is compared with other runs of its task.
        group: The field that names a run's task.
        fewest: With `most`, the range of the number of runs that a task had.
        shares: For `COMPARED` and `ALONE`, where certified, the share of held-out runs accepted.
    """

    compared: Calibrator
    group: str | None
    fewest: int
    most: int
    shares: Mapping[str, float] = field(hash=False)

    def __post_init__(self) -> None:
        checks.text("group", self.group or "")
        checks.whole("most", self.most, checks.whole("fewest", self.fewest, 1))
        for share in checks.fields_among("share", self.shares, _WAYS).values():
            checks.number("a share", share, 0, 1)

    def __str__(self) -> str:
        both = (f"{share:.0%} of runs {_WAYS[way]}" for way, share in self.shares.items())
        return f"accepts {', and '.join(both)}"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The outcome of `calibrate`. As a string, it is one sentence on what the policy promises.

    Attributes:
        quantifier: The quantifier that was calibrated, or "combined".
        risk: The certified share of answers that may be wrong; None for a threshold from costs.
        delta: The chance that the certificate is untrue.
        labels: What decided which answers were wrong.
        questions: How many were held out to certify on.
        answered: Of those, how many the policy answers; on claims, how many of these it keeps.
        wrong: Of those, how many are wrong.
        unit: What the risk counts: each "question" once, every "request", or "both".
        by: The field whose every value has a promise of its own.
        thresholds: For each of those values; None where the policy always abstains.
        calibrator: Internal, like the fields below.
        settings: All that the threshold depends on in the policy and its models.
        sources: How the samples that it saw were drawn.
        seen: Digests of every question that it saw, run together.
        binding: For each trait of a conversation, the values that it saw.
        levels: A histogram of the held-out confidences, for the drift alarm.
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
    unit: str | None = None
    by: str | None = None
    thresholds: Mapping[str, float | None] | None = field(default=None, hash=False)
    binding: Mapping[str, list[str]] | None = field(default=None, repr=False, hash=False)
    levels: tuple[int, ...] | None = field(default=None, repr=False)
    ledger: Ledger | None = field(default=None, repr=False, hash=False)
    sets: Sets | None = field(default=None, repr=False)
    then: Stage | None = field(default=None, repr=False)
    claims: ClaimCount | None = field(default=None, repr=False)
    runs: RunPromises | None = field(default=None, repr=False)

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
        self._check_additions()

    def _check_additions(self) -> None:
        if self.unit is not None:
            checks.one_of("unit", self.unit, UNITS)
        checks.text("by", self.by or "")
        if not all(isinstance(p, Mapping | None) for p in (self.thresholds, self.binding)):
            raise InputError("the calibration's thresholds and binding must each be an object")
        for threshold in (self.thresholds or {}).values():
            checks.number("a threshold", threshold or 0, 0, 1)
        for values in (self.binding or {}).values():
            checks.texts("a binding", values)
        if self.levels is not None:
            levels = checks.items("levels", self.levels)
            vars(self)["levels"] = tuple(checks.whole("a level", count, 0) for count in levels)

    @property
    def coverage(self) -> float:
        """The share of held-out questions that the policy answers, or of claims that it keeps."""
        return self.answered / (self.claims.held_out if self.claims else self.questions)

    def __str__(self) -> str:
        if self.ledger and self.risk is None:
            return "answers nothing, as no error rate is certified yet"
        asked = "requests" if self.unit == "request" else "questions"
        answers = f"answers {self.coverage:.0%} of {asked}"
        if self.quantifier == VERDICT:
            answers = f"lets {self.coverage:.0%} of replies through"
        if self.risk is None or self.delta is None:
            were_wrong = f"{self.wrong:,} of {self.answered:,} held-out answers were wrong"
            return f"{answers}; {were_wrong}, and no error rate is certified"
        sure = f"with {percent(1 - self.delta)} confidence"
        if self.runs:
            return (
                f"{self.runs}; {sure} at most {percent(self.risk)} of the accepted runs are "
                f"failures by {_describe_labels(self.labels)}"
                + ", counting each task once"
                * (self.unit == "question")
            )
        if self.claims:
            return (
                f"keeps {self.coverage:.0%} of claims; {sure} at most {percent(self.risk)} of "
                f"those are false by {_describe_labels(self.labels)}, in answers of up to "
                f"{self.claims.most:,} claims{_LENIENT * self.claims.lenient}"
            )
        each = self.by and f" for each {'true class' if self.by == EACH_CLASS else self.by}"
        if self.sets:
            return (
                f"gives sets of {self.sets.mean_size:.2f} classes on average, and so {answers}; "
                f"{sure} at least {percent(1 - self.risk)} of sets hold the true class"
                f"{each or ''}, {UNITS[self.unit or 'question']}"
            )
        those = "those" if self.quantifier == VERDICT else "those answers"
        promise = f"{answers}; {sure} at most {percent(self.risk)} of {those} are wrong"
        if self.unit is None:
            return promise
        promise += f"{each or ''} by {_describe_labels(self.labels)}, {UNITS[self.unit]}"
        if self.ledger:
            promise += ", however often labels are added"
        if self.by and (silent := [g for g, t in (self.thresholds or {}).items() if t is None]):
            more = f" and {len(silent) - _MOST_NAMED} more" * (len(silent) > _MOST_NAMED)
            promise += f"; it abstains on {', '.join(map(repr, silent[:_MOST_NAMED]))}{more}"
        return promise + (self._cost(self.then) if self.then else "")

    def _cost(self, then: Stage) -> str:
        return (
            f"; the first model keeps {1 - then.passed:.0%}, so a question takes up to "
            f"{self.settings.get('n')} samples of it and {then.passed * then.sampling.n:.2g} of "
            "the second, where one plain call takes 1 of the second"
        )

    @cached_property
    def seal(self) -> str:
        """A digest that changes when the calibrator or the promise is edited."""
        return seal_of(self.to_dict())

    @property
    def groups(self) -> Collection[str]:
        """The values of `by` that the calibration saw."""
        return self.sets.bars if self.sets else self.thresholds or ()

    def has_seen(self, question: str) -> bool:
        """Return whether the calibration saw the question that has this digest."""
        return question in self._seen

    @cached_property
    def _seen(self) -> frozenset[str]:
        return frozenset(digests_in(self.seen))

    def to_dict(self) -> dict[str, Any]:
        stored = {
            n: v for n, v in asdict(self).items() if v is not None or n not in _OPTIONAL_FIELDS
        }
        if self.then:
            stored["then"]["calibration"] = self.then.calibration.to_dict()
        return stored

    @classmethod
    def from_dict(cls, stored: object) -> Self:
        own = _checked_fields("calibration field", stored, cls)
        calibrator = _calibrator_from_dict(own.pop("calibrator"))
        if own.get("runs") is not None:
            runs = _checked_fields("field for runs", own["runs"], RunPromises)
            runs["compared"] = _calibrator_from_dict(runs["compared"])
            own["runs"] = RunPromises(**runs)
        if own.get("ledger") is not None:
            own["ledger"] = Ledger.from_dict(own["ledger"])
        if own.get("sets") is not None:
            own["sets"] = Sets(**_checked_fields("set field", own["sets"], Sets))
        if own.get("claims") is not None:
            own["claims"] = ClaimCount(**_checked_fields("claim count", own["claims"], ClaimCount))
        if own.get("then") is not None:
            own["then"] = _stage_from_dict(_checked_fields("stage field", own["then"], Stage))
        return cls(**own, calibrator=calibrator)


_OPTIONAL_FIELDS = [member.name for member in fields(Calibration) if member.default is None]


def percent(share: float) -> str:
    """Write a share with as many digits as it takes, so that a promise is never rounded."""
    return f"{100 * share:.6g}%"


def levels_of(confidences: Iterable[float | None]) -> tuple[int, ...]:
    """Count the confidences that are undefined, and then those in each hundredth."""
    counts = [0] * (_STEPS + 2)
    for confidence in confidences:
        counts[_level(confidence)] += 1
    return tuple(counts)


class Drift:
    """Watches one stream of answers: their confidences or, if no levels were stored, abstentions.

    Attributes:
        warning: The message while the alarm is on, and otherwise None.
        first_alarm: How many answers it had seen when it first went off.
    """

    def __init__(self, calibration: Calibration | None, patience: int = PATIENCE) -> None:
        self.warning: str | None = None
        self.first_alarm: int | None = None
        self._calibration, self._patience = calibration, patience
        self._random = random.Random(0)
        self._seen = self._last_alarm = 0
        self._lock = threading.Lock()
        self._wealth: list[float] = []
        self._restart()

    def observe(self, confidence: float | None, abstained: bool) -> bool:
        """Count one answer, and return whether it turns the alarm on."""
        if self._calibration is None:
            return False
        level = _level(confidence) if self._calibration.levels else int(not abstained)
        with self._lock:
            counts, was_on = self._counts, self.warning is not None
            counts[level] += 1
            self._seen += 1
            rank = (sum(counts[:level]) + self._random.random() * counts[level]) / sum(counts)
            self._wealth = [
                (wealth + 1) * scale * math.exp(tilt * rank)
                for wealth, (tilt, scale) in zip(self._wealth, _BETS, strict=True)
            ]
            if sum(self._wealth) >= self._patience * len(_BETS):
                self._sound()
            elif self._seen - self._last_alarm > _QUIET:
                self.warning = None
            return self.warning is not None and not was_on

    def _sound(self) -> None:
        is_lower = _TILTS[self._wealth.index(max(self._wealth))] < 0
        self.warning = (
            f"drift: the model is {'less' if is_lower else 'more'} sure than it was in "
            "calibration, so these questions are of another kind and the certificate may not "
            "hold; check it with `prudent audit`"
        )
        self.first_alarm, self._last_alarm = self.first_alarm or self._seen, self._seen
        self._restart()  # or the new traffic would come to pass for the usual

    def _restart(self) -> None:
        then = self._calibration
        outcomes = (then.questions - then.answered, then.answered) if then else ()
        self._counts = list((then and then.levels) or outcomes)
        self._wealth = [0.0] * len(_BETS)


def _describe_labels(labels: str) -> str:
    """Name the labels that decide what is wrong. A judge that only helps people is left out."""
    kind, _, name = labels.partition(HELPED)[0].partition(" ")
    return {"marks": "people's marks", "field": f"the labels in '{name}'"}.get(
        kind, f"the {labels}"
    )


def _calibrator_from_dict(stored: object) -> Calibrator:
    return Calibrator(**_checked_fields("calibrator field", stored, Calibrator))


def _stage_from_dict(stored: dict[str, Any]) -> Stage:
    sampling = checks.fields_among("sampling setting", stored["sampling"], vars(Sampling()))
    return Stage(
        model=stored["model"],
        sampling=Sampling(**sampling),
        threshold=checks.number("threshold", stored["threshold"], 0, 1),
        passed=checks.number("passed", stored["passed"], 0, 1),
        calibration=Calibration.from_dict(stored["calibration"]),
    )


def _checked_fields(kind: str, stored: object, form: type) -> dict[str, Any]:
    known = checks.fields_among(kind, stored, [member.name for member in fields(form)])
    needed = [member.name for member in fields(form) if member.default is MISSING]
    if missing := [name for name in needed if name not in known]:
        raise InputError(f"the {kind} '{missing[0]}' is missing")
    return known


def _level(confidence: float | None) -> int:
    if confidence is None or math.isnan(confidence):
        return 0
    return 1 + min(_STEPS, max(0, math.floor(confidence * _STEPS + 1e-6)))
