"""Showing results as tables in a notebook, with all of the user's text escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

_MOST_ROWS = 30


class Bar(NamedTuple):
    """A table cell that shows a share as a bar."""

    share: float


def html(
    caption: str, header: Sequence[str], rows: Iterable[Sequence[object]], notes: Sequence[str] = ()
) -> str:
    """Return a table for a notebook, with all text escaped."""
    rows = list(rows)
    more = [[f"and {len(rows) - _MOST_ROWS:,} more"]] * (len(rows) > _MOST_ROWS)
    lines = ["".join(f"<th>{escape(title)}</th>" for title in header)]
    lines += ["".join(map(_cell, row)) for row in (*rows[:_MOST_ROWS], *more)]
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    below = "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
    return (
        f'<div class="tex2jax_ignore"><p><b>{escape(caption)}</b></p><table>{table}</table>{below}'
        "</div>"
    )


def _cell(value: object) -> str:
    if isinstance(value, Bar):
        return f'<td><meter value="{value.share:.3f}"></meter> {value.share:.0%}</td>'
    text = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return f'<td style="text-align: left">{escape(text)}</td>'
