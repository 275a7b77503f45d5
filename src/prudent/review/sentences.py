"""Aligning the sentences of two paragraphs by length (Gale and Church 1993)."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from prudent.review.findings import Span
from prudent.review.locales import size_of
from prudent.text.sentences import split_sentences

_ANCHOR = re.compile(r"\d+|[A-Z][A-Za-z]{3}|[?？]")
_SHORTEST = 12  # letters; less is joined to a neighbour
_COSTS = {(1, 1): 0.0, (1, 2): 2.5, (2, 1): 2.5, (1, 3): 4.0, (3, 1): 4.0, (2, 2): 4.5}
_COSTS |= {(1, 4): 5.5, (4, 1): 5.5, (1, 0): 6.0, (0, 1): 6.0}
_ANCHOR_GAIN = 0.7
_BAND = 12  # sentences off the diagonal


def sentence_spans(text: str) -> list[Span]:
    """Return at least one sentence. A very short one is joined to a neighbour."""
    spans: list[Span] = []
    size = 0.0  # of the last one
    for start, end in split_sentences(text):
        if spans and (size < _SHORTEST or text[start].islower()):  # a message may be wrapped
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
            size = 0.0
        size += size_of(text[start:end])
    if len(spans) > 1 and size < _SHORTEST:
        spans[-2:] = [(spans[-2][0], spans[-1][1])]
    return spans or [(len(text), len(text))]


def aligned(source: str, translation: str, ratio: float | None = None) -> list[tuple[Span, Span]]:
    """The stretches that answer each other. That of a sentence with no counterpart is empty.

    Args:
        ratio: How much longer the translation should be; else as much as it is.
    """
    left, right = sentence_spans(source), sentence_spans(translation)
    if len(left) == len(right) == 1:
        return [(left[0], right[0])]
    path = _cheapest_path(
        [source[a:b] for a, b in left], [translation[a:b] for a, b in right], ratio
    )
    return [(_over(left, i, k), _over(right, j, m)) for (i, j), (k, m) in pairwise(path)]


def _over(spans: Sequence[Span], first: int, after: int) -> Span:
    if first < after:
        return spans[first][0], spans[after - 1][1]
    at = spans[first - 1][1] if first else spans[0][0]
    return at, at


def _cheapest_path(left: list[str], right: list[str], ratio: float | None) -> list[tuple[int, int]]:
    down, across = ([0.0, *accumulate(map(size_of, side))] for side in (left, right))
    own = (across[-1] + 1) / (down[-1] + 1)
    ratio = own if ratio is None else math.sqrt(own * ratio)
    anchors = [[{*_ANCHOR.findall(text)} for text in side] for side in (left, right)]
    band = _BAND + len(right) // len(left)
    best: dict[tuple[int, int], tuple[float, tuple[int, int]]] = {(0, 0): (0.0, (0, 0))}
    for i in range(len(left) + 1):
        middle = i * len(right) // len(left)
        for j in range(max(0, middle - band), min(len(right), middle + band) + 1):
            ways = []
            for (taken, given), cost in _COSTS.items():
                if (before := (i - taken, j - given)) not in best:
                    continue
                due, found = (down[i] - down[i - taken]) * ratio, across[j] - across[j - given]
                if taken and given:
                    cost += (due - found) ** 2 / (
                        3 * (due + found) + 0.012 * (due + found) ** 2 + 1
                    )
                    shared = set().union(*anchors[0][i - taken : i])
                    shared &= set().union(*anchors[1][j - given : j])
                    cost -= _ANCHOR_GAIN * len(shared)
                ways.append((best[before][0] + cost, before))
            if ways:
                best[i, j] = min(ways)
    path = [(len(left), len(right))]
    while path[-1] != (0, 0):
        path.append(best[path[-1]][1])
    return path[::-1]
