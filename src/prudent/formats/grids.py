"""Reading the cells of CSV, TSV and Parquet files, whatever their columns mean."""

import csv
import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from prudent.core.errors import InputError, MissingExtraError
from prudent.formats.opening import MAX_LINE, File

Cells: TypeAlias = Iterator[tuple[int, list[Any]]]

_MAX_PARQUET_GROUP_BYTES = 1_000_000_000


class Grid(NamedTuple):
    """One way to read a file as rows of cells, each row with its number."""

    cells: Callable[[], Cells]
    unit: str = "line"
    sheet: str | None = None
    ragged: bool = False  # a row may stop before its last, empty, cells
    hidden: bool = False


class Covered(str):
    """A cell that a merged cell covers, holding the merged cell's text."""

    cell: str
    sideways: bool  # it is not in the merged cell's first column


def delimited_grids(file: File) -> list[Grid]:
    """Return a grid for each separator that the file might use, the likeliest first."""
    separators = "\t,;|" if file.suffix in (".tsv", ".tab") else ",;\t|"
    return [Grid(partial(_delimited, file, separator)) for separator in separators]


def parquet_grid(file: File) -> Grid:
    return Grid(partial(_parquet, file), "row")


def _delimited(file: File, separator: str) -> Cells:
    # Many TSV files know no quoting, and a field may then just begin with a quotation mark.
    literal = separator == "\t" and "\t" in file.opening_text and not _quoting_holds(file)
    return _split(file, separator, csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL)


def _quoting_holds(file: File) -> bool:
    try:
        return all(True for _ in _split(file, "\t", csv.QUOTE_MINIMAL))
    except InputError:
        return False


def _split(file: File, separator: str, quoting: Any) -> Cells:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(
        file.lines(), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for cells in reader:
            yield start, [cell.replace("\r\n", "\n").strip() for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise file.error(f"the row's quotation marks do not pair up ({error})", start) from error


def _parquet(file: File) -> Cells:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise MissingExtraError("reading Parquet", "parquet") from error

    with file.binary() as stream:
        try:
            table = pyarrow.parquet.ParquetFile(stream)
            for group in map(table.metadata.row_group, range(table.num_row_groups)):
                if group.total_byte_size > _MAX_PARQUET_GROUP_BYTES:
                    raise file.error(
                        f"a row group has {group.total_byte_size:,} bytes; the limit is "
                        f"{_MAX_PARQUET_GROUP_BYTES:,}; write it with a smaller row_group_size"
                    )
            yield 0, table.schema_arrow.names
            rows = (row for batch in table.iter_batches(64) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield number, json.loads(json.dumps(list(row.values()), default=_as_text))
        except (pyarrow.ArrowException, OSError, UnicodeError) as error:
            raise file.error(f"not a readable Parquet file ({error})") from error


def _as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
