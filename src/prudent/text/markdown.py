"""Markdown as a tree of blocks that know where they stand in the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Span = tuple[int, int]

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_CELL = re.compile(r"(?:\\.|[^|])+")
_KINDS = {
    "bullet_list": "list",
    "ordered_list": "list",
    "list_item": "item",
    "blockquote": "quote",
    "tr": "row",
    "th": "cell",
    "td": "cell",
}


@dataclass(eq=False)
class Block:
    """`start` and `end` take in its whole lines, less the last line break.

    Attributes:
        kind: paragraph, heading, list, item, quote, table, row or cell; else one with no prose.
        lines: Of a paragraph, heading or cell: each line's text, less the marks of its parents.
        number: Of an item in an ordered list, as it is written.
        level: Of a heading.
    """

    kind: str
    start: int
    end: int
    parent: "Block | None" = field(default=None, repr=False)
    place: int = 0
    children: list["Block"] = field(default_factory=list)
    lines: list[Span] = field(default_factory=list)
    number: str = ""
    level: int = 0

    def walk(self) -> Iterator["Block"]:
        """Itself and all below it, in the text's order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def beside(self, step: int) -> "Block | None":
        siblings = self.parent.children if self.parent else []
        return siblings[self.place + step] if 0 <= self.place + step < len(siblings) else None


def blocks_of(text: str) -> Block:
    lines = [match.span(1) for match in _LINE.finditer(text)]
    open_blocks = [root := Block("root", 0, len(text))]
    cells: Iterator[Span] = iter(())
    for token in _parser().parse(text):
        name, parent = token.type.removesuffix("_open").removesuffix("_close"), open_blocks[-1]
        if name in ("thead", "tbody"):
            continue
        if token.nesting < 0:
            open_blocks.pop()
        elif name == "inline" and parent.kind == "cell":
            parent.lines = [_trimmed(text, *next(cells, (parent.end, parent.end)))]
        elif name == "inline" and token.map:
            own = zip(lines[slice(*token.map)], token.content.split("\n"), strict=False)
            parent.lines = [_find(text, line, content.strip()) for line, content in own]
        else:
            first, last = token.map or (0, 0)
            while last > first + 1 and not text[slice(*lines[last - 1])].strip(" \t>"):
                last -= 1
            span = (
                (lines[first][0], lines[last - 1][1]) if token.map else (parent.start, parent.end)
            )
            block = Block(_KINDS.get(name, name), *span, parent, len(parent.children))
            block.number = token.info if name == "list_item" else ""
            block.level = int(token.tag[1]) if name == "heading" else 0
            parent.children.append(block)
            open_blocks += [block] * token.nesting
            cells = _cells(text, *span) if name == "tr" else cells
    return root


@cache
def _parser() -> "MarkdownIt":
    """HTML is read as prose, so that no claim hides in it."""
    from markdown_it import MarkdownIt

    options = {"html": False, "maxNesting": 200}
    return MarkdownIt("commonmark", options).enable("table").disable(["inline", "text_join"])


def _find(text: str, line: Span, content: str) -> Span:
    start = text[slice(*line)].replace("\0", "\ufffd").rfind(content)
    return (line[0] + start, line[0] + start + len(content)) if start >= 0 else line


def _cells(text: str, start: int, end: int) -> Iterator[Span]:
    start = end - len(text[start:end].lstrip(" \t>"))
    at = start + text.startswith("|", start)
    while at < end:
        cell = _CELL.match(text, at, end)
        yield at, cell.end() if cell else at
        at = (cell.end() if cell else at) + 1


def _trimmed(text: str, start: int, end: int) -> Span:
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())
