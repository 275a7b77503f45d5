"""Reading and writing rows from Python: files of beliefs or examples, frames and datasets."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from prudent.beliefs.belief import Belief
from prudent.beliefs.replies import plain
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.settings.files import Input
from prudent.formats.beliefs import belief_to_row
from prudent.formats.columns import FIELDS, match_columns, plain_name
from prudent.formats.documents import write_whole
from prudent.formats.grids import Cells, Grid
from prudent.formats.opening import File
from prudent.formats.output import layout_for
from prudent.formats.reading import reading
from prudent.formats.records import FailedEarlierError, belief_of, errors_at, parse_json
from prudent.formats.tables import table_records

_EXPECTED_ROWS = "a Belief, a list of them, a frame or a dataset"
_FRAME_LIBRARIES = ("pandas", "polars", "datasets", "pyarrow")
_GAPS = ("NAType", "NaTType")

_LABEL_COLUMNS = ("label", "act", "structure", "kind", "class")


def read_beliefs(
    path: str | os.PathLike[str],
    *,
    n: int | None = None,
    source: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Iterator[Belief]:
    """Yield the rows of any file that the commands read, one at a time.

    A row that an earlier run marked as failed keeps its place, with a warning and no samples.

    Args:
        n: Of saved samples, the first n. Of plain text, the lines that are one prompt's samples;
            without it each line is a prompt.
        source: The prompts of plain-text samples, or the requests of a batch's results.
        columns: Your names for our fields, such as {"prompt": "Frage"}.
        format: Such as csv, n-best or lines, where it cannot be told.
    """
    settings = Input(
        path=os.fspath(path),
        input_format=format,
        columns=dict(columns or {}),
        encoding=encoding,
        sheet=sheet,
        source=None if source is None else os.fspath(source),
        lines_are="prompts" if n is None and source is None else "samples",
        n=n,
    )
    return beliefs_in(settings)


def beliefs_in(settings: Input) -> Iterator[Belief]:
    n = settings.n
    with reading(settings) as reader:
        for record in reader.records():
            try:
                belief = belief_of(record, settings.columns)
                yield belief.first(n) if n and belief.samples else belief
            except FailedEarlierError as failure:
                logger.warning(reader.locate(record, f"this row had failed: {failure}"))
                yield replace(failure.belief, samples=())
            except InputError as error:
                raise InputError(reader.locate(record, error)) from error


def with_samples_of(rows: Iterable[Belief], others: Iterable[Belief], name: str) -> list[Belief]:
    """Return each row with the samples of the belief in `others` that has its id."""
    by_id = {str(belief.id): belief for belief in others}
    joined = []
    for row in rows:
        if not ((other := by_id.get(str(row.id))) and other.samples):
            raise InputError(f"{name} has no samples for the id {row.id}")
        references = other.references or row.references
        joined.append(
            replace(row, samples=other.samples, origin=other.origin, references=references)
        )
    return joined


def write_beliefs(path: str | os.PathLike[str], beliefs: Iterable[Belief]) -> None:
    """Store beliefs as JSONL, gzipped if the name ends in .gz. The file is replaced in one step."""
    layout = layout_for(Path(path), None)
    if layout.format != "jsonl":
        raise InputError(f"beliefs are stored as JSONL; name the file .jsonl, not {path}")
    write_whole(Path(path), (layout.render(belief_to_row(b), (), first=False) for b in beliefs))


def is_frame(given: object) -> bool:
    """Return whether the value is a data frame, a dataset, or one column of either."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(given).__mro__)
    return any(library in _FRAME_LIBRARIES for library in libraries)


def beliefs_from(given: Any, columns: Mapping[str, str] | None = None) -> list[Belief]:
    """Return the rows of a frame or a list as beliefs. A single column holds prompts."""
    given = [given] if isinstance(given, Belief) else given
    if is_frame(given) and isinstance(given, Mapping):
        raise InputError(f"this dataset has splits; choose one of {', '.join(map(str, given))}")
    rows = (
        rows_of_frame(given)
        if is_frame(given)
        else [*checks.items("beliefs", given, _EXPECTED_ROWS)]
    )
    if all(isinstance(row, Belief) for row in rows):
        if columns and rows:
            raise InputError("`columns` and `response` name the columns of a frame or a file")
        return rows
    if all(isinstance(row, str) for row in rows):
        rows = [{"prompt": row} for row in rows]
    if not all(isinstance(row, Mapping) for row in rows):
        checks.refuse("beliefs", _EXPECTED_ROWS, given)
    chosen = checks.fields_among("field", columns or {}, FIELDS)
    beliefs = [*_beliefs_of_table(rows, chosen)]
    is_shorter = len(beliefs) < len(rows)
    if is_shorter and "sample" not in match_columns(_names(rows), chosen, table=True).found:
        raise InputError("some rows are empty, so results would not line up; drop those first")
    return beliefs


class Example(NamedTuple):
    """A labelled text, and the number of the row that it came from."""

    text: str
    label: str
    row: int


def read_examples(settings: Input, text: str = "text", label: str | None = None) -> list[Example]:
    """Return the labelled texts in a file, including those nested within a row."""
    labels = _LABEL_COLUMNS if label is None else (plain_name(label),)
    examples = []
    with reading(replace(settings, columns={"prompt": text})) as reader:
        for record in reader.records():
            with errors_at(reader.file.name, record.place):
                content = record.content
                row = parse_json(content) if isinstance(content, str | bytes) else content
                name = plain_name(text) if row is not content else "prompt"
                found = list(_labelled_texts(row, (name, plain_name(text)), labels))
                if not found:
                    raise InputError(
                        f"there is no '{text}' with a '{labels[0]}'; see --text and --label"
                    )
            examples += [Example(*pair, record.number) for pair in found]
    return examples


def rows_of_frame(frame: Any) -> list[Any]:
    frame = frame.collect() if hasattr(frame, "collect") else frame  # polars' lazy one
    if hasattr(frame, "iloc"):
        return _pandas_rows(frame.to_frame("prompt") if frame.ndim == 1 else frame)
    for method in ("to_dicts", "to_pylist", "to_list"):
        if callable(convert := getattr(frame, method, None)):
            rows = list(convert())
            return [row if isinstance(row, Mapping) else {"prompt": row} for row in rows]
    return list(frame)


def _pandas_rows(frame: Any) -> list[dict[str, Any]]:
    """Return the rows, with ids from the index if need be, so that results can be joined."""
    if not frame.columns.is_unique:
        raise InputError(f"two columns are named '{frame.columns[frame.columns.duplicated()][0]}'")
    rows = frame.to_dict("records")
    if "id" in match_columns(_names(rows[:1]), {}, table=True).found:
        return list(rows)
    labels = (label if type(label) in (int, str) else str(label) for label in frame.index.tolist())
    return [{"id": label} | row for label, row in zip(labels, rows, strict=True)]


def _names(rows: Iterable[Mapping[Any, Any]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(name) for row in rows for name in row))


def _beliefs_of_table(rows: list[Any], chosen: Mapping[str, str]) -> Iterator[Belief]:
    names, file = _names(rows), File("the frame", Path(), None)
    found = match_columns(names, chosen, table=True)
    if not {*found.found, *found.numbered} - {"id", "context", "references", "correct"}:
        raise InputError(
            f"no column is named like a prompt or samples, only {', '.join(names)[:200]}; name "
            'yours with columns={"prompt": NAME}'
        )
    values = [{str(name): _json_value(cell) for name, cell in row.items()} for row in rows]

    def cells() -> Cells:
        yield 0, list(names)
        yield from ((number, [*map(row.get, names)]) for number, row in enumerate(values, 1))

    for record in table_records(file, [Grid(cells, "row")], chosen):
        try:
            yield belief_of(record, chosen)
        except FailedEarlierError as failure:
            yield failure.belief
        except InputError as error:
            raise InputError(f"{file.name}, {record.place}: {error}") from error


def _json_value(cell: Any) -> Any:
    """Return a frame's cell as JSON types where possible. Any kind of missing value is None."""
    if isinstance(cell, str):
        return cell
    if type(cell).__name__ in _GAPS or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, Mapping):
        return {str(name): _json_value(item) for name, item in cell.items()}
    if isinstance(cell, list | tuple):
        return [*map(_json_value, cell)]
    if isinstance(cell, date | time | timedelta | Decimal | UUID):
        return str(cell)
    if hasattr(cell, "tolist"):
        return _json_value(cell.tolist())
    is_langchains = hasattr(cell, "additional_kwargs") or hasattr(cell, "page_content")
    return cell if is_langchains else plain(cell)


def _labelled_texts(
    row: Any, texts: Sequence[str], labels: Sequence[str]
) -> Iterator[tuple[str, str]]:
    if not isinstance(row, Mapping):
        return
    fields = {plain_name(name): value for name, value in row.items()}
    text, label = (next((n for n in names if n in fields), None) for names in (texts, labels))
    if text and label:
        if fields[label] in (None, "") or not isinstance(fields[label], str | int | float):
            checks.refuse(label, "a name or a number", fields[label])
        yield checks.text("the text", fields[text]), str(fields[label]).strip()
        return
    for items in fields.values():
        for item in items if isinstance(items, list) else [items]:
            yield from _labelled_texts(item, texts, labels)
