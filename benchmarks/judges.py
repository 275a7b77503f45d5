"""How often does each judge of correctness agree with people?

Judges that need no model see every answer. All of them see a seeded sample of each set.
EfficientQA's "possibly correct" answers are left out.
"""

import json
import random

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.questions import JUDGE_MODEL
from prudent.compare.judges.correctness import JUDGES, Correctness

SETS = ["evouna_nq.jsonl.gz", "evouna_triviaqa.jsonl.gz", "nq301.jsonl", "efficientqa.jsonl"]
RATINGS = {"definitely_correct": True, "definitely_incorrect": False}
LONGEST = 1000  # characters; a longer answer may not fit the small models


def cases(path):
    found = []
    for belief in prudent.read_beliefs(path):
        for answer in belief.extra["answers"]:
            label = answer.get("correct_human", RATINGS.get(answer.get("rating_human")))
            if label is not None:
                found.append((belief, answer["text"], label))
    return found


def kappa(said, truth):
    by_chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    return ((said == truth).mean() - by_chance) / (1 - by_chance)


def report(title, sets, judges, tools):
    rows = []
    for judge in judges:
        figures = []
        for some in sets.values():
            beliefs, answers, truth = zip(*some, strict=True)
            verdicts = Correctness.parse(judge).verdicts(beliefs, answers, tools.nli, tools.judge)
            said, truth = np.array(verdicts, dtype=bool), np.array(truth)
            figures.append(
                [
                    (said == truth).mean(),
                    kappa(said, truth),
                    said[~truth].mean(),
                    1 - said[truth].mean(),
                ]
            )
        figures = np.array(figures)
        rows.append([judge, *(f"{v:.3f}" for v in (*figures[:, 0], *figures.mean(0)))])
    sizes = [f"{name.partition('.')[0]} ({len(some):,})" for name, some in sets.items()]
    print_table([title, *sizes, "Mean agreement", "Kappa", "Wrong passed", "Right failed"], rows)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sample", type=int, default=250)
    arguments.add_argument("--judge-model", default=JUDGE_MODEL)
    options = arguments.parse_args()
    tools = prudent.Pipeline(prudent.Policy().replace(judge_model=options.judge_model)).tools()
    sets = {name: cases(options.data / f"qa/judged_{name}") for name in SETS}
    report("Every answer", sets, JUDGES[:5], tools)
    sampled = {
        name: random.Random(0).sample(
            [c for c in some if len(json.dumps(c[1])) <= LONGEST], options.sample
        )
        for name, some in sets.items()
    }
    report("A sample", sampled, JUDGES, tools)


if __name__ == "__main__":
    main()
