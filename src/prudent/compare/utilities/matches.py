"""Clipped n-gram match counts for all pairs of texts, exactly, without a loop over pairs.

min(a, b) is the number of k with a >= k and b >= k. So call "the k-th occurrence of this n-gram"
a feature: a pair's clipped count is then the number of features that both texts have. A common
feature gets a bit, and a row is matched against all columns by AND and popcount. A rare one gets
a list of the few columns that have it, which is faster than bits that are nearly all zero.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.compare.utilities.compiled import kernel, popcount
from prudent.compare.utilities.streams import Numbers, Stream
from prudent.core.threads import on_cores

# A feature is common when at least one column in this many has it. Measured, and not sensitive.
_COMMON_ONE_IN = 16
_TOKENS_WORTH_THREADS = 50_000


class _Order(NamedTuple):
    features: Numbers  # [tokens]: of the n-gram that starts there
    bit_of: Numbers  # [features]: -1 for a rare one
    bits: NDArray[np.uint64]  # [words, columns]
    list_starts: Numbers  # [features + 1], into `lists`
    lists: Numbers  # the columns that have each rare feature


class NgramIndex:
    """The n-grams of a stream, for orders `first` to `last`, arranged to match `columns`."""

    def __init__(self, stream: Stream, columns: Numbers, first: int, last: int) -> None:
        self._offsets = stream.offsets
        common_from = max(2, len(columns) // _COMMON_ONE_IN)

        def arrange(numbered: tuple[int, Numbers, int]) -> tuple[int, _Order]:
            n, grams, gram_count = numbered
            features, count = _number_occurrences(grams, gram_count, stream.offsets, n)
            arranged = _arrange(features, count, stream.offsets, columns, n, common_from)
            return n, _Order(features, *arranged)

        each = on_cores if len(stream.tokens) >= _TOKENS_WORTH_THREADS else map
        self._orders = dict(each(arrange, numbered_grams(stream, first, last)))
        orders = np.arange(first, last + 1)[:, None]
        self.totals: NDArray[np.float64] = np.maximum(stream.lengths - orders + 1.0, 0.0)
        """[orders, texts]: how many n-grams each text has."""

    def count(self, rows: Numbers, out: Numbers) -> None:
        """Add the clipped match counts to `out`, [orders, rows, columns]."""
        for counts, (n, order) in zip(out, self._orders.items(), strict=True):
            _count(*order, self._offsets, rows, n, counts)


def numbered_grams(stream: Stream, first: int, last: int) -> Iterator[tuple[int, Numbers, int]]:
    """For each order: n, the number of the n-gram at each position, and how many there are."""
    grams = np.zeros(len(stream.tokens), dtype=np.int32)
    for n in range(1, last + 1):
        gram_count = _extend_grams(grams, *stream, n)
        if n >= first:
            yield n, grams.copy(), gram_count


@kernel
def _extend_grams(grams: Numbers, tokens: Numbers, offsets: Numbers, n: int) -> int:
    """Renumber `grams` in place, from the (n-1)-grams at each position to the n-grams."""
    table_bits = 4
    while (1 << table_bits) < 2 * len(tokens):
        table_bits += 1
    mask, shift = (1 << table_bits) - 1, np.uint64(64 - table_bits)
    table = np.zeros(mask + 1, np.int32)  # an n-gram's number plus one
    keys = np.empty(len(tokens), np.int64)
    count = 0
    for text in range(len(offsets) - 1):
        for place in range(offsets[text], offsets[text + 1] - n + 1):
            key = (np.int64(grams[place]) << 32) | np.int64(tokens[place + n - 1])
            slot = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> shift)
            while table[slot] and keys[table[slot] - 1] != key:
                slot = (slot + 1) & mask
            if not table[slot]:
                keys[count] = key
                count += 1
                table[slot] = count
            grams[place] = table[slot] - 1
    return count


@kernel
def _number_occurrences(
    grams: Numbers, gram_count: int, offsets: Numbers, n: int
) -> tuple[Numbers, int]:
    """Features: a first occurrence takes its n-gram's number, and later ones chain on from it."""
    features = np.empty(len(grams), np.int32)
    following = np.zeros(len(grams), np.int32)  # 0 for none, as no later occurrence is feature 0
    latest = np.empty(gram_count, np.int32)
    seen_in = np.zeros(gram_count, np.int32)  # a text's number plus one
    count = gram_count
    for text in range(len(offsets) - 1):
        for place in range(offsets[text], offsets[text + 1] - n + 1):
            gram = grams[place]
            if seen_in[gram] != text + 1:
                seen_in[gram] = text + 1
                latest[gram] = gram
            else:
                if not following[latest[gram]]:
                    following[latest[gram]] = count
                    count += 1
                latest[gram] = following[latest[gram]]
            features[place] = latest[gram]
    return features, count


@kernel
def _arrange(
    features: Numbers, count: int, offsets: Numbers, columns: Numbers, n: int, common_from: int
) -> tuple[Numbers, NDArray[np.uint64], Numbers, Numbers]:
    holders = np.zeros(count, np.int32)
    for text in columns:
        for place in range(offsets[text], offsets[text + 1] - n + 1):
            holders[features[place]] += 1
    bit_of = np.empty(count, np.int32)
    list_starts = np.zeros(count + 1, np.int32)
    bit_count = 0
    for feature in range(count):
        if holders[feature] >= common_from:
            bit_of[feature] = bit_count
            bit_count += 1
            holders[feature] = 0
        else:
            bit_of[feature] = -1
        list_starts[feature + 1] = list_starts[feature] + holders[feature]
    bits = np.zeros(((bit_count + 63) >> 6, len(columns)), np.uint64)
    lists = np.empty(list_starts[count], np.int32)
    for column in range(len(columns)):
        for place in range(offsets[columns[column]], offsets[columns[column] + 1] - n + 1):
            feature = features[place]
            bit = bit_of[feature]
            if bit >= 0:
                bits[bit >> 6, column] |= np.uint64(1) << np.uint64(bit & 63)
            else:
                lists[list_starts[feature + 1] - holders[feature]] = column
                holders[feature] -= 1
    return bit_of, bits, list_starts, lists


@kernel
def _count(
    features: Numbers,
    bit_of: Numbers,
    bits: NDArray[np.uint64],
    list_starts: Numbers,
    lists: Numbers,
    offsets: Numbers,
    rows: Numbers,
    n: int,
    out: Numbers,
) -> None:
    own = np.zeros(len(bits), np.uint64)
    for row in range(len(rows)):
        counts = out[row]
        for place in range(offsets[rows[row]], offsets[rows[row] + 1] - n + 1):
            feature = features[place]
            bit = bit_of[feature]
            if bit >= 0:
                own[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
            else:
                for entry in range(list_starts[feature], list_starts[feature + 1]):
                    counts[np.uint32(lists[np.uint32(entry)])] += 1  # unsigned: no wraparound test
        for word in range(len(own)):
            mine, theirs = own[word], bits[word]
            if mine:
                own[word] = 0
                for column in range(len(counts)):
                    counts[column] += np.int32(popcount(mine & theirs[column]))
