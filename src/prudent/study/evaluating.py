"""Measuring how well each quantifier predicts errors, and what can be answered at each risk."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from prudent.core.errors import InputError
from prudent.core.measures import calibration_measures, ranking_measures
from prudent.core.notebook import html
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_QUANTIFIER
from prudent.core.settings.studies import DEFAULT_DELTA, Target
from prudent.core.stats import (
    FITTING_SHARE,
    Flags,
    Interval,
    Scores,
    interval,
    is_for_fitting,
    resamples,
)
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.quantifiers.registry import COMBINED, QUANTIFIERS, sign_of
from prudent.study import counting
from prudent.study.counting import one_of_each_group, outcomes_of, require_own_labels
from prudent.study.observing import Observation, Observed

RISKS = (0.01, 0.05, 0.1, 0.2, 0.3)

_FEWEST_TO_FORECAST = 30

MEASURES = ("auroc", "auprc", "aurc", "prr", "ece", "brier")

_FEWEST_OF_A_CLASS = 5  # for intervals


class CoverageAtRisk(NamedTuple):
    """The share of the rows that could be `answered` at one error rate, taking the surest first.

    `chance` is the chance that `calibrate` certifies that rate on this file, or None if the rows
    are too few to tell.
    """

    risk: float
    answered: float
    chance: float | None

    @property
    def is_likely(self) -> bool:
        return (self.chance or 0) >= LIKELY


@dataclass(frozen=True, kw_only=True)
class Performance:
    """How well one quantifier predicts errors. A measure that does not apply is None.

    Attributes:
        auroc: The chance that a right answer is ranked surer than a wrong one.
        auprc: Average precision at finding errors; chance is the error rate.
        aurc: The mean risk over all coverages. Lower is better.
        prr: The share of a perfect ranking's gain in AURC; 0 is chance.
        ece: The mean gap between a confidence from 0 to 1 and accuracy, in ten bins.
        brier: The mean squared error of such a confidence.
        auroc_gap: Its AUROC less the best quantifier's.
        intervals: 95% bootstrap intervals of those, by name. The gap's is paired.
        undefined: Rows on which it has no value. They are ranked least sure.
    """

    auroc: float | None = None
    auprc: float | None = None
    aurc: float | None = None
    prr: float | None = None
    ece: float | None = None
    brier: float | None = None
    auroc_gap: float | None = None
    intervals: Mapping[str, Interval] = field(default_factory=dict, hash=False)
    undefined: int


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """What `evaluate` found.

    Attributes:
        rows: How many were measured on.
        held_out: How many were left unseen, for `calibrate` to certify on.
        accuracy: The share of responses that are right.
        labels: What decided which responses are right.
        samples_used: The mean number of samples in a row.
        quantifiers: Each one's `Performance`, best first by AUROC.
        reach: For several error rates, the `risk`, the share that could be `answered` here, and
            the `chance` that `calibrate` certifies it on this file.
    """

    rows: int
    held_out: int
    accuracy: float
    labels: str
    samples_used: float
    quantifiers: Mapping[str, Performance] = field(hash=False)
    reach: tuple[CoverageAtRisk, ...] = ()
    _reply_field: str | None = field(default=None, repr=False)  # if the labels are for its texts

    @property
    def best(self) -> str:
        """The quantifier with the highest AUROC."""
        return next(iter(self.quantifiers))

    def _repr_html_(self) -> str:
        rows = [
            (name, *(getattr(found, m) for m in MEASURES))
            for name, found in self.quantifiers.items()
        ]
        return html(f"On {self.rows:,} responses", ("quantifier", *MEASURES), rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the evaluation as JSON types."""
        quantifiers = {name: dict(vars(found)) for name, found in self.quantifiers.items()}
        return {name: v for name, v in vars(self).items() if not name.startswith("_")} | {
            "best": self.best,
            "default": DEFAULT_QUANTIFIER,
            "quantifiers": quantifiers,
            "reach": [own._asdict() for own in self.reach],
        }


class RankedRows(NamedTuple):
    """One quantifier's value for each row. Larger is surer, and NaN is undefined."""

    rank: Scores
    chance: Scores | None  # if it lies from 0 to 1

    @property
    def undefined_last(self) -> Scores:
        return np.nan_to_num(self.rank, nan=-math.inf)


class Findings(NamedTuple):
    """An evaluation, with the rows behind it."""

    evaluation: Evaluation
    rows: list[Observation]
    wrong: Flags
    ranked: dict[str, RankedRows]


def evaluate(observed: Observed) -> Findings:
    observer, survey = observed.observer, observed.survey
    observations = [row for row in observed.observations if row.is_marked]
    require_own_labels(observations)
    rows = [row for row in observations if row.correct is not None]
    if unjudged := len(observations) - len(rows):
        warn_once(f"{unjudged:,} rows have no verdict or mark, and are left out")
    wrong = np.array([not row.correct for row in rows], dtype=bool)
    held_out = survey.rows - len(observed.observations) if observer.fitting_only else 0
    labels = observed.labels
    _require_both_classes(wrong, labels, held_out)
    if not observer.fitting_only:
        warn_once(
            "all rows were used, so a quantifier chosen from this must be certified on new ones; "
            "without `all_rows`, those that `calibrate` certifies on stay unseen"
        )
    ranked = rank_rows(rows, observer.quantifiers)
    performances = _performances(ranked, wrong, rows)
    used = ranked.get(COMBINED) or ranked[next(iter(performances))]  # as `calibrate` would
    evaluation = Evaluation(
        rows=len(rows),
        held_out=held_out,
        accuracy=float((~wrong).mean()),
        labels=labels,
        samples_used=float(np.mean([row.samples_used for row in rows])),
        quantifiers=performances,
        reach=coverage_at_risks(rows, used.rank, wrong, observer.quantifiers),
    )
    return Findings(evaluation, rows, wrong, ranked)


def rank_rows(rows: Sequence[Observation], names: Sequence[str]) -> dict[str, RankedRows]:
    """Rank the rows by each quantifier, and by their combination if there are several."""
    ranked = {}
    for name in names:
        values = counting.score_column(rows, name)
        ranked[name] = RankedRows(
            sign_of(name) * values, values if QUANTIFIERS[name].is_share else None
        )
    if all(np.isnan(found.rank).all() for found in ranked.values()):
        raise InputError(
            f"{', '.join(names)} has no value on any row; see `prudent list` for its needs"
        )
    if len(inputs := counting.usually_defined(rows, names)) > 1:
        try:
            ranked[COMBINED] = RankedRows(*counting.out_of_fold(rows, inputs))
        except InputError:
            warn_once("there are too few right or wrong answers to fit a combination of the scores")
    return ranked


def coverage_at_risks(
    rows: Sequence[Observation], rank: Scores, wrong: Flags, names: Sequence[str]
) -> tuple[CoverageAtRisk, ...]:
    """Return the coverage at each of `RISKS`. A row's `rank` is NaN where it is undefined."""
    answerable = ~np.isnan(rank) & np.array([row.abstain_reason is None for row in rows])
    # A threshold takes all of the rows that tie, or none.
    level = np.unique(-rank[answerable], return_inverse=True)[1]
    answers, errors = (np.bincount(level, own).cumsum() for own in (None, wrong[answerable]))
    fitting = one_of_each_group([row for row in rows if is_for_fitting(row.group)])
    forecast = forecast_from(fitting, names)
    certifying = math.floor(len(fitting) * (1 / FITTING_SHARE - 1))
    return tuple(
        CoverageAtRisk(
            risk,
            float(answers[errors <= risk * answers].max(initial=0) / len(rows)),
            forecast.plan(certifying, risk, DEFAULT_DELTA).chance if forecast else None,
        )
        for risk in RISKS
    )


def forecast_from(fitting: Sequence[Observation], names: Sequence[str]) -> Forecast | None:
    """Return a forecast, or None where there are too few right or wrong answers to fit on."""
    answerable = [row for row in fitting if row.abstain_reason is None]
    if len(answerable) < _FEWEST_TO_FORECAST:
        return None
    inputs = counting.usually_defined(answerable, names)
    try:
        calibrator = counting.fit(answerable, inputs or names, Target.calibrator)
        return Forecast(*outcomes_of(calibrator, fitting))
    except InputError:
        return None


def advised(reach: Sequence[CoverageAtRisk]) -> CoverageAtRisk:
    """Return the lowest error rate that can likely be certified, or else the likeliest one."""
    likely = [own for own in reach if own.is_likely and own.answered]
    return likely[0] if likely else max(reach, key=lambda own: (own.chance or 0, own.answered))


def _require_both_classes(wrong: Flags, labels: str, held_out: int) -> None:
    if wrong.any() and not wrong.all():
        return
    kind = "wrong" if wrong.any() else "right"
    found = (
        f"all {len(wrong):,} responses are {kind} by the {labels}"
        if len(wrong)
        else "no row is left"
    )
    more = f", or use the {held_out:,} held-out rows too with `all_rows`" if held_out else ""
    raise InputError(
        f"{found}, and measuring needs both right and wrong ones; add questions, check the "
        f"labels{more}"
    )


def _performances(
    ranked: Mapping[str, RankedRows], wrong: Flags, rows: Sequence[Observation]
) -> dict[str, Performance]:
    undefined = {name: int(np.isnan(found.rank).sum()) for name, found in ranked.items()}
    for name, count in undefined.items():
        if 0 < count < len(rows):
            warn_once(f"{name} is undefined on {count:,} rows, which are ranked least sure")
    ranked = {name: found for name, found in ranked.items() if undefined[name] < len(rows)}
    blocks = [np.ones((1, len(rows)))]
    has_intervals = (
        min(wrong.sum(), (~wrong).sum(), len({r.group for r in rows})) >= _FEWEST_OF_A_CLASS
    )
    if not has_intervals:
        warn_once(f"intervals need {_FEWEST_OF_A_CLASS} groups, right answers and wrong ones each")
    draws: dict[str, dict[str, list[Scores]]] = {name: {} for name in ranked}
    for weights in chain(blocks, resamples([row.group for row in rows]) if has_intervals else ()):
        for name, found in ranked.items():
            for measure, values in _measure(found, wrong, weights).items():
                draws[name].setdefault(measure, []).append(values)
    # The first of each is the measure itself, and the rest are its resamples.
    drawn = {n: {m: np.concatenate(parts) for m, parts in own.items()} for n, own in draws.items()}
    order = sorted(drawn, key=lambda name: -drawn[name]["auroc"][0])
    results = {}
    for name in order:
        own = drawn[name] | {"auroc_gap": drawn[name]["auroc"] - drawn[order[0]]["auroc"]}
        spans = {m: span for m, v in own.items() if has_intervals and (span := interval(v[1:]))}
        points = {measure: float(values[0]) for measure, values in own.items()}
        results[name] = Performance(**points, intervals=spans, undefined=undefined[name])
    return results | {n: Performance(undefined=c) for n, c in undefined.items() if n not in results}


def _measure(found: RankedRows, wrong: Flags, weights: Scores) -> dict[str, Scores]:
    measures = ranking_measures(found.undefined_last, wrong, weights)
    if found.chance is not None:
        defined = ~np.isnan(found.chance)
        measures |= calibration_measures(found.chance[defined], wrong[defined], weights[:, defined])
    return measures
