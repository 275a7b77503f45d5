"""Hedging and dropping the claims of a long answer while its Markdown stays whole."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from prudent.claims.cutting import PRONOUN, Piece, is_heading
from prudent.claims.placing import Cut
from prudent.readers.facts import Fact, split_facts
from prudent.text import detect_language
from prudent.text.markdown import Block
from prudent.text.markup import is_lead_in

EMPTY_CELL = "–"

_Edit = tuple[int, int, str]
_BLANK_LINE = re.compile(r"[ \t>]*(?:\r\n|\n|\r)")
_LINE_END = re.compile(r"\r\n|\n|\r|")
_BOLD_LEVEL = 7

_OF_STEPS = re.compile(r"\b(?:steps?|instructions|directions|method|procedure)\b|^to \w", re.I)
_ASKS_FOR_STEPS = re.compile(r"\bhow (?:do|to|can|should|would)\b|\bsteps?\b|\brecipe\b", re.I)
_STARTS_A_STEP = re.compile(
    r"\W*(?:step|first|then|next|finally|once|after|when|you|add|apply|attach|bake|boil|call|check"
    r"|choose|clean|click|close|confirm|connect|cook|copy|cover|create|cut|download|drain|enter"
    r"|fill|find|fold|go|heat|hold|insert|install|keep|leave|let|log|make|mix|navigate|open|pick"
    r"|place|plug|pour|preheat|press|print|pull|push|put|remove|repeat|restart|rinse|run|save"
    r"|select|send|serve|set|sign|start|stir|submit|switch|take|tap|turn|type|unplug|use|visit"
    r"|wait|wash)\b",
    re.I,
)

_ASIDE = re.compile(r"( \([^()]+\))\W*$")
_MORE_WORDS = re.compile(r"(?:,| (?:and|but|by|in|at|on|to|with|from)\b)(?: \S+){3}")
_CONNECTIVE = re.compile(
    r"(?:However|Also|Additionally|In addition|Moreover|Furthermore|Therefore|Thus|As a result"
    r"|Consequently|Nevertheless|Nonetheless|Similarly|Instead|In contrast|On the other hand"
    r"|Despite (?:this|that)), |(?:But|And|Yet) "
)


class Part(NamedTuple):
    """Words to show, with the place of the claim whose hedge they take, if there is one."""

    text: str
    claim: int | None


Plan = dict[Piece, list[Part]]
"""For each sentence that changes or takes a hedge, what stands in its place."""


def levels_of(cut: Cut, supports: Sequence[float], question: str) -> list[float]:
    """Return the highest threshold at which each claim stays, by its support or a dependant's."""
    best: defaultdict[Block | None, float] = defaultdict(lambda: -1.0)
    for claim, support in zip(cut.claims, supports, strict=True):
        for block in (host.block for host in claim.hosts):
            while block and best[block] < support:
                best[block], block = support, block.parent
    pieces: dict[Block | None, list[Piece]] = {}
    for piece in cut.pieces:
        pieces.setdefault(piece.block, []).append(piece)
    is_english = detect_language(cut.text) in ("en", None)
    held: dict[Block | None, float] = {None: -1.0}
    for block in cut.root.walk():
        is_ordered = block.kind == "list" and block.children[0].number
        is_procedure = is_ordered and (
            not is_english or _is_procedure(block, pieces, cut, question)
        )
        held[block] = max(held[block.parent], best[block] if is_procedure else -1.0)

    def heading(host: Piece) -> float:
        """Return the level of what a sentence introduces. Code stays as long as anything does."""
        block = host.block
        if block is None or block.parent is None or block.kind != "paragraph":
            return -1.0
        below = block.parent.children[1:] if block.parent.kind == "item" and not block.place else []
        if (after := block.beside(1)) and host is pieces[block][-1]:
            below += [after] * is_lead_in(cut.text[host.start : host.end])
        return max((best[own] if best[own] >= 0 else best[cut.root] for own in below), default=-1.0)

    return [
        max([support, *(max(held[host.block], heading(host)) for host in claim.hosts)])
        for claim, support in zip(cut.claims, supports, strict=True)
    ]


def plan_for(
    cut: Cut, supports: Sequence[float], dropped: Sequence[bool], *, keeps_unclaimed: bool
) -> Plan:
    """Plan each sentence: it takes its weakest claim's hedge, or gives way to its kept claims."""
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
    """Return the text after the plan, with each part replaced by its wording if it has one."""
    changes = {
        piece: " ".join(worded.get(part, part.text) for part in parts) or None
        for piece, parts in plan.items()
    }
    return edited(cut.text, cut.root, cut.pieces, changes)


def edited(
    text: str, root: Block, pieces: Sequence[Piece], changes: Mapping[Piece, str | None]
) -> str:
    """Rebuild the text with `changes`, which gives a claim's new words, or None to drop it.

    An item, row, list or table that is left empty goes too, as do its lead-in and its heading.
    """
    editor = _Editor(text, pieces, changes)
    editor.find_emptied(root)
    parts, reached = [], 0
    for start, end, words in sorted(editor.edits_of(root)):
        parts += [text[reached:start], words]
        reached = max(reached, end)
    rebuilt = "".join([*parts, text[reached:]])
    return rebuilt.strip("\r\n").rstrip() if None in changes.values() else rebuilt


def beside_figure(claim: str, hedged: str, figure: Fact) -> str:
    """Move an aside next to the disputed figure, as at the end it seems to doubt the last words."""
    parts = list(split_facts(claim, detect_language(claim) or "en"))
    if (aside := _ASIDE.search(hedged)) is None or parts.count(figure) != 1:
        return hedged
    after = next(iter(parts[parts.index(figure) + 1 :]), None)
    if not (isinstance(after, str) and _MORE_WORDS.match(after) and claim.count(after) == 1):
        return hedged
    place = claim.index(after)
    is_plain = hedged.replace(aside[1], "", 1) == claim and not re.search(r"[`\[<]", claim[:place])
    return claim[:place] + aside[1] + claim[place:] if is_plain else hedged


class _Editor:
    def __init__(
        self, text: str, pieces: Sequence[Piece], changes: Mapping[Piece, str | None]
    ) -> None:
        self._text, self._changes = text, dict(changes)
        self._gone: set[Block] = set()
        self._pieces: defaultdict[Block | None, list[Piece]] = defaultdict(list)
        for piece in pieces:
            self._pieces[piece.block].append(piece)

    def find_emptied(self, block: Block) -> None:
        for child in reversed(block.children):  # a lead-in's fate follows from its list's
            self.find_emptied(child)
        if is_heading(self._text, block):
            below = [*takewhile(lambda other: self._is_under(other, block), _after(block))]
        elif block.kind == "row":
            below = [cell for cell in block.children if self._pieces[cell]]
        elif block.kind in ("paragraph", "cell"):
            self._drop_lead_in(block)
            if self._pieces[block] and all(map(self._is_dropped, self._pieces[block])):
                self._gone.add(block)
            return
        else:
            below = block.children[block.kind == "table" :]
        if below and self._gone.issuperset(below) and block.kind != "root":
            self._gone.add(block)

    def edits_of(self, block: Block) -> Iterator[_Edit]:
        if block.kind == "cell" and block in self._gone:
            yield *block.lines[0], EMPTY_CELL
        elif block in self._gone:
            yield self._removal(block)
        else:
            yield from self._sentences(self._pieces[block])
            yield from self._numbers(block) if block.kind == "list" else ()
            for child in block.children:
                yield from self.edits_of(child)

    def _is_dropped(self, piece: Piece) -> bool:
        return self._changes.get(piece, "") is None

    def _is_under(self, block: Block, heading: Block) -> bool:
        is_deeper = (block.level or _BOLD_LEVEL) > (heading.level or _BOLD_LEVEL)
        return is_deeper or not is_heading(self._text, block)

    def _drop_lead_in(self, paragraph: Block) -> None:
        following, own = paragraph.beside(1), self._pieces[paragraph]
        if not own or own[-1] in self._changes or following not in self._gone:
            return
        is_in_item = paragraph.parent and paragraph.parent.kind == "item"
        if is_in_item and paragraph.beside(2):
            return
        if is_in_item or is_lead_in(self._text[own[-1].start : own[-1].end]):
            self._changes[own[-1]] = None

    def _sentences(self, pieces: Sequence[Piece]) -> Iterator[_Edit]:
        """Yield the edits. A dropped sentence takes the space after it, or if last, before it."""
        last = max((i for i, piece in enumerate(pieces) if not self._is_dropped(piece)), default=-1)
        for place, piece in enumerate(pieces):
            if place > last:
                yield pieces[place - 1].end, piece.end, ""
            elif self._is_dropped(piece):
                after = pieces[place + 1]
                shares_label = "\n" not in self._text[piece.end : after.start] and not after.label
                yield piece.start + piece.label * shares_label, after.start, ""
            elif words := self._changes.get(piece):
                yield piece.start, piece.end, words

    def _numbers(self, items: Block) -> Iterator[_Edit]:
        kept = [item for item in items.children if item not in self._gone]
        if items.children[0].number and len(kept) < len(items.children):
            for number, item in enumerate(kept, int(items.children[0].number)):
                start = self._text.index(item.number, item.start)
                yield start, start + len(item.number), str(number)

    def _removal(self, block: Block) -> _Edit:
        """Remove a block's lines, and the blank line after it unless text stands just above it."""
        text = self._text
        end = _LINE_END.match(text, block.end).end()  # type: ignore[union-attr]
        above = text[text.rfind("\n", 0, max(0, block.start - 1)) + 1 : block.start]
        blank = None if above.strip(" \t>\r\n") else _BLANK_LINE.match(text, end)
        return block.start, blank.end() if blank else end, ""


def _after(block: Block) -> Iterator[Block]:
    while following := block.beside(1):
        yield (block := following)


def _is_procedure(
    items: Block, pieces: dict[Block | None, list[Piece]], cut: Cut, question: str
) -> bool:
    """Return whether an English numbered list gives steps, and does not merely count or rank."""
    before = pieces.get(items.beside(-1), [])[-1:]
    lead_in = cut.text[before[0].start : before[0].end] if before else ""
    firsts = [
        own[0] for item in items.children for own in map(pieces.get, item.children[:1]) if own
    ]
    orders = sum(bool(_STARTS_A_STEP.match(cut.text, first.start)) for first in firsts)
    is_said = _OF_STEPS.search(lead_in) or _ASKS_FOR_STEPS.search(question[-300:])
    return bool(is_said) or 2 * orders >= len(items.children)


def _mended(cut: Cut, plan: Plan) -> Iterator[tuple[Piece, list[Part]]]:
    """Yield the sentences that leaned on a dropped one, by a pronoun or a connective, repaired."""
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
