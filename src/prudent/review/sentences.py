"""Cutting a paragraph into sentences, and aligning two by length (Gale and Church 1993)."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from prudent.review.findings import Span
from prudent.review.locales import size_of

_CLOSERS = "\"')\\]”’“»«」』）*_"
_STOP = "[.!?…।؟۔։።។။]"
# A run of stops is tried only from its first, which keeps the time linear.
_END = re.compile(rf"(?<!{_STOP}){_STOP}+[{_CLOSERS}]*(?=\s)|[。！？]+[\"')”’」』）]*|(?=\n)")
_SHORTENED = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Sra|Gen|Gov|Sen|Rep|Lt|Col|Sgt|Rev|No|Nr|vs|approx|ca|cf"
    r"|Inc|Ltd|Co|Corp|bzw|ggf|inkl|Mio|Mrd|Abs|Art|Fig|Jan|Feb|Aug|Sept?|Oct|Nov|Dec|им|ул|डा|डॉ)"
    r"|(?<![\w°'’])(?:[^\W\d]|\d{1,2}|[IVX]{2,4}))\.$"
)
_ANCHOR = re.compile(r"\d+|[A-Z][A-Za-z]{3}|[?？]")
_SHORTEST = 12  # letters; less is joined to a neighbour
_COSTS = {(1, 1): 0.0, (1, 2): 2.5, (2, 1): 2.5, (1, 3): 4.0, (3, 1): 4.0, (2, 2): 4.5}
_COSTS |= {(1, 4): 5.5, (4, 1): 5.5, (1, 0): 6.0, (0, 1): 6.0}
_ANCHOR_GAIN = 0.7
_BAND = 12  # sentences off the diagonal


def sentence_spans(text: str) -> list[Span]:
    """They cover the text, but for the white space between them. There is at least one."""
    cuts, size, measured = [0], 0.0, 0
    for mark in _END.finditer(text):
        end = mark.end()
        size, measured = size + size_of(text[measured:end]), end
        following = text[end : end + 80].lstrip()
        goes_on = following[:1].islower() or _SHORTENED.search(text, max(0, end - 8), end)
        if not goes_on and size >= _SHORTEST:
            cuts.append(end)
            size = 0.0
    if len(cuts) > 1 and size_of(text[cuts[-1] :]) < _SHORTEST:
        cuts.pop()
    return [trimmed(text, span) for span in pairwise([*cuts, len(text)])]


def trimmed(text: str, span: Span) -> Span:
    piece = text[span[0] : span[1]]
    start = span[1] - len(piece.lstrip())
    return start, start + len(piece.strip())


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
