"""Measure how well `prudent runs` tells successful runs from failed ones.

The signals were chosen on 60% of the tasks. The weights are fitted here again for each split, so no
figure rests on the shipped weights, which learned from all tasks.
"""

import numpy as np

from benchmarks.common import parser, print_table
from benchmarks.data.agent_runs import FILES, labelled_runs
from benchmarks.fit.runs import examples, weights_for
from prudent.core.measures import ranking_measures
from prudent.core.stats import digest, interval, resamples
from prudent.guarantees.calibration import ALONE, COMPARED

FOLDS = 5
TARGETED = ("tau", "tau2", "WorkBench")


def chances(rows, parts):
    """Score each part by weights from the other parts. A part of None is only fitted on."""
    found = {way: np.full(len(rows), np.nan) for way in (ALONE, COMPARED)}
    for part in {*parts} - {None}:
        is_held = np.array([own == part for own in parts])
        weights = weights_for([row for row, held in zip(rows, is_held, strict=True) if not held])
        held_out = [row for row, held in zip(rows, is_held, strict=True) if held]
        signals = [example.signals for example in examples(held_out, weights[ALONE])]
        for way, calibrator in weights.items():
            found[way][is_held] = [*map(calibrator.chance, signals)]
    return found


def cells(rows, chance):
    """Return each data set's AUROC, and the targeted mean with its interval by task or template."""
    rows, chance = (
        [r for r, c in zip(rows, chance, strict=True) if c == c],
        chance[chance == chance],
    )
    wrong = np.array([not row.success for row in rows])
    weights = np.vstack([np.ones(len(rows)), *resamples([row.unit for row in rows])])
    auroc = {}
    for name in FILES:
        own = np.array([row.data_set == name for row in rows])
        auroc[name] = ranking_measures(chance[own], wrong[own], weights[:, own])["auroc"]
    mean = np.mean([auroc[name] for name in TARGETED], axis=0)
    low, high = interval(mean[1:])
    *targeted, last = (f"{values[0]:.3f}" for values in auroc.values())
    return [*targeted, f"{mean[0]:.3f} ({low:.2f} to {high:.2f})", last]


def agreement_of(rows):
    """Return the share of each task's other runs that made the same changes."""
    tasks = {}
    for row in rows:
        tasks.setdefault(row.run.task, []).append(row.run.conduct.changes)
    alike = [tasks[row.run.task].count(row.run.conduct.changes) - 1 for row in rows]
    return np.array(alike) / [len(tasks[row.run.task]) - 1 for row in rows]


def main():
    data = parser(__doc__).parse_args().data
    rows = labelled_runs(data)
    unseen = [None if row.is_development else "unseen" for row in rows]
    splits = {
        "Unseen tasks": unseen,
        "Cross-validation, all tasks": [int(digest("fold", r.unit), 16) % FOLDS for r in rows],
        "Domain left out, all tasks": [row.data_set.removesuffix("2") for row in rows],
    }
    table = []
    for name, parts in splits.items():
        table += [[name, way, *cells(rows, own)] for way, own in chances(rows, parts).items()]
    is_unseen = np.array([not row.is_development for row in rows])
    table += [
        ["Domain left out, unseen tasks", way, *cells(rows, np.where(is_unseen, own, np.nan))]
        for way, own in chances(rows, splits["Domain left out, all tasks"]).items()
    ]
    agreement = np.where(is_unseen, agreement_of(rows), np.nan)
    table.append(["Unseen tasks, agreement only", COMPARED, *cells(rows, agreement)])
    guessed = labelled_runs(data, listed_writes=False)
    table += [
        ["Unseen tasks, no `write_calls`", way, *cells(guessed, own)]
        for way, own in chances(guessed, unseen).items()
    ]
    print_table(["Split", "Scored", *TARGETED, "Mean of the three", "AgentDojo"], table)


if __name__ == "__main__":
    main()
