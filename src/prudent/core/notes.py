"""Notes for the user, and showing users' text safely in a terminal or a notebook."""

import json
import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from html import escape
from typing import NamedTuple

logger = logging.getLogger("prudent")

_MOST_KEPT = 100

_said = lru_cache(maxsize=4096)(logger.warning)
_saying = threading.RLock()  # or two threads could each find a message new
_kept: ContextVar[dict[str, None] | None] = ContextVar("notes", default=None)

# Valid in JSON as they are, but they end a line for some readers or command a terminal.
_RISKY_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_MOST_ROWS = 30


def warn_once(message: str) -> None:
    """Log a warning the first time that it comes up in this process."""
    with _saying:
        _keep(message)
        _said(message)


@contextmanager
def keeping_notes() -> Iterator[None]:
    """Collect the block's warnings for a report, including any that were logged before."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def kept_notes() -> list[str]:
    return list(_kept.get() or ())


def _keep(message: str) -> bool:
    if (kept := _kept.get()) is not None:
        is_full = len(kept) >= _MOST_KEPT and message not in kept
        kept[f"only the first {_MOST_KEPT} notes are listed" if is_full else message] = None
    return True


logger.addFilter(lambda record: _keep(record.getMessage()))


def json_line(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return _RISKY_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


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
