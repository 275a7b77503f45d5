"""The checks `omission` and `addition`: a stretch of one side that the other does not answer."""

import math
from collections.abc import Iterator

import regex

from prudent.review.findings import Finding, Pair, Severity, Side, Span
from prudent.review.locales import USUAL_LENGTH, WORD, note_skipped, size_of
from prudent.review.sentences import sentence_spans
from prudent.text.sentences import is_closed

# A translation runs longer than an original, and most where that leaves much unsaid.
_GROWTH, _GROWTH_FROM = 1.04, {"ja": 1.3, "zh": 1.13}
# The spread of the log of good translations' lengths: a floor, and more for a short text.
_FLOOR, _FLOOR_ACROSS_SCRIPTS, _SHORTNESS = 0.085, 0.125, 1.15
# The spreads from which a gap is major, and critical; then the letters from which it is.
_LIMITS = {"omission": (2.7, 3.7, 14, 16), "addition": (2.9, 4.0, 22, 34)}
_BROKEN_OFF = 1.2  # spreads, for a translation that ends in mid-sentence
_LONE_SENTENCE = 25  # letters
_DENSE = ("zh", "ja", "ko")
_OPEN_END = regex.compile(r"[\p{L}\p{M}\p{N},，、]")


def usual_ratio(source: str | None, target: str | None) -> float | None:
    if source in USUAL_LENGTH and target in USUAL_LENGTH:
        return _GROWTH_FROM.get(source, _GROWTH) * USUAL_LENGTH[target] / USUAL_LENGTH[source]
    return None


def length_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    ratio = usual_ratio(src.language, mt.language)
    unknown = [side.language for side in (src, mt) if side.language not in USUAL_LENGTH]
    if ratio is None and pair.is_named:
        return note_skipped("the check of length for omission and addition", unknown[0])
    if "<" in src.text and src.prose.count("<") != mt.prose.count("<"):
        return None  # a word in brackets, which is blanked on one side only
    due, found = size_of(src.prose) * (ratio or 1), size_of(mt.prose)
    is_loose = ratio is None or (src.language in _DENSE) != (mt.language in _DENSE)
    floor = _FLOOR_ACROSS_SCRIPTS if is_loose else _FLOOR
    spread = math.sqrt(floor**2 + _SHORTNESS / max(due, found, 1))
    apart, gap = abs(math.log((found + 1) / (due + 1))) / spread, abs(due - found)
    flag, longer, place = ("omission", src, 0) if found < due else ("addition", mt, 1)
    major, critical, major_gap, critical_gap = _LIMITS[flag]
    is_broken_off = longer is src and ratio is not None and _ends_early(pair)
    is_sure = apart > (major if is_broken_off else critical) and gap >= critical_gap
    severity: Severity = "critical" if is_sure and ratio else "major"
    is_far = apart > major and gap >= major_gap
    # A sentence that is left over counts if the whole is off by about as much.
    lone = [
        span
        for span in _left_over(pair, longer, place, guesses=is_far)
        if _LONE_SENTENCE <= size_of(longer.at(span)) < 2 * gap
    ]
    if is_broken_off and apart > _BROKEN_OFF and gap >= major_gap / 2:
        start = src.prose.rfind(" ", 0, round(len(src.prose) * found / due)) + 1
        span = start or round(len(src.prose) * found / due), len(src.text)
        said = f"the translation breaks off in mid-sentence, at about {src.quote(span)}"
        yield src.finding(flag, severity, span, said)
    elif lone:
        other = "translation" if longer is src else "source"
        for span in lone:
            said = f"{longer.quote(span)} has no counterpart in the {other}"
            yield longer.finding(flag, severity, span, said)
    elif is_far:
        said = f"the translation has {found / max(due, 1):.0%} of the length that its source needs"
        span = _most_uneven(pair, longer, place)[place]
        span = span if WORD.search(longer.at(span)) else longer.whole
        yield longer.finding(flag, severity, span, said)


def _ends_early(pair: Pair) -> bool:
    """Thai writes no full stop."""
    is_open = bool(_OPEN_END.match(pair.mt.prose[-1:]))
    return is_open and pair.mt.language != "th" and is_closed(pair.src.text.removesuffix("…"))


def _left_over(pair: Pair, longer: Side, place: int, *, guesses: bool) -> list[Span]:
    """The sentences aligned with nothing. Else, of several aligned with one, the likeliest."""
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


def _most_uneven(pair: Pair, longer: Side, place: int) -> tuple[Span, Span]:
    shorter = pair.mt if longer is pair.src else pair.src

    def excess(spans: tuple[Span, Span]) -> float:
        return size_of(longer.at(spans[place])) - size_of(shorter.at(spans[1 - place]))

    return max(pair.sentences, key=excess)
