"""Do the judge and the vote tell which free answers to MMLU-Pro match their reference?

Two people rated each pair (Chandak and others 2025), and the pairs on which they agree are kept.
A third of the questions is for development. Nothing was fitted on any of them.
"""

import logging

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.claim_data import rows_of, with_interval
from prudent.core.stats import digest


def pairs(data, *, development):
    rows = rows_of(data, "pairs/mmlu_pro_matching")
    rows = [row for row in rows if (int(digest(row["prompt"]), 16) % 3 == 0) == development]
    rows = [row for row in rows if min(row["ratings_human"]) > 3 or max(row["ratings_human"]) < 3]
    return rows, np.array([row["ratings_human"][0] > 3 for row in rows])


def by_judge(rows):
    beliefs = [prudent.Belief(r["prompt"], references=[r["a"]], response=r["b"]) for r in rows]
    return np.array([own.correct for own in prudent.judge(beliefs)], bool)


def by_vote(rows):
    beliefs = [prudent.Belief(row["prompt"], [row["a"], row["b"]]) for row in rows]
    found = prudent.Pipeline(prudent.Policy()).quantify(beliefs, "agreement")
    return np.array([own.scores["agreement"].value == 1 for own in found])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--development", action="store_true")
    options = arguments.parse_args()
    logging.disable(logging.WARNING)
    rows, is_same = pairs(options.data, development=options.development)
    table = []
    for name, way in (("The judge", by_judge), ("The vote", by_vote)):
        is_right = way(rows) == is_same

        def shares(weights, is_right=is_right):
            return [
                (weights * i * is_right).sum(1) / (weights * i).sum(1) for i in (is_same, ~is_same)
            ]

        balanced = with_interval(lambda w: np.mean(shares(w), 0), [row["prompt"] for row in rows])
        table.append([name, balanced, *(f"{s[0]:.0%}" for s in shares(np.ones((1, len(rows)))))])
    print_table(
        [f"{len(rows)} pairs", "Balanced accuracy", "Matches found", "Others kept apart"], table
    )


if __name__ == "__main__":
    main()
