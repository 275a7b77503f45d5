"""The one way in: from any supported file to records."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.sampling import MAX_SAMPLES
from prudent.formats import grids, plain
from prudent.formats.batch import batch_records, is_batch_output
from prudent.formats.columns import FIELDS
from prudent.formats.json_rows import json_records, looks_like_json
from prudent.formats.merging import merged_records
from prudent.formats.opening import File, opened
from prudent.formats.records import Record, parse_json
from prudent.formats.tables import best_table, raw_rows, table_records

INPUT_FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "parquet", "lines")
_BY_SUFFIX = {f".{name}": name for name in INPUT_FORMATS} | {".ndjson": "jsonl", ".tab": "tsv"}


@dataclass(frozen=True, kw_only=True)
class Input:
    """A file, and how to read it.

    Attributes:
        path: "-" is standard input.
        format: One of `INPUT_FORMATS`; by default told from the content and the extension.
        columns: Our field -> the user's name for it.
        source: The prompts of plain-text samples, or the requests of a batch's output.
        samples: With `logprobs` and `references`, more files beside plain text: see `Companions`.
        merge: Files whose samples join this one's, row by row.
        lines_are: What the lines of plain text hold; then `n` of them make one prompt's samples.
    """

    path: str
    format: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    sheet: str | None = None
    source: str | None = None
    samples: str | None = None
    logprobs: str | None = None
    references: tuple[str, ...] = ()
    merge: tuple[str, ...] = ()
    lines_are: Literal["prompts", "samples"] = "prompts"
    n: int | None = None

    def __post_init__(self) -> None:
        if self.format is not None:
            checks.one_of("input format", self.format, INPUT_FORMATS)
        checks.fields_among("field", self.columns, FIELDS)
        if self.merge and self.samples is not None:
            raise InputError("--merge and --samples do not go together; join the files first")
        if self.n is not None:
            checks.whole("n (samples a prompt)", self.n, 1, MAX_SAMPLES)


class Reader:
    """An opened input, whose records can be gone through more than once."""

    def __init__(
        self, settings: Input, file: File, beside: plain.Companions, others: Sequence["Reader"] = ()
    ) -> None:
        self.settings = settings
        self.file = file
        self.files = [file, *beside.files, *(other.file for other in others)]
        self._beside, self._source, self._others = beside, beside.source, others
        self.format = settings.format or self._detect()

    def records(self) -> Iterator[Record]:
        empty, records = True, self._cut()
        if self._others:
            files = [(self.file.name, records), *((o.file.name, o.records()) for o in self._others)]
            records = merged_records(files, self.settings.columns, self.settings.n)
        for record in records:
            empty = False
            yield record
        if empty:
            raise self.file.error("it holds no rows")

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each row's place and its own fields, for input that does not hold beliefs."""
        if self.format == "lines":
            raise self.file.error("it is plain text, with no columns; give it with -s and -t")
        if self.format not in ("jsonl", "json"):
            yield from raw_rows(self.file, self._grids(), self.settings.columns)
            return
        for record in json_records(self.file):
            try:
                row = parse_json(record.content)  # type: ignore[arg-type]
                if not isinstance(row, dict):
                    checks.refuse("a row", "an object", row)
            except InputError as error:
                raise InputError(self.locate(record, error)) from error
            yield record.place, row

    def locate(self, record: Record, cause: object) -> str:
        return f"{self.file.name}, {record.place}: {cause}"

    def _cut(self) -> Iterator[Record]:
        file, settings = self.file, self.settings
        if self.format == "lines" and settings.lines_are == "samples":
            return plain.block_records(file, settings.n, self._beside)
        if self._beside._replace(source=None).files:
            raise InputError("--samples, --logprobs and --references go with plain text only")
        if self.format in ("jsonl", "json") and is_batch_output(file):
            return batch_records(file, self._source)
        if self._source is not None:
            raise InputError("--source goes with plain-text samples or a batch's output only")
        if settings.sheet is not None and self.format != "xlsx":
            raise InputError("--sheet goes with an xlsx workbook only")
        if self.format == "lines":
            return plain.prompt_records(file)
        if self.format in ("jsonl", "json"):
            return json_records(file)
        return table_records(file, self._grids(), settings.columns)

    def _grids(self) -> list[grids.Grid]:
        if self.format == "parquet":
            return [grids.parquet_grid(self.file)]
        if self.format != "xlsx":
            return grids.delimited_grids(self.file)
        sheets = {str(grid.sheet): grid for grid in grids.workbook_grids(self.file)}
        if self.settings.sheet is None:
            return list(sheets.values())
        return [sheets[checks.one_of("sheet", self.settings.sheet, sheets)]]

    def _detect(self) -> str:
        file = self.file
        if not file.head:
            return "jsonl"
        if file.head.startswith(b"PK\x03\x04"):
            return "xlsx"
        if file.head.startswith(b"PAR1\x15"):
            return "parquet"
        if file.head.startswith(b"\xd0\xcf\x11\xe0"):
            raise file.error("it is an old or password-protected workbook; save it as xlsx or CSV")
        if file.suffix in _BY_SUFFIX:
            return _BY_SUFFIX[file.suffix]
        if self._beside.files and not is_batch_output(file):
            return "lines"
        if looks_like_json(file):
            return "jsonl"
        table = best_table(grids.delimited_grids(file), self.settings.columns)
        # One word that happens to be a column's name does not make text a table.
        return "csv" if table and (table.known_columns > 1 or self.settings.columns) else "lines"


@contextmanager
def reading(settings: Input) -> Iterator[Reader]:
    with ExitStack() as stack:

        def required(path: str) -> File:
            return stack.enter_context(opened(path, settings.encoding))

        file = required(settings.path)
        paths = (settings.source, settings.samples, settings.logprobs)
        source, samples, logprobs = (None if path is None else required(path) for path in paths)
        beside = plain.Companions(source, samples, logprobs, (*map(required, settings.references),))
        others = [Reader(settings, required(p), plain.Companions(source)) for p in settings.merge]
        yield Reader(settings, file, beside, others)
