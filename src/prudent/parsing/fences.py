"""Markdown's fenced blocks, as loosely as models write them."""

import re
from typing import NamedTuple

# A fence opens at a line's start or after a lead-in, and closes at a line's start or end.
_OPENING = re.compile(r"(?:^[ \t]*+|(?<=[:：.])[ \t]*+)(`{3,}+|~{3,}+)", re.M)
_INFO = re.compile(r"[ \t]*+([\w+#.-]*+)(?:[:{ ][^\n`]*+)?\r?\n")
_INLINE_LABEL = re.compile(r"(json|sql|python|bash|sh|js)(?:[ \t]++|(?=[{\[]))", re.I)
_MARKS = re.compile(r"`{3,}+|~{3,}+")
_LINE_END = re.compile(r"[ \t.]*+(?:\r?\n|\Z)")


class Block(NamedTuple):
    """`start` and `end` include the fences. `language` is in lower case, or ""."""

    start: int
    end: int
    language: str
    content: str
    is_closed: bool


def blocks_in(text: str) -> list[Block]:
    blocks: list[Block] = []
    while opening := _OPENING.search(text, blocks[-1].end if blocks else 0):
        language, start = _label(text, opening.end())
        closing = next(
            (m for m in _MARKS.finditer(text, start) if _closes(text, m, opening[1], start)), None
        )
        stop, end = closing.span() if closing else (len(text), len(text))
        blocks.append(Block(opening.start(), end, language, text[start:stop], bool(closing)))
    return blocks


def prose_around(text: str, blocks: list[Block]) -> list[str]:
    """What stands before each block, and after the last."""
    starts, ends = [0, *(b.end for b in blocks)], [*(b.start for b in blocks), len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def _label(text: str, position: int) -> tuple[str, int]:
    """The language, and where the content starts."""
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
