"""A row as it was cut from a file, and the belief that it stands for.

Formats only cut a file into records. The slower parsing is here, so that workers can share it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError, RowError
from prudent.formats.beliefs import FORMAT_VERSION, MAX_NESTING, belief_from_row
from prudent.formats.columns import MOST_CONTAINERS, standard_row
from prudent.formats.opening import not_text


class Record(NamedTuple):
    number: int  # among the rows, from 1
    place: str  # such as "line 7"
    content: str | bytes | dict[str, Any]  # JSON yet to be parsed, or a row in the stored format


class FailedEarlierError(RowError):
    """The row stands for one that an earlier step could not do."""

    def __init__(self, cause: str, belief: Belief) -> None:
        super().__init__(cause)
        self.belief = belief


@contextmanager
def errors_at(*place: str) -> Iterator[None]:
    """Put a place, such as a file's name and a line, before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{', '.join(place)}: {error}") from error


def failed_row(identity: object, cause: str) -> dict[str, Any]:
    return {"id": identity, "samples": [], "error": cause, "format_version": FORMAT_VERSION}


def parse_json(text: str | bytes) -> Any:
    try:
        text = text.decode() if isinstance(text, bytes) else text
    except UnicodeDecodeError as error:
        raise InputError(not_text("UTF-8")) from error
    require_few_containers(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg} at column {error.pos + 1}") from error
    except ValueError as error:
        raise InputError("not valid JSON: a number has thousands of digits") from error
    except RecursionError:
        raise InputError(f"the row is nested more than {MAX_NESTING} levels deep") from None


def require_few_containers(text: str) -> None:
    if len(text) > MOST_CONTAINERS and text.count("[") + text.count("{") > MOST_CONTAINERS:
        raise InputError(f"the row is over the limit of {MOST_CONTAINERS:,} lists and objects")


def belief_of(record: Record, columns: Mapping[str, str]) -> Belief:
    """Return the belief in a record. A row without an id gets its number."""
    row = record.content
    if not isinstance(row, dict):
        parsed = parse_json(row)
        if not isinstance(parsed, dict):
            checks.refuse("a row", 'an object such as {"prompt": "..."}', parsed)
        row = standard_row(parsed, columns)
    if "format_version" in row and row.get("error"):
        rest = {name: value for name, value in row.items() if name != "error"}
        raise FailedEarlierError(str(row["error"]), belief_from_row(rest, record.number))
    return belief_from_row(row, record.number)
