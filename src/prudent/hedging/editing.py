"""Rewording and dropping the claims of a Markdown text, so that what is left is still whole."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile

from prudent.compare.claims.cutting import Piece, is_heading, is_lead_in
from prudent.text.markdown import Block

EMPTY_CELL = "–"

_Edit = tuple[int, int, str]
_BLANK_LINE = re.compile(r"[ \t>]*(?:\r\n|\n|\r)")
_LINE_END = re.compile(r"\r\n|\n|\r|")
_BOLD_LEVEL = 7


def edited(
    text: str, root: Block, pieces: Sequence[Piece], changes: Mapping[Piece, str | None]
) -> str:
    """`changes` gives a claim's new words, or None to drop it.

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
        """A dropped one takes the space after it; at the end, that before it."""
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
        """Its lines, and the blank one after if there is one before, or nothing."""
        text = self._text
        end = _LINE_END.match(text, block.end).end()  # type: ignore[union-attr]
        above = text[text.rfind("\n", 0, max(0, block.start - 1)) + 1 : block.start]
        blank = None if above.strip(" \t>\r\n") else _BLANK_LINE.match(text, end)
        return block.start, blank.end() if blank else end, ""


def _after(block: Block) -> Iterator[Block]:
    while following := block.beside(1):
        yield (block := following)
