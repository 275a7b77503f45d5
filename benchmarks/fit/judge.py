"""Rebuild the trees of the `learned` judge from people's verdicts.

It fits on the 40% of questions that `is_for_fitting` picks, so `judges` can test on the rest.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import prudent
from benchmarks.common import parser
from prudent.core.stats import digest, is_for_fitting
from prudent.judges import learned

SETS = {
    "evouna_nq": "evouna_nq.jsonl.gz",
    "evouna_triviaqa": "evouna_triviaqa.jsonl.gz",
    "nq301": "nq301.jsonl",
    "efficientqa": "efficientqa.jsonl",
}
CREDIT = [
    "EVOUNA (Wang et al. 2023), Apache-2.0",
    "NQ301 (Kamalloo et al. 2023), MIT",
    "EfficientQA (Min et al. 2021) and Natural Questions (Kwiatkowski et al. 2019), CC BY-SA 3.0",
]
RATINGS = {"definitely_correct": True, "definitely_incorrect": False}
DEPTH, ROUNDS, RATE = 4, 200, 0.04

# More of the gold answer never counts against a response, nor a rival for it.
RISING = ("recall", "is_whole", "has_", "weight_held", "rarest_held", "precision", "second_recall")
FALLING = ("replaced", "declines", "opening_negates", "golds_objected")
FALLING_ENDS = ("_missing", "_before")


class Judged(NamedTuple):
    belief: prudent.Belief
    text: str
    correct: bool

    @property
    def case(self):
        return learned.Case(self.belief.question, self.belief.references, self.text)

    @property
    def question(self):
        """One spelling, as a question of NQ recurs across sets."""
        return " ".join(re.findall(r"\w+", self.belief.question.lower()))

    @property
    def is_for_fitting(self):
        return is_for_fitting(digest(self.belief.question))


def judged_answers(data, name):
    """EfficientQA's "possibly correct" answers are left out."""
    found = []
    for belief in prudent.read_beliefs(data / f"qa/judged_{SETS[name]}"):
        for answer in belief.extra["answers"]:
            label = answer.get("correct_human", RATINGS.get(answer.get("rating_human")))
            if label is not None:
                found.append(Judged(belief, answer["text"], label))
    return found


def direction(name):
    if name.startswith(RISING):
        return 1
    return -1 if name.startswith(FALLING) or name.endswith(FALLING_ENDS) else 0


def fit(evidence, labels):
    """The trees, as they are stored. Only the rows that the rules left open count."""
    rows = [(e.features, label) for e, label in zip(evidence, labels, strict=True) if e.features]
    names = list(rows[0][0])
    model = HistGradientBoostingClassifier(
        learning_rate=RATE,
        max_iter=ROUNDS,
        max_depth=DEPTH,
        l2_regularization=5,
        max_features=0.3,
        monotonic_cst=[direction(name) for name in names],
        early_stopping=False,
        random_state=0,
    )
    table = np.array([[features[name] for name in names] for features, _ in rows], dtype=float)
    model.fit(table, [label for _, label in rows])
    stored = {
        "credit": CREDIT,
        "features": names,
        "depth": DEPTH,
        "bias": round(model._baseline_prediction.item(), 5),
        "trees": [as_heap(tree.nodes) for (tree,) in model._predictors],
    }
    ours = learned.Trees(stored).chances([features for features, _ in rows])
    np.testing.assert_allclose(ours, model.predict_proba(table)[:, 1], atol=1e-3)
    return stored


def as_heap(nodes):
    """Columns, bars and leaves of a complete tree. An early leaf is repeated below itself."""
    level, columns, bars = [nodes[0]], [], []
    for _ in range(DEPTH):
        columns += [int(node["feature_idx"]) for node in level]
        bars += [float(node["num_threshold"]) for node in level]
        level = [n if n["is_leaf"] else nodes[n[side]] for n in level for side in ("left", "right")]
    return [columns, bars, [round(float(node["value"]), 5) for node in level]]


def main():
    data = parser(__doc__).parse_args().data
    rows = [row for name in SETS for row in judged_answers(data, name) if row.is_for_fitting]
    stored = fit([learned.examine(row.case) for row in rows], [row.correct for row in rows])
    path = Path(learned.__file__).with_suffix(".json")
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", "utf-8")
    print(f"fitted on {len(rows):,} answers: {path}")


if __name__ == "__main__":
    main()
