"""Fitting the score of agents' runs to a user's labels, and certifying a threshold for it.

A run may be scored alone, or beside other runs of its task. Each way gets its own threshold, and
the two share delta.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prudent.core.errors import InputError, UnreachableError
from prudent.core.notes import warn_once
from prudent.core.stats import digest, is_for_fitting, number_distinct
from prudent.formats.columns import plain_name
from prudent.formats.fields import verdict
from prudent.formats.migrate import SEAL
from prudent.guarantees.calibration import ALONE, COMPARED, Calibration, RunPromises
from prudent.guarantees.calibrator import Calibrator, fit_calibrator
from prudent.guarantees.forecast import LIKELY
from prudent.guarantees.runs import Outcomes, certified_threshold
from prudent.guarantees.thresholds import fewest_answers
from prudent.policy.certificate import binding_for
from prudent.policy.policy import Policy
from prudent.policy.runs import SUPPORT, VERSIONS, Run, peers_by_task, shipped, sign_of
from prudent.study.counting import describe_target
from prudent.transcripts.signals import total_signals

FITTING_SHARE = 0.3  # less than for answers, as the fit starts from the shipped weights

_WORTH_OF_A_TASK = 0.3  # beside the shipped weights, which a few tasks should hardly move
_FEWEST_TO_FIT = 3  # tasks
_HOPELESS = 0.25  # a way with under this share of the other's chance leaves all of delta to that


class Example(NamedTuple):
    """A labelled run. Its signals include `SUPPORT` if its task has other runs."""

    task: str
    signals: Mapping[str, float]
    succeeded: bool


def calibrate(
    runs: Sequence[Run],
    label: str,
    group: str | None,
    unit: str | None,
    risk: float,
    delta: float,
    changing: Sequence[str] = (),
) -> Policy:
    """Return a policy under which at most `risk` of the accepted runs are failures."""
    tasks = [digest(run.task) if run.task is not None else run.opening for run in runs]
    if any(run.task is None for run in runs):
        lacking = f"runs with no '{group}'" if group else "with no `group`, runs"
        warn_once(f"{lacking} count as one task only if the user's first turn is the same")
    examples = examples_of(runs, tasks, _labels_of(runs, label))
    sizes = Counter(run.task for run in runs if run.task is not None)
    sizes_seen = [sizes.get(run.task or "", 1) for run in runs]
    alone, compared, thresholds, held_out, best = certify(examples, unit, risk, delta)
    if not thresholds:
        advice = _advice(best, held_out[ALONE].tasks, risk, delta)
        if unit is None and len({*Counter(tasks).values()}) > 1:
            advice += "; tasks differ in their number of runs, so `unit` question needs fewer"
        raise UnreachableError(f"{_not_certified(len({*tasks}), risk, delta)}: {advice}")
    accepted = {way: held_out[way].confidence >= bar for way, bar in thresholds.items()}
    promises = RunPromises(
        compared=compared,
        group=group,
        fewest=min(sizes_seen),
        most=max(sizes_seen),
        shares={way: float(flags.mean()) for way, flags in accepted.items()},
    )
    way, flags = next(iter(accepted.items()))
    calibration = Calibration(
        quantifier="runs",
        risk=risk,
        delta=delta,
        labels=label if label == "marks" else f"field {label}",
        questions=len(flags),
        answered=int(flags.sum()),
        wrong=int(held_out[way].failed[flags].sum()),
        calibrator=alone,
        settings={},
        sources=({},),
        seen="".join(sorted({*tasks})),
        unit=unit or "both",
        thresholds=thresholds,
        binding=binding_for(zip(tasks, (run.traits for run in runs), strict=True), changing),
        runs=promises,
    )
    return Policy(calibration=replace(calibration, settings={**VERSIONS, SEAL: calibration.seal}))


def examples_of(
    runs: Sequence[Run],
    tasks: Sequence[str],
    labels: Sequence[bool],
    alone: Calibrator | None = None,
) -> list[Example]:
    """Return each run's signals. Its support rests on `alone`, or else on the shipped weights."""
    peers, examples = peers_by_task(runs, alone), []
    for run, task, label in zip(runs, tasks, labels, strict=True):
        signals = total_signals(run.steps)
        if run.task is not None and peers[run.task].size > 1:
            signals[SUPPORT] = peers[run.task].support(run.conduct)
        examples.append(Example(task, signals, label))
    return examples


class Certified(NamedTuple):
    """The outcome of `certify`.

    Attributes:
        thresholds: One for each way of scoring that is certified.
        best: The fitting runs, scored in the more promising way.
    """

    alone: Calibrator
    compared: Calibrator
    thresholds: dict[str, float]
    held_out: dict[str, Outcomes]
    best: Outcomes


def certify(examples: Sequence[Example], unit: str | None, risk: float, delta: float) -> Certified:
    """Fit on some of the tasks and certify on the others. Too few tasks are an error."""
    ordered = sorted(examples, key=lambda example: digest("order", example.task))
    fitting = [example for example in ordered if is_for_fitting(example.task, FITTING_SHARE)]
    others = [example for example in ordered if not is_for_fitting(example.task, FITTING_SHARE)]
    fitted_on, count = (len({example.task for example in part}) for part in (fitting, others))
    if count < (fewest := fewest_answers(risk, delta)) or fitted_on < _FEWEST_TO_FIT:
        needed = max(tasks_for(fewest), fitted_on + count + _FEWEST_TO_FIT)
        raise UnreachableError(
            f"{_not_certified(fitted_on + count, risk, delta)}: even if every run succeeds it "
            f"takes {needed:,} labelled tasks or more, and more runs of the same tasks do not help"
        )
    alone = _refitted(fitting, ALONE)
    compared = _refitted([example for example in fitting if SUPPORT in example.signals], COMPARED)
    ways = {COMPARED: compared} if any(SUPPORT in example.signals for example in examples) else {}
    ways[ALONE] = alone
    seen, new = (
        {way: _outcomes(part, alone, own) for way, own in ways.items()}
        for part in (fitting, others)
    )
    hopes = {way: own.forecast().plan(count, risk, delta).chance for way, own in seen.items()}
    tried = [way for way, hope in hopes.items() if hope >= _HOPELESS * max(hopes.values())]
    sizes = {*Counter(example.task for example in examples).values()}
    units = [unit] if unit else ["request", "question"][: len(sizes)]  # equal where sizes are
    found = {
        w: certified_threshold(seen[w], new[w], units, risk, delta / len(tried)) for w in tried
    }
    thresholds = {way: bar for way, bar in found.items() if bar is not None}
    return Certified(alone, compared, thresholds, new, seen[max(hopes, key=hopes.__getitem__)])


def fit(
    examples: Sequence[Example], worth: Sequence[float], way: str, start: Calibrator | None = None
) -> Calibrator:
    """Fit the weights for one way of scoring, where each example counts as much as its `worth`."""
    names = [name for name in examples[0].signals if name != SUPPORT or way == COMPARED]
    scores = {name: np.array([example.signals[name] for example in examples]) for name in names}
    right = np.array([example.succeeded for example in examples])
    return fit_calibrator(scores, right, sign_of, worth=np.array(worth), start=start)


def _refitted(examples: Sequence[Example], way: str) -> Calibrator:
    if len({example.succeeded for example in examples}) < 2:  # there is nothing to tell apart
        return shipped(way)
    sizes = Counter(example.task for example in examples)
    # Further runs of a task teach less than a new task does.
    worth = [_WORTH_OF_A_TASK / math.sqrt(sizes[example.task]) for example in examples]
    return fit(examples, worth, way, shipped(way))


def _outcomes(examples: Sequence[Example], alone: Calibrator, compared: Calibrator) -> Outcomes:
    chances = [(compared if SUPPORT in e.signals else alone).chance(e.signals) for e in examples]
    failed = np.array([not example.succeeded for example in examples])
    tasks = number_distinct(example.task for example in examples)[1]
    return Outcomes(np.array(chances), failed, np.array(tasks))


def _labels_of(runs: Sequence[Run], label: str) -> list[bool]:
    """Return whether each run succeeded. A missing label may hide a failure, so counts as one."""
    labels = []
    for run in runs:
        fields = {plain_name(name): value for name, value in run.row.others.items()}
        value = fields.get(plain_name(label))
        value = value.item() if isinstance(value, np.generic) else value
        labels.append(verdict(f"run {run.row.id}: {label}", value if value == value else None))
    if (missing := labels.count(None)) == len(labels):
        own = ", ".join(map(str, runs[0].row.others))[:200] or "none"
        raise InputError(f"no run has a label in '{label}'; name one of {own} as `label`")
    if missing:
        warn_once(f"{missing:,} runs have no '{label}', and count as failures")
    return [*map(bool, labels)]


def _advice(fitting: Outcomes, count: int, risk: float, delta: float) -> str:
    """Say what would likely succeed, going by the fitting tasks alone."""
    forecast = fitting.forecast()
    needed = forecast.questions_needed(risk, delta, at_least=math.ceil(1.5 * count))
    more = "more labels may not help, as even the surest runs may well fail more often than that"
    if needed is not None:
        more = f"about {tasks_for(needed - count):,} more labelled tasks would likely do"
    higher = (points / 100 for points in range(math.floor(20 * risk + 1e-9) * 5 + 5, 100, 5))
    likely = next((r for r in higher if forecast.plan(count, r, delta).chance >= LIKELY), None)
    more += f"; `risk` {likely:g} may be in reach now" if likely else ""
    return f"{more}; each new try is another chance of a false certificate"


def _not_certified(tasks: int, risk: float, delta: float) -> str:
    return f"{describe_target(risk, delta)} is not certified on these {tasks:,} tasks"


def tasks_for(certifying: int) -> int:
    return math.ceil(certifying / (1 - FITTING_SHARE))
