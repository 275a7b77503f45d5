"""Splitting labelled rows into those that fit a policy and those that certify it, and fitting.

When counting by question, a family of repeats and paraphrases stays in one part, and one row stands
for it. When counting by request, that would hide a popular question whenever it fell to the fitting
part, so each further row of a family is dealt to a part by a hash of its own.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats import FITTING_SHARE, Flags, Scores, digest, is_for_fitting
from prudent.guarantees.calibration import percent
from prudent.guarantees.calibrator import Calibrator, fit_calibrator
from prudent.guarantees.forecast import LIKELY, answers_needed
from prudent.guarantees.thresholds import fewest_answers
from prudent.policy.grounding import CONTRADICTS
from prudent.policy.signals import FAILS_SCHEMA
from prudent.quantifiers.registry import sign_of
from prudent.study.labels import NAMES_BOTH
from prudent.study.observing import Observation

FEWEST_TO_FIT = 10

_FOLDS = 5
_MOST_UNDEFINED = 0.05

RowsByUnit = dict[str, list[Observation]]
"""The rows to count for each unit that must pass. The first unit is the one that is reported."""


class CertifyingRows(NamedTuple):
    """The rows that count towards a certificate, in an order that ignores their labels.

    Attributes:
        families: All rows of the families that count by question.
        units: "question", "request", or both in that order.
    """

    families: list[Observation]
    requests: list[Observation]
    units: tuple[str, ...]

    @property
    def unit(self) -> str:
        return self.units[0] if len(self.units) == 1 else "both"

    def by_group(self, *, unmarked: bool = False) -> dict[str, RowsByUnit]:
        """Return the rows that count for each value of `by`, or all of them under ""."""
        groups: dict[str, RowsByUnit] = {}
        for unit in self.units:
            for row in self.families if unit == "question" else self.requests:
                if row.by not in groups:
                    groups[row.by] = {name: [] for name in self.units}
                groups[row.by][unit].append(row)
        for counted in groups.values():
            for unit, rows in counted.items():
                standing = one_of_each_group(rows) if unit == "question" else rows
                counted[unit] = [row for row in standing if unmarked or row.is_marked]
        return dict(sorted(groups.items()))

    def reported(self) -> list[Observation]:
        """Return the rows that a calibration's figures count, which are those of the first unit."""
        return [row for counted in self.by_group().values() for row in counted[self.units[0]]]


def split(
    rows: Sequence[Observation], unit: str | None = None, group: str | None = None
) -> tuple[list[Observation], CertifyingRows]:
    """Return the fitting rows and the certifying rows."""
    rows, units = shuffled(rows), units_for(rows, unit, group)
    _note_abstentions(rows)
    is_fitted = {group: is_for_fitting(group) for group in {row.group for row in rows}}
    earlier = Counter[str]()
    dealt: tuple[list[Observation], list[Observation]] = ([], [])
    for row in rows:
        count = earlier[row.group]
        fits = is_for_fitting(digest(row.group, str(count))) if count else is_fitted[row.group]
        dealt[fits].append(row)
        earlier[row.group] += 1
    requests, fitting = dealt
    if units == ("request",):
        return fitting, CertifyingRows([], requests, units)
    fitting = [row for row in rows if is_fitted[row.group]]
    seen = {row.question for row in fitting}
    families = [row for row in rows if row.question not in seen]
    if repeated := len(rows) - len(fitting) - len(families):
        warn_once(f"{repeated:,} rows repeat a fitting question in another group, and are left out")
    return one_of_each_group(fitting), CertifyingRows(families, requests, units)


def units_for(rows: Sequence[Observation], asked: str | None, group: str | None) -> tuple[str, ...]:
    """Return the units to count by. Rows in a named group are never counted by request alone."""
    families = len({row.group for row in rows})
    if asked == "request" and group is None:
        return (asked,)
    if families == len(rows):
        return ("question",)
    alike = "repeats and close paraphrases" if group is None else f"rows with the same '{group}'"
    said = f"the {len(rows):,} rows count as {families:,} questions, as {alike} count once"
    if asked == "question":
        warn_once(said)
        return (asked,)
    advice = "; if they are a random sample of your traffic, `unit` request needs fewer labels"
    warn_once(f"{said}, and the bound must hold both ways" + advice * (not (asked or group)))
    return "question", "request"


def shuffled(rows: Sequence[Observation]) -> list[Observation]:
    """Return the rows in an order fixed by hashes. The row with its question's ticket leads."""
    # Digests are read backwards, as their order forwards is that in which people mark.
    pairs = zip(rows, tickets_of(rows), strict=True)
    keys = [(row.question[::-1], ticket != row.question, ticket[::-1]) for row, ticket in pairs]
    return [rows[place] for place in sorted(range(len(rows)), key=keys.__getitem__)]


def tickets_of(rows: Sequence[Observation]) -> list[str]:
    """Return a pseudo-random digest for each row. One row of each question gets the question's."""
    tickets, counts = [row.question for row in rows], Counter(row.question for row in rows)
    repeated = [place for place, question in enumerate(tickets) if counts[question] > 1]
    for place in sorted(repeated, key=lambda i: digest(rows[i].question, str(rows[i].id))):
        counts[question := rows[place].question] -= 1
        tickets[place] = digest(question, str(counts[question])) if counts[question] else question
    return tickets


def one_of_each_group(rows: Sequence[Observation]) -> list[Observation]:
    """Return the first row of each group, as the rows of one group are not independent."""
    return [*{row.group: row for row in reversed(rows)}.values()][::-1]


def with_definite_labels(observations: Sequence[Observation]) -> list[Observation]:
    """Return the rows with a missing label counted as wrong, as it could hide a hard case."""
    answerable = [row for row in observations if row.abstain_reason is None and row.is_marked]
    require_own_labels(answerable)
    if missing := sum(row.correct is None for row in answerable):
        warn_once(f"{missing:,} answers have no verdict or mark, and count as wrong")
    for why, count in Counter(row.blind for row in answerable if row.blind).items():
        fate = "they count as wrong" if why == NAMES_BOTH else "it may pass wrong ones"
        warn_once(
            f"the judge is blind on {count:,} answers, as {why}, so {fate}; use `judge` exact or "
            "lm, or people's marks from `prudent label`"
        )
    return [r._replace(correct=bool(r.correct) and r.blind != NAMES_BOTH) for r in observations]


def require_own_labels(observations: Sequence[Observation]) -> None:
    """Refuse rows whose label is for another text than the policy's response."""
    if misfits := [row for row in observations if row.label_mismatch]:
        raise InputError(
            f"the labels of {len(misfits):,} rows are for another text than is answered (id "
            f"{misfits[0].id}: {misfits[0].label_mismatch}); judge by references with `judge`, or "
            "mark the policy's own answers with `prudent label`"
        )


class Outcomes(NamedTuple):
    """Each row's confidence, which is NaN where the policy always abstains, and its label."""

    confidence: Scores
    wrong: Flags


def outcomes_of(calibrator: Calibrator, rows: Sequence[Observation]) -> Outcomes:
    confidence = chances(calibrator, rows)
    confidence[[row.abstain_reason is not None for row in rows]] = math.nan
    return Outcomes(confidence, np.array([not row.correct for row in rows], dtype=bool))


def calibrator_for(fitting: Sequence[Observation], names: Sequence[str], kind: str) -> Calibrator:
    """Fit a policy's calibrator, leaving out of a combination what is often undefined."""
    answerable = [row for row in fitting if row.abstain_reason is None]
    inputs = usually_defined(answerable, names) if answerable and len(names) > 1 else []
    if inputs and (left_out := [name for name in names if name not in inputs]):
        warn_once(f"left out of the combination, as often undefined: {', '.join(left_out)}")
    calibrator = fit(answerable, inputs or names, kind)
    if not any(calibrator.weights.values()):
        warn_once("no score predicts the errors, so every answer gets the same confidence")
    return calibrator


def fit(rows: Sequence[Observation], names: Sequence[str], kind: str = "logistic") -> Calibrator:
    """Fit a calibrator to the rows on which all of the named scores are defined."""
    scored = [row for row in rows if all(row.scores[name] is not None for name in names)]
    require_both_labels(scored)
    right = np.array([row.correct for row in scored], dtype=bool)
    return fit_calibrator(
        {name: score_column(scored, name) for name in names}, right, sign_of, kind
    )


class NothingToFitError(InputError):
    """The fitting rows are too few, or all have the same label."""


def require_both_labels(scored: Sequence[Observation]) -> None:
    right = np.array([row.correct for row in scored], dtype=bool)
    if len(scored) < FEWEST_TO_FIT:
        raise NothingToFitError(
            f"only {len(scored)} of the fitting questions have an answer and a score, and a fit "
            f"needs {FEWEST_TO_FIT}; label more questions"
        )
    if right.all() or not right.any():
        raise NothingToFitError(
            f"all {len(scored):,} answers to the fitting questions are "
            f"{'right' if right.all() else 'wrong'}, so nothing can be learned about errors; check "
            "the judge, or add questions of another difficulty"
        )


def out_of_fold(rows: Sequence[Observation], names: Sequence[str]) -> tuple[Scores, Scores]:
    """Return each row's rank score and chance, from a fit to the groups of the other folds.

    Chances from several fits do not rank well together: a fold with more errors gets a fit with
    fewer. So each fit's score is also measured from the best inputs, in units of its own spread.
    """
    inputs = {name: np.arcsinh(score_column(rows, name)) for name in names}
    best = {name: sign_of(name) * np.nanmax(sign_of(name) * inputs[name]) for name in names}
    folds = np.array([int(digest("fold", row.group), 16) % _FOLDS for row in rows])
    ranks, chance = np.full((2, len(rows)), math.nan)
    for fold in np.unique(folds):
        held = folds == fold
        calibrator = fit([*compress(rows, ~held)], names)
        below = np.sum([w * (inputs[n] - best[n]) for n, w in calibrator.weights.items()], axis=0)
        ranks[held] = below[held] / (np.nanstd(below) or 1)
        chance[held] = chances(calibrator, [*compress(rows, held)])
    return ranks, chance


def chances(calibrator: Calibrator, rows: Sequence[Observation]) -> Scores:
    """Return each row's chance of being right, or NaN where a score is undefined."""
    return np.array([calibrator.chance(row.scores) for row in rows], dtype=np.float64)


def shown_confidences(calibrator: Calibrator, rows: Sequence[Observation]) -> list[float | None]:
    """Return the confidence that each row's answer would show, even where it must abstain."""
    return [calibrator.chance(row.scores) if row.response else None for row in rows]


def score_column(rows: Sequence[Observation], name: str) -> Scores:
    """Return one score of each row, or NaN, rounded so that float error cannot break ties."""
    return np.array([row.scores[name] for row in rows], dtype=np.float64).round(12)


def usually_defined(rows: Sequence[Observation], names: Sequence[str]) -> list[str]:
    """Return the scores that are nearly always defined, and so can go into a combination."""
    return [name for name in names if np.isnan(score_column(rows, name)).mean() <= _MOST_UNDEFINED]


def describe_target(risk: float, delta: float) -> str:
    return f"a risk of {percent(risk)} with {percent(1 - delta)} confidence"


def labels_for(certifying: float) -> int:
    """Return how many labelled questions it takes to get about this many certifying ones."""
    return math.ceil(certifying / (1 - FITTING_SHARE))


def plan_without_data(risk: float, delta: float) -> list[str]:
    """Return lines of text that say how many labels a target needs."""
    fewest = fewest_answers(risk, delta)
    lines = [
        f"Certifying {describe_target(risk, delta)} takes at least {fewest:,} certifying answers, "
        f"all of them right: about {labels_for(fewest):,} labelled questions.",
        f"With errors it takes more. Labelled questions for an {LIKELY:.0%} chance of success:",
        "",
        "True risk of the answers   If all are answered   If half are",
    ]
    for part in (0.25, 0.5, 0.75):
        answers = answers_needed(risk, delta, part * risk)
        counts = [labels_for(answers / coverage) for coverage in (1, 0.5)]
        lines.append(f"{percent(part * risk):>24}   {counts[0]:>19,}   {counts[1]:>11,}")
    return lines


def _note_abstentions(rows: Sequence[Observation]) -> None:
    def cause_of(reason: str) -> str:
        if reason == CONTRADICTS:
            return "are contradicted by their context"
        if reason.startswith("the field"):
            return "have a field below its own threshold"
        if reason == FAILS_SCHEMA:
            return "fail their schema"
        return "are cut off (raise `max_tokens`)" if "cut off" in reason else "are blank or refused"

    causes = Counter(cause_of(row.abstain_reason) for row in rows if row.abstain_reason)
    for cause, count in causes.items():
        warn_once(f"{count:,} of {len(rows):,} responses {cause}; the policy abstains on such")
