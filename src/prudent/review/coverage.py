"""The checks `omission` and `addition`, and the alignment of sentences that they rest on.

A gap shows in the lengths of the two texts, or as a run of tokens that resemble none on the other
side. The limits on those cosines are for the ninth layer of LaBSE.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import TYPE_CHECKING

import regex

from prudent.core.segment import Segment
from prudent.review.findings import (
    UNSPACED,
    USUAL_LENGTH,
    WORD,
    Finding,
    Pair,
    Severity,
    Side,
    Span,
    note_skipped,
    size_of,
)
from prudent.review.markup import located
from prudent.text.sentences import is_closed, split_sentences

if TYPE_CHECKING:
    from prudent.core.stats import Scores

_ANCHOR = re.compile(r"\d+|[A-Z][A-Za-z]{3}|[?？]")
_SHORTEST = 12  # letters; less is joined to a neighbour
_COSTS = {(1, 1): 0.0, (1, 2): 2.5, (2, 1): 2.5, (1, 3): 4.0, (3, 1): 4.0, (2, 2): 4.5}
_COSTS |= {(1, 4): 5.5, (4, 1): 5.5, (1, 0): 6.0, (0, 1): 6.0}
_ANCHOR_GAIN = 0.7
_BAND = 12  # sentences off the diagonal
_CLEAR_LEAD, _RIVALS = 0.5, 4  # in cost; sentences on each side
_NOWHERE = (0, 0)

# A cosine is poor below `_POOR`, or this far below the median in a language that matches less well.
_POOR, _UNDER_USUAL = 0.65, 0.15
_LEAST_SHORTFALL = {"src": 0.45, "mt": 0.75}  # good translations add more than they drop
_FEWEST_WORDS, _FEWEST_LETTERS = 2, 10
_FLAG_AND_OTHER_SIDE = {"src": ("omission", "translation"), "mt": ("addition", "source")}

# A translation runs longer than an original, and most where that leaves much unsaid.
_GROWTH, _GROWTH_FROM = 1.04, {"ja": 1.3, "zh": 1.13}
# The spread of the log of good translations' lengths: a floor, and more for a short text.
_FLOOR, _FLOOR_ACROSS_SCRIPTS, _SHORTNESS = 0.085, 0.125, 1.15
# A gap is major or critical from these many spreads, and then from these many letters.
_LIMITS = {"omission": (2.7, 4.5, 14, 45), "addition": (2.9, 5.0, 22, 80)}
_BROKEN_OFF = 1.2  # spreads, for a translation that ends in mid-sentence
_SURELY_BROKEN_OFF = 3.2, 25  # spreads and letters
_LONE_SENTENCE = 25  # letters
_DENSE = ("zh", "ja", "ko")
_OPEN_END = regex.compile(r"[\p{L}\p{M}\p{N},，、]")


def length_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    ratio = usual_ratio(src.language, mt.language)
    unknown = [side.language for side in (src, mt) if side.language not in USUAL_LENGTH]
    if ratio is None and pair.is_named:
        return note_skipped("the check of length for omission and addition", unknown[0])
    if "<" in src.text and src.prose.count("<") != mt.prose.count("<"):
        return None  # a word in brackets, which is blanked on one side only
    expected, found = size_of(src.prose) * (ratio or 1), size_of(mt.prose)
    is_loose = ratio is None or (src.language in _DENSE) != (mt.language in _DENSE)
    floor = _FLOOR_ACROSS_SCRIPTS if is_loose else _FLOOR
    spread = math.sqrt(floor**2 + _SHORTNESS / max(expected, found, 1))
    apart, gap = abs(math.log((found + 1) / (expected + 1))) / spread, abs(expected - found)
    flag, longer, place = ("omission", src, 0) if found < expected else ("addition", mt, 1)
    major, critical, major_gap, critical_gap = _LIMITS[flag]
    is_broken_off = longer is src and ratio is not None and _ends_early(pair)
    if is_broken_off:  # the missing stop is a second witness
        critical, critical_gap = _SURELY_BROKEN_OFF
    is_sure = apart > critical and gap >= critical_gap
    severity: Severity = "critical" if is_sure and ratio else "major"
    is_far = apart > major and gap >= major_gap
    # A sentence that is left over counts if the whole is off by about as much.
    lone = [
        span
        for span in _left_over(pair, longer, place, guesses=is_far)
        if _LONE_SENTENCE <= size_of(longer.at(span)) < 2 * gap
    ]
    if is_broken_off and apart > _BROKEN_OFF and gap >= major_gap / 2:
        start = src.prose.rfind(" ", 0, round(len(src.prose) * found / expected)) + 1
        span = start or round(len(src.prose) * found / expected), len(src.text)
        reason = f"the translation breaks off in mid-sentence, at about {src.quote(span)}"
        yield src.finding(flag, severity, span, reason)
    elif lone:
        other = "translation" if longer is src else "source"
        clear = [span for span in lone if _is_clearly_surplus(pair, longer, span, ratio)]
        for span in clear or [_NOWHERE]:
            which = longer.quote(span) if clear else "one of the sentences"
            reason = f"{which} has no counterpart in the {other}"
            yield longer.finding(flag, severity, span, reason)
    elif is_far:
        share = found / max(expected, 1)
        reason = f"the translation has {share:.0%} of the length that its source needs"
        span = _most_uneven(pair, longer, place)[place]
        span = span if WORD.search(longer.at(span)) else longer.whole
        span = span if _is_clearly_surplus(pair, longer, span, ratio) else _NOWHERE
        yield longer.finding(flag, severity, span, reason)


def usual_ratio(source: str | None, target: str | None) -> float | None:
    """Return the usual ratio of a translation's length to its source's, if it is known."""
    if source in USUAL_LENGTH and target in USUAL_LENGTH:
        return _GROWTH_FROM.get(source, _GROWTH) * USUAL_LENGTH[target] / USUAL_LENGTH[source]
    return None


def aligned(source: str, translation: str, ratio: float | None = None) -> list[tuple[Span, Span]]:
    """Return the spans that translate each other. A missing counterpart is an empty span.

    Args:
        ratio: The expected ratio of the translation's length to the source's, if it is known.
    """
    left, right = sentence_spans(source), sentence_spans(translation)
    if len(left) == len(right) == 1:
        return [(left[0], right[0])]
    path, _ = _cheapest_path(
        [source[a:b] for a, b in left], [translation[a:b] for a, b in right], ratio
    )
    return [(_span_over(left, i, k), _span_over(right, j, m)) for (i, j), (k, m) in pairwise(path)]


def sentence_spans(text: str) -> list[Span]:
    """Return a text's sentences, at least one. A very short one is joined to a neighbour."""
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


def unmatched_runs(alike: "Scores") -> list[int]:
    """Return the start and end of each side's unmatched run of tokens, or 0 and 0 for none.

    `alike` holds the cosines, with a row for each token of the source.
    """
    if not alike.size:
        return [0, 0, 0, 0]
    src, mt = alike.max(1).tolist(), alike.max(0).tolist()
    return [*_worst_run("src", src, mt), *_worst_run("mt", mt, src)]


def stretch_findings(row: Segment, name: str, part: str, span: Span) -> Iterator[Finding]:
    """Report an unmatched `span` of `part`, which is a piece of a side's readable text."""
    words = [w for w in WORD.finditer(part) if w.start() < span[1] and span[0] < w.end()]
    if len(words) < _FEWEST_WORDS:
        return
    piece = part[words[0].start() : words[-1].end()]
    # Capitals are cut into tokens that match nothing.
    if size_of(piece) >= _FEWEST_LETTERS and (not piece.isupper() or UNSPACED.search(piece)):
        text: str = getattr(row, name)
        side, (flag, other) = (
            Side("src" if name == "src" else "mt", text, text, None),
            _FLAG_AND_OTHER_SIDE[name],
        )
        start = max(text.find(part), 0)
        first, end = located(piece, text[start:])
        where = start + first, start + end
        reason = f"{side.quote(where)} seems to have no counterpart in the {other}"
        yield side.finding(flag, "major", where, reason)


def _span_over(spans: Sequence[Span], first: int, after: int) -> Span:
    if first < after:
        return spans[first][0], spans[after - 1][1]
    at = spans[first - 1][1] if first else spans[0][0]
    return at, at


def _cheapest_path(
    left: list[str], right: list[str], ratio: float | None
) -> tuple[list[tuple[int, int]], float]:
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
                expected, found = (down[i] - down[i - taken]) * ratio, across[j] - across[j - given]
                if taken and given:
                    cost += (expected - found) ** 2 / (
                        3 * (expected + found) + 0.012 * (expected + found) ** 2 + 1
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
    return path[::-1], best[path[0]][0]


def _worst_run(side: str, own: Sequence[float], others: Sequence[float]) -> Span:
    """Return the run of tokens whose best cosines fall furthest short, if that is far enough."""
    poor = min(_POOR, median(others) - _UNDER_USUAL)
    worst, found, shortfall, start = _LEAST_SHORTFALL[side], (0, 0), 0.0, 0
    for place, cosine in enumerate(own):
        if shortfall <= 0:
            shortfall, start = 0.0, place
        shortfall += poor - cosine
        if shortfall > worst:
            worst, found = shortfall, (start, place + 1)
    return found


def _ends_early(pair: Pair) -> bool:
    """Return whether only the source ends with a stop. Thai writes none."""
    is_open = bool(_OPEN_END.match(pair.mt.prose[-1:]))
    return is_open and pair.mt.language != "th" and is_closed(pair.src.text.removesuffix("…"))


def _left_over(pair: Pair, longer: Side, place: int, *, guesses: bool) -> list[Span]:
    """Return the sentences aligned with nothing, or with `guesses` the likeliest surplus one."""
    lone = [spans[place] for spans in pair.sentences if spans[1 - place][0] == spans[1 - place][1]]
    if lone or not guesses:
        return lone
    spans, shorter = _most_uneven(pair, longer, place), pair.mt if place == 0 else pair.src
    own, other = longer.at(spans[place]), shorter.at(spans[1 - place])
    parts, start = sentence_spans(own), spans[place][0]
    if len(parts) <= len(sentence_spans(other)):
        return []
    excess = size_of(own) - size_of(other)
    first, end = min(parts, key=lambda part: abs(size_of(own[slice(*part)]) - excess))
    return [(start + first, start + end)]


def _is_clearly_surplus(pair: Pair, longer: Side, span: Span, ratio: float | None) -> bool:
    """Return whether the texts align much better without a sentence of `span` than without another.

    Lengths cannot tell apart two sentences that are about as long, and then neither is named.
    """
    shorter = pair.mt if longer is pair.src else pair.src
    spans, others = sentence_spans(longer.prose), sentence_spans(shorter.prose)
    inside = [n for n, (start, end) in enumerate(spans) if span[0] < end and start < span[1]]
    if len(spans) <= len(others) or not inside:
        return True  # no whole sentence is surplus
    start, end = spans[max(0, inside[0] - _RIVALS)][0], spans[: inside[-1] + _RIVALS + 1][-1][1]
    # Only the stretch around the span is aligned again, so that a long text costs no more.
    own = 0 if longer is pair.src else 1
    around = [s for s in pair.sentences if s[own][1] > start and s[own][0] < end]
    near = [
        n for n, (a, b) in enumerate(spans) if around[0][own][0] <= a and b <= around[-1][own][1]
    ]
    facing = [
        shorter.at(s)
        for s in others
        if around[0][1 - own][0] <= s[0] and s[1] <= around[-1][1 - own][1]
    ]
    if not facing or len(near) < 2:
        return True

    def cost_without(lost: int) -> float:
        rest = [longer.at(spans[n]) for n in near if n != lost]
        return _cheapest_path(*((facing, rest) if own else (rest, facing)), ratio)[1]

    costs = {n: cost_without(n) for n in near}
    rival = min((cost for n, cost in costs.items() if n not in inside), default=math.inf)
    return min(costs.get(n, math.inf) for n in inside) + _CLEAR_LEAD < rival


def _most_uneven(pair: Pair, longer: Side, place: int) -> tuple[Span, Span]:
    shorter = pair.mt if longer is pair.src else pair.src

    def excess(spans: tuple[Span, Span]) -> float:
        return size_of(longer.at(spans[place])) - size_of(shorter.at(spans[1 - place]))

    return max(pair.sentences, key=excess)
