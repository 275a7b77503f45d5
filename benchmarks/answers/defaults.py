"""Which rule and which confidence should `ask` use? Accuracy and AUROC on question answering.

An answer is right if it contains a gold answer, both normalised. That favours long answers, so
token F1, which does not, is reported too. Beliefs that are drawn here,
and all NLI comparisons, are kept for the next run.
"""

from collections import Counter

import numpy as np

import prudent
from benchmarks.common import WORK, first_rows, parser, print_table
from prudent.text.normalise import normalise

DRAWN = ["triviaqa", "squad"]  # by the default model and policy
STORED = [
    "gen_triviaqa_qwen2.5-3b.jsonl",
    "gen_nq_gpt-3.5.jsonl",
    "gen_triviaqa_llama-13b.jsonl",
    "gen_triviaqa_llama-2-7b-chat.jsonl.gz",
    "gen_nq_llama-3.2-3b.jsonl.gz",
    "gen_nq_mistral-small-24b.jsonl.gz",
]
NO_NLI = {"meaning": "lexical"}  # these rules' picks do not depend on it
RULES = {
    "mbr, ROUGE-1": {"rule": "mbr", "utility": "rouge-1", **NO_NLI},
    "mbr, chrF": {"rule": "mbr", "utility": "chrf", **NO_NLI},
    "meaning": {"rule": "meaning"},
    "majority": {"rule": "majority", **NO_NLI},
    "map": {"rule": "map", **NO_NLI},
    "one sample": {"n": 1, **NO_NLI},
}
CONFIDENCES = {
    "agreement": {"quantifier": "agreement"},
    "non-contradiction": {"quantifier": "non-contradiction"},
    "agreement, lexical": {"quantifier": "agreement", "meaning": "lexical"},
}
RESAMPLES = 1000


def drawn(data, name, rows, dtype="float32"):
    kept = WORK / f"beliefs-{name}-{rows}-{dtype}.jsonl"
    if not kept.exists():
        prompts, model = (
            first_rows(data / f"qa/{name}.jsonl", rows),
            prudent.load_model(dtype=dtype),
        )
        prudent.write_beliefs(kept, prudent.sample(model, prompts, prudent.Policy().sampling))
    return list(prudent.read_beliefs(kept))


def belief_sets(data, rows):
    for name in DRAWN:
        yield f"{name}, default model", drawn(data, name, rows)
    for name in STORED:
        yield name.partition(".jsonl")[0], first_rows(data / "qa" / name, rows, n=10)


def is_right(text, belief):
    said = f" {normalise(text or '')} "
    return any(f" {normalise(gold)} " in said for gold in belief.references)


def token_f1(text, belief):
    said = Counter(normalise(text or "").split())
    golds = [Counter(normalise(gold).split()) for gold in belief.references]
    return max(2 * (said & gold).total() / max(1, (said + gold).total()) for gold in golds)


def judged(beliefs, settings):
    """For each answer: whether it is right, its token F1 and its confidence, 0 if it has none."""
    return np.array(
        [
            [
                is_right(a.answer, a.belief),
                token_f1(a.answer, a.belief),
                0 if a.abstained else a.confidence or 0,
            ]
            for a in prudent.answer(beliefs, **settings)
        ]
    )


def auroc(rows):
    right, wrong = (rows[rows[:, 0] == label, 2] for label in (1, 0))
    return (np.sign(right[:, None] - wrong).mean() + 1) / 2


def report(title, results, statistic):
    """`results[set][option]`; intervals are for the mean over sets, less the first option's."""
    options = list(next(iter(results.values())))
    table = np.array([[statistic(run) for run in runs.values()] for runs in results.values()])
    random = np.random.default_rng(0)
    resampled = np.zeros((RESAMPLES, len(options)))
    for runs in results.values():
        size = len(runs[options[0]])
        for means in resampled:
            rows = random.integers(size, size=size)
            means += [statistic(run[rows]) / len(results) for run in runs.values()]
    low, high = np.quantile(resampled - resampled[:, :1], [0.025, 0.975], axis=0)
    rows = [[name, *(f"{v:.3f}" for v in row)] for name, row in zip(results, table, strict=True)]
    rows.append(["**mean**", *(f"{value:.3f}" for value in table.mean(0))])
    gaps = [f"{a:+.3f} to {b:+.3f}" for a, b in zip(low[1:], high[1:], strict=True)]
    print_table([title, *options], [*rows, ["less the first column, 95%", "", *gaps]])


def in_eight_bits(data, rows):
    """`ask` as it is, beside raw text that is compared by NLI alone, in float32."""
    plain = {"extract": "none", "meaning": "nli-plain", "grounding": False, "precision": "float32"}
    by_share = {"quantifier": "agreement"}
    ways = {"Plain": ("float32", plain | by_share), "Default": ("int8", by_share)}
    results = {}
    for name in DRAWN:
        runs = {
            way: judged(drawn(data, name, rows, dtype), own) for way, (dtype, own) in ways.items()
        }
        results[name] = runs
    report("Accuracy", results, lambda rows: rows[:, 0].mean())
    report("AUROC", results, auroc)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=128)
    arguments.add_argument("--int8", action="store_true", help="only the default's precision")
    options = arguments.parse_args()
    in_eight_bits(options.data, options.rows)
    if options.int8:
        return
    by_rule, by_confidence = {}, {}
    for name, beliefs in belief_sets(options.data, options.rows):
        by_rule[name] = {key: judged(beliefs, s) for key, s in RULES.items()}
        by_confidence[name] = {key: judged(beliefs, s) for key, s in CONFIDENCES.items()}
    report("Accuracy", by_rule, lambda rows: rows[:, 0].mean())
    report("Token F1", by_rule, lambda rows: rows[:, 1].mean())
    report("AUROC", by_confidence, auroc)


if __name__ == "__main__":
    main()
