"""Certifying a threshold for each group, and building the policy that carries the certificate."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from prudent.core.errors import InputError, UnreachableError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.base import settings_of
from prudent.core.settings.sampling import Sampling
from prudent.core.stats import DIGEST_LENGTH, Scores, digest
from prudent.core.survey import Survey
from prudent.guarantees.assisted import JudgedRows, assisted_p_values, judge_benefit
from prudent.guarantees.calibration import HELPED, SUPPORT, VERDICT, Calibration, ClaimCount, Stage
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.forecast import LIKELY, Forecast
from prudent.guarantees.ledger import Ledger
from prudent.guarantees.sets import Sets
from prudent.guarantees.thresholds import HeldOut, fewest_answers, p_values, tally, widest_certified
from prudent.policy.certificate import binding_for
from prudent.policy.inputs import NOBODY
from prudent.policy.policy import Policy
from prudent.quantifiers.registry import COMBINED
from prudent.study.counting import (
    FEWEST_TO_FIT,
    RowsByUnit,
    describe_target,
    labels_for,
    outcomes_of,
)
from prudent.study.observing import Observation, Observed
from prudent.study.replies import Stopped

_LEAST_GAP = 0.4  # between people's pass rates where the judge passes and where it fails
_SURPRISE = 1e-4

MAY_BE_UNREACHABLE = "even the surest answers may well be wrong more often than that"
_TRY_SEQUENTIALLY = "add them with `sequential`, which stays valid however often you try"

REPEATS = "0" * DIGEST_LENGTH
"""Stands among a calibration's `seen` digests if these include each row, besides each question."""


@dataclass(frozen=True)
class Certifier:
    """Tests thresholds on the certifying rows. It gets unmarked rows only where a judge helps."""

    calibrator: Calibrator
    fitting: Sequence[Observation]
    risk: float
    delta: float

    def thresholds(self, groups: dict[str, RowsByUnit]) -> dict[str, float | None]:
        """Return each group's threshold. The groups that have enough rows share delta."""
        fewest = fewest_answers(self.risk, self.delta)
        tried = [group for group, counted in groups.items() if count_marked(counted) >= fewest]
        found = {g: self._threshold(g, groups[g], self.delta / len(tried)) for g in tried}
        return dict.fromkeys(groups) | found

    def forecast(self, group: str) -> Forecast:
        """Return a forecast from the group's own fitting rows, or from all if those are few."""
        own = outcomes_of(self.calibrator, [row for row in self.fitting if row.by == group])
        is_enough = (~np.isnan(own.confidence)).sum() >= FEWEST_TO_FIT
        return Forecast(*(own if is_enough else outcomes_of(self.calibrator, self.fitting)))

    def note_help(self, counted: RowsByUnit, threshold: float) -> None:
        """Tell the user how many of people's labels the judge saved."""
        fitting = judged_rows(self.calibrator, self.fitting)
        rows = judged_rows(self.calibrator, next(iter(counted.values())))
        if found := judge_benefit(threshold, fitting, rows, self.risk):
            marked = (rows.is_marked & (rows.confidence >= threshold)).sum()
            saved = labels_for((found.labels / marked - 1) * rows.is_marked.sum())
            warn_once(f"the judge's labels are worth about {saved:,} more of people's")
        else:
            warn_once(
                "the judge saves none of people's labels here, as they are few or it often differs "
                "from them, so theirs alone were counted"
            )

    def explain_failure(self, groups: dict[str, RowsByUnit], by: str | None) -> NoReturn:
        """Raise an error with advice from the forecast, as trying other risks would spend delta."""
        group = max(groups, key=lambda name: count_marked(groups[name]))
        counted, risk, delta = groups[group], self.risk, self.delta / len(groups)
        total, own = sum(map(count_marked, groups.values())), max(1, count_marked(counted))
        where = f"on these {total:,} questions" + (f" for any one {by}" if by else "")
        failed = f"{describe_target(risk, self.delta)} is not certified {where}"
        if len(counted) > 1 and self._fails_by_request(counted):
            raise UnreachableError(
                f"{failed}: the questions that repeat are wrong too often, so more labels may not "
                "help; mend those answers, or promise only for distinct ones with `unit` question"
            )
        advice = advise_after_failure(self.forecast(group), own, total, risk, delta)
        raise UnreachableError(f"{failed}: {advice}")

    def _threshold(self, group: str, counted: RowsByUnit, delta: float) -> float | None:
        forecast = self.forecast(group)
        weights = forecast.plan(count_marked(counted), self.risk, delta).weights
        p = [self._p_values(rows, forecast.thresholds, delta) for rows in counted.values()]
        place = int(widest_certified(np.max(p, axis=0), weights, delta))
        return None if place < 0 else float(forecast.thresholds[place])

    def _p_values(self, rows: Sequence[Observation], thresholds: Scores, delta: float) -> Scores:
        if all(row.is_marked for row in rows):
            return p_values(*tally(*outcomes_of(self.calibrator, rows), thresholds), self.risk)
        fitting, held_out = (judged_rows(self.calibrator, own) for own in (self.fitting, rows))
        require_random_share(held_out)
        return assisted_p_values(thresholds, fitting, held_out, self.risk, delta)

    def _fails_by_request(self, counted: RowsByUnit) -> bool:
        """Return whether some threshold looks good by question, and none does by request."""
        grid = Forecast(*outcomes_of(self.calibrator, self.fitting)).thresholds
        marked = ([row for row in rows if row.is_marked] for rows in counted.values())
        tallies = (tally(*outcomes_of(self.calibrator, rows), grid) for rows in marked)
        once, always = (errors < self.risk * answered for answered, errors in tallies)
        return bool(once.any() and not always.any())


def build_calibrated_policy(
    observed: Observed,
    calibrator: Calibrator,
    threshold: float,
    held_out: HeldOut,
    *,
    risk: float | None,
    delta: float | None,
    unit: str | None = None,
    by: str | None = None,
    labels: str | None = None,
    thresholds: Mapping[str, float | None] | None = None,
    levels: tuple[int, ...] | None = None,
    ledger: Ledger | None = None,
    sets: Sets | None = None,
    then: Stage | None = None,
    claims: ClaimCount | None = None,
) -> Policy:
    """Return the policy with its calibration, and the settings that the certificate depends on.

    The keyword arguments are the fields of `Calibration` with the same names.
    """
    observer, names = observed.observer, observed.observer.quantifiers
    policy, sources = with_sampling_of(observer.pipeline.policy, observed.survey)
    rows = [row for row in observed.observations if row.is_marked or HELPED in observed.labels]
    name = SUPPORT if policy.claims else names[0] if len(names) == 1 else COMBINED
    if isinstance(calibrator, Stopped):
        name, calibrator = VERDICT, calibrator.plain
    calibration = Calibration(
        quantifier=name,
        calibrator=calibrator,
        settings={},
        sources=sources,
        seen=_seen_digests(rows),
        binding=binding_for(((row.question, row.traits) for row in rows), observer.changing),
        labels=labels or observed.labels,
        risk=risk,
        delta=delta,
        unit=unit,
        by=by,
        thresholds=thresholds,
        levels=levels,
        ledger=ledger,
        sets=sets,
        then=then,
        claims=claims,
        **held_out._asdict(),
    )
    if policy.claims:
        policy = replace(policy, drop_below=threshold, calibration=calibration)
    else:
        policy = replace(policy, quantifier=name, threshold=threshold, calibration=calibration)
    pipeline = replace(observer.pipeline, policy=policy)
    settings, judge = pipeline.depends_on("certificate"), policy.scoring.judge_model
    is_judged = any(f"{judge}@" in str(value) for value in settings.values())
    saved = pipeline.tools().judge().id if isinstance(judge, str) and is_judged else policy._judge
    return replace(policy, calibration=replace(calibration, settings=settings), _judge=saved)


def with_sampling_of(policy: Policy, survey: Survey) -> tuple[Policy, tuple[dict[str, Any], ...]]:
    """Return the policy set to draw as the beliefs were drawn, and the beliefs' sources."""
    first, *others = sources = tuple(json.loads(source) for source in survey.values("source"))
    for other in others:
        mixed = other if first["drawn by"] == "Prudent" else other | {"model": first["model"]}
        if changed := difference(first, mixed):
            raise InputError(
                f"{survey.first_place['source', json.dumps(other)]}: earlier samples have "
                f"{changed}; a policy is certified for one way of drawing"
            )
    if first["drawn by"] == NOBODY:
        return policy, sources
    if others and first["drawn by"] != "Prudent":
        warn_once("the samples come from several models, so the certificate is for their mixture")
    n, *other_counts = survey.values("samples")
    if other_counts:
        raise InputError(
            f"{survey.first_place['samples', other_counts[0]]}: the row has {other_counts[0]} "
            f"samples and the first has {n}; take as many of each with `n`"
        )
    if first["drawn by"] != "Prudent":
        warn_once(
            "Prudent did not draw these samples, so the certificate covers saved samples like "
            "them, and not ones that Prudent draws"
        )
        return policy.replace(n=int(n)), sources
    drawing = {name: first[name] for name in settings_of(Sampling) if name in first}
    drawing["stop"] = tuple(dict.fromkeys([*drawing.get("stop", ()), *policy.sampling.stop]))
    sampling = Sampling(**drawing, n=int(n), seed=int(survey.values("seed")[0]))
    return replace(policy, model=first["model"], sampling=sampling), sources


def require_enough(questions: int, risk: float, delta: float) -> None:
    if questions < (fewest := fewest_answers(risk, delta)):
        raise UnreachableError(
            f"{describe_target(risk, delta)} is not certified: it takes at least {fewest:,} "
            f"certifying answers, even if all are right, and there are {questions:,}; label about "
            f"{labels_for(fewest - questions):,} more questions at the very least, and use "
            "`sequential` if you may have to add more after that"
        )


def advise_after_failure(
    forecast: Forecast,
    own: int,
    total: int,
    risk: float,
    delta: float,
    then: str = _TRY_SEQUENTIALLY,
) -> str:
    """Say what would likely succeed for a group with `own` of the `total` certifying questions."""
    needed = forecast.questions_needed(risk, delta, at_least=math.ceil(1.2 * own))
    more = f"more labels may not help, as {MAY_BE_UNREACHABLE}; if you try, {then}"
    if needed is not None:
        count = labels_for((needed - own) * max(1, total / own))
        more = f"about {count:,} more labelled questions would likely do; {then}"
    higher = (points / 100 for points in range(math.floor(risk * 100 + 1e-9) + 1, 100))
    likely = next((r for r in higher if forecast.plan(own, r, delta).chance >= LIKELY), None)
    return f"`risk` {likely:g} can be certified now, most likely; {more}" if likely else more


def with_imputed_labels(fitting: Sequence[Observation]) -> list[Observation]:
    """Return rows to fit on: people's labels and, if the judge is any good, guesses for the rest.

    A guess is drawn at the rate at which people pass what the judge passes, or fails.
    """
    marked = [row for row in fitting if row.is_marked]
    known = [row for row in marked if row.abstain_reason is None]
    said = [[row.correct for row in known if bool(row.judged) is v] for v in (False, True)]
    rates = [(sum(map(bool, own)) + 0.5) / (len(own) + 1) for own in said]
    if rates[True] - rates[False] < _LEAST_GAP:
        return marked
    luck = np.random.default_rng(0).random(len(fitting)).tolist()
    return [
        row if row.is_marked else row._replace(correct=drawn < rates[bool(row.judged)])
        for row, drawn in zip(fitting, luck, strict=True)
    ]


def judged_rows(calibrator: Calibrator, rows: Sequence[Observation]) -> JudgedRows:
    """Return the rows as shuffled arrays, so that a bet never meets repeats in a run."""
    order = np.random.default_rng(0).permutation(len(rows))
    flags = np.array([(not row.judged, row.is_marked) for row in rows], dtype=bool).reshape(-1, 2)
    confidence, wrong = outcomes_of(calibrator, rows)
    return JudgedRows(confidence[order], wrong[order], flags[order, 0], flags[order, 1])


def require_random_share(rows: JudgedRows) -> None:
    """Refuse labels that are no random share, as people tend to pick doubtful or good rows."""
    from scipy.stats import mannwhitneyu

    answerable = ~np.isnan(rows.confidence)
    for name, values in (("confidence", rows.confidence), ("judge's verdict", rows.judged_wrong)):
        sides = [values[answerable & side] * 1.0 for side in (rows.is_marked, ~rows.is_marked)]
        if all(map(len, sides)) and mannwhitneyu(*sides, method="asymptotic").pvalue < _SURPRISE:
            raise InputError(
                f"the rows that people labelled differ from the rest in their {name}, so they are "
                "no random share; draw one with `prudent label`"
            )


def count_marked(counted: RowsByUnit) -> int:
    return sum(row.is_marked for row in next(iter(counted.values())))


def row_digest(row: Observation) -> str:
    return digest(row.question, str(row.id), "row")


def _seen_digests(rows: Sequence[Observation]) -> str:
    """Join the questions' digests. If some repeat, add the rows', so an audit can tell new ones."""
    seen = {row.question for row in rows}
    return "".join(
        sorted(seen if len(seen) == len(rows) else {*seen, REPEATS, *map(row_digest, rows)})
    )
