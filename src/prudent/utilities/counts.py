"""N-gram counts as sparse matrices, for matching texts against an average of others."""

from typing import Any

import numpy as np
from scipy import sparse

from prudent.core.stats import Scores
from prudent.utilities.kernels import numbered_grams
from prudent.utilities.tokens import Stream


def count_matrices(stream: Stream, first: int, last: int) -> list[Any]:
    """For each order, [texts, n-grams]."""
    lengths = stream.lengths
    text_of = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    tokens_left = stream.offsets[1:][text_of] - np.arange(len(text_of))
    matrices = []
    for n, grams, gram_count in numbered_grams(stream, first, last):
        starts = tokens_left >= n
        entries = (np.ones(starts.sum()), (text_of[starts], grams[starts]))
        matrices.append(sparse.csr_matrix(entries, shape=(len(lengths), max(1, gram_count))))
    return matrices


def clipped_matches(counts: Any, means: Scores) -> Scores:
    """[texts, means]: the sum over n-grams of the smaller count, which may be a fraction."""
    text_of = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    clipped = (np.minimum(counts.data, mean[counts.indices]) for mean in means)
    return np.column_stack([np.bincount(text_of, own, counts.shape[0]) for own in clipped])
