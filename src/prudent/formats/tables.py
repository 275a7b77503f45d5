"""Turning a grid of cells into records: finding the header, and gathering the samples.

Samples may be a list in one cell, numbered columns (sample_1, sample_2), or one to a row.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.formats.columns import (
    Columns,
    gold_answers,
    holds_several,
    is_texts,
    literal_in,
    match_columns,
    number_in,
    numbered_values,
    opening_of,
    passages_in,
    plain_name,
    require_chosen,
    settle,
    text_of,
)
from prudent.formats.grids import Covered, Grid
from prudent.formats.opening import File
from prudent.formats.output import unguard
from prudent.formats.records import Record, parse_json

_HEADER_WITHIN = 20  # rows
_OPENING_ROWS = 1000  # that tell what kind a column is
_MOST_TOTALS = 3
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|average|mean|summe|gesamt|合计|合計):?", re.I)
_HEADER_FIELDS = {"prompt", "samples", "sample", "candidates", "response", "claims"}
_SHARED_BY_SAMPLES = ("id", "prompt", "context", "references", "response", "correct", "claims")


class Table(NamedTuple):
    """A grid, with its header row and the meaning of each column."""

    grid: Grid
    header_number: int
    names: tuple[str, ...]
    columns: Columns
    lists_golds: bool = True  # or a gold that looks like a list is one answer

    @property
    def found(self) -> dict[str, str]:
        return self.columns.found

    @property
    def known_columns(self) -> int:
        return len(self.columns.ours)


def best_table(grids: Sequence[Grid], chosen: Mapping[str, str]) -> Table | None:
    """Return the grid whose header names the most known columns, or None if none has one."""
    tables = [table for grid in grids if (table := _with_header(grid, chosen))]
    best = max(tables, key=lambda table: (table.known_columns, len(table.names)), default=None)
    if best and best.grid.sheet and len(tables) > 1:
        warn_once(f"reading the sheet '{best.grid.sheet}'; choose another with `sheet`")
    return best


def table_records(file: File, grids: Sequence[Grid], chosen: Mapping[str, str]) -> Iterator[Record]:
    table = best_table(grids, chosen)
    if table is None:
        first = next((cells for _, cells in grids[0].cells() if any(cells)), None)
        if first is None:
            return
        raise file.error(
            f"no column is named like a prompt or samples; the first row is "
            f"{', '.join(map(str, first))[:200]}; name yours with --column prompt=NAME"
        )
    try:
        require_chosen(table.names, table.found, chosen)
    except InputError as error:
        raise file.error(error) from error
    table.columns.tell()
    table = table._replace(lists_golds=_lists_golds(file, table))
    lists_samples = "samples" in table.found or "samples" in table.columns.numbered
    one_to_a_row = "sample" in table.found and not lists_samples
    groups = _grouped(file, table) if one_to_a_row else ([row] for row in _rows(file, table))
    for number, group in enumerate(groups, 1):
        place, rows = group[0][0], [row for _, row in group]
        try:
            content = _joined(table, rows) if one_to_a_row else _belief_row(table, rows[0])
        except InputError as error:
            raise InputError(f"{file.name}, {place}: {error}") from error
        yield Record(number, place, content)


def raw_rows(
    file: File, grids: Sequence[Grid], chosen: Mapping[str, str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row's place and its cells by column name, whatever the columns mean."""
    if table := best_table(grids, chosen):
        return _rows(file, table)
    widest = []
    for grid in grids:
        with suppress(InputError):  # as a wrong separator breaks quoting
            number, cells = next(((n, cells) for n, cells in grid.cells() if any(cells)), (0, []))
            widest.append(Table(grid, number, _names(cells), Columns({}, {}, frozenset(), [])))
    table = max(widest, key=lambda table: len(table.names), default=None)
    return _rows(file, table) if table and table.names else iter(())


def list_in(cell: str, otherwise: list[str] | None) -> list[Any]:
    """Return the list that a cell holds as JSON or as pandas writes it, or else `otherwise`."""
    if isinstance(found := literal_in(cell), list):
        return found
    if otherwise is None or re.match(r"""\[\s*['"]""", cell):
        raise InputError(
            f'a cell should hold a list such as ["a", "b"], not {cell[:60]!r}; '
            "a column with one sample to a row is named 'sample'"
        )
    return otherwise


def _with_header(grid: Grid, chosen: Mapping[str, str]) -> Table | None:
    best = None
    with suppress(InputError):  # a wrong separator breaks quoting; the real pass reports the rest
        for number, cells in islice(grid.cells(), _HEADER_WITHIN):
            names = tuple(name if len(name) < 200 else "" for name in _names(cells))
            columns = match_columns(names, chosen, table=True)
            table = Table(grid, number, names, columns)
            usable = {*columns.found, *columns.numbered} & _HEADER_FIELDS
            if usable and (best is None or table.known_columns > best.known_columns):
                best = table
    if best is None and grid.unit == "row":
        next(grid.cells(), None)  # a workbook or Parquet file that cannot be read says so
    return best


def _names(cells: Sequence[Any]) -> tuple[str, ...]:
    """Return the column names. A name that is merged over several belongs to the first."""
    return tuple(str(c) if isinstance(c, str) and not _is_sideways(c) else "" for c in cells)


def _is_sideways(cell: Any) -> bool:
    return isinstance(cell, Covered) and cell.sideways


def _lists_golds(file: File, table: Table) -> bool:
    """Return whether the gold column holds lists. With a singular name, every cell must."""
    name = table.found.get("references")
    if name is None or holds_several(name):
        return True
    cells = (row[name] for _, row in islice(_rows(file, table), _OPENING_ROWS))
    values = (literal_in(cell) for cell in cells if cell and isinstance(cell, str))
    return all(is_texts(v) or (isinstance(v, dict) and {"text", "aliases"} & {*v}) for v in values)


def _rows(file: File, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row's place and cells, without any lines of totals at the foot."""
    held: list[tuple[str, dict[str, Any]]] = []
    above: dict[str, Any] = {}
    for place, row in _all_rows(file, table):
        if len(held) < _MOST_TOTALS and _is_total(row, above):
            held.append((place, row))
            continue
        yield from held
        yield place, row
        held, above = [], row
    for place, _ in held:
        warn_once(f"{file.name}: skipped {place}, which sums up the rows above")


def _is_total(row: Mapping[str, Any], above: Mapping[str, Any]) -> bool:
    """Return whether a row has a word like "Total", then numbers, and a gap under text."""
    label, *rest = [cell for cell in row.values() if cell not in ("", None)] or [None]
    if not (isinstance(label, str) and _TOTAL.fullmatch(label) and rest):
        return False
    gaps = (above.get(name) for name, cell in row.items() if cell in ("", None))
    is_numbers = not any(isinstance(number_in(cell), str) for cell in rest)
    return is_numbers and any(isinstance(number_in(cell), str) for cell in gaps)


def _all_rows(file: File, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    named = [name for name in table.names if name]
    if repeated := [name for name, count in Counter(named).items() if count > 1]:
        raise file.error(f"two columns are named '{repeated[0]}'; rename one")
    width = max(place for place, name in enumerate(table.names) if name) + 1
    ours = "format_version" in named
    for number, cells in table.grid.cells():
        filled = [n for n, c in enumerate(cells) if c not in ("", None) and type(c) is not Covered]
        place = f"{table.grid.unit} {number}"
        if filled and number < table.header_number:
            header = f"{table.grid.unit} {table.header_number}"
            warn_once(f"{file.name}: skipped the text above the header, {header}")
        if not filled or number <= table.header_number:
            continue
        if len(named) > 1 and tuple(cells[: len(table.names)]) == table.names:
            warn_once(f"{file.name}: skipped the header where it comes again")
            continue
        if len(filled) == 1 and sum(map(_is_sideways, cells)) >= max(1, len(named) - 1):
            warn_once(f"{file.name}: skipped headings that are merged across the table")
            continue
        too_few = len(cells) < width and not table.grid.ragged
        if too_few or filled[-1] >= len(table.names):
            raise InputError(
                f"{file.name}, {place}: the row has {len(cells)} cells and the header has "
                f"{width}; put quotation marks around text that holds the separator"
            )
        cells += [""] * (len(table.names) - len(cells))
        row = {
            name or f"column_{column + 1}": _cell(cell, is_ours=ours)
            for column, (name, cell) in enumerate(zip(table.names, cells, strict=False))
            if name or (cell and not _is_sideways(cell))
        }
        yield place, row


def _cell(cell: Any, *, is_ours: bool) -> Any:
    cell = cell.cell if type(cell) is Covered else cell
    return unguard(cell) if is_ours else cell


def _grouped(file: File, table: Table) -> Iterator[list[tuple[str, dict[str, Any]]]]:
    """Group neighbouring rows by prompt, and also by id unless the ids only count the rows."""
    keys = [table.found[field] for field in ("prompt", "context") if field in table.found]
    if (ids := table.found.get("id")) is not None:
        opening = [row[ids] for _, row in islice(_filled_down(file, table), _OPENING_ROWS)]
        if not keys or any(first == second for first, second in pairwise(opening)):
            keys.append(ids)
    if not keys:
        raise file.error("one sample to a row needs a prompt or id column to group the rows by")
    seen = set()
    filled = _filled_down(file, table)
    for key, rows in groupby(filled, lambda row: repr([row[1][name] for name in keys])):
        group = list(islice(rows, MAX_SAMPLES + 1))
        if hash(key) in seen:
            raise InputError(
                f"{file.name}, {group[0][0]}: this prompt also has samples further up; sort the "
                "rows so that its samples stand together, or give each prompt an id"
            )
        seen.add(hash(key))
        yield group


def _filled_down(file: File, table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the rows, giving a sample without a prompt the one above it."""
    prompt, ids = table.found.get("prompt"), table.found.get("id")
    keys = [name for name in (ids, prompt, table.found.get("context")) if name]
    above: dict[str, Any] = {}
    for place, row in _rows(file, table):
        is_blank = row[prompt or keys[0]] in ("", None)
        if above and is_blank and (not ids or row[ids] in ("", None, above[ids])):
            warn_once(f"{file.name}: a sample with no prompt beside it goes to the prompt above")
            row |= {name: above[name] for name in keys}
        yield place, (above := row)


def _joined(table: Table, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Join rows of one sample each into one row. Unknown columns become lists."""
    shared = {table.found[field] for field in _SHARED_BY_SAMPLES if field in table.found}
    shared.update(*table.columns.numbered.values())
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: [row.get(name) for row in rows] for name in names}
    samples: list[Any] = [_text(cell) for cell in columns.pop(table.found["sample"])]
    if name := next((name for name in columns if plain_name(name) == "logprob"), None):
        logprobs = map(number_in, columns.pop(name))
        samples = [{"text": t, "logprob": p} for t, p in zip(samples, logprobs, strict=True)]
    row = {name: cells[0] if name in shared else cells for name, cells in columns.items()}
    correct = table.found.get("correct")
    if correct and len(set(columns[correct])) > 1:  # labels of the samples, not of a response
        row["sample_correct"], row[correct] = columns[correct], None
    return _belief_row(table, row, samples)


def _belief_row(
    table: Table, row: dict[str, Any], samples: list[Any] | None = None
) -> dict[str, Any]:
    found = {field: name for field, name in table.found.items() if field != "sample"}
    values = {field: None if row[name] == "" else row[name] for field, name in found.items()}
    values = {field: value for field, value in values.items() if value == value}  # NaN is a gap
    for field in ("samples", "candidates"):
        if isinstance(cell := values.get(field), str):
            values[field] = list_in(cell, [cell] if field == "candidates" else None)
    if isinstance(cell := values.get("context"), str):
        values["context"] = passages_in(cell)
    values |= numbered_values(row, table.columns) | ({"samples": samples} if samples else {})
    if values.get("references") is not None:
        values["references"] = _golds(table, values)
    if "prompt" in found:
        prompt = _text(values.get("prompt"))
        is_chat = isinstance(prompt, str) and re.match(r"""\[\s*\{\s*["'](role|content)""", prompt)
        values["prompt"] = list_in(prompt, None) if is_chat else prompt
    spare = table.found.get("sample")
    others = {n: v for n, v in row.items() if n not in table.columns.ours or n == spare}
    if "format_version" in others:  # a table that we wrote
        stored = ("format_version", "origin", "extra")
        others = {n: parse_json(v) if n in stored else v for n, v in others.items() if v != ""}
    return settle(values, others)


def _golds(table: Table, values: dict[str, Any]) -> Any:
    gold, name = values["references"], table.found["references"]
    opening = "" if holds_several(name) else opening_of(values)
    if not isinstance(gold, str):
        return gold_answers(gold, opening)
    if not table.lists_golds or (found := literal_in(gold)) is None:
        return list_in(gold, [gold]) if holds_several(name) else [gold]
    if isinstance(found, dict) and not {"text", "aliases"} & found.keys():
        return [gold]
    golds = gold_answers(found, opening)
    if len(golds) > 1 and not holds_several(name):
        warn_once(f"each list in '{name}' is read as several gold answers, any of which is right")
    return golds


def _text(cell: Any) -> Any:
    return "" if cell is None or cell != cell else text_of(cell)
