"""Reading translations to score or learn from, with any scores, MQM errors or verdicts."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.segment import NO_SOURCE, Segment, language_pair, locales_in
from prudent.core.settings.files import Input, SegmentInput
from prudent.formats.columns import match_names, number_in, plain_name, require_chosen, truth_in
from prudent.formats.localisation.units import FAULT, is_key
from prudent.formats.opening import File, opened
from prudent.formats.reading import RowSource, reading
from prudent.formats.records import errors_at
from prudent.formats.registry import DELIVERY_SUFFIXES, delivery_of, is_of_kind
from prudent.formats.tables import list_in

_MQM_COLUMNS = {"system", "rater", "source", "target", "category", "severity"}
_MQM_WEIGHTS = {"major": 5.0, "minor": 1.0, "neutral": 0.0, "no_error": 0.0}
_SPAN_MARK = re.compile("</?v>")

_VERDICT_COLUMNS = {"id": ["id"], "correct": ["correct", "ok"], "bad": ["bad"], "score": ["score"]}
_VERDICT_WORDS = dict.fromkeys(("ok", "good", "pass"), True)
_VERDICT_WORDS |= dict.fromkeys(("bad", "fail", "error"), False)

_SEGMENT_COLUMNS = {
    "src": ("src", "source", "original"),
    "mt": ("mt", "translation", "target", "hyp", "hypothesis"),
    "ref": ("ref", "reference"),
    "refs": ("refs", "references"),
    "id": ("id", "index"),
    "lp": ("lp", "language_pair"),
    "system": ("system", "sys"),
    "doc": ("doc", "document", "doc_id"),
    "score": ("score", "z_mean", "z_score", "human_score"),
    "scores": ("z_scores", "scores"),
    "base_score": ("base_score",),
}
_NUMBERED_REFERENCE = re.compile(r"(?:ref|reference)_?\d{1,2}")


class SegmentReader:
    """Opened input, whose segments can be gone through more than once."""

    def __init__(self, settings: SegmentInput, tables: Sequence[RowSource], texts: Sequence[File]):
        self._settings, self._tables, self._texts = settings, tables, texts

    def __iter__(self) -> Iterator[Segment]:
        if self._texts:
            yield from self._parallel()
        for reader in self._tables:
            if reader.format == "lines":
                _refuse_markup(reader.file)
            rows: Iterator[tuple[str, Mapping[str, Any]]] = reader.rows()
            if (first := next(rows, None)) is None:
                raise reader.file.error("it holds no rows")
            rows = chain([first], rows)
            if reader.format == "po":
                rows = self._with_sources(reader.file, list(rows))
            if _is_mqm_error(first[1]):
                rows = _mqm_segments(reader.file.name, rows)
            for number, (place, row) in enumerate(rows, 1):
                try:
                    yield _segment(row, number, self._settings)
                except InputError as error:
                    raise InputError(f"{reader.file.name}, {place}: {error}") from error

    def is_copied_to(self, output: Path | None, format: str | None) -> bool:
        """Return whether the output's name asks for a copy of the delivery with notes."""
        name = output.name.lower() if output and not format else ""
        suffix = Path(name.removesuffix(".gz")).suffix
        kind = next(
            (kind for kind, suffixes in DELIVERY_SUFFIXES.items() if suffix in suffixes), None
        )
        kinds = [reader.format for reader in self._tables]
        if suffix == ".xml" and kinds in (["xliff"], ["tmx"]):
            return True
        if kind and kinds != [kind]:
            raise InputError(
                f"{output} would be a copy of one {kind.upper()} file with notes, and the input is "
                "not one; write .jsonl, .csv or .tsv"
            )
        return kind is not None

    def annotated(self, notes: Sequence[Sequence[str]]) -> bytes:
        """Return the delivery, in which each segment that has notes is marked for review."""
        [reader] = self._tables
        return delivery_of(reader.format, reader.file, self._settings.encoding).annotated(notes)

    def _with_sources(
        self, file: File, rows: list[tuple[str, Mapping[str, Any]]]
    ) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Put the texts of the source language's catalogue in place of msgids that are keys."""
        if (path := self._settings.source) is None:
            keys = [row["src"] for _, row in rows if is_key(row["src"]) and row["src"] != row["mt"]]
            if len(keys) > max(len(rows) / 2, 1):
                raise file.error(
                    f"its msgids look like keys, such as '{keys[0][:60]}', and not like source "
                    "text; give the PO file of the source language with `source`"
                )
            yield from rows
            return
        with opened(path, self._settings.encoding) as given:
            if not is_of_kind("po", given):
                raise given.error("with a PO file, `source` must be that of the source language")
            units = delivery_of("po", given, self._settings.encoding).units
        # Where a key serves as its own plural, the last form counts.
        texts = {_entry_of(unit.row): unit.row for unit in units if unit.row["mt"]}
        for place, row in rows:
            if (source := texts.get(_entry_of(row))) is None:
                raise InputError(
                    f"{file.name}, {place}: {path} has no text for '{row['src'][:60]}'"
                )
            home, abroad = (locales_in(r.get("lp") or r.get("usual_lp")) for r in (source, row))
            named = {"usual_lp": f"{home[1]}>{abroad[1]}"} if home and abroad else {}
            yield place, {**row, "src": source["mt"], **named}

    def _parallel(self) -> Iterator[Segment]:
        for file in self._texts:
            _refuse_markup(file)
        source, *others = self._texts
        if not (count := sum(1 for _ in source.lines())):
            raise source.error("it holds no lines")
        for file in others:
            if (found := sum(1 for _ in file.lines())) != count:
                raise file.error(f"it has {found:,} lines, and {source.name} has {count:,}")
        names = self._settings.translations
        short = [Path(name).name for name in names]
        references = others[len(names) :]
        systems = short if len({*short}) == len(short) else names
        for system, file in zip(systems, others, strict=False):
            lines = zip(*(side.lines() for side in (source, file, *references)), strict=True)
            for number, (src, mt, *refs) in enumerate(lines, 1):
                named = system if len(names) > 1 else None
                try:
                    ref, lp = refs[0] if refs else None, self._settings.lp
                    yield Segment(src, mt, ref, refs=(*refs,), id=number, lp=lp, system=named)
                except InputError as error:
                    raise file.error(error, number) from error


@contextmanager
def reading_segments(settings: SegmentInput) -> Iterator[SegmentReader]:
    checks.fields_among("field", settings.columns, _SEGMENT_COLUMNS)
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
        if settings.source and any(table.format != "po" for table in tables):
            raise InputError("give FILE, or plain text with -s and -t, but not both")
        plain = [] if settings.files else settings.paths
        texts = [stack.enter_context(opened(path, settings.encoding)) for path in plain]
        yield SegmentReader(settings, tables, texts)


def read_segments(
    path: str | os.PathLike[str],
    *,
    lp: str | None = None,
    source: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Segment]:
    """Return the rows of any file that `prudent metric` reads, with any human scores.

    Args:
        lp: The language pair of the rows that name none.
        source: For a PO file whose msgids are keys, the PO file of the source language.
        columns: Your names for our fields, such as {"mt": "Übersetzung"}.
    """
    settings = SegmentInput(
        files=(os.fspath(path),),
        lp=lp,
        source=None if source is None else os.fspath(source),
        columns=dict(columns or {}),
        input_format=format,
        encoding=encoding,
        sheet=sheet,
    )
    with reading_segments(settings) as reader:
        return list(reader)


def verdict_in(row: Mapping[str, Any], label: str | None) -> bool | None:
    """Return whether the row's translation is labelled right, or None if it has no label."""
    found = match_names(tuple(row), {"correct": label} if label else {}, _VERDICT_COLUMNS)
    name = found.get("correct") or found.get("bad")
    if name is None or (value := row[name]) in (None, "") or value != value:
        return None
    if (said := _VERDICT_WORDS.get(str(value).strip().lower())) is not None:
        return said
    if (truth := truth_in(value)) is None:
        checks.refuse(name, "true, false or empty", value)
    return truth != (name.strip().lower() == "bad")


def read_verdicts(path: str, label: str | None) -> dict[str, dict[str, Any]]:
    """Return the fields `correct` and `score` for each id in a file of labels."""
    verdicts = {}
    with reading(Input(path=path)) as reader:
        for place, row in reader.rows():
            found = match_names(tuple(row), {}, _VERDICT_COLUMNS)
            with errors_at(reader.file.name, place):
                if "id" not in found:
                    raise InputError("there is no id, by which a label finds its row")
                score = number_in(row[found["score"]]) if "score" in found else None
                score = None if score is None else checks.number("score", score)
                correct = verdict_in(row, label)
                verdicts[str(row[found["id"]])] = {"correct": correct, "score": score}
    return verdicts


def _entry_of(row: Mapping[str, Any]) -> tuple[str, str]:
    """Return a PO row's entry and its msgid or msgid_plural, which are alike in every language."""
    return re.sub(r"\[\d\]\Z", "", row["id"]), row["src"]


def _is_mqm_error(row: Mapping[str, Any]) -> bool:
    """Return whether the row is one error in a raw MQM file."""
    return {plain_name(name) for name in row} >= _MQM_COLUMNS


def _mqm_segments(
    name: str, rows: Iterable[tuple[str, Mapping[str, Any]]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Join MQM errors into segments. A rater's score is minus the sum of their weights."""
    found: dict[tuple[str, ...], tuple[str, dict[str, Any], Counter[str]]] = {}
    for place, cells in rows:
        row = {plain_name(key): "" if cell is None else str(cell) for key, cell in cells.items()}
        src, mt = (_SPAN_MARK.sub("", row[side]) for side in ("source", "target"))
        where = (row.get("doc", ""), row.get("seg_id") or row.get("globalsegid") or src)
        texts = {"src": src, "mt": mt, "system": row["system"], "doc": row.get("doc")}
        _, _, raters = found.setdefault((row["system"], *where), (place, texts, Counter()))
        with errors_at(name, place):
            raters[row["rater"]] -= _mqm_weight(
                row["category"].lower(), plain_name(row["severity"])
            )  # type: ignore[assignment]
    for place, texts, raters in found.values():
        yield place, texts | {"scores": [round(score, 6) for score in raters.values()]}


def _mqm_weight(category: str, severity: str) -> float:
    if category.startswith("non-translation"):
        return 25.0
    if (severity, category) == ("minor", "fluency/punctuation"):
        return 0.1
    return _MQM_WEIGHTS[checks.one_of("MQM severity", severity, _MQM_WEIGHTS)]


def _refuse_markup(file: File) -> None:
    """Refuse a markup file that was given as plain text, as its tags would be scored."""
    if kind := next((kind for kind in DELIVERY_SUFFIXES if is_of_kind(kind, file)), None):
        raise file.error(f"it is {kind.upper()}, which holds both sides; give it alone, as FILE")
    if file.suffix == ".tbx" or re.search(r"<(?:martif|tbx)\s", file.opening_text[:500]):
        raise file.error("it is a TBX glossary; give it with --glossary")
    if file.opening_text.startswith("<?xml"):
        raise file.error("it is XML, but not XLIFF or TMX; export it as one of those")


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
    own = values.get("lp")
    if settings.lp and own and language_pair(str(own)) != language_pair(settings.lp):
        warn_once(f"`lp` is {settings.lp}, but rows that name another pair keep their own")
    values["lp"] = values.get("lp") or settings.lp or row.get("usual_lp")
    values["refs"] = _references(row, values.get("refs"), "ref" in settings.columns)
    values["plural_for"], values["fault"] = row.get("plural_for"), row.get(FAULT)
    if settings.verdicts:
        values["correct"] = verdict_in(row, settings.label)
    segment = Segment(**values)
    if settings.labelled and segment.score is None:
        raise InputError("there is no human score; name its column with --column score=NAME")
    if settings.labelled and not segment.src:
        raise InputError(f"the row has {NO_SOURCE}")
    return segment


def _references(row: Mapping[str, Any], listed: Any, is_chosen: bool) -> list[str] | None:
    """Return the references in a list or in numbered columns, unless the user chose one."""
    if is_chosen:
        return None
    if isinstance(listed, str):
        listed = list_in(listed, [listed])
    numbered = (row[name] for name in _numbered_references(tuple(row)))
    cells = [*(listed if isinstance(listed, list) else []), *numbered]
    return [str(cell) for cell in cells if isinstance(cell, str | int | float) and cell == cell]


@lru_cache(maxsize=64)
def _numbered_references(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _NUMBERED_REFERENCE.fullmatch(plain_name(name))]


@lru_cache(maxsize=64)
def _matched(names: tuple[str, ...], chosen: Iterable[tuple[str, str]]) -> dict[str, str]:
    found = match_names(names, dict(chosen), _SEGMENT_COLUMNS)
    require_chosen(names, found, dict(chosen))
    for name in ("src", "mt"):
        if name not in found:
            raise InputError(
                f"there is no {name}, only {', '.join(names)[:200]}; "
                f"name yours with --column {name}=NAME"
            )
    return found
