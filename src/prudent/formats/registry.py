"""Every input format by name, and telling which one a file is in."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from prudent.core import checks
from prudent.core.checks import Registry
from prudent.core.settings.files import Input
from prudent.formats import grids, plain, workbooks
from prudent.formats.batch import is_batch_result
from prudent.formats.json_rows import consistent_records, first_object, looks_like_json
from prudent.formats.opening import File
from prudent.formats.plain import fairseq_records, is_fairseq, is_n_best, n_best_records
from prudent.formats.records import Record
from prudent.formats.tables import best_table, table_records

if TYPE_CHECKING:
    from prudent.formats.localisation.units import Delivery

DELIVERY_SUFFIXES = {
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "tmx": (".tmx",),
    "po": (".po", ".pot"),
}


@dataclass(frozen=True)
class Format:
    """One kind of file that rows are read from.

    Attributes:
        suffixes: Such as ".csv", in lower case.
        recognises: Whether a file with none of them is of this kind. It is given the `file`
            below, whose `head` is its first bytes and `opening_text` its first text.
        records: From a file and how to read it, to a dict for each row, with fields such as
            `prompt` and `samples`. The file offers `lines()`, `binary()` and `path`.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[File], bool]
    records: Callable[[File, Input], Iterable[dict[str, Any] | Record]]


@dataclass(frozen=True)
class Tabular(Format):
    """A format whose files are grids of cells."""

    grids: Callable[[File, Input], Sequence[grids.Grid]]


@dataclass(frozen=True)
class Decoded(Format):
    """A decoder's output, whose ids are line numbers in the companion files."""

    aligned: Callable[[File, plain.Companions], Iterator[Record]]


def delivery_of(kind: str, file: File, encoding: str | None) -> "Delivery":
    """Read a translation tool's file, importing only the module for its kind."""
    read = getattr(import_module(f"{__package__}.localisation.{kind}"), f"read_{kind}")
    delivery: Delivery = read(file, encoding)
    return delivery


def is_of_kind(kind: str, file: File) -> bool:
    from prudent.formats.localisation import elements, po

    return po.looks_like_po(file) if kind == "po" else elements.root_name(file) == kind


def _delivery_records(kind: str, file: File, how: Input) -> Iterator[Record]:
    for number, unit in enumerate(delivery_of(kind, file, how.encoding).units, 1):
        yield Record(number, f"line {unit.line}", json.dumps(unit.row))


def _decoded(
    name: str,
    recognises: Callable[[File], bool],
    read: Callable[[File, plain.Companions], Iterator[Record]],
) -> Decoded:
    return Decoded(name, (), recognises, lambda file, _: read(file, plain.Companions()), read)


def _table(
    name: str, read: Callable[[File], Sequence[grids.Grid]], *suffixes: str, magic: bytes = b""
) -> Tabular:
    def chosen(file: File, how: Input) -> Sequence[grids.Grid]:
        if how.sheet is None:
            return [grid for grid in read(file) if not grid.hidden] or read(file)
        sheets = {str(grid.sheet): grid for grid in read(file)}
        return [sheets[checks.one_of("sheet", how.sheet, sheets)]]

    def records(file: File, how: Input) -> Iterable[Record]:
        return table_records(file, chosen(file, how), how.columns)

    return Tabular(
        name, suffixes, lambda f: bool(magic) and f.head.startswith(magic), records, chosen
    )


def _json(name: str, *suffixes: str) -> Format:
    return Format(
        name, suffixes, looks_like_json, lambda file, how: consistent_records(file, how.columns)
    )


_BINARY = (
    _table("xlsx", workbooks.workbook_grids, ".xlsx", ".xlsm", magic=b"PK\x03\x04"),
    _table("parquet", lambda file: [grids.parquet_grid(file)], ".parquet", magic=b"PAR1\x15"),
)
_DECODED = (
    _decoded("n-best", is_n_best, n_best_records),
    _decoded("fairseq", is_fairseq, fairseq_records),
)
_BUILT_IN = (
    _json("jsonl", ".jsonl", ".ndjson"),
    _json("json", ".json"),
    _table("csv", grids.delimited_grids, ".csv"),
    _table("tsv", grids.delimited_grids, ".tsv", ".tab"),
    *_BINARY,
    *(
        Format(kind, suffixes, partial(is_of_kind, kind), partial(_delivery_records, kind))
        for kind, suffixes in DELIVERY_SUFFIXES.items()
    ),
    *_DECODED,
    Format("lines", (), lambda _: False, lambda file, _: plain.prompt_records(file)),
)
FORMATS: Registry[Format] = Registry(
    "input format", "prudent.formats", {f.name: f for f in _BUILT_IN}
)


def format_of(file: File, how: Input, *, has_companions: bool) -> Format:
    """Return the file's format. Plug-ins are slow to find, so a built-in suffix skips them."""
    if how.input_format or not file.head:
        return FORMATS[how.input_format or "jsonl"]
    if file.head.startswith(b"\xd0\xcf\x11\xe0"):
        raise file.error("it is an old or password-protected workbook; save it as xlsx or CSV")
    if named := next((found for found in _BUILT_IN if file.suffix in found.suffixes), None):
        return next((found for found in _BINARY if found.recognises(file)), named)
    known = [FORMATS[name] for name in sorted(FORMATS.names(), key=FORMATS.built_in.__contains__)]
    if named := next((found for found in known if file.suffix in found.suffixes), None):
        return named
    if has_companions and not (looks_like_json(file) and is_batch_result(first_object(file))):
        return next((found for found in _DECODED if found.recognises(file)), FORMATS["lines"])
    if told := next((found for found in known if found.recognises(file)), None):
        return told
    table = best_table(grids.delimited_grids(file), how.columns)
    # One word that happens to be a column's name does not make text a table.
    return FORMATS["csv" if table and (table.known_columns > 1 or how.columns) else "lines"]
