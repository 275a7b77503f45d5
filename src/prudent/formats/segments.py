"""Translations to score or learn from: tables, JSON, raw MQM annotations and parallel text."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.segment import NO_SOURCE, Segment
from prudent.core.settings.files import Input, SegmentInput
from prudent.formats import mqm
from prudent.formats.columns import match_names, number_in, require_chosen
from prudent.formats.opening import File, opened
from prudent.formats.reading import Reader, reading
from prudent.formats.tables import list_in

_USUAL_NAMES = {
    "src": ("src", "source", "original"),
    "mt": ("mt", "translation", "target", "hyp", "hypothesis"),
    "ref": ("ref", "reference"),
    "id": ("id", "index"),
    "lp": ("lp", "language_pair"),
    "system": ("system", "sys"),
    "doc": ("doc", "document", "doc_id"),
    "score": ("score", "z_mean", "z_score", "human_score"),
    "scores": ("z_scores", "scores"),
    "base_score": ("base_score",),
}


class SegmentReader:
    """Opened input, whose segments can be gone through more than once."""

    def __init__(self, settings: SegmentInput, tables: Sequence[Reader], texts: Sequence[File]):
        self._settings, self._tables, self._texts = settings, tables, texts

    def __iter__(self) -> Iterator[Segment]:
        if self._texts:
            yield from self._parallel()
        for reader in self._tables:
            rows: Iterator[tuple[str, Mapping[str, Any]]] = reader.rows()
            if (first := next(rows, None)) is None:
                raise reader.file.error("it holds no rows")
            rows = chain([first], rows)
            if mqm.is_annotation(first[1]):
                rows = mqm.scored_rows(reader.file.name, rows)
            for number, (place, row) in enumerate(rows, 1):
                try:
                    yield _segment(row, number, self._settings)
                except InputError as error:
                    raise InputError(f"{reader.file.name}, {place}: {error}") from error

    def _parallel(self) -> Iterator[Segment]:
        source, *others = self._texts
        if not (count := sum(1 for _ in source.lines())):
            raise source.error("it holds no lines")
        for file in others:
            if (found := sum(1 for _ in file.lines())) != count:
                raise file.error(f"it has {found:,} lines, and {source.name} has {count:,}")
        names = self._settings.translations
        short = [Path(name).name for name in names]
        references = others[len(names) :]
        for system, file in zip(
            short if len({*short}) == len(short) else names, others, strict=False
        ):
            lines = zip(*(side.lines() for side in (source, file, *references)), strict=True)
            for number, texts in enumerate(lines, 1):
                named = system if len(names) > 1 else None
                try:
                    yield Segment(*texts, id=number, lp=self._settings.lp, system=named)
                except InputError as error:
                    raise file.error(error, number) from error


@contextmanager
def reading_segments(settings: SegmentInput) -> Iterator[SegmentReader]:
    checks.fields_among("field", settings.columns, _USUAL_NAMES)
    # The header is looked for by the names that beliefs use.
    columns = {"prompt": settings.columns["src"]} if "src" in settings.columns else {}
    how = Input(
        path="",
        input_format=settings.input_format,
        columns=columns,
        encoding=settings.encoding,
        sheet=settings.sheet,
    )
    with ExitStack() as stack:
        tables = [stack.enter_context(reading(replace(how, path=p))) for p in settings.files]
        plain = [] if settings.files else settings.paths
        texts = [stack.enter_context(opened(path, settings.encoding)) for path in plain]
        yield SegmentReader(settings, tables, texts)


def read_segments(
    path: str | os.PathLike[str],
    *,
    lp: str | None = None,
    columns: Mapping[str, str] | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Segment]:
    """The rows of any file that `prudent metric` reads, with people's scores if it has them.

    Args:
        lp: The language pair of the rows that name none.
        columns: Your names for our fields, such as {"mt": "Übersetzung"}.
    """
    settings = SegmentInput(
        files=(os.fspath(path),),
        lp=lp,
        columns=dict(columns or {}),
        input_format=format,
        encoding=encoding,
        sheet=sheet,
    )
    with reading_segments(settings) as reader:
        return list(reader)


def _segment(row: Mapping[str, Any], number: int, settings: SegmentInput) -> Segment:
    found = _matched(tuple(row), tuple(settings.columns.items()))
    values = {name: row[key] for name, key in found.items()}
    values = {name: value for name, value in values.items() if value == value}  # NaN is a gap
    for name in ("src", "mt", "ref", "lp", "system", "doc"):
        value = values.get(name)
        if isinstance(value, int | float):
            values[name] = str(value)
        elif value is None and name in found and name in ("src", "mt", "ref"):
            values[name] = "" if name != "ref" else None
    if isinstance(scores := values.get("scores"), str):
        values["scores"] = list_in(scores, [scores]) if scores else None
    if isinstance(values.get("scores"), list):
        values["scores"] = [*map(number_in, values["scores"])]
    for name in ("score", "base_score"):
        values[name] = number_in(values.get(name))
    values["id"] = number if values.get("id") in (None, "") else values["id"]
    values["lp"] = values.get("lp") or settings.lp
    segment = Segment(**values)
    if settings.labelled and segment.score is None:
        raise InputError("there is no human score; name its column with --column score=NAME")
    if settings.labelled and not segment.src:
        raise InputError(f"the row has {NO_SOURCE}")
    return segment


@lru_cache(maxsize=64)
def _matched(names: tuple[str, ...], chosen: Iterable[tuple[str, str]]) -> dict[str, str]:
    found = match_names(names, dict(chosen), _USUAL_NAMES)
    require_chosen(names, found, dict(chosen))
    for name in ("src", "mt"):
        if name not in found:
            raise InputError(
                f"there is no {name}, only {', '.join(names)[:200]}; "
                f"name yours with --column {name}=NAME"
            )
    return found
