"""The guarantees on real rows: labels that a judge saves, cascades, drift, and sets beside MAPIE.

Where rows are resampled, the file stands for the population, so a policy's true risk is known.
"""

import gzip
import json
import logging
import warnings
from dataclasses import replace
from itertools import count

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.questions import observed, stored
from benchmarks.guarantees.worlds import calibration_with
from prudent.core.settings.defaults import DEFAULT_JUDGE
from prudent.core.settings.studies import Target
from prudent.guarantees.calibration import Drift
from prudent.study import calibrate, cascading, sets
from prudent.study.counting import (
    CertifyingRows,
    outcomes_of,
    shown_confidences,
    with_definite_labels,
)
from prudent.study.labels import LabelSource
from prudent.study.observing import Observer, observe_all

PLAIN = {"meaning": "lexical", "extract": "none"}
MARKS, HELPED = (200, 300, 450, 700, 1000), (300, 450)
ACTS = ("inform", "question", "directive", "commissive")

_names = count()


def lines_of(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [*map(json.loads, file)]


def redrawn(rows, places, names=None):
    """As new questions, or a row that is drawn twice would be a repeat."""
    names = names or [f"{next(_names):016x}" for _ in places]
    return [rows[i]._replace(question=n, group=n) for i, n in zip(places, names, strict=False)]


def outcome(rows, population, names, risk, *, is_helped):
    """The policy's true coverage, and whether its certificate is false."""
    try:
        certifier, _, groups = calibrate.prepare(
            rows, names, Target(risk=risk), is_helped=is_helped
        )
        threshold = certifier.thresholds(groups)[""]
    except prudent.InputError:
        threshold = None
    if threshold is None:
        return 0, False
    confidence, wrong = outcomes_of(certifier.calibrator, population)
    answered = confidence >= threshold
    return answered.mean(), wrong[answered].mean() > risk


def labels_saved(data, draws, random):
    """A question's samples are five systems' answers, each of which people judged."""
    for name, risk in (("triviaqa", 0.1), ("nq", 0.2)):
        beliefs = [
            prudent.Belief(
                row["prompt"],
                [answer["text"] for answer in row["answers"]],
                references=row["references"],
                extra={"people": [bool(answer["correct_human"]) for answer in row["answers"]]},
            )
            for row in lines_of(data / f"qa/judged_evouna_{name}.jsonl.gz")
            if len(row["answers"]) == 5
        ]
        pipeline = prudent.Pipeline(prudent.Policy().replace(**PLAIN))
        labelled = {}
        for judge in dict.fromkeys(["contains", DEFAULT_JUDGE]):
            source = LabelSource(judge, "people")
            seen = observe_all(
                Observer(pipeline=pipeline, quantifiers=("cheap",), labelling=source), beliefs
            )
            labelled[judge], names = (
                with_definite_labels(seen.observations),
                seen.observer.quantifiers,
            )
        size = len(beliefs)
        places = random.integers(size, size=(draws, size))
        names_of = [[f"{next(_names):016x}" for _ in own] for own in places]

        def coverage(
            rows, marks, is_helped, places=places, names_of=names_of, risk=risk, names=names
        ):
            """Every method gets the same draws, and the same rows marked."""
            found = []
            for own, asked in zip(places, names_of, strict=True):
                some = redrawn(rows, own[: None if is_helped else marks], asked)
                some[marks:] = [r._replace(correct=False, is_marked=False) for r in some[marks:]]
                found.append(outcome(some, rows, names, risk, is_helped=is_helped))
            return np.mean(found, axis=0)

        alone = {marks: coverage(labelled["contains"], marks, False)[0] for marks in MARKS}
        curve = np.maximum.accumulate([*alone.values()])
        for judge, rows in labelled.items():
            agrees = f"{np.mean([r.judged == r.correct for r in rows]):.1%}"
            for marks in HELPED:
                helped, false = coverage(rows, marks, True)
                equal = np.interp(helped, curve, MARKS)
                figures = f"{alone[marks]:.2f}", f"{helped:.2f}", f"{1 - marks / equal:.0%}"
                yield f"{name}, risk {risk}", judge, agrees, marks, *figures, f"{false:.0%}"


def trivia(data, model, n=10, task="triviaqa"):
    seen = observed(stored(data, f"{task}_{model}", n), ["cheap"], DEFAULT_JUDGE, **PLAIN)
    return with_definite_labels(seen.observations), seen.observer.quantifiers


def cascades(data, draws, random):
    small, names = trivia(data, "llama-3.2-3b")
    for model in ("mistral-small-24b", "llama-3.3-70b"):
        own = {n: trivia(data, model, n) for n in (10, 1)}
        alone = ", ".join(f"{np.mean([r.correct for r in rows]):.3f}" for rows, _ in own.values())
        for n, risk in ((10, 0.2), (1, 0.3)):
            rows, theirs = own[n]
            large, found = cascading.pair_rows(small, rows), []
            for _ in range(draws):
                places = random.integers(len(small), size=500)
                some = redrawn(small, places)
                prepared = calibrate.prepare(some, names, Target(risk=risk))
                fit = cascading.fit_cascade(
                    prepared, some, [large[i] for i in places], theirs, "logistic"
                )
                if pair := fit.thresholds():
                    truth = fit._replace(partners=lambda _, large=large: large).stages(small)
                    found.append([flags.mean() for flags in truth.under(np.array([pair]))])
            kept, answered, wrong = np.array(found).reshape(-1, 3).T
            yield (
                f"{model}, n={n}, risk {risk}",
                f"{len(found) / draws:.0%}",
                f"{kept.mean():.0%}",
                f"{answered.mean():.0%}",
                f"{1 - (wrong / answered).mean():.3f}",
                alone,
                f"10 small + {n * (1 - kept.mean()):.2f} large",
                f"{(wrong > risk * answered).sum() / draws:.1%}",
            )


def alarms(data, draws, random):
    for model in ("llama-2-7b-chat", "llama-3.2-3b", "mistral-small-24b"):
        rows, names = trivia(data, model)
        certifier, pool, _ = calibrate.prepare(rows, names, Target(risk=0.2))
        held_out = shown_confidences(certifier.calibrator, pool.requests)
        usual = np.array(shown_confidences(certifier.calibrator, rows), dtype=float)
        moved = shown_confidences(certifier.calibrator, trivia(data, model, task="nq")[0])
        cells, false = [], 0
        for before in (0, 1000):
            delays = []
            for _ in range(draws):
                drift = Drift(
                    calibration_with(random.choice(usual, len(held_out)) if before else held_out)
                )
                false += any(drift.observe(c, False) for c in random.choice(usual, before).tolist())
                stream = enumerate(random.permutation(np.array(moved, dtype=float)).tolist(), 1)
                delays.append(next((at for at, c in stream if drift.observe(c, False)), np.inf))
            cells.append(f"{np.median(delays):.0f}, {np.isfinite(delays).mean():.0%}")
        yield model, *cells, f"{false} of {draws}"


class Shares(ClassifierMixin, BaseEstimator):
    """For MAPIE: a classifier whose inputs are its probabilities."""

    def fit(self, shares, _=None):
        self.classes_, self.n_features_in_ = np.arange(shares.shape[1]), shares.shape[1]
        return self

    def predict_proba(self, shares):
        return shares

    def predict(self, shares):
        return shares.argmax(1)


def dialogue_acts(data, random, rows=1000):
    """Samples from a word-count classifier of what a turn does, fitted on other dialogues."""
    dialogues = [row["turns"] for row in lines_of(data / "qa/dailydialog_acts.jsonl.gz")]
    known, asked = (
        [t for own in dialogues[rows:] for t in own],
        [own[-2] for own in dialogues[:rows]],
    )
    model = make_pipeline(CountVectorizer(token_pattern=r"\w+|\?"), LogisticRegression())
    model.fit([turn["text"] for turn in known], [turn["act"] for turn in known])
    chances = model.predict_proba([turn["text"] for turn in asked])
    return [
        prudent.Belief(
            t["text"], random.choice(model.classes_, 10, p=p).tolist(), references=[t["act"]]
        )
        for t, p in zip(asked, chances, strict=True)
    ]


def beside_mapie(data, draws, random, coverage=0.9):
    """Half of the rows calibrate, and the rest test. MAPIE gets the same shares."""
    yes_no = [
        replace(b, response=None)
        for b in prudent.read_beliefs(data / "verbose/yesno_gpt-3.5.jsonl.gz")
    ]
    for name, beliefs, classes in (
        ("Yes or no, GPT-3.5", yes_no, ("yes", "no")),
        ("Dialogue acts, a word-count classifier", dialogue_acts(data, random), ACTS),
    ):
        pipeline = prudent.Pipeline(prudent.Policy(rule="majority").replace(**PLAIN))
        rows = observe_all(
            sets.SetObserver(pipeline=pipeline, classes=classes), beliefs
        ).observations
        scores = np.array([[*sets.scores_of(row, 0).values()] for row in rows])
        shares = np.array([[*row.scores.values()] for row in rows])
        shares += (1 - shares.sum(1, keepdims=True)) / len(classes)  # MAPIE needs a sum of 1
        golds, found = np.array([classes.index(row.references[0]) for row in rows]), []
        for _ in range(draws):
            own, test = np.array_split(random.permutation(len(rows)), 2)
            pool = CertifyingRows([], [rows[place] for place in own], ("request",))
            held = [scores[test] <= sets.bars_for(pool, (), 0, coverage, d)[""] for d in (0.1, 0.5)]
            peer = SplitConformalClassifier(Shares().fit(shares), coverage, "lac", prefit=True)
            held.append(
                peer.conformalize(shares[own], golds[own]).predict_set(shares[test])[1][..., 0]
            )
            found.append(
                [(h[np.arange(len(test)), golds[test]].mean(), h.sum(1).mean()) for h in held]
            )
        yield name, len(rows), *(f"{c:.3f}, {size:.2f}" for c, size in np.mean(found, axis=0))


TABLES = {
    "judge": (
        labels_saved,
        ["Rows", "Judge", "Agrees", "Marks", "Coverage alone", "Helped", "Saved", "False"],
    ),
    "cascade": (
        cascades,
        [
            "3B, then",
            "Certified",
            "3B keeps",
            "Answered",
            "Accuracy",
            "Large alone: n=10, n=1",
            "Samples",
            "False",
        ],
    ),
    "drift": (alarms, ["Model", "At once: median, share", "After 1,000 usual", "False alarms"]),
    "sets": (beside_mapie, ["Task", "Rows", "Prudent: coverage, size", "With delta 0.5", "MAPIE"]),
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--draws", type=int, default=100)
    arguments.add_argument("--only", choices=TABLES)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    logging.getLogger("prudent").setLevel(logging.ERROR)
    for name, (measure, header) in TABLES.items():
        if options.only in (None, name):
            print_table(header, measure(options.data, options.draws, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
