"""Which quantifier predicts errors, and does combining them help?

The first 10 samples of each row are used, and their commonest answer is judged. AUROCs are means
over sets. A combination's is out of fold, by question. The defaults were chosen on the fitting
questions, so the held-out ones are also shown alone.
"""

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.questions import (
    JUDGE_MODEL,
    NQ,
    SVAMP,
    TRIVIA,
    gap,
    mean_aurocs,
    observed,
    stored,
)
from prudent.core.settings.defaults import DEFAULT_QUANTIFIER
from prudent.core.stats import is_for_fitting
from prudent.study.evaluating import RankedRows, rank_rows

VOTE = "self-consistency"
WORDS = [DEFAULT_QUANTIFIER, VOTE, "lexical-consistency"]
NLI = ["agreement", "semantic-entropy", "logical-consistency", "response-degree"]
LOGPROBS = ["sequence-logprob", "monte-carlo-entropy", "semantic-entropy-weighted"]


def ranked_set(beliefs, combinations, **settings):
    names = list(dict.fromkeys(name for inputs in combinations.values() for name in inputs))
    rows = observed(beliefs, names, **settings).observations
    ranked = {name: rank_rows(rows, [name])[name] for name in names}
    return rows, ranked | {
        title: rank_rows(rows, inputs)["combined"] for title, inputs in combinations.items()
    }


def held_out(rows, ranked):
    kept = np.array([not is_for_fitting(row.group) for row in rows])
    only = {name: RankedRows(ranking.rank[kept], None) for name, ranking in ranked.items()}
    return [row for row, keep in zip(rows, kept, strict=True) if keep], only


def report(title, sets, combinations):
    every, unseen = mean_aurocs(sets), mean_aurocs([held_out(*one) for one in sets])
    rows = [
        [
            name,
            f"{found[:, 0].mean():.4f}",
            gap(found, every[VOTE]),
            f"{unseen[name][:, 0].mean():.4f}",
        ]
        for name, found in every.items()
    ]
    print_table([title, "AUROC", "Less the vote share, 95%", "Held-out questions"], rows)
    rows = []
    for name, inputs in combinations.items():
        best = max(inputs, key=lambda one: every[one][:, 0].mean())
        each = every[name][:, 0] - np.max([every[one][:, 0] for one in inputs], axis=0)
        rows.append([name, best, gap(every[name], every[best]), each.round(3).tolist()])
    if rows:
        print_table(
            ["Combination", "Best input", "Less that, 95%", "Less each set's own best"], rows
        )


def beside_the_vote(beliefs):
    """`quantify` with no settings, on the commonest answer as it is written."""
    rows = observed(beliefs, [VOTE], extract="none", meaning="lexical").observations
    scores = [prudent.quantify(b, response=r.response) for b, r in zip(beliefs, rows, strict=True)]
    default = RankedRows(np.round(scores, 9), None)
    return rows, {DEFAULT_QUANTIFIER: default, VOTE: rank_rows(rows, [VOTE])[VOTE]}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--judge-model", default=JUDGE_MODEL)
    arguments.add_argument("--default-only", action="store_true", help="the first table alone")
    options = arguments.parse_args()
    sets = [beside_the_vote(stored(options.data, name, 10)) for name in NQ + TRIVIA]
    report("NQ and TriviaQA, with no settings", sets, {})
    if options.default_only:
        return
    combinations = {
        "words": WORDS,
        "words + NLI (the cheap set)": WORDS + NLI,
        "words + NLI + P(true)": [*WORDS, *NLI, "p-true"],
    }
    sets = [
        ranked_set(stored(options.data, name, 10), combinations, judge_model=options.judge_model)
        for name in NQ + TRIVIA
    ]
    report("NQ and TriviaQA, exact match", sets, combinations)

    combinations = {"words": WORDS, "words + log-probabilities": WORDS + LOGPROBS}
    arithmetic = {"judge": "number", "extract": "number", "meaning": "lexical"}
    sets = [
        ranked_set(stored(options.data, name, 10), combinations, **arithmetic) for name in SVAMP
    ]
    report("SVAMP, by number", sets, combinations)


if __name__ == "__main__":
    main()
