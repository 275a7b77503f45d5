"""Calibrating prediction sets. Nothing is fitted, so every row counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError, UnreachableError
from prudent.core.notes import warn_once
from prudent.core.survey import Fact
from prudent.guarantees.calibration import levels_of, percent
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.sets import (
    EACH_CLASS,
    EVERY_CLASS,
    Sets,
    bar_for,
    class_scores,
    fewest_rows,
)
from prudent.guarantees.thresholds import HeldOut
from prudent.policy.certificate import traits_of
from prudent.policy.classes import class_named, shares_of
from prudent.policy.policy import Policy
from prudent.study.certify import build_calibrated_policy
from prudent.study.counting import CertifyingRows, shuffled, units_for
from prudent.study.labels import Label
from prudent.study.observing import Observation, Observed, Observer

GOLD = "gold classes"


@dataclass(frozen=True, kw_only=True)
class SetObserver(Observer):
    """Observes each class's share as a score, and the true class as the one reference."""

    classes: tuple[str, ...]
    each_class: bool = False

    def facts(self, belief: Belief) -> Iterator[Fact]:
        gold_class(belief, self.classes)
        yield from super().facts(belief)

    def observe(self, beliefs: Sequence[Belief]) -> list[Observation | None]:
        found: list[Observation | None] = []
        for scored in self.pipeline.quantify([replace(b, response=None) for b in beliefs], ()):
            gold, reading = gold_class(scored.belief, self.classes), scored._reading
            shares: dict[str, float | None] = {**shares_of(reading, self.classes)}
            row = self.record(scored.belief, "", None, shares, Label(None))
            by = gold if self.each_class else row.by
            found.append(row._replace(references=[gold], by=by, traits=traits_of(reading)))
        return found


def gold_class(belief: Belief, classes: Sequence[str]) -> str:
    if not (golds := [gold for gold in belief.references or () if gold.strip()]):
        raise InputError("there is no gold class; put it under 'references'")
    named = {class_named(gold, belief.prompt, classes) for gold in golds} - {None}
    if not named:
        raise InputError(
            f"the gold class {golds[0][:60]!r} is not among `classes` ({', '.join(classes)}); "
            "add it there, or mend the row"
        )
    if len(named) > 1:
        raise InputError("its references name several classes, and sets are for one true class")
    return str(named.pop())


def calibrate(observed: Observed, coverage: float, delta: float, unit: str | None) -> Policy:
    observer, rows = observed.observer, shuffled(observed.observations)
    assert isinstance(observer, SetObserver)
    by = EACH_CLASS if observer.each_class else observer.by
    seed = observer.pipeline.policy.sampling.seed
    pool = CertifyingRows(rows, rows, units_for(rows, unit, observer.group))
    if not (named := sum(any(row.scores.values()) for row in rows)):
        raise InputError("no sample names any of `classes`; ask the model to answer with one")
    if named < len(rows):
        warn_once(f"in {len(rows) - named:,} of {len(rows):,} rows no sample names a class")
    bars = bars_for(pool, observer.classes if observer.each_class else (), seed, coverage, delta)
    sets = Sets(observer.classes, bars, seed, 0)
    counted = pool.reported()
    chosen = [sets.chosen(scores_of(row, seed), by, row.by) for row in counted]
    pairs = zip(chosen, counted, strict=True)
    single = [own == r.references for own, r in pairs if len(own) == 1 and any(r.scores.values())]
    return build_calibrated_policy(
        observed,
        Calibrator({}, 0),
        0.0,
        HeldOut(len(counted), len(single), single.count(False)),
        labels=GOLD,
        risk=round(1 - coverage, 12),
        delta=delta,
        unit=pool.unit,
        by=by,
        levels=levels_of(max(_shares(row).values()) for row in rows),
        sets=replace(sets, mean_size=sum(map(len, chosen)) / len(chosen)),
    )


def bars_for(
    pool: CertifyingRows, each: Sequence[str], seed: int, coverage: float, delta: float
) -> dict[str, float]:
    """Return the bar for each group. Every class in `each` gets one, even if no row has it."""
    groups = pool.by_group()
    own_delta = delta / len(groups)
    bars = dict.fromkeys(each, EVERY_CLASS)
    for group, counted in groups.items():
        true = ([scores_of(r, seed)[r.references[0]] for r in rows] for rows in counted.values())
        bars[group] = max(bar_for(scores, coverage, own_delta) for scores in true)
    fewest = fewest_rows(coverage, own_delta)
    if min(bars.values()) == EVERY_CLASS:
        most = max(len(counted[pool.units[0]]) for counted in groups.values())
        raise UnreachableError(
            f"a coverage of {percent(coverage)} with {percent(1 - delta)} confidence takes at "
            f"least {fewest:,} questions{' in a group' * (len(groups) > 1)}, and there are "
            f"{most:,}; label {fewest - most:,} more at the very least"
        )
    for group in (name for name, bar in bars.items() if bar == EVERY_CLASS):
        fate = "every set holds it" if each else "its sets hold every class"
        warn_once(f"{group!r} has fewer than {fewest:,} questions, so {fate}")
    return bars


def scores_of(row: Observation, seed: int) -> dict[str, float]:
    return class_scores(_shares(row), row.question, seed)


def _shares(row: Observation) -> Mapping[str, float]:
    return {name: share or 0.0 for name, share in row.scores.items()}
