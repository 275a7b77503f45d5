"""The compiled kernels that count shared n-grams and subsequences for all pairs of texts.

min(a, b) is the number of k with a >= k and b >= k. So call "the k-th occurrence of this n-gram" a
feature: a pair's clipped count is then the number of features that both texts have. A common
feature gets a bit, and a row is matched against all columns by AND and popcount. A rare one gets a
list of the few columns that have it, which is faster than bits that are nearly all zero.

The formulas `chrf` and `bleu` take `matches` [orders, rows, columns] and the texts' n-gram totals,
[orders, rows] and [orders, columns], and return scores [rows, columns].

Kernels that call each other share this file, as numba recompiles a kernel only when its own file
changes.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic
from numpy.typing import NDArray

from prudent.core.notes import warn_once
from prudent.core.stats import Scores
from prudent.utilities.tokens import Numbers, Stream

Function = TypeVar("Function", bound=Callable[..., Any])

# A feature is common when at least one column in this many has it. Measured, and not sensitive.
_COMMON_ONE_IN = 32
_TILE = 16  # rows that are mirrored together, so that their writes share cache lines


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads kernels with numba's runtime alone. Numba's own cache starts the compiler and SciPy."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        if (compiled := self._load_overload(signature, context)) is None:
            warn_once("compiling text kernels, which takes a few seconds; later runs reuse them")
        return compiled


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the result beside the source or in a cache."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        dispatcher._cache = _QuickCache(function)
    except RuntimeError:
        warn_once(
            "there is no writable folder for compiled kernels, so they are compiled on every "
            "run; set NUMBA_CACHE_DIR to keep them"
        )
    return cast(Function, dispatcher)


def inner_kernel(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing, without refcounts."""
    return cast(Function, numba.njit(_nrt=False, error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, word: Any) -> Any:
    """Count the set bits with the processor's own instruction, which can be vectorised."""
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def chrf(matches: Numbers, row_totals: Scores, column_totals: Scores) -> Scores:
    """Return F with beta = 2, averaging precision and recall over the orders that both have."""
    orders, rows, columns = matches.shape
    shares = np.zeros((orders, columns))
    for order in range(orders):
        for column in range(columns):
            if column_totals[order, column]:
                shares[order, column] = 1 / column_totals[order, column]
    scores = np.empty((rows, columns))
    for row in range(rows):
        precision, recall, used = np.zeros(columns), np.zeros(columns), np.zeros(columns)
        for order in range(orders):
            if row_totals[order, row]:
                own_share = 1 / row_totals[order, row]
                counts, share = matches[order, row], shares[order]
                for column in range(columns):
                    precision[column] += counts[column] * own_share
                    recall[column] += counts[column] * share[column]
                    used[column] += 1.0 if share[column] else 0.0
        for column in range(columns):
            divisor = (4 * precision[column] + recall[column]) * used[column]
            score = 500 * precision[column] * recall[column] / divisor if divisor else 0.0
            scores[row, column] = min(score, 100.0)
    return scores


@kernel
def bleu(matches: Numbers, row_totals: Scores, column_totals: Scores) -> Scores:
    """Return sentence BLEU with exponential smoothing, over the orders that the candidate has."""
    orders, rows, columns = matches.shape
    scores = np.zeros((rows, columns))
    for row in range(rows):
        length = row_totals[0, row]
        used = min(orders, int(length))
        scale = 1.0
        for order in range(used):
            scale /= row_totals[order, row]
        for column in range(columns):
            if not matches[0, row, column]:
                continue
            product, smoothed = scale, 1.0
            for order in range(used):
                if matches[order, row, column]:
                    product *= matches[order, row, column]
                else:
                    smoothed /= 2
                    product *= smoothed
            mean = math.sqrt(math.sqrt(product)) if used == 4 else product ** (1 / used)
            if length < column_totals[0, column]:
                mean *= math.exp(1 - column_totals[0, column] / length)
            scores[row, column] = min(100 * mean, 100.0)
    return scores


Bits: TypeAlias = NDArray[np.uint64]
Index: TypeAlias = tuple[Numbers, Numbers, Numbers, Bits, Numbers, Numbers, Numbers, Scores]
"""
offsets [texts + 1]: the stream's
features [orders, tokens]: of the n-gram that starts there
bit_of [features]: -1 for a rare one
bits [words, columns]
word_starts [orders + 1]: into `bits`
list_starts [features + 1]: into `lists`
lists: the columns that have each rare feature, in order
totals [orders, texts]: how many n-grams each text has
"""


def numbered_grams(stream: Stream, first: int, last: int) -> Iterator[tuple[int, Numbers, int]]:
    """Yield for each order n, the number of the n-gram at each position, and their count."""
    grams, gram_count = np.zeros(len(stream.tokens), dtype=np.int32), 1
    for n in range(1, last + 1):
        gram_count = _extend_grams(grams, gram_count, *stream, n)
        if n >= first:
            yield n, grams.copy(), gram_count


@kernel
def _extend_grams(grams: Numbers, shorter: int, tokens: Numbers, offsets: Numbers, n: int) -> int:
    """Renumber `grams` in place, from the `shorter` (n-1)-grams to the n-grams."""
    # Samples repeat each other, so most n-grams go on as they first did, and need no hashing.
    usual_token, usual_gram = np.full(shorter, -1, np.int32), np.empty(shorter, np.int32)
    table, keys = np.zeros(1024, np.int32), np.empty(len(tokens), np.int64)
    count = hashed = 0
    for text in range(len(offsets) - 1):
        start, end = offsets[text], offsets[text + 1] - n + 1
        if 2 * (hashed + end - start) > len(table):
            table = _grown(table, keys, 2 * (hashed + end - start))
        for place in range(np.uint32(start), np.uint32(max(start, end))):
            gram, token = np.uint32(grams[place]), tokens[np.uint32(place + n - 1)]
            if usual_token[gram] == token:
                grams[place] = usual_gram[gram]
            elif usual_token[gram] < 0:
                usual_token[gram], usual_gram[gram], grams[place] = token, count, count
                count += 1
            else:
                key = (np.int64(gram) << 32) | np.int64(token)
                slot = _slot(key, len(table))
                while table[slot] and keys[table[slot] - 1] != key:
                    slot = (slot + 1) & (len(table) - 1)
                if not table[slot]:
                    keys[count] = key
                    count += 1
                    hashed += 1
                    table[slot] = count  # an n-gram's number plus one
                grams[place] = table[slot] - 1
    return count


@inner_kernel
def _slot(key: np.int64, size: int) -> int:
    return int((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(36)) & (size - 1)


@kernel
def _grown(table: Numbers, keys: NDArray[np.int64], least: int) -> Numbers:
    size = len(table)
    while size < 2 * least:
        size *= 2
    grown = np.zeros(size, np.int32)
    for entry in table:
        if entry:
            slot = _slot(keys[entry - 1], size)
            while grown[slot]:
                slot = (slot + 1) & (size - 1)
            grown[slot] = entry
    return grown


@kernel
def index_of(tokens: Numbers, offsets: Numbers, columns: Numbers, first: int, last: int) -> Index:
    """Index a stream's n-grams of orders `first` to `last`, for matching against `columns`."""
    orders, texts = last - first + 1, len(offsets) - 1
    times = np.zeros(texts, np.int32)
    for text in columns:
        times[text] += 1
    features, totals = np.empty((orders, len(tokens)), np.int32), np.empty((orders, texts))
    holders, feature_starts = np.empty(features.size, np.int32), np.zeros(orders + 1, np.int32)
    grams, gram_count = np.zeros(len(tokens), np.int32), 1
    for n in range(1, last + 1):
        gram_count = _extend_grams(grams, gram_count, tokens, offsets, n)
        if n >= first:
            order = n - first
            for text in range(texts):
                totals[order, text] = max(0, offsets[text + 1] - offsets[text] - n + 1)
            feature_starts[order + 1] = _number_occurrences(
                grams,
                gram_count,
                offsets,
                totals[order],
                times,
                feature_starts[order],
                features[order],
                holders,
            )

    count, common_from = feature_starts[orders], max(2, len(columns) // _COMMON_ONE_IN)
    bit_of, list_starts = np.empty(count, np.int32), np.zeros(count + 1, np.int32)
    word_starts = np.zeros(orders + 1, np.int32)
    for order in range(orders):
        bit = 64 * word_starts[order]
        for feature in range(feature_starts[order], feature_starts[order + 1]):
            is_common = holders[feature] >= common_from
            bit_of[feature] = bit if is_common else -1
            bit += is_common
            list_starts[feature + 1] = list_starts[feature] + (0 if is_common else holders[feature])
        word_starts[order + 1] = (bit + 63) >> 6

    bits = np.zeros((word_starts[orders], len(columns)), np.uint64)
    lists, filled = np.empty(list_starts[count], np.int32), list_starts.copy()
    own, rare = _scratch_for(bits, totals)
    for order in range(orders):
        for column in range(len(columns)):
            start, size = offsets[columns[column]], int(totals[order, columns[column]])
            for feature in rare[
                : _sort_out(features[order, start : start + size], bit_of, own, rare)
            ]:
                lists[filled[feature]] = column
                filled[feature] += 1
            for word in range(word_starts[order], word_starts[order + 1]):
                bits[word, column], own[word + 1] = own[word + 1], 0
    return offsets, features, bit_of, bits, word_starts, list_starts, lists, totals


@kernel
def _number_occurrences(
    grams: Numbers,
    gram_count: int,
    offsets: Numbers,
    totals: Scores,
    times: Numbers,
    first: int,
    features: Numbers,
    holders: Numbers,
) -> int:
    """Fill `features`, numbered from `first`, count their `holders`, and return the next number.

    A first occurrence takes its n-gram's number, and later ones chain on from it.
    """
    following = np.empty(len(grams), np.int32)  # 0 for none, as no later occurrence is feature 0
    latest, seen_in = np.zeros(gram_count, np.int32), np.empty(gram_count, np.int32)
    for fresh in range(gram_count):
        following[fresh], holders[first + fresh], seen_in[fresh] = 0, 0, -1
    count = gram_count
    for text in range(len(totals)):
        for place in range(np.uint32(offsets[text]), np.uint32(offsets[text] + totals[text])):
            gram = feature = np.uint32(grams[place])
            if seen_in[gram] == text:
                if not following[latest[gram]]:
                    following[latest[gram]], following[count], holders[first + count] = count, 0, 0
                    count += 1
                feature = np.uint32(following[latest[gram]])
            seen_in[gram], latest[gram], features[place] = text, feature, first + feature
            holders[np.uint32(first + feature)] += times[text]
    return first + count


@kernel
def _scratch_for(bits: Bits, totals: Scores) -> tuple[Bits, Numbers]:
    """Allocate the arrays that `_sort_out` fills."""
    longest = 0
    for total in totals[0]:
        longest = max(longest, int(total))
    return np.zeros(len(bits) + 1, np.uint64), np.empty(longest + 1, np.int32)


@inner_kernel
def _sort_out(features: Numbers, bit_of: Numbers, own: Bits, rare: Numbers) -> int:
    """Set the common features' bits in `own` from word 1 on, and list and count the rare ones.

    The loop has no branch, as the processor cannot predict which features are common.
    """
    count = 0
    for feature in features:
        bit = bit_of[np.uint32(feature)]
        own[np.uint32((bit >> 6) + 1)] |= np.uint64(1) << np.uint64(bit & 63)
        rare[np.uint32(count)] = feature
        count += bit < 0
    return count


@inner_kernel
def _count_row(
    index: Index, order: int, text: int, first: Any, own: Bits, rare: Numbers, counts: Numbers
) -> None:
    """Add one text's matches to `counts`, for the columns from `first` on."""
    offsets, features, bit_of, bits, word_starts, list_starts, lists, totals = index
    start, size = offsets[text], int(totals[order, text])
    for feature in rare[: _sort_out(features[order, start : start + size], bit_of, own, rare)]:
        for entry in range(list_starts[feature + 1] - 1, list_starts[feature] - 1, -1):
            column = lists[np.uint32(entry)]  # unsigned: no wraparound test
            if column < first:
                break
            counts[np.uint32(column)] += 1
    for word in range(word_starts[order], word_starts[order + 1]):
        mine = own[word + 1]
        if mine:
            own[word + 1], theirs, wanted = 0, bits[word, first:], counts[first:]
            for column in range(len(wanted)):
                wanted[column] += np.int32(popcount(mine & theirs[column]))


@kernel
def count_matches(index: Index, rows: Numbers, out: Numbers) -> None:
    """Add the clipped match counts to `out`, [orders, rows, columns]."""
    own, rare = _scratch_for(index[3], index[7])
    for order in range(len(out)):
        for row in range(len(rows)):
            _count_row(index, order, rows[row], np.int64(0), own, rare, out[order, row])


@kernel
def chrf_among(index: Index, part: int, parts: int, scores: Scores) -> None:
    """Fill one part of `scores` with the `chrf` of every text against every text.

    One text's precision is the other's recall, so each pair is counted once.
    """
    totals, size = index[7], len(scores)
    own, rare = _scratch_for(index[3], totals)
    shares, orders_in = np.zeros(totals.shape), np.zeros(size)
    for order in range(len(totals)):
        for text in range(size):
            if totals[order, text]:
                shares[order, text] = 1 / totals[order, text]
                orders_in[text] += 1
    counts, sums = np.zeros(size, np.int32), np.zeros((2, size))
    mirrored = np.empty((_TILE, size | 8))  # rows a power of two apart would evict each other
    for top in range(part * _TILE, size, parts * _TILE):
        for row in range(top, min(top + _TILE, size)):
            precisions, recalls, matched = sums[0, top:], sums[1, top:], counts[top:]
            for column in range(size - top):
                precisions[column] = recalls[column] = 0
            for order in range(int(orders_in[row])):
                _count_row(index, order, row, top, own, rare, counts)
                own_share, share = shares[order, row], shares[order, top:]
                for column in range(size - top):
                    precisions[column] += matched[column] * own_share
                    recalls[column] += matched[column] * share[column]
                    matched[column] = 0
            across, down = scores[row, top:], mirrored[row - top]
            own_orders, theirs = orders_in[row], orders_in[top:]
            for column in range(size - top):
                p, r, used = precisions[column], recalls[column], min(own_orders, theirs[column])
                across[column] = min(500 * p * r / max((4 * p + r) * used, 1e-300), 100.0)
                down[column] = min(500 * r * p / max((4 * r + p) * used, 1e-300), 100.0)
        for column in range(top + _TILE, size):
            for row in range(_TILE):
                scores[column, np.uint32(top + row)] = mirrored[row, np.uint32(column - top)]


@kernel
def common_lengths(tokens: Numbers, offsets: Numbers, rows: Numbers, columns: Numbers) -> Numbers:
    """Return the lengths of the longest common subsequences, as [rows, columns].

    Tokens are numbered from 0, and no number exceeds the count of tokens.
    """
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
