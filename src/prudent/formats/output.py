"""Result rows as bytes: JSONL, CSV, TSV or plain lines. Users' text stays text in each."""

import csv
import gzip
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.printing import json_line
from prudent.core.settings.files import OUTPUT_FORMATS

_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv", ".txt": "lines"}

_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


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
        """One row; `lines` are what it amounts to as plain text."""
        if self.format == "jsonl":
            text = json_line(row)
        elif self.format == "lines":
            text = "".join(f"{_one_line(line)}\n" for line in lines)
        else:
            text = self._table_row(row, first)
        # Half a surrogate pair becomes \ud83d, which in JSON reads back as it was.
        encoded = text.encode("utf-8", "backslashreplace")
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
    """The format that was asked for, else the one of the extension, else JSONL."""
    name = "" if path is None else path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if asked is None and suffix in (".xlsx", ".xls", ".parquet"):
        raise InputError(f"results are written as .jsonl, .csv, .tsv or .txt, not {suffix}")
    chosen = checks.one_of("format", asked or _BY_SUFFIX.get(suffix, "jsonl"), OUTPUT_FORMATS)
    return Layout(chosen, tuple(columns), zipped=name.endswith(".gz"))


def unguard(cell: Any) -> Any:
    """Undo the apostrophe that keeps a spreadsheet from running a cell."""
    guarded = isinstance(cell, str) and cell.startswith("'") and _FORMULA.match(cell[1:])
    return cell[1:] if guarded else cell


def _cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else json_line(value)[:-1]
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def _one_line(text: str) -> str:
    joined, breaks = _LINE_BREAK.subn(" ", text)
    if breaks:
        warn_once("line breaks within a text are written as spaces; JSONL and CSV keep them")
    return joined
