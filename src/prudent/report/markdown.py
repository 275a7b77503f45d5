"""Showing a reply's Markdown as its reader would see it. Its own HTML stays text."""

import re
import secrets
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def html_of(text: str) -> str:
    """Return safe HTML, which loads no picture and leaves out none of the text's words."""
    tokens = _markdown().parse(text)
    for token in (own for block in tokens for own in (block, *(block.children or ()))):
        token.attrs.pop("style", None)  # which the pages' security policy forbids
        if token.type == "link_open":
            token.attrs |= {"target": "_blank", "rel": "noreferrer", "title": token.attrs["href"]}
    return str(_markdown().renderer.render(tokens, _markdown().options, {}))


def html_with_spans(parts: Sequence[tuple[str, str, str]]) -> str:
    """Return the HTML of a text that is given in parts, each between two pieces of our own HTML."""
    ours, secret = [own for part in parts for own in part[::2]], secrets.token_hex(8)
    # Brackets are punctuation, so that emphasis beside one is read as it is beside a space.
    marks = [f"⟦{secret}{place}⟧" if own else "" for place, own in enumerate(ours)]
    text = "".join(marks[2 * n] + part[1] + marks[2 * n + 1] for n, part in enumerate(parts))
    outside_tags = rf"<[^>]*>|⟦{secret}(\d+)⟧"
    return re.sub(outside_tags, lambda m: ours[int(m[1])] if m[1] else m[0], html_of(text))


def plain_claims(response: str, claims: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return each claim without its Markdown. A table's cell gets its row's and column's names."""
    from prudent.claims.cutting import source_pieces

    cells = {
        piece.start: f"{piece.subject}, {piece.statement.removeprefix(piece.subject).lstrip()}"
        for piece in (source_pieces(response) if claims and "|" in response else ())
        if piece.is_cell
    }
    return [cells.get(own["start"], "").lstrip(", ") or _plain(own["text"]) for own in claims]


def _plain(text: str) -> str:
    tokens = _markdown().parseInline(text)[0].children or ()
    return "".join(" " if token.type.endswith("break") else token.content for token in tokens)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
