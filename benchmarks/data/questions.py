"""What the benchmarks of abstaining share: the stored sets, and how they are judged."""

import numpy as np

import prudent
from prudent.core.measures import ranking_measures
from prudent.core.stats import interval, resamples
from prudent.study.labels import LabelSource
from prudent.study.observing import Observer, observe_all

NQ = ["nq_llama-2-7b-chat", "nq_llama-3.2-3b", "nq_mistral-small-24b"]
TRIVIA = [
    "triviaqa_llama-2-7b-chat",
    "triviaqa_llama-3.2-3b",
    "triviaqa_llama-3.3-70b",
    "triviaqa_mistral-small-24b",
]
SVAMP = ["svamp_llama-2-7b-chat", "svamp_llama-3.2-3b", "svamp_mistral-small-24b"]
JUDGE_MODEL = "google/flan-t5-base"


def stored(data, name, n):
    return list(prudent.read_beliefs(data / f"qa/gen_{name}.jsonl.gz", n=n))


def observed(beliefs, quantifiers, judge="exact", **settings):
    """The commonest normalised answer of each belief, scored and judged."""
    policy = prudent.Policy(rule="majority").replace(**settings)
    observer = Observer(
        pipeline=prudent.Pipeline(policy),
        quantifiers=tuple(quantifiers),
        labelling=LabelSource(judge),
    )
    return observe_all(observer, beliefs)


def mean_aurocs(sets):
    """Each ranking's mean AUROC over the sets: as measured, then in each resample.

    A set is (rows, {name: Ranked}). A question that several sets share is resampled with all of
    its rows.
    """
    groups = [row.group for rows, _ in sets for row in rows]
    weights = np.vstack([np.ones(len(groups)), *resamples(groups)])
    parts = np.split(weights, np.cumsum([len(rows) for rows, _ in sets])[:-1], axis=1)
    found = {}
    for (rows, ranked), part in zip(sets, parts, strict=True):
        wrong = np.array([not row.correct for row in rows])
        for name, ranking in ranked.items():
            auroc = ranking_measures(ranking.undefined_last, wrong, part)["auroc"]
            found.setdefault(name, []).append(auroc)
    return {name: np.array(aurocs) for name, aurocs in found.items()}


def gap(one, other):
    """Of two results of `mean_aurocs`: the paired difference, with its 95% interval."""
    difference = one.mean(0) - other.mean(0)
    low, high = interval(difference[1:])
    return f"{difference[0]:+.3f} ({low:+.3f} to {high:+.3f})"
