"""Reading Markdown: its tree of blocks, and its fenced code as loosely as models write it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Span = tuple[int, int]

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_CELL = re.compile(r"(?:\\.|[^|])+")
_PLAIN_LINE = re.compile(r"(?!\d{1,9}[.)](?:[ \t]|$))[^\W_][^\r\n]*")
# Markdown takes these bullets, tables and formulas for prose.
_LOOSE_BLOCK = re.compile(
    r"^ {0,3}(?:• |\||\$\$|\\[\[\]])|\n {0,3}\d{1,9}[.)] |(?:```|\$\$)\Z", re.M
)
# A fence opens at a line's start or after a lead-in, and closes at a line's start or end.
_OPENING = re.compile(r"(?:^[ \t]*+|(?<=[:：.])[ \t]*+)(`{3,}+|~{3,}+)", re.M)
_INFO = re.compile(r"[ \t]*+([\w+#.-]*+)(?:[:{ ][^\n`]*+)?\r?\n")
_INLINE_LABEL = re.compile(r"(json|sql|python|bash|sh|js)(?:[ \t]++|(?=[{\[]))", re.I)
_MARKS = re.compile(r"`{3,}+|~{3,}+")
_LINE_END = re.compile(r"[ \t.]*+(?:\r?\n|\Z)")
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
    """A block of Markdown. `start` and `end` take in its whole lines, without the last break.

    Attributes:
        kind: paragraph, heading, list, item, quote, table, row or cell. Other kinds hold no prose.
        lines: The text of each line of a paragraph, heading or cell, without its parents' marks.
        number: An item's number in an ordered list, as it is written.
        level: A heading's level.
        marks: The backticks or tildes that open a fence.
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
    marks: str = ""

    def walk(self) -> Iterator["Block"]:
        """Yield this block and all the blocks below it, in the text's order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def beside(self, step: int) -> "Block | None":
        """Return the sibling that is `step` places further on, or None if there is none."""
        siblings = self.parent.children if self.parent else []
        return siblings[self.place + step] if 0 <= self.place + step < len(siblings) else None


class Fence(NamedTuple):
    """Fenced code. `start` and `end` include the fences. `language` is in lower case, or ""."""

    start: int
    end: int
    language: str
    content: str
    is_closed: bool


def blocks_of(text: str) -> Block:
    """Return the root of the text's blocks."""
    open_blocks = [root := Block("root", 0, len(text))]
    if _PLAIN_LINE.fullmatch(text):  # most answers, which then need not import the parser
        line = trimmed(text, (0, len(text)))
        root.children.append(Block("paragraph", 0, len(text), root, lines=[line]))
        return root
    lines = [match.span(1) for match in _LINE.finditer(text)]
    cells: Iterator[Span] = iter(())
    for token in _parser().parse(text):
        name, parent = token.type.removesuffix("_open").removesuffix("_close"), open_blocks[-1]
        if name in ("thead", "tbody"):
            continue
        if token.nesting < 0:
            open_blocks.pop()
        elif name == "inline" and parent.kind == "cell":
            parent.lines = [trimmed(text, next(cells, (parent.end, parent.end)))]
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
            block.marks = token.markup if name == "fence" else ""
            parent.children.append(block)
            open_blocks += [block] * token.nesting
            cells = _cells(text, *span) if name == "tr" else cells
    return root


def starts_with_block(text: str) -> bool:
    """Return whether a text starts with a list, table, heading, quotation, formula or code."""
    first = blocks_of(text).children[:1]
    return any(_is_set_apart(text, block) for block in first) or bool(_LOOSE_BLOCK.match(text))


def ends_with_block(text: str) -> bool:
    """Return whether a sentence that is added to the text's last line would break its Markdown."""
    return any(
        _is_set_apart(text, block) or _LOOSE_BLOCK.search(text[block.start : block.end].rstrip())
        for block in blocks_of(text).children[-1:]
    )


def with_paragraph(text: str, paragraph: str) -> str:
    """Return the text with a further paragraph, after closing a fence that was left open."""
    text = text.rstrip()
    *_, last = blocks_of(f"{text}\n\nx").walk()
    return text + (f"\n{last.marks}" if last.marks else "") + f"\n\n{paragraph}"


def trimmed(text: str, span: Span) -> Span:
    """Return the span without the white space at its ends."""
    start = span[1] - len(text[span[0] : span[1]].lstrip())
    return start, start + len(text[start : span[1]].rstrip())


def fences_in(text: str) -> list[Fence]:
    """Return the fenced code, also where it opens or closes within a line, as Markdown forbids."""
    if "```" not in text and "~~~" not in text:
        return []
    fences: list[Fence] = []
    while opening := _OPENING.search(text, fences[-1].end if fences else 0):
        language, start = _fence_label(text, opening.end())
        closing = next(
            (m for m in _MARKS.finditer(text, start) if _closes(text, m, opening[1], start)), None
        )
        stop, end = closing.span() if closing else (len(text), len(text))
        fences.append(Fence(opening.start(), end, language, text[start:stop], bool(closing)))
    return fences


def prose_around(text: str, fences: list[Fence]) -> list[str]:
    """Return the text before each fence, and after the last."""
    starts, ends = [0, *(b.end for b in fences)], [*(b.start for b in fences), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def _is_set_apart(text: str, block: Block) -> bool:
    """Return whether a block is no prose. As a whole text, "3. Oktober 1990" is a date."""
    is_date = block.kind == "list" and block.children[0].number not in ("", "1")
    return block.kind != "paragraph" and not (is_date and "\n" not in text.strip())


@cache
def _parser() -> "MarkdownIt":
    """Return the Markdown parser. It reads HTML as prose, so that no claim can hide in a tag."""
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


def _fence_label(text: str, position: int) -> tuple[str, int]:
    """Return a fence's language, and where its content starts."""
    inline = _INLINE_LABEL.match(text, position)
    if inline and text[inline.end() : inline.end() + 1] in "{[":
        return inline[1].lower(), inline.end()
    info = _INFO.match(text, position)
    is_content = info and (info[1].upper() in ("SELECT", "WITH") or not info[1]) and info[0].strip()
    found = info if info and not is_content else inline
    return (found[1].lower(), found.end()) if found else ("", position)


def _closes(text: str, mark: re.Match[str], fence: str, start: int) -> bool:
    if not mark[0].startswith(fence):
        return False
    before = text[max(start - 1, mark.start() - 200) : mark.start()]
    is_one_line = "\n" not in before and mark.start() - start < 200
    return is_one_line or before.endswith("\n") or bool(_LINE_END.match(text, mark.end()))
