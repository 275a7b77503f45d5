"""How often does each judge of correctness agree with people?

Every figure is for questions that the `learned` judge was not fitted on. Intervals are 95%, from
resampling questions. Judges that need a model see a seeded sample of each set.
"""

import json
import random
import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.questions import JUDGE_MODEL
from benchmarks.fit.judge import SETS, Judged, fit, judged_answers
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.judges import learned
from prudent.judges.correctness import JUDGES
from prudent.study.labels import kappa

WITH_MODELS = ("nli", "lm")
# `number` refuses these questions, most of whose gold answers hold none.
WITHOUT_MODELS = [judge for judge in JUDGES if judge not in (*WITH_MODELS, "number")]
EVOUNA = ("evouna_nq", "evouna_triviaqa")
# Only the first is known to be labelled by people.
OTHER_SETS = {
    "abgcoqa_opt_human": ("greedy", "greedy_correct_human"),
    "nq_gpt-3.5": ("answer", "answer_correct"),
    "hotpotqa_gpt-3.5": ("answer", "answer_correct"),
}
LONGEST = 1000  # characters; a longer answer may not fit the small models
RESAMPLES = 2000


def other_answers(data, name):
    path, (text, label) = data / f"qa/gen_{name}.jsonl", OTHER_SETS[name]
    rows = map(json.loads, path.read_text("utf-8").rstrip("\n").split("\n"))
    return [
        Judged(prudent.Belief(row["prompt"], references=row["references"]), row[text], row[label])
        for row in rows
    ]


def resampled(rows, said, seed):
    """The agreement, then its value in each resample."""
    _, questions = np.unique([row.question for row in rows], return_inverse=True)
    agreed = np.bincount(questions, said == truth_of(rows))
    sizes = np.bincount(questions)
    drawn = np.random.default_rng(seed).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    return np.append(agreed.sum() / sizes.sum(), agreed[drawn].sum(1) / sizes[drawn].sum(1))


def with_interval(values):
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.3f} ({low:.3f}-{high:.3f})"


def truth_of(rows):
    return np.array([row.correct for row in rows], dtype=bool)


class Said(NamedTuple):
    """Each set's verdicts and chances, and the CPU time of an answer."""

    verdicts: dict
    chances: dict
    milliseconds: float | None = None


def said_by(judge, sets, judge_model=None):
    settings = {"judge_model": judge_model} if judge == "lm" else {}
    prudent.judge(prudent.Belief("Who?", response="Ann Lee", references=["Lee"]), judge, **settings)
    start, found = time.process_time(), {}
    for name, rows in sets.items():
        beliefs = [replace(row.belief, samples=(), response=row.text) for row in rows]
        found[name] = prudent.judge(beliefs, judge, **settings)
    return Said(
        {name: np.array([*map(bool, verdicts)]) for name, verdicts in found.items()},
        {name: [verdict.chance for verdict in verdicts] for name, verdicts in found.items()},
        1000 * (time.process_time() - start) / sum(map(len, sets.values())),
    )


def verdicts_unseen(fitting, sets):
    """Of trees fitted without the set that they judge."""
    evidence = {name: [learned.examine(row.case) for row in rows] for name, rows in fitting.items()}
    said = {}
    for name, rows in sets.items():
        others = [other for other in fitting if other != name]
        stored = fit(
            [one for other in others for one in evidence[other]],
            [row.correct for other in others for row in fitting[other]],
        )
        chances = learned.chances([row.case for row in rows], learned.Trees(stored))
        said[name] = np.array(chances) > 0.5
    return Said(said, {})


def report(title, sets, verdicts):
    has_evouna = set(EVOUNA) <= set(sets)
    table = []
    for judge, (said, _, milliseconds) in verdicts.items():
        figures = [resampled(sets[name], said[name], seed) for seed, name in enumerate(sets)]
        figures.append(np.mean(figures, axis=0))
        if has_evouna:
            pooled = [row for name in EVOUNA for row in sets[name]]
            figures.append(resampled(pooled, np.concatenate([said[name] for name in EVOUNA]), 0))
        pairs = [(said[name], truth_of(rows)) for name, rows in sets.items()]
        each = [(kappa([*zip(s, t, strict=True)]), s[~t].mean(), 1 - s[t].mean()) for s, t in pairs]
        means = [f"{mean:.3f}" for mean in np.mean(each, axis=0)]
        cost = "" if milliseconds is None else f"{milliseconds:.2f}"
        table.append([judge, *map(with_interval, figures), *means, cost])
    sizes = [f"{name} ({len(rows):,})" for name, rows in sets.items()]
    totals = ["Mean agreement", *["EVOUNA"] * has_evouna, "Kappa", "Wrong passed", "Right failed"]
    print_table([title, *sizes, *totals, "CPU ms an answer"], table)


def report_chances(sets, said):
    rows = [row for some in sets.values() for row in some]
    chances = np.concatenate([said.chances[name] for name in sets])
    bands, truth = np.digitize(chances, [0.1, 0.5, 0.9]), truth_of(rows)
    table = [
        [name, f"{inside.sum():,}", f"{chances[inside].mean():.3f}", f"{truth[inside].mean():.3f}"]
        for band, name in enumerate(["Under 0.1", "0.1 to 0.5", "0.5 to 0.9", "0.9 or more"])
        if (inside := bands == band).any()
    ]
    print_table(["Chance", "Answers", "Mean chance", "Called right"], table)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sample", type=int, default=250)
    arguments.add_argument("--judge-model", default=JUDGE_MODEL)
    arguments.add_argument("--no-models", action="store_true", help="skip the judges nli and lm")
    options = arguments.parse_args()

    every = {name: judged_answers(options.data, name) for name in SETS}
    fitting = {name: [row for row in rows if row.is_for_fitting] for name, rows in every.items()}
    seen = {row.question for rows in fitting.values() for row in rows}

    def unseen(sets):
        return {name: [r for r in rows if r.question not in seen] for name, rows in sets.items()}

    sets = unseen(every)
    verdicts = {judge: said_by(judge, sets) for judge in WITHOUT_MODELS}
    verdicts["learned, without the set"] = verdicts_unseen(fitting, sets)
    report("Every answer", sets, verdicts)
    report_chances(sets, verdicts[DEFAULT_JUDGE])

    others = unseen({name: other_answers(options.data, name) for name in OTHER_SETS})
    pair = (DEFAULT_JUDGE, "contains")
    report("Other sets", others, {judge: said_by(judge, others) for judge in pair})

    if not options.no_models:
        sampled = {
            name: random.Random(0).sample(
                [row for row in rows if len(json.dumps(row.text)) <= LONGEST], options.sample
            )
            for name, rows in sets.items()
        }
        judges = (*pair, *WITH_MODELS)
        report("A sample", sampled, {j: said_by(j, sampled, options.judge_model) for j in judges})


if __name__ == "__main__":
    main()
