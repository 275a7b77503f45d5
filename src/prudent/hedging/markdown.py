"""Where a sentence cannot be joined to a text without breaking its Markdown."""

import re

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})([^`\n]*)$", re.M)
# On a line of its own, "3. Oktober 1990" is a date and not a list.
_MARKS = r" {0,3}(?:[-*+•] |1[.)] |#{1,6} |>|\||```|~~~|\$\$|\\[\[\]]|[-=*_]{3,}[ \t]*$)| {4}|\t"
_BLOCK = re.compile(rf"^(?:{_MARKS})", re.M)
_LATER_BLOCK = re.compile(r"\n {0,3}\d{1,9}[.)] |\n[ :]*-{3,}[ :]*\||(?:```|\$\$)\Z")
_UNDERLINED = re.compile(r".*\n[ :|]*[-=]{3}")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")


def starts_with_block(text: str) -> bool:
    """A list, table, heading, quotation, formula or code."""
    first = _BLANK_LINE.split(text, maxsplit=1)[0]
    return bool(_BLOCK.match(first) or _UNDERLINED.match(first))


def ends_with_block(text: str) -> bool:
    *earlier, last = _BLANK_LINE.split(text.rstrip())
    is_indented = bool(earlier) and last.startswith(" ")  # a further paragraph of a list's item
    marked = f"\n{last}" if earlier else last
    return bool(is_indented or _BLOCK.search(last) or _LATER_BLOCK.search(marked) or _open(text))


def with_paragraph(text: str, paragraph: str) -> str:
    """A fence that was left open is closed first, or the paragraph would be code."""
    fence = _open(text)
    return text.rstrip() + (f"\n{fence}" if fence else "") + f"\n\n{paragraph}"


def _open(text: str) -> str:
    opened = ""
    for marks, rest in _FENCE.findall(text):
        if not opened:
            opened = marks
        elif marks.startswith(opened) and not rest.strip():
            opened = ""
    return opened
