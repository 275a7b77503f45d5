"""What is left of a long answer once claims are dropped, and where their hedges go."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from prudent.compare.claims.cutting import PRONOUN, Piece
from prudent.compare.claims.placing import Cut
from prudent.compare.meaning.facts import Fact, split_facts
from prudent.hedging.editing import edited
from prudent.text import detect_language

_ASIDE = re.compile(r"( \([^()]+\))\W*$")
_MORE_WORDS = re.compile(r"(?:,| (?:and|but|by|in|at|on|to|with|from)\b)(?: \S+){3}")
_CONNECTIVE = re.compile(
    r"(?:However|Also|Additionally|In addition|Moreover|Furthermore|Therefore|Thus|As a result"
    r"|Consequently|Nevertheless|Nonetheless|Similarly|Instead|In contrast|On the other hand"
    r"|Despite (?:this|that)), |(?:But|And|Yet) "
)


class Part(NamedTuple):
    """Words to show, which take the hedge of the claim at this place, if there is one."""

    text: str
    claim: int | None


Plan = dict[Piece, list[Part]]
"""For each sentence that changes or takes a hedge, what stands in its place."""


def plan_for(
    cut: Cut, supports: Sequence[float], dropped: Sequence[bool], *, keeps_unclaimed: bool
) -> Plan:
    """A sentence takes its weakest claim's hedge. If it loses one, its others stand for it."""
    hosted: defaultdict[Piece, list[int]] = defaultdict(list)
    for place, claim in enumerate(cut.claims):
        for host in claim.hosts:
            hosted[host].append(place)
    plan: Plan = {} if keeps_unclaimed else {piece: [] for piece in cut.unclaimed}
    for piece, places in hosted.items():
        if not any(dropped[place] for place in places):
            weakest = min(places, key=supports.__getitem__)
            plan[piece] = [Part(cut.text[piece.start : piece.end], weakest)]
            continue
        kept = [i for i in places if not dropped[i] and cut.claims[i].hosts[0] is piece]
        plan[piece] = [Part(_as_sentence(cut.claims[place].text), place) for place in kept]
    return plan | dict(_mended(cut, plan))


def shown(cut: Cut, plan: Plan, worded: Mapping[Part, str]) -> str:
    changes = {
        piece: " ".join(worded.get(part, part.text) for part in parts) or None
        for piece, parts in plan.items()
    }
    return edited(cut.text, cut.root, cut.pieces, changes)


def beside_figure(claim: str, hedged: str, figure: Fact) -> str:
    """An aside at the end of a long sentence would seem to doubt its last words."""
    parts = list(split_facts(claim, detect_language(claim) or "en"))
    if (aside := _ASIDE.search(hedged)) is None or parts.count(figure) != 1:
        return hedged
    after = next(iter(parts[parts.index(figure) + 1 :]), None)
    if not (isinstance(after, str) and _MORE_WORDS.match(after) and claim.count(after) == 1):
        return hedged
    place = claim.index(after)
    is_plain = hedged.replace(aside[1], "", 1) == claim and not re.search(r"[`\[<]", claim[:place])
    return claim[:place] + aside[1] + claim[place:] if is_plain else hedged


def _mended(cut: Cut, plan: Plan) -> Iterator[tuple[Piece, list[Part]]]:
    """A sentence cannot lean on one that is gone, by a pronoun or by a word such as "However"."""
    is_after_gap, named = False, ""
    for piece in (piece for piece in cut.pieces if piece.statement):
        if not (parts := plan.get(piece, [Part(cut.text[piece.start : piece.end], None)])):
            is_after_gap = True
            continue
        text = parts[0].text
        if is_after_gap and (connective := _CONNECTIVE.match(text)):
            text = text[connective.end() :]
            text = text[:1].upper() + text[1:]
        if piece.subject not in ("", named) and (pronoun := PRONOUN.match(text)) and is_after_gap:
            text = piece.subject + "'s" * bool(pronoun[1]) + text[pronoun.end() :]
        if text != parts[0].text:
            yield piece, [parts[0]._replace(text=text), *parts[1:]]
        is_after_gap, named = False, piece.subject or named


def _as_sentence(claim: str) -> str:
    claim = " ".join(claim.split())
    return claim[0].upper() + claim[1:] + "." * (claim[-1].isascii() and claim[-1].isalnum())
