"""A delivery's units and its text, which is kept whole so that a copy differs only by edits."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from prudent.core.notes import printable
from prudent.formats.opening import File, not_text

OURS = "prudent"
FAULT = f"{OURS}:fault"
"""The key of a row's `Segment.fault`, which no column of a user's table is named."""
_MAX_BYTES = 256 << 20
# One underscore in a word with a capital marks a keyboard shortcut, as in Pre_view.
_KEY = re.compile(
    r"[A-Za-z][\w-]++[.:][A-Za-z][\w-]++(?:[.:][\w-]++)*+|[a-z][a-z\d]++(?:_[A-Za-z\d]++)++"
    r"|[A-Z][A-Z\d]++(?:_[A-Z\d]++)++",
    re.A,
)


class Unit(NamedTuple):
    """One translation, with the fields of a `Segment`."""

    line: int
    row: dict[str, Any]


class Edit(NamedTuple):
    """A replacement for the bytes from `start` to `end` of a file's text in UTF-8."""

    start: int
    end: int
    text: str


class Source(NamedTuple):
    """A file's text in UTF-8, and the encoding that it came in."""

    data: bytes
    encoding: str

    def edited(self, edits: Iterable[Edit]) -> bytes:
        pieces, done = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            pieces += [self.data[done:start], text.encode()]
            done = end
        whole = b"".join([*pieces, self.data[done:]]).decode()
        return whole.encode(self.encoding, "xmlcharrefreplace")


class Delivery(NamedTuple):
    """A file from a translation tool. `edits` marks for review each unit that has notes."""

    source: Source
    units: list[Unit]
    edits: Callable[[Sequence[Sequence[str]]], Iterable[Edit]]

    def annotated(self, notes: Sequence[Sequence[str]]) -> bytes:
        lines = [[" ".join(printable(note).split()) for note in own] for own in notes]
        return self.source.edited(self.edits(lines))


def source_of(file: File, asked: str | None, declaration: bytes) -> Source:
    """Read a file in the encoding that it declares, which the pattern `declaration` finds."""
    with file.binary() as stream:
        raw = stream.read(_MAX_BYTES + 1)
    if len(raw) > _MAX_BYTES:
        raise file.error(f"it is over the limit of {_MAX_BYTES:,} bytes; export it in parts")
    stated = re.search(declaration, raw)
    encoding = stated[1].decode() if stated and not asked else file.encoding
    try:
        return Source(raw.decode(encoding).encode(), encoding)
    except LookupError:
        raise file.error(f"unknown encoding '{encoding}'; name its own with `encoding`") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise file.error(not_text(encoding.upper()), line) from error


def is_key(text: str) -> bool:
    """Return whether a text is a name in a program, such as cart.items.count or LOGIN_FAILED."""
    return bool(_KEY.fullmatch(text))


def pair_name(source: str | None, target: str | None) -> str | None:
    """Return the name of a language pair, without variants such as that of sr@latin."""
    locale = re.compile(r"[a-z]{2,3}\b(?:-[a-z]{4}\b)?(?:-(?:[a-z]{2}|\d{3})\b)?", re.I)
    found = [locale.match((name or "").strip().replace("_", "-")) for name in (source, target)]
    return f"{found[0][0]}>{found[1][0]}" if found[0] and found[1] else None
