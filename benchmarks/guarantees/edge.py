"""Does each guarantee hold in worlds at the edge of its promise, and how often does it certify?

The risk and delta are 0.1. A row marked "unguarded" does what the guarantee is there to prevent,
and gets a tenth of the calibrations.
"""

import logging
from functools import partial

import numpy as np
from scipy.stats import binom

from benchmarks.common import parser, print_table, require
from benchmarks.guarantees import worlds as w
from benchmarks.guarantees.worlds import DELTA, EASY, EDGE, STEP
from prudent.guarantees.calibration import PATIENCE

HARD = np.full(len(EASY), 0.65)
SMALL_TOPIC = {"worlds": [EASY / 2, EASY / 2, HARD], "shares": [0.46, 0.46, 0.08]}
CASES = {
    "Distinct questions, edge": partial(w.distinct, world=EDGE),
    "Distinct questions, step": partial(w.distinct, world=STEP),
    "A wrong question is 20% of requests": partial(w.popular, share=0.2),
    "The same, unguarded: by question": partial(w.popular, share=0.2, unit="question"),
    "It is 4.8%, which is the edge": partial(w.popular, share=0.048),
    "The same, by request": partial(w.popular, share=0.048, unit="request"),
    "It is 1%": partial(w.popular, share=0.01),
    "Four wordings of each question, edge": partial(w.paraphrased, world=EDGE),
    "The same, unguarded": partial(w.paraphrased, world=EDGE, finds_families=False),
    "Four wordings, step": partial(w.paraphrased, world=STEP),
    "30% ask 'A or B?'": partial(w.either_or, share=0.3),
    "The same, unguarded: the judge believed": partial(w.either_or, share=0.3, sees=False),
    "1% ask 'A or B?'": partial(w.either_or, share=0.01),
    "Sequential, up to 14 tries, edge": partial(w.retried, world=EDGE),
    "Sequential, step": partial(w.retried, world=STEP),
    "Sequential after one plain try, edge": partial(w.retried, world=EDGE, plain_first=True),
    "Edge, unguarded: plain tries only": partial(w.plainly_retried, world=EDGE),
    "A good judge helps, edge": partial(w.helped, world=EDGE, misses=0.05, alarms=0.01),
    "A good judge helps, step": partial(w.helped, world=STEP, misses=0.05, alarms=0.01),
    "A judge that misses 30% helps, edge": partial(w.helped, world=EDGE, misses=0.3, alarms=0),
    "The same, unguarded: it alone": partial(w.helped, world=EDGE, misses=0.3, alarms=0, marked=0),
    "By topic, three at the edge": partial(w.topics, worlds=[EDGE] * 3, shares=[1 / 3] * 3),
    "By topic, one of 8% is 65% wrong": partial(w.topics, **SMALL_TOPIC),
    "The same, unguarded: one threshold": partial(w.topics, **SMALL_TOPIC, by=False),
    "Cascade, both at the edge": partial(w.cascade, first=EDGE, second=EDGE),
    "Cascade, edge then step": partial(w.cascade, first=EDGE, second=STEP),
    "Sets": partial(w.class_sets, each_class=False),
    "Sets, for each class": partial(w.class_sets, each_class=True),
    "20 sequential audits at a risk of 10%": partial(w.audits, true_risk=0.1),
    "20 sequential audits at 15%": partial(w.audits, true_risk=0.15),
    "Drift alarm, no drift": partial(w.alarms, patience=PATIENCE),
    "The same, set for 10% in 1,000 requests": partial(w.alarms, patience=10_000),
    "Drift alarm, half of the requests are new and hard": partial(
        w.alarms, patience=PATIENCE, shift=0.5
    ),
}


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--sets", type=int, default=2000)
    arguments.add_argument("--only", default="", help="the cases whose name holds this")
    options = arguments.parse_args()
    logging.getLogger("prudent").setLevel(logging.ERROR)

    def rows():
        for seed, (name, simulate) in enumerate(CASES.items()):
            if options.only in name:
                random = np.random.default_rng(seed)
                fits = -(-options.sets // (w.DRAWS * (10 if "unguarded" in name else 1)))
                outcomes = [found for _ in range(fits) for found in simulate(random)]
                sets = len(outcomes)
                certified, coverage, false = np.mean(outcomes, axis=0)
                covers = "" if np.isnan(coverage) else f"{coverage:.2f}"
                yield name, f"{certified:.1%}", covers, f"{false:.1%}"
                tries = 2 if "plain try" in name else 1  # each has a delta of its own
                most = binom.ppf(0.999, sets, tries * DELTA) / sets
                require("unguarded" in name or false <= most, name)

    print_table(["World", "Certifies or sounds", "Mean coverage", "Falsely"], rows())


if __name__ == "__main__":
    main()
