"""Writing rows as JSONL, CSV, TSV, plain lines or a small spreadsheet."""

import codecs
import csv
import gzip
import io
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError, in_temporary_folder
from prudent.core.notes import json_line, printable, warn_once
from prudent.core.settings.files import OUTPUT_FORMATS
from prudent.formats.documents import write_whole
from prudent.formats.opening import MAX_LINE
from prudent.formats.records import require_few_containers

_FORMAT_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv", ".txt": "lines"}

_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")

_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
_LONGEST_CELL = 32_767
_WIDEST_COLUMN = 60


@dataclass(frozen=True)
class Layout:
    """How one command's rows are written.

    Attributes:
        columns: For CSV and TSV. "scores.x" reaches into an object; lists and objects are JSON.
    """

    format: str
    columns: tuple[str, ...] = ()
    zipped: bool = False

    def render(self, row: Mapping[str, Any], lines: Sequence[str], *, first: bool) -> bytes:
        """Return the bytes of one row. `lines` stand for the row in plain text."""
        if self.format == "jsonl":
            text = json_line(row)
        elif self.format == "lines":
            text = "".join(f"{_one_line(line)}\n" for line in lines)
        else:
            text = self._table_row(row, first)
        # Half a surrogate pair becomes \ud83d, which in JSON reads back as it was.
        encoded = text.encode("utf-8", "backslashreplace")
        if self.format != "lines":
            _require_readable(text, len(encoded))
        # A gzip file may be a chain of members, so one for each row keeps it resumable.
        return gzip.compress(encoded, 6, mtime=0) if self.zipped else encoded

    def _table_row(self, row: Mapping[str, Any], first: bool) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, dialect="excel-tab" if self.format == "tsv" else "excel")
        if first:
            writer.writerow(self.columns)
        cells = []
        for column in self.columns:
            outer, _, inner = column.partition(".")
            value = row.get(outer)
            cells.append(_cell(value.get(inner) if inner and value else value))
        writer.writerow(cells)
        return buffer.getvalue()


def layout_for(path: Path | None, asked: str | None, columns: Sequence[str] = ()) -> Layout:
    """Return the layout of the format that was asked for, else of the suffix, else JSONL."""
    name = "" if path is None else path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if asked is None and suffix in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"results are written as .jsonl, .csv, .tsv or .txt, not {suffix}")
    chosen = checks.one_of(
        "format", asked or _FORMAT_BY_SUFFIX.get(suffix, "jsonl"), OUTPUT_FORMATS
    )
    return Layout(chosen, tuple(columns), zipped=name.endswith(".gz"))


def unguard(cell: Any) -> Any:
    """Undo the apostrophe that keeps a spreadsheet from running a cell."""
    guarded = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell[1:])
    return cell[1:] if guarded else cell


def require_sheet_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _SHEET_SUFFIXES:
        raise InputError(f"a sheet is written as {', '.join(_SHEET_SUFFIXES)}, so rename {path}")


def write_sheet(path: Path | None, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Write a sheet in the format of the path's suffix, or as CSV to standard output."""
    rows = [[printable(cell) for cell in row] for row in rows]
    suffix = ".csv" if path is None else path.suffix.lower()
    if path is not None and suffix == ".xlsx":
        write_whole(path, [_workbook([columns, *rows])])
        return
    layout = Layout(suffix[1:], tuple(columns))
    lines = [
        layout.render(dict(zip(columns, row, strict=True)), (), first=not place)
        for place, row in enumerate(rows)
    ]
    if path is None:
        sys.stdout.buffer.writelines(lines)
    else:  # without the mark, Excel takes UTF-8 for a local code page
        write_whole(path, [codecs.BOM_UTF8, *lines])


def _require_readable(row: str, size: int) -> None:
    """Refuse a row that is over the limits of what Prudent reads."""
    try:
        if size > MAX_LINE:
            raise InputError(f"the row has {size:,} bytes, and the limit is {MAX_LINE:,}")
        require_few_containers(row)
    except InputError as error:
        raise InputError(
            f"the result is not written, as it could not be read back: {error}; use fewer or "
            "shorter samples"
        ) from error


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else json_line(value)[:-1]
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def _one_line(text: str) -> str:
    joined, breaks = _LINE_BREAK.subn(" ", text)
    if breaks:
        warn_once("line breaks within a text are written as spaces; JSONL and CSV keep them")
    return joined


def _workbook(rows: Sequence[Sequence[str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.freeze_panes = "A2"
    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, texts in enumerate(zip(*rows, strict=True), 1):
        if (longest := max(map(len, texts))) > _LONGEST_CELL:
            raise InputError(f"a text has {longest:,} characters, too many for xlsx; write a .csv")
        sheet.column_dimensions[get_column_letter(column)].width = min(longest + 2, _WIDEST_COLUMN)
        for row, text in enumerate(texts, 1):
            cell = sheet.cell(row, column, text.replace("\ufffe", "").replace("\uffff", ""))
            cell.data_type, cell.alignment = "s", wrapped
    buffer = io.BytesIO()
    try:
        book.save(buffer)
    except Exception as error:  # where lxml is installed, a full disk is an error of its own
        raise InputError(f"cannot build the workbook {in_temporary_folder(error)}") from error
    return buffer.getvalue()
