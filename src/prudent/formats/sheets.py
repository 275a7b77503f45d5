"""Writing a small table for a person to open in a spreadsheet. Every cell stays text."""

import codecs
import io
import sys
from collections.abc import Sequence
from pathlib import Path

from prudent.core.errors import InputError, in_temporary_folder
from prudent.core.printing import printable
from prudent.formats.documents import write_whole
from prudent.formats.output import Layout

_SUFFIXES = (".csv", ".tsv", ".xlsx")
_LONGEST_CELL = 32_767
_WIDEST_COLUMN = 60


def require_sheet_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"a sheet is written as {', '.join(_SUFFIXES)}, so rename {path}")


def write_sheet(path: Path | None, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """By the extension; with no path, CSV on standard output."""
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
