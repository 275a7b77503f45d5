"""Cluster optimality of structure-conditional MBR, on held-out DailyDialog.

A hash of each dialogue's id gives 60% to training the embedder, 15% to choosing the rules' forms
and 25% to the test. A pool holds the replies that people gave, in other dialogues of its part, to
the turns most like its prompt by TF-IDF. It is fixed before any rule runs, and kept if it has at
least three of each of two acts. Acts score the rules, which never see them.
"""

import subprocess
from collections import Counter
from functools import cache
from itertools import pairwise, product

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import prudent
from benchmarks.common import PRUDENT, WORK, parser, print_table
from prudent.core.stats import digest, interval, resamples
from prudent.study.picks import within_gold_kinds

POOL = 16
UTILITY = "bertscore:distilbert/distilbert-base-uncased"


def parts(data):
    found = {"train": [], "dev": [], "test": []}
    for dialogue in prudent.read_beliefs(data / "qa/dailydialog_acts.jsonl.gz"):
        place = int(digest(dialogue.id), 16) % 100
        found["train" if place < 60 else "dev" if place < 75 else "test"].append(dialogue)
    return found


def pools_of(dialogues, trained_on):
    exchanges = [
        (dialogue.id, first["text"], reply)
        for dialogue in dialogues
        for first, reply in pairwise(dialogue.extra["turns"])
        if reply["text"] not in trained_on
    ]
    vectoriser = TfidfVectorizer(ngram_range=(1, 2))
    known = vectoriser.fit_transform([first for _, first, _ in exchanges])
    pools = []
    for dialogue in dialogues:
        nearness = (known @ vectoriser.transform([dialogue.question]).T).toarray().ravel()
        nearest = [exchanges[i] for i in np.argsort(-nearness, kind="stable")[: 4 * POOL]]
        replies = {r["text"]: r["act"] for source, _, r in nearest if source != dialogue.id}
        texts = list(replies)[:POOL]
        acts = [replies[text] for text in texts]
        if sum(count >= 3 for count in Counter(acts).values()) >= 2:
            pools.append(prudent.Belief(dialogue.question, texts, extra={"act": acts}))
    return pools


class Remembered:
    """A utility whose matrix for a pool is computed once, however many rules read it."""

    def __init__(self, form, pools):
        utility = prudent.utility(form)
        self.signature, self.range, self.symmetric = utility.signature, utility.range, True
        kept = WORK / "acts-utilities.npy"
        if not kept.exists():
            np.save(kept, np.concatenate([utility.matrix(p.texts, p.texts).ravel() for p in pools]))
        pairs = [pair for pool in pools for pair in product(pool.texts, repeat=2)]
        self._scores = dict(zip(pairs, np.load(kept).tolist(), strict=True))

    def matrix(self, candidates, samples, prompt=None):
        return np.array([[self._scores[one, other] for other in samples] for one in candidates])


def is_in_largest(decision, pool):
    sizes = Counter(pool.extra["act"])
    return sizes[pool.extra["act"][decision.index]] == max(sizes.values())


def main():
    arguments = parser(__doc__)
    arguments.add_argument("tuning", nargs="*", help="after --, flags for `tune structure`")
    asked = arguments.parse_args()
    dialogues = parts(asked.data)
    embedder = WORK / f"acts-embedder-{digest(str(asked.tuning))[:8]}"
    if not embedder.exists():
        prudent.write_beliefs(WORK / "acts.jsonl", dialogues["train"])
        tuning = [PRUDENT, "tune", "structure", WORK / "acts.jsonl", *asked.tuning]
        subprocess.run([*tuning, "-o", embedder], check=True)
    trained_on = {turn["text"] for d in dialogues["train"] for turn in d.extra["turns"]}
    pools = {part: pools_of(dialogues[part], trained_on) for part in ("dev", "test")}
    utility = Remembered(UTILITY, pools["dev"] + pools["test"])
    policy = prudent.Policy(utility=utility)
    options = prudent.Pipeline(policy).options()

    @cache
    def scored(part, rule, **how):
        decisions = prudent.decide(pools[part], rule, utility=utility, **how)
        pairs = zip(pools[part], decisions, strict=True)
        return np.array(
            [[*within_gold_kinds(p, d, options, "act"), is_in_largest(d, p)] for p, d in pairs],
            dtype=float,
        )

    tuned = {"structure": str(embedder)}
    weights = np.vstack([np.ones(len(pools["test"])), *resamples(range(len(pools["test"])))])
    plain, table = scored("test", "mbr")[:, 0], []
    rules = {"structure-clusters": tuned, "structure-weights": tuned, "cutoff": {}}
    runs = [
        ("mbr", {}),
        *((r + end, how) for end in ("", "-published") for r, how in rules.items()),
    ]
    runs.append(("structure-clusters", {"structure": "field:act"}))  # what perfect labels allow
    for rule, how in runs:
        optimal, corc, in_largest = scored("test", rule, **how).T
        gaps = 100 * weights @ (optimal - plain) / len(plain)
        gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(gaps[0], *interval(gaps[1:]))
        figures = [f"{scored('dev', rule, **how)[:, 0].mean():.1%}", f"{optimal.mean():.1%}", gap]
        figures += [f"{np.nanmean(corc):.2f}", f"{in_largest.mean():.0%}"]
        form = "true acts" * ("field:act" in how.values())
        table.append([rule, form, *figures])
    titles = [
        "Form",
        "On dev",
        "Cluster optimality",
        "Points over MBR",
        "CORC",
        "In the largest act",
    ]
    print_table([f"{len(plain)} test pools", *titles], table)


if __name__ == "__main__":
    main()
