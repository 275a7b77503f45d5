"""Opening any supported file, or several merged, as a source of records."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.files import Input
from prudent.formats import plain
from prudent.formats.batch import batch_records, is_batch_result
from prudent.formats.beliefs import belief_to_row
from prudent.formats.columns import FIELDS
from prudent.formats.json_rows import (
    first_object,
    harness_records,
    is_harness_row,
    object_in,
    objects_in,
)
from prudent.formats.logs import Log, log_in
from prudent.formats.opening import File, opened
from prudent.formats.records import (
    FailedEarlierError,
    Record,
    belief_of,
    errors_at,
    failed_row,
)
from prudent.formats.registry import Decoded, Tabular, format_of
from prudent.formats.tables import raw_rows


class RowSource:
    """An opened input, whose records can be gone through more than once."""

    def __init__(
        self,
        settings: Input,
        file: File,
        beside: plain.Companions,
        others: Sequence["RowSource"] = (),
    ) -> None:
        checks.fields_among("field", settings.columns, FIELDS)
        self.settings = settings
        self.file = file
        self.files = [file, *beside.files, *(other.file for other in others)]
        self._beside, self._source, self._others = beside, beside.source, others
        self._format = format_of(file, settings, has_companions=bool(beside.files))
        self.format = self._format.name

    @cached_property
    def log(self) -> Log | None:
        """The input as a log of replies, or None if it is not one."""
        is_json = self.format in ("jsonl", "json")
        return log_in(self.file, self.settings.after) if is_json else None

    def records(self) -> Iterator[Record]:
        empty, records = True, self._unmerged_records()
        if self._others:
            files = [(self.file.name, records), *((o.file.name, o.records()) for o in self._others)]
            records = _merged_records(files, self.settings.columns, self.settings.n)
        for record in records:
            empty = False
            yield record
        if empty:
            raise self.file.error("it holds no rows")

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's place and its own fields, for input that does not hold beliefs."""
        file, settings = self.file, self.settings
        if self.format == "lines":
            raise file.error("it is plain text, with no columns; give it with -s and -t")
        if isinstance(self._format, Tabular):
            yield from raw_rows(file, self._format.grids(file, settings), settings.columns)
            return
        if isinstance(self._format, Decoded):
            raise file.error(
                f"it is {self.format} output; `prudent decide` picks a text for each id"
            )
        for record in self._numbered():
            yield record.place, object_in(file, record)

    def locate(self, record: Record, cause: object) -> str:
        return f"{self.file.name}, {record.place}: {cause}"

    def _unmerged_records(self) -> Iterator[Record]:
        file, settings = self.file, self.settings
        if self.format == "lines" and settings.lines_are == "samples":
            return plain.block_records(file, settings.n, self._beside)
        has_voters = self._beside.samples or self._beside.logprobs
        if isinstance(self._format, Decoded) and not has_voters:
            return self._format.aligned(file, self._beside)
        if self._beside._replace(source=None).files:
            raise InputError("--samples, --logprobs and --references go with plain text only")
        if self.log is not None:
            return self.log.records()
        if settings.after is not None:
            raise file.error("`after` applies to a log of verdicts, or of requests and responses")
        first = first_object(file) if self.format in ("jsonl", "json") else {}
        if is_batch_result(first):
            return batch_records(file, self._source)
        if self._source is not None:
            if self.format in ("jsonl", "json") and not next(objects_in(file), None):
                return iter(())
            raise InputError("--source goes with plain-text samples or a batch's output only")
        if is_harness_row(first):
            return harness_records(file)
        if settings.sheet is not None and self.format != "xlsx":
            raise InputError("`sheet` goes with an xlsx workbook only")
        return self._numbered()

    def _numbered(self) -> Iterator[Record]:
        """Yield the format's records. A plug-in's rows become JSON, like any other file's."""
        for number, row in enumerate(self._format.records(self.file, self.settings), 1):
            if not isinstance(row, Record):
                row = Record(number, f"row {number}", json.dumps(row))
            yield row


@contextmanager
def reading(settings: Input) -> Iterator[RowSource]:
    with ExitStack() as stack:

        def required(path: str) -> File:
            return stack.enter_context(opened(path, settings.encoding))

        file = required(settings.path)
        paths = (settings.source, settings.samples, settings.logprobs)
        source, samples, logprobs = (None if path is None else required(path) for path in paths)
        beside = plain.Companions(source, samples, logprobs, (*map(required, settings.references),))
        others = [
            RowSource(settings, required(p), plain.Companions(source)) for p in settings.merge
        ]
        yield RowSource(settings, file, beside, others)


def merge(beliefs: Sequence[Belief]) -> Belief:
    """Return the first belief with the samples of all, without their log-probabilities."""
    samples = [sample for belief in beliefs for sample in belief.samples]
    if any(sample.logprob is not None for sample in samples):
        warn_once("log-probabilities from several models do not compare, so merging drops them")
        samples = [replace(sample, logprob=None, token_logprobs=None) for sample in samples]
    candidates = None
    if any(belief.candidates is not None for belief in beliefs):
        candidates = tuple(
            t for b in beliefs for t in (b.texts if b.candidates is None else b.candidates)
        )
    extra = dict(beliefs[0].extra)
    for name in extra:
        lists = [belief.extra.get(name) for belief in beliefs]
        if all(
            isinstance(v, list) and len(v) >= len(b.samples)
            for v, b in zip(lists, beliefs, strict=True)
        ):
            extra[name] = [item for b in beliefs for item in b.extra[name][: len(b.samples)]]
    return replace(
        beliefs[0], samples=tuple(samples), candidates=candidates, origin=None, extra=extra
    )


def _merged_records(
    files: Sequence[tuple[str, Iterator[Record]]], columns: Mapping[str, str], n: int | None
) -> Iterator[Record]:
    """Yield the files' rows merged, with the first `n` samples of each file."""
    names = [name for name, _ in files]
    for number, records in enumerate(zip_longest(*(records for _, records in files)), 1):
        if None in records:
            longer = next(place for place, record in enumerate(records) if record)
            total = number + sum(1 for _ in files[longer][1])
            raise InputError(
                f"{names[records.index(None)]} has {number - 1:,} rows and {names[longer]} has "
                f"{total:,}; files to merge need the same prompts in the same order"
            )
        beliefs: list[Belief] = []
        try:
            for name, record in zip(names, records, strict=True):
                with errors_at(name, record.place):
                    beliefs.append(_pool(record, columns, n, beliefs[:1]))
            yield records[0]._replace(content=belief_to_row(merge(beliefs)))
        except FailedEarlierError as failure:
            yield records[0]._replace(content=failed_row(failure.belief.id, str(failure)))


def _pool(
    record: Record, columns: Mapping[str, str], n: int | None, first: Sequence[Belief]
) -> Belief:
    belief = belief_of(record, columns)
    for other in first:
        if belief.question.strip() and other.question.strip() not in ("", belief.question.strip()):
            raise InputError(
                f"the prompt is {belief.question[:60]!r}, and in the first file "
                f"{other.question[:60]!r}; put the rows in the same order"
            )
    return belief if n is None else belief.first(n)
