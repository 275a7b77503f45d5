"""The utilities that compare wording: chrF, BLEU, ROUGE, TER and exact match.

TER goes pair by pair. For the others, a pool's texts are indexed once, in linear time, and each
pair then costs a few operations. Two empty texts share no n-gram, so they score 0 by n-grams.

Kernels are imported where they are used, as numba takes longer to start than one answer to score.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats import Scores
from prudent.core.threads import on_cores, thread_count
from prudent.utilities import tokens
from prudent.utilities.protocol import BuiltIn
from prudent.utilities.tokens import (
    Numbers,
    Stream,
    TextPool,
    character_stream,
    pool_of,
    word_stream,
)

_RowScorer: TypeAlias = Callable[[Numbers], Scores]
_Formula: TypeAlias = Callable[[Any, Scores, Scores], Scores]
_Statistics: TypeAlias = tuple[Numbers, Scores, Scores]  # matches, row totals, column totals

_BLOCK_PAIRS = 1 << 16  # a block's counts for six orders then fit in the processor's cache
_FEWEST_BLOCK_ROWS = 16
_FEW_TEXTS, _FEW_CHARACTERS = 32, 4000  # for which NumPy is as quick as a kernel
_MOST_AT_ONCE = 2048  # texts, whose whole matrix takes 32 MB

_MOST_WORDS = 1000  # TER's search for shifts takes minutes past this


class _Lexical(BuiltIn, ABC):
    range = (0.0, 1.0)
    symmetric = True
    is_blockwise = True

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        scores = np.empty((len(candidates), len(samples)))
        start = 0
        for block in self.blocks(candidates, samples):
            if len(block) == len(scores):
                return block
            scores[start : start + len(block)] = block
            start += len(block)
        return scores

    def blocks(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Iterator[Scores]:
        """Yield the matrix a few rows at a time."""
        pool = pool_of(candidates, samples)
        if (whole := self._at_once(pool)) is not None:
            return iter([whole])
        score_rows = self._prepare(pool)
        size = max(_FEWEST_BLOCK_ROWS, _BLOCK_PAIRS // max(1, len(samples)))
        parts = [pool.rows[start : start + size] for start in range(0, len(pool.rows), size)]
        return on_cores(score_rows, parts) if len(parts) > 1 else map(score_rows, parts)

    def _at_once(self, pool: TextPool) -> Scores | None:
        """Return the whole matrix if there is a quicker way to it than by blocks."""
        return None

    @abstractmethod
    def _prepare(self, pool: TextPool) -> _RowScorer:
        """Read the texts once, and return a function that scores some rows."""


class _Ngrams(_Lexical):
    """A formula over clipped counts of n-grams."""

    _formula: _Formula

    @abstractmethod
    def _grams(self, texts: Sequence[str]) -> list[tuple[Stream, int, int]]:
        """Return each stream of tokens, with the first and last order of its n-grams."""

    def against_mixtures(
        self, candidates: Sequence[str], samples: Sequence[str], shares: Scores, prompt: str | None
    ) -> Scores:
        """Score against averaged counts of n-grams, as [candidates, mixtures]."""
        pool = pool_of(candidates, samples)
        orders = [m for grams in self._grams(pool.texts) for m in count_matrices(*grams)]
        matches = np.array(
            [clipped_matches(m[pool.rows], shares @ m[pool.columns]) for m in orders]
        )
        totals = np.array([np.asarray(m.sum(1)).ravel() for m in orders])
        return self._formula(matches, totals.take(pool.rows, 1), totals[:, pool.columns] @ shares.T)

    def statistics(self, candidates: Sequence[str], samples: Sequence[str]) -> _Statistics:
        """Return the counts that the formula reads, which a corpus score adds up over rows."""
        pool = pool_of(candidates, samples)
        return self._counter(pool)(pool.rows)

    def _prepare(self, pool: TextPool) -> _RowScorer:
        count = self._counter(pool)
        return lambda rows: self._formula(*count(rows))

    def _counter(self, pool: TextPool) -> Callable[[Numbers], _Statistics]:
        from prudent.utilities.kernels import count_matches, index_of

        indexes = [index_of(*s, pool.columns, *orders) for s, *orders in self._grams(pool.texts)]
        totals = np.concatenate([index[-1] for index in indexes])
        column_totals = totals.take(pool.columns, axis=1)

        def count(rows: Numbers) -> _Statistics:
            matches = np.zeros((len(totals), len(rows), len(pool.columns)), dtype=np.int32)
            start = 0
            for index in indexes:
                count_matches(index, rows, matches[start : start + len(index[-1])])
                start += len(index[-1])
            return matches, totals.take(rows, axis=1), column_totals

        return count


class ChrF(_Ngrams):
    """chrF (Popović 2015); with `word_order` 2, chrF++ (Popović 2017). As sacreBLEU's."""

    range = (0.0, 100.0)
    symmetric = False

    def __init__(self, word_order: int = 0) -> None:
        from prudent.utilities import kernels

        self._word_order = word_order
        self._formula = kernels.chrf
        self.signature = f"chrf{'+' * word_order}|chars:6|words:{word_order}|beta:2"

    def _grams(self, texts: Sequence[str]) -> list[tuple[Stream, int, int]]:
        grams = [(character_stream(texts), 1, 6)]
        if self._word_order:
            grams.append((word_stream(texts, tokens.chrf_words), 1, self._word_order))
        return grams

    def _at_once(self, pool: TextPool) -> Scores | None:
        from prudent.utilities.kernels import chrf_among, index_of

        if self._word_order or len(pool.rows) > _MOST_AT_ONCE or not pool.is_square:
            return None
        size = len(pool.texts)
        index = index_of(*character_stream(pool.texts), np.arange(size, dtype=np.int32), 1, 6)
        scores = np.empty((size, size))
        if size * size <= _BLOCK_PAIRS:
            chrf_among(index, 0, 1, scores)
        else:
            parts = thread_count()
            [*on_cores(lambda part: chrf_among(index, part, parts, scores), range(parts))]
        return scores if size == len(pool.rows) else scores[np.ix_(pool.rows, pool.rows)]


class Bleu(_Ngrams):
    """Sentence BLEU (Papineni and others 2002), as sacreBLEU's with `effective_order`."""

    range = (0.0, 100.0)
    symmetric = False

    def __init__(self, tokenizer: str | None = None) -> None:
        from prudent.utilities import kernels

        self._defaulted = tokenizer is None
        tokenizer = "13a" if tokenizer is None else tokenizer
        self._split = tokens.bleu_splitter(tokenizer)
        self._formula = kernels.bleu
        self.signature = f"bleu|tokenizer:{tokenizer}|smooth:exp|effective-order"

    def _grams(self, texts: Sequence[str]) -> list[tuple[Stream, int, int]]:
        if self._defaulted and any(tokens.UNSPACED.search(text) for text in texts[:4]):
            warn_once(
                "BLEU's default tokenizer splits at spaces, which this text lacks; "
                "choose the tokenizer zh, ja-mecab or char, or the utility chrf"
            )
        return [(word_stream(texts, self._split), 1, 4)]


class RougeN(_Ngrams):
    """F1 of shared word n-grams (Lin 2004), without stemming."""

    def __init__(self, n: int) -> None:
        self._n = n
        self._formula = _f1
        self.signature = f"rouge-{n}|f1|unicode-words"

    def _grams(self, texts: Sequence[str]) -> list[tuple[Stream, int, int]]:
        return [(word_stream(texts, tokens.rouge_words), self._n, self._n)]

    def _at_once(self, pool: TextPool) -> Scores | None:
        is_few = max(len(pool.rows), len(pool.columns)) <= _FEW_TEXTS
        if self._n > 1 or not is_few or sum(map(len, pool.texts)) > _FEW_CHARACTERS:
            return None
        stream = word_stream(pool.texts, tokens.rouge_words)
        counts = np.zeros((len(pool.texts), stream.tokens.max(initial=0) + 1), np.int32)
        np.add.at(counts, (np.arange(len(counts)).repeat(stream.lengths), stream.tokens), 1)
        matches = np.minimum(counts[:, None], counts).sum(2)
        totals = stream.lengths[None].astype(np.float64)
        return _f1(matches[None], totals, totals)[np.ix_(pool.rows, pool.columns)]


class RougeL(_Lexical):
    """F1 of the longest common subsequence of words (Lin 2004), without stemming."""

    signature = "rouge-l|f1|unicode-words"

    def _prepare(self, pool: TextPool) -> _RowScorer:
        from prudent.utilities.kernels import common_lengths

        stream = word_stream(pool.texts, tokens.rouge_words)
        totals = stream.lengths[None].astype(np.float64)
        # The kernel keeps a carry for each token of a text, so no text may be two columns.
        columns, repeats = np.unique(pool.columns, return_inverse=True)

        def score_rows(rows: Numbers) -> Scores:
            common = common_lengths(*stream, rows, columns)[None, :, repeats]
            return _f1(common, totals[:, rows], totals[:, pool.columns])

        return score_rows


class Ter(BuiltIn):
    """100 minus TER (Snover and others 2006), so that larger is better."""

    signature = "ter|100-minus|tercom|case-insensitive"
    range = (-math.inf, 100.0)
    symmetric = False

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        from sacrebleu.metrics import TER

        if any(len(text.split()) > _MOST_WORDS for text in (*candidates, *samples)):
            raise InputError(f"TER takes texts of up to {_MOST_WORDS:,} words; use chrf")
        metric = TER()
        rates = [
            0 if candidate == sample else metric.sentence_score(candidate, [sample]).score
            for candidate in candidates
            for sample in samples
        ]
        return 100.0 - np.array(rates, dtype=np.float64).reshape(len(candidates), len(samples))


class ExactMatch(_Lexical):
    """1 for equal strings, else 0."""

    signature = "exact"

    def _prepare(self, pool: TextPool) -> _RowScorer:
        return lambda rows: (rows[:, None] == pool.columns).astype(np.float64)


def chrf_matrix(candidates: Sequence[str], samples: Sequence[str]) -> Scores:
    """Return exactly `ChrF().matrix(candidates, samples)`, without numba if the texts are few."""
    pool = pool_of(candidates, samples)
    if len(pool.texts) > _FEW_TEXTS or sum(map(len, pool.texts)) > _FEW_CHARACTERS:
        return ChrF().matrix(candidates, samples)
    matches, totals = _character_matches(character_stream(pool.texts))
    # The operations and their order are the kernel's, so that every bit is the same.
    shares = 1 / np.maximum(totals, 1)
    precision = np.cumsum(matches * shares[:, :, None], axis=0)[-1]
    recall, orders = precision.T, np.count_nonzero(totals, axis=0)
    divisor = (4 * precision + recall) * np.minimum.outer(orders, orders)
    scores: Scores = np.minimum(500 * precision * recall / np.maximum(divisor, 1e-300), 100.0)
    return scores[np.ix_(pool.rows, pool.columns)]


def trigram_vectors(texts: Sequence[str]) -> Any:
    """Return sparse counts of character trigrams, scaled to length 1, to cluster texts by."""
    from sklearn.preprocessing import normalize

    return normalize(count_matrices(character_stream(texts), 3, 3)[0])


def count_matrices(stream: Stream, first: int, last: int) -> list[Any]:
    """Return a sparse matrix of counts, [texts, n-grams], for each order."""
    from scipy import sparse

    from prudent.utilities.kernels import numbered_grams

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
    """Sum the smaller count of each n-gram, which may be a fraction, as [texts, means]."""
    text_of = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    clipped = (np.minimum(counts.data, mean[counts.indices]) for mean in means)
    return np.column_stack([np.bincount(text_of, own, counts.shape[0]) for own in clipped])


def _character_matches(stream: Stream) -> tuple[Numbers, Numbers]:
    """Return the clipped matches [orders, texts, texts] and totals [orders, texts] of chrF."""
    size = len(stream.lengths)
    totals = np.maximum(stream.lengths - np.arange(6, dtype=np.int32)[:, None], 0)
    matches = np.empty((6, size, size), np.int32)
    owners = np.arange(size).repeat(stream.lengths)
    starts, grams = np.arange(len(owners)), np.zeros(len(owners), np.int64)
    for order in range(6):
        fits = starts + order < stream.offsets[owners + 1]
        starts, owners = starts[fits], owners[fits]
        longer = grams[fits] << 21 | stream.tokens[starts + order]  # a code point has 21 bits
        distinct, grams = np.unique(longer, return_inverse=True)
        counts = np.bincount(owners * len(distinct) + grams, minlength=size * len(distinct))
        counts = counts.reshape(size, len(distinct))
        shared = counts[:, np.count_nonzero(counts, axis=0) > 1]
        matches[order] = np.minimum(shared[:, None], shared).sum(2)
    matches[:, range(size), range(size)] = totals
    return matches, totals


def _f1(matches: Numbers, row_totals: Scores, column_totals: Scores) -> Scores:
    """Return the F1 of a single order of n-grams."""
    both = np.maximum(row_totals[0][:, None] + column_totals[0], 1e-300)
    scores: Scores = 2.0 * matches[0] / both
    return scores
