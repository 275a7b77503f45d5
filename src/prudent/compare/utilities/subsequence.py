"""Longest common subsequences, 64 tokens to a machine word (Crochemore and others 2001)."""

import numpy as np

from prudent.compare.utilities.compiled import kernel, popcount
from prudent.compare.utilities.streams import Numbers


@kernel
def common_lengths(tokens: Numbers, offsets: Numbers, rows: Numbers, columns: Numbers) -> Numbers:
    """Lengths [rows, columns]. Tokens are numbered from 0, and none exceeds their count."""
    lengths = np.zeros((len(rows), len(columns)), np.int32)
    places_of = np.zeros(len(tokens), np.uint64)  # by token: where it stands in the current strip
    carries = np.zeros(len(tokens), np.uint8)  # by position: the carry out of the strip before
    for row in range(len(rows)):
        first, end = offsets[rows[row]], offsets[rows[row] + 1]
        for start in range(first, end, 64):
            strip = tokens[start : min(start + 64, end)]
            for place in range(len(strip)):
                places_of[strip[place]] |= np.uint64(1) << np.uint64(place)
            for column in range(len(columns)):
                unmatched = ~np.uint64(0)
                for place in range(offsets[columns[column]], offsets[columns[column] + 1]):
                    hits = unmatched & places_of[tokens[place]]
                    carry = np.uint64(carries[place]) if start > first else np.uint64(0)
                    partial = unmatched + hits
                    total = partial + carry
                    carries[place] = partial < unmatched or total < partial
                    unmatched = total | (unmatched - hits)
                lengths[row, column] += np.int32(popcount(~unmatched))
            for token in strip:
                places_of[token] = 0
    return lengths
