"""The check `negation`: one side denies, and nothing in the other does."""

import tomllib
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import regex

from prudent.compare.meaning.cues import NEGATIONS
from prudent.review.findings import Finding, Pair, Severity, Side, Span
from prudent.review.locales import note_skipped, size_of
from prudent.text.words import UNLISTED, rarity

_CLAUSE_END = regex.compile("[,;:.!?(，；：、。]")
_SHORT = 80  # letters


class Words(NamedTuple):
    """The patterns of one language, as negation.toml describes them."""

    denies: Any
    implies: Any
    idioms: Any


def negation_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    for side in (src, mt):
        if _words(side.language) is None:
            return note_skipped("the negation check", side.language if pair.is_named else None)
    for place, (due, found) in enumerate(pair.sentences):
        near = pair.sentences[max(place - 1, 0) : place + 2]
        around = {"src": (near[0][0][0], near[-1][0][1]), "mt": (near[0][1][0], near[-1][1][1])}
        if due[0] == due[1] or found[0] == found[1]:
            continue
        for side, span, other, across in ((src, due, mt, found), (mt, found, src, due)):
            if not _outnumbers(side, span, other, across):
                continue
            # Sentences may be aligned wrongly, so their neighbours must not make up for it.
            own, theirs = (_negatives(s, around[s.name], implied=False) for s in (side, other))
            if own <= theirs:
                continue
            is_ahead = _outnumbers(side, around[side.name], other, around[other.name])
            denial = next(_denials(side, span))
            is_loose, is_other_loose = _is_loose(side), _is_loose(other)
            if is_loose and side is mt and size_of(side.at(span)) > _SHORT:
                continue  # a free translation into such a language is full of them
            is_sure = not (is_loose or (is_other_loose and side is mt) or _negatives(other, across))
            lacks = "no negation"
            if _negatives(other, across, implied=False):
                lacks = "fewer negations"
            names = ("source", "translation") if side is src else ("translation", "source")
            said = f"the {names[0]} says {side.quote(denial)}, and the {names[1]} has {lacks}"
            severity: Severity = "critical" if is_sure and is_ahead else "major"
            yield side.finding("negation", severity, denial, said)


def _outnumbers(side: Side, span: Span, other: Side, across: Span) -> bool:
    """In plain denials, and with what implies one. A clause counts once, as in "ne ... pas"."""
    starts = [start for start, _ in _denials(side, span)]
    ends = (_CLAUSE_END.search(side.prose, *between) for between in pairwise(starts))
    clauses = bool(starts) + sum(map(bool, ends))
    if clauses == 0 or clauses <= _negatives(other, across, implied=False):
        return False
    implied = _negatives(side, span) - _negatives(side, span, implied=False)
    implied *= not _is_loose(side)
    return clauses + implied > _negatives(other, across)


def _is_loose(side: Side) -> bool:
    return "loose" in _tables()[side.language or ""]


def _denials(side: Side, span: Span) -> Iterator[Span]:
    words = _words(side.language)
    assert words is not None
    idioms = None
    for found in words.denies.finditer(side.prose, *span):
        if idioms is None:
            spans = (idiom.span() for idiom in words.idioms.finditer(side.prose, *span))
            idioms = {place for start, end in spans for place in range(start, end)}
        if _is_word(found, side) and found.start() not in idioms:
            yield found.span()


def _negatives(side: Side, span: Span, *, implied: bool = True) -> int:
    words = _words(side.language)
    assert words is not None
    patterns = (words.denies, words.implies) if implied else (words.denies,)
    found = (match for pattern in patterns for match in pattern.finditer(side.prose, *span))
    return len({match.start() for match in found if _is_word(match, side)})


def _is_word(found: Any, side: Side) -> bool:
    """After a negative prefix, the rest must be a word of its own."""
    rest = found.groupdict().get("rest")
    return rest is None or rarity(rest.casefold(), side.language or "") < UNLISTED


@cache
def _words(language: str | None) -> Words | None:
    if (table := _tables().get(language or "")) is None:
        return None

    def pattern(name: str, *more: str) -> Any:
        forms = [
            form.replace("*", r"\w*").replace("_", r"\s") for form in table.get(name, "").split()
        ]
        either = "|".join([*forms, *more]) or "(?!)"
        return regex.compile(either if table.get("unspaced") else rf"\b(?:{either})\b", regex.I)

    shared = sorted(NEGATIONS.get(language or "", ()))
    return Words(pattern("denies"), pattern("implies", *shared), pattern("idioms"))


@cache
def _tables() -> dict[str, dict[str, Any]]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {code: table for codes, table in tables.items() for code in codes.split("_")}
