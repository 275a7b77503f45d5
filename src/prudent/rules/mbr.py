"""Minimum Bayes risk: the candidate with the highest expected utility (Eikema and Aziz 2020)."""

from collections.abc import Sequence

import numpy as np

from prudent.belief import Belief
from prudent.rules.base import Ranking, RuleOptions
from prudent.text import number_distinct
from prudent.utilities.base import Utility, row_blocks


def mbr(beliefs: Sequence[Belief], options: RuleOptions) -> list[Ranking]:
    """Costs (distinct candidates) x (distinct samples) utility scores, in bounded memory."""
    utility = options.utility()
    return [_rank(belief, utility, options.diagonal) for belief in beliefs]


def _rank(belief: Belief, utility: Utility, diagonal: bool) -> Ranking:
    samples, sample_places = number_distinct(belief.texts)
    counts = np.bincount(sample_places).astype(np.float64)
    if belief.candidates is None:
        candidates, places = samples, sample_places
        form = "diagonal" if diagonal else "leave-one-out"
    else:
        candidates, places = number_distinct(belief.candidates)
        form = "separate-candidates"
    signature = f"mbr|{form}|{utility.signature}"
    leaves_out = form == "leave-one-out"
    voters = len(belief.samples) - leaves_out
    if not voters:
        return Ranking(None, signature)
    sums = np.empty(len(candidates))
    start = 0
    for block in row_blocks(utility, candidates, samples, belief.question):
        # Not `@`: BLAS would start threads of its own beside the kernels'.
        sums[start : start + len(block)] = np.einsum("ij,j->i", block, counts)
        if leaves_out:  # one position is left out, so a sample's duplicates still vote for it
            sums[start : start + len(block)] -= block.diagonal(start)
        start += len(block)
    return Ranking((sums[places] / voters).tolist(), signature)
