"""How many major errors a review finds, and whether a miss rate keeps its promise.

A row has a major error if its MQM score is -5 or less, which five minor ones also give.
"""

import logging
from dataclasses import replace

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data import check_data
from benchmarks.data.metric_rows import WMT23, lot
from benchmarks.translation.checks import both
from prudent.core.settings.metric import ReviewSettings
from prudent.core.stats import interval, resamples
from prudent.guarantees.thresholds import rows_to_read

MAJOR, SHARES, RESPLITS = -5, (0.1, 0.3), 2000


def drawn(data, name, count):
    rows = check_data.rows_of(data, name)
    return sorted(rows, key=lambda row: lot("review", str(row["id"])))[:count]


def found_in(ranks, is_bad, share, weights=1):
    return ((ranks <= share * len(ranks)) * is_bad * weights).sum(-1) / (is_bad * weights).sum(-1)


def ranks_by(values):
    return np.argsort(np.argsort(values, kind="stable")) + 1


def rankings(rows, review):
    return {
        "Prudent": np.array([found.rank for found in review.scores]),
        "Its score alone": ranks_by([found.score for found in review.scores]),
        "Length alone": ranks_by([-len(row["mt"]) for row in rows]),
        "CometKiwi": ranks_by([row["metrics"]["CometKiwi"] for row in rows]),
    }


def shares_found(name, rows, ranked, is_bad):
    for share in SHARES:
        ours, *others = (found_in(ranks, is_bad, share) for ranks in ranked.values())
        weights = resamples([row["src"] for row in rows])
        again = np.concatenate([found_in(ranked["Prudent"], is_bad, share, w) for w in weights])
        spread = "{:.1%} ({:.1%} to {:.1%})".format(ours, *interval(again))
        best = min(1, share / is_bad.mean())
        figures = (f"{value:.1%}" for value in (*others, share, best))
        yield [name, f"{is_bad.sum()} of {len(rows):,}", f"{share:.0%}", spread, *figures]


def promises(name, ranks, is_bad):
    """Each time a random fifth is labelled. The rows with a critical finding are not added."""
    random = np.random.default_rng(0)
    for rate in (0.1, 0.3):
        cuts = []
        for _ in range(RESPLITS):
            labelled = random.choice(len(ranks), len(ranks) // 5, replace=False)
            bad = ranks[labelled][is_bad[labelled]]
            try:
                cuts.append(rows_to_read(bad, rate, ReviewSettings.delta))
            except prudent.UnreachableError:
                continue
        missed = np.array([np.mean(ranks[is_bad] > cut) for cut in cuts])
        figures = np.mean(missed > rate), missed.mean(), np.mean(cuts) / len(ranks)
        yield [name, f"{rate:.0%}", f"{len(cuts):,}", *(f"{value:.1%}" for value in figures)]


def alignment(metric, sets, most):
    """Omission and addition on error-free rows, and on those with their middle quarter cut out."""
    for name, (rows, review) in sets.items():
        sound = [place for place, row in enumerate(rows) if row["score"] == 0]
        good = [prudent.Segment(rows[i]["src"], rows[i]["mt"], lp=rows[i]["lp"]) for i in sound]
        cut = [replace(row, mt=check_data.without_middle(row.mt, 3 / 4)) for row in good]
        cut = [row for row in cut if len(row.mt) >= 40][:most]
        kept = [review.scores[place].findings for place in sound]
        lost = prudent.check_translations(cut), [found.findings for found in metric.score(cut)]
        alarms = (both(kept, flag) for flag in ("omission", "addition"))
        yield [name, len(good), *alarms, len(cut), *(both(own, "omission") for own in lost)]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--metric")
    arguments.add_argument("--rows", type=int, default=1500, help="of each set")
    given = arguments.parse_args()
    logging.disable(logging.WARNING)
    metric, sets = prudent.load_metric(given.metric), {}
    found, kept = [], []
    for name in WMT23:
        rows, lp = drawn(given.data, name, given.rows), name.partition(".")[2]
        review = prudent.review_translations([(r["src"], r["mt"]) for r in rows], metric, lp=lp)
        sets[lp] = rows, review
        ranked, is_bad = rankings(rows, review), np.array([row["score"] <= MAJOR for row in rows])
        found += shares_found(lp, rows, ranked, is_bad)
        kept += promises(lp, ranked["Prudent"], is_bad)
    print_table(["Pair", "Bad rows", "Read", *ranked, "Chance", "At best"], found)
    print_table(["Pair", "Miss rate", "Promises", "Broken", "Mean missed", "Mean read"], kept)
    header = ["Pair", "Error-free", "omission", "addition", "Cut", "Found by `check`", "By `score`"]
    print_table(header, alignment(metric, sets, given.rows // 10))


if __name__ == "__main__":
    main()
