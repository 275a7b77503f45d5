"""Cluster optimality of structure-conditional MBR, on held-out DailyDialog.

A hash of each dialogue's id gives 60% to training the embedder, 15% to choosing thresholds and
25% to the test. A pool holds the replies that people gave, in other dialogues of its part, to the
turns most like its prompt by TF-IDF. It is fixed before any rule runs, and kept if it has at least
three of each of two acts. Acts score the rules, which never see them.
"""

import subprocess
from collections import Counter
from functools import cache
from itertools import pairwise, product

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import prudent
from benchmarks.common import PRUDENT, WORK, parser, print_table
from prudent.core.stats.bootstrap import interval, resamples
from prudent.core.stats.split import digest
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


def main():
    data = parser(__doc__).parse_args().data
    dialogues, embedder = parts(data), WORK / "acts-embedder"
    if not embedder.exists():
        prudent.write_beliefs(WORK / "acts.jsonl", dialogues["train"])
        subprocess.run(
            [PRUDENT, "tune", "structure", WORK / "acts.jsonl", "-o", embedder], check=True
        )
    trained_on = {turn["text"] for d in dialogues["train"] for turn in d.extra["turns"]}
    pools = {part: pools_of(dialogues[part], trained_on) for part in ("dev", "test")}
    utility = Remembered(UTILITY, pools["dev"] + pools["test"])
    policy = prudent.Policy(utility=utility)
    options = prudent.Pipeline(policy).options()

    @cache
    def scored(part, rule, **how):
        decisions = prudent.decide(pools[part], rule, utility=utility, **how)
        pairs = zip(pools[part], decisions, strict=True)
        return np.array([within_gold_kinds(*pair, options, "act") for pair in pairs], dtype=float)

    tuned = {"structure": str(embedder)}
    labelled = [{"structure": f"classifier:{embedder}"}]
    bars = np.arange(0.6, 0.85, 0.01).round(2).tolist()
    grids = [
        ("mbr", [{}]),
        ("structure-clusters", [tuned | {"silhouette": s} for s in (0.2, 0, 0.5, 0.7)]),
        ("structure-clusters", labelled),
        ("structure-weights", [tuned | {"likeness": g} for g in (0, 0.6, 0.8, 0.9)]),
        ("structure-weights", labelled),
        ("cutoff", [{}, *({"cutoff": bar} for bar in bars)]),
    ]
    weights = np.vstack([np.ones(len(pools["test"])), *resamples(range(len(pools["test"])))])
    plain, table = scored("test", "mbr")[:, 0], []
    for rule, grid in grids:
        on_dev = [scored("dev", rule, **how)[:, 0].mean() for how in grid]
        print(rule, "on dev:", np.round(on_dev, 3).tolist(), flush=True)
        best = grid[np.argmax(on_dev)]
        optimal, corc = scored("test", rule, **best).T
        gaps = 100 * weights @ (optimal - plain) / len(plain)
        setting = ", ".join(f"{key} {value}" for key, value in best.items() if key != "structure")
        setting = "nearest label" if grid is labelled else setting
        gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(gaps[0], *interval(gaps[1:]))
        table.append([rule, setting, f"{optimal.mean():.1%}", gap, f"{np.nanmean(corc):.2f}"])
    title = f"{len(plain)} test pools"
    print_table(
        [title, "Chosen on dev", "Cluster optimality", "Points over MBR, 95%", "CORC"], table
    )


if __name__ == "__main__":
    main()
