"""The check `negation`, which finds a negation that only one side has.

Word lists find it, but translators often trade a negation for an opposite, as in "differs" for
"is not equal". So a finding is critical only if the alignment of the sentences bears it out.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from prudent.review.coverage import usual_ratio
from prudent.review.findings import WORD, Finding, Pair, Severity, Side, Span, note_skipped, size_of
from prudent.text import negation
from prudent.text.sentences import STOPS

_CLAUSE_END = re.compile(f"[{STOPS},;:(，；：、]")
_SHORT, _ONE_CLAUSE = 80, 40  # letters
_FEWEST_WORDS, _LEEWAY = 3, 1.25
_WITHIN_WORDS = re.compile("[_&\u00ad\u064b-\u0652]")  # shortcuts, soft hyphens and Arabic vowels


def negation_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    for side in (src, mt):
        if not negation.is_marked(side.language, "denies"):
            return note_skipped("the negation check", side.language if pair.is_named else None)
    for place, (source_span, target_span) in enumerate(pair.sentences):
        near = pair.sentences[max(place - 1, 0) : place + 2]
        around = {"src": (near[0][0][0], near[-1][0][1]), "mt": (near[0][1][0], near[-1][1][1])}
        if source_span[0] == source_span[1] or target_span[0] == target_span[1]:
            continue
        both_ways = (src, source_span, mt, target_span), (mt, target_span, src, source_span)
        for side, span, other, across in both_ways:
            if not _outnumbers(side, span, other, across):
                continue
            # Sentences may be aligned wrongly, so their neighbours must not make up for it.
            own, theirs = (_negatives(s, around[s.name], implied=False) for s in (side, other))
            if own <= theirs:
                continue
            is_ahead = _outnumbers(side, around[side.name], other, around[other.name])
            denial = _denials(side, span)[0]
            if side.at(denial) in WORD.findall(other.at(across)):
                continue  # kept as a name, such as Python's None
            if _is_loose(side) and side is mt and size_of(side.at(span)) > _SHORT:
                continue  # a free translation into such a language is full of them
            is_sure = side is src and _leaves_no_room(pair, span, across, denial)
            lacks = "no negation"
            if _negatives(other, across, implied=False):
                lacks = "fewer negations"
            names = ("source", "translation") if side is src else ("translation", "source")
            reason = f"the {names[0]} says {side.quote(denial)}, and the {names[1]} has {lacks}"
            severity: Severity = "critical" if is_sure and is_ahead else "major"
            yield side.finding("negation", severity, denial, reason)


def _leaves_no_room(pair: Pair, span: Span, across: Span, denial: Span) -> bool:
    """Return whether one short clause is aligned with one that has no room for a rewording."""
    src, mt = pair.src, pair.mt
    # A loose language rewords much, but hardly a prohibition or a failure that opens a message.
    opens = len(WORD.findall(src.at((span[0], denial[1])))) < _FEWEST_WORDS
    if _is_loose(src) or (_is_loose(mt) and not opens) or _negatives(mt, across):
        return False
    clause = src.at(span).strip(f" {STOPS}:")
    expected = size_of(clause) * (usual_ratio(src.language, mt.language) or 0)
    is_one = len(WORD.findall(clause)) >= _FEWEST_WORDS and not _CLAUSE_END.search(clause)
    return is_one and size_of(mt.at(across)) <= _LEEWAY * expected and expected <= _ONE_CLAUSE


def _outnumbers(side: Side, span: Span, other: Side, across: Span) -> bool:
    """Return whether a span has more negations than the other. "Ne ... pas" counts once."""
    starts = [start for start, _ in _denials(side, span)]
    ends = (_CLAUSE_END.search(side.prose, *between) for between in pairwise(starts))
    clauses = bool(starts) + sum(map(bool, ends))
    if clauses == 0 or clauses <= _negatives(other, across, implied=False):
        return False
    implied = _negatives(side, span) - _negatives(side, span, implied=False)
    implied *= not _is_loose(side)
    return clauses + implied > _negatives(other, across)


def _is_loose(side: Side) -> bool:
    return negation.is_marked(side.language, "loose")


def _denials(side: Side, span: Span) -> list[Span]:
    """Return the negations that the other side must answer."""
    excused = ("idioms", "reworded")
    return negation.find(side.prose, side.language or "", ("denies",), span, unless=excused)


def _negatives(side: Side, span: Span, *, implied: bool = True) -> int:
    """Count the words that may answer a negation."""
    kinds = ("denies", "excludes", "implies") if implied else ("denies",)
    text = _WITHIN_WORDS.sub("", side.at(span))
    found = (negation.find(text, side.language or "", (kind,)) for kind in kinds)
    return len({start for spans in found for start, _ in spans})
