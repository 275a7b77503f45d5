"""Notes for the user, and showing users' text safely in a terminal."""

import json
import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

logger = logging.getLogger("prudent")
_MOST_KEPT = 100
_said = lru_cache(maxsize=4096)(logger.warning)
_saying = threading.RLock()  # or two threads could each find a message new
_kept: ContextVar[dict[str, None] | None] = ContextVar("notes", default=None)
# Valid in JSON as they are, but they end a line for some readers or command a terminal.
_RISKY_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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
