"""Fit the chance that an agent's run succeeded, and write the weights into the package.

It learns from the runs of tau-bench, tau2-bench, WorkBench and AgentDojo (all MIT), whose outcomes
a program checked. The runs by Grok are left out, since their source is not confirmed.
"""

import json
from collections import Counter

from benchmarks.common import parser
from benchmarks.data.agent_runs import labelled_runs
from prudent.guarantees.calibration import ALONE, COMPARED
from prudent.guarantees.calibrator import Calibrator
from prudent.policy.runs import SUPPORT, WEIGHTS
from prudent.study.runs import examples_of, fit

# What each data set counts for, in rows. The airline files share their tasks.
WORTH = {"tau": 70, "tau2": 70, "WorkBench": 140, "AgentDojo": 80}


def examples(rows, alone):
    runs, units, labels = zip(*((r.run, r.unit, r.success) for r in rows), strict=True)
    return examples_of(runs, units, labels, alone)


def weights_for(rows):
    rows = [row for row in rows if row.may_train]
    # Successes and failures count equally in each data set, so that no signal learns to name one.
    sizes = Counter((row.data_set, row.success) for row in rows)
    worth = [WORTH[row.data_set] / 2 / sizes[row.data_set, row.success] for row in rows]
    alone = fit(examples(rows, Calibrator({}, 0)), worth, ALONE)
    pairs = [p for p in zip(examples(rows, alone), worth, strict=True) if SUPPORT in p[0].signals]
    return {ALONE: alone, COMPARED: fit(*zip(*pairs, strict=True), COMPARED)}


if __name__ == "__main__":
    stored = {
        way: {
            "weights": {name: round(weight, 3) for name, weight in fitted.weights.items()},
            "intercept": round(fitted.intercept, 3),
        }
        for way, fitted in weights_for(labelled_runs(parser(__doc__).parse_args().data)).items()
    }
    WEIGHTS.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
    print(stored)
