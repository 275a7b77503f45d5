"""Does the certificate of `check` hold at the edge of its promise, with stopping and late labels?

A reply is of one of three kinds, which sets how often it is wrong, how often its review approves
and how often a sample agrees. The review and five samples have 64 outcomes, so the true risk of a
threshold is an exact sum. That sum runs the stopping rule as `check` does, and so does not rely on
the levels that calibration tests. The risk and delta are 0.1.
"""

import logging
from functools import partial
from itertools import accumulate, product

import numpy as np
from scipy.stats import binom

import prudent
from benchmarks.common import parser, print_table, require
from benchmarks.guarantees.worlds import DELTA, RISK, TARGET, Planned, row
from prudent.guarantees.ledger import Track
from prudent.policy.settling import Evidence
from prudent.study.calibrate import prepare
from prudent.study.counting import outcomes_of
from prudent.study.log_labels import random_sample

MOST, DRAWS, LABELS = 5, 20, 500
SHARES, APPROVES, AGREES = [0.4, 0.3, 0.3], [0.95, 0.8, 0.5], [0.97, 0.7, 0.15]
EDGE = np.array([0.101, 0.101, 0.6])  # every certificate is false
SLOPE = np.array([0.02, 0.2, 0.6])  # the strictest thresholds keep the promise

PATHS = np.array([*product((0, 1), repeat=1 + MOST)])
RECORDS = [
    Evidence(may_review=True, most=MOST)._asdict()
    | {"reviewed": 0.9 if review else 0.1}
    | {f"agreeing {k}": count for k, count in enumerate(accumulate(samples), 1)}
    for review, *samples in PATHS.tolist()
]
_SAYS_YES = np.column_stack([APPROVES, *[AGREES] * MOST])[:, None]
JOINT = np.where(PATHS, _SAYS_YES, 1 - _SAYS_YES).prod(2) * np.array(SHARES)[:, None]


def drawn(random, world, count):
    kinds, paths = np.divmod(random.choice(JOINT.size, count, p=JOINT.ravel()), len(PATHS))
    wrong = random.random(count) < world[kinds]
    pairs = zip(paths.tolist(), wrong.tolist(), strict=True)
    return [row(None, is_wrong)._replace(scores=RECORDS[path]) for path, is_wrong in pairs]


def once(random, world, certifier):
    return certifier.thresholds({"": {"question": drawn(random, world, LABELS)}})[""]


def in_batches(random, world, certifier):
    """Labels come in a hundred at a time, and a certificate is tried for after each batch."""
    track = Track.planned(certifier.forecast(""), LABELS, RISK, DELTA)
    for _ in range(12):
        new = outcomes_of(certifier.calibrator, drawn(random, world, 100))
        track = track.after({"question": new}, RISK)
        if (place := track.place(RISK, DELTA)) >= 0:
            return track.thresholds[place]
    return None


def wrong_ones_late(random, world, certifier, *, guarded=True):
    """The head of a log's queue was offered, and a third of its wrong replies are still due."""
    rows = drawn(random, world, 2 * LABELS)
    tickets = [f"{ticket:016x}" for ticket in random.integers(2**62, size=len(rows)).tolist()]
    logged = dict(zip(tickets, rows, strict=True))
    offered = sorted(tickets)[:LABELS]
    labels = {t: logged[t].correct for t in offered if logged[t].correct or random.random() > 1 / 3}
    labels = random_sample(tickets, labels).labels if guarded else labels
    counted = [logged[ticket]._replace(correct=label) for ticket, label in labels.items()]
    return certifier.thresholds({"": {"question": counted}})[""]


CASES = {
    "One try, edge": (once, EDGE),
    "One try, slope": (once, SLOPE),
    "Labels in up to 12 batches, edge": (in_batches, EDGE),
    "Labels in up to 12 batches, slope": (in_batches, SLOPE),
    "Wrong replies are labelled late, edge": (wrong_ones_late, EDGE),
    "Wrong replies are labelled late, slope": (wrong_ones_late, SLOPE),
    "Late, edge, unguarded: only the labels so far": (
        partial(wrong_ones_late, guarded=False),
        EDGE,
    ),
}


def outcomes(random, certify, world):
    """Fit once, and yield for each fresh set of labels: certified, coverage, requests and false."""
    gain = prudent.Policy.min_gain
    certifier = Planned(**vars(prepare(drawn(random, world, 800), (), TARGET, min_gain=gain)[0]))
    fit, known = certifier.calibrator, {None: (0, np.nan, np.nan, 0)}
    for _ in range(DRAWS):
        if (threshold := certify(random, world, certifier)) not in known:
            last = [fit.stopped_at(record, threshold) for record in RECORDS]
            passed = JOINT * [(fit.scales.confidence(own) or 0) >= threshold for own in last]
            requests = JOINT.sum(0) @ [own.drawn + (own.review is not None) for own in last]
            risk = passed.sum(1) @ world / passed.sum()
            known[threshold] = 1, passed.sum(), requests, risk > RISK
        yield known[threshold]


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--sets", type=int, default=1000)
    fits = arguments.parse_args().sets // DRAWS
    logging.disable(logging.WARNING)

    def rows():
        for seed, (name, case) in enumerate(CASES.items()):
            random = np.random.default_rng(seed)
            found = np.array([own for _ in range(fits) for own in outcomes(random, *case)])
            certified, false = found[:, [0, 3]].mean(0)
            means = found[found[:, 0] > 0, 1:3].mean(0) if certified else ()
            yield name, f"{certified:.1%}", f"{false:.1%}", *(f"{mean:.2f}" for mean in means)
            most = binom.ppf(0.999, len(found), DELTA) / len(found)
            require("unguarded" in name or false <= most, name)

    print_table(["World", "Certifies", "Falsely", "Coverage", "Requests"], rows())


if __name__ == "__main__":
    main()
