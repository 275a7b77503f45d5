"""Rules that need no utility: the likeliest sample, the commonest answer, the commonest meaning."""

from collections import Counter
from collections.abc import Hashable, Sequence

from prudent.compare.meaning.clusters import cluster
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.text import normalise
from prudent.rules.base import Ranking, RuleOptions, candidates_of


def most_probable(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """MAP among the samples: by log-probability, or by frequency where none is stored."""
    return [_by_probability(belief) for belief in beliefs]


def majority(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """The share of samples that have a candidate's words, case and punctuation aside."""
    return [
        Ranking(
            _shares([*map(normalise, candidates_of(belief))], [*map(normalise, belief.texts)]),
            "majority|normalised",
        )
        for belief in beliefs
    ]


def commonest_meaning(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """The share of samples that mean what a candidate means."""
    meaning = options.meaning()
    clusters = cluster(beliefs, meaning, [belief.candidates or () for belief in beliefs])
    rankings = []
    for belief, labels in zip(beliefs, clusters, strict=True):
        votes, apart = labels[: len(belief.samples)], labels[len(belief.samples) :]
        rankings.append(Ranking(_shares(apart or votes, votes), f"meaning|{meaning.signature}"))
    return rankings


def _by_probability(belief: Belief) -> Ranking:
    logprobs = [sample.logprob for sample in belief.samples if sample.logprob is not None]
    if not logprobs:
        warn_once("the samples have no log-probabilities, so MAP takes the commonest string")
        return Ranking(_shares(candidates_of(belief), belief.texts), "map|frequency")
    if len(logprobs) < len(belief.samples):
        raise InputError(
            f"MAP needs a log-probability for every sample or for none, and {len(logprobs)} of "
            f"{len(belief.samples)} have one; the rules mbr and majority need none"
        )
    processed = any(sample.logprob_kind == "processed" for sample in belief.samples)
    signature = "map|processed-logprob" if processed else "map|logprob"
    if belief.candidates is None:
        return Ranking(logprobs, signature)
    best = {text: logprob for logprob, text in sorted(zip(logprobs, belief.texts, strict=True))}
    if unknown := [place for place, text in enumerate(belief.candidates) if text not in best]:
        raise InputError(
            f"candidates[{unknown[0]}] is not among the samples, so MAP has no log-probability "
            "for it; the rules mbr and majority need none"
        )
    return Ranking([best[text] for text in belief.candidates], signature)


def _shares(candidates: Sequence[Hashable], votes: Sequence[Hashable]) -> list[float]:
    counts = Counter(votes)
    return [counts[candidate] / len(votes) for candidate in candidates]
