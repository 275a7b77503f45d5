"""Reading agents' runs from a file. Each row is parsed on its own, so a bad one fails alone."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.files import Input
from prudent.formats.columns import USUAL_NAMES, literal_in, match_names
from prudent.formats.opening import opened
from prudent.formats.plain import Companions
from prudent.formats.reading import RowSource
from prudent.formats.records import Record, parse_json
from prudent.formats.registry import Tabular

UNPARSED = "unparsed run"
"""The field in which a record of a `RunSource` holds its row."""

_NAMES = {
    "id": (*USUAL_NAMES["id"], "run_id"),
    "prompt": ("messages", "transcript", "conversation", "trajectory", "traj"),
    "write_calls": ("write_calls",),
}


class RunRow(NamedTuple):
    """A row's own fields. `others` holds the rest, and `error` says why the row is unreadable."""

    id: Any
    messages: Any = None
    write_calls: Any = None
    others: Mapping[str, Any] = {}
    error: str | None = None


class RunSource(RowSource):
    """A file whose records hand each row on unparsed, under `UNPARSED`."""

    def _unmerged_records(self) -> Iterator[Record]:
        if self.format == "lines":
            raise self.file.error("it is plain text; give JSONL with `messages` in each row")
        records = self._numbered()
        if isinstance(self._format, Tabular):
            rows = enumerate(self.rows(), 1)
            records = (Record(n, place, json.dumps(row, default=str)) for n, (place, row) in rows)
        for record in records:
            yield record._replace(content={"prompt": "", UNPARSED: record.content})


@contextmanager
def reading_runs(settings: Input) -> Iterator[RunSource]:
    with opened(settings.path, settings.encoding) as file:
        yield RunSource(settings, file, Companions(None))


def run_row(given: object, number: Any, columns: Mapping[str, str]) -> RunRow:
    """Return the fields of a row, which may be JSON text. A row without an id gets its number."""
    try:
        row = parse_json(given) if isinstance(given, str | bytes) else given
        row = {"messages": row} if isinstance(row, list | tuple) else row
        if not isinstance(row, Mapping):
            checks.refuse("a row", 'an object such as {"messages": [...]}', row)
    except InputError as error:
        return RunRow(number, error=str(error))
    found = match_names([name for name in row if isinstance(name, str)], columns, _NAMES)
    own = {field: _unpacked(row[name]) for field, name in found.items() if field != "id"}
    identity = row[found["id"]] if "id" in found else None
    others = {name: value for name, value in row.items() if name not in found.values()}
    is_id = isinstance(identity, str | int) and identity != ""
    read = RunRow(identity if is_id else number, own.get("prompt"), own.get("write_calls"), others)
    if "prompt" not in own:
        cause = (
            f"the row has no '{columns.get('prompt', 'messages')}'; its fields are "
            f"{', '.join(map(str, row))[:200] or 'none'}; name yours with --column prompt=NAME"
        )
        return read._replace(error=cause)
    return read


def _unpacked(value: Any) -> Any:
    """Return the list that a table's cell or a frame's array holds, or None for a gap."""
    if isinstance(value, str):
        return (value or None) if (found := literal_in(value.strip())) is None else found
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if value != value else value
