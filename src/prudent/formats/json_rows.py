"""Cutting JSON into records: lines, arrays, whole tables and lm-evaluation-harness logs."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.formats.beliefs import MAX_NESTING
from prudent.formats.columns import (
    bare_name,
    gold_answers,
    holds_several,
    is_texts,
    literal_in,
    match_columns,
    opening_of,
)
from prudent.formats.opening import MAX_LINE, File
from prudent.formats.pairs import pair_in
from prudent.formats.records import Record, errors_at, parse_json, require_few_containers

_PIECE = 1 << 16
_SPACE = re.compile(r"\s*")
_ANSWER = re.compile(r'"answer"\s*:', re.IGNORECASE)
_OPENS_ROW = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])')
_SPANS_LINES = re.compile(r"\s*(\[|\{[ \t]*[\r\n])")


def looks_like_json(file: File) -> bool:
    return bool(_OPENS_ROW.match(file.opening_text))


def consistent_records(file: File, chosen: Mapping[str, str]) -> Iterator[Record]:
    """Yield the records, reading `answer` as the response in all rows if it is so in any."""
    is_systems = _is_answer_the_response(file, chosen)
    for record in json_records(file):
        if is_systems:
            with suppress(InputError):
                row = parse_json(record.content)  # type: ignore[arg-type]
                if isinstance(row, dict) and (name := _answer_as("references", row, chosen)):
                    row = {"response": row.pop(name)} | row
                    record = record._replace(content=json.dumps(row))
        yield record


def objects_in(file: File) -> Iterator[tuple[Record, dict[str, Any]]]:
    """Yield each record with the object that it holds."""
    return ((record, object_in(file, record)) for record in json_records(file))


def object_in(file: File, record: Record) -> dict[str, Any]:
    """Return the object that a record of JSON holds, or refuse the record."""
    try:
        row = parse_json(record.content)  # type: ignore[arg-type]
        return row if isinstance(row, dict) else checks.refuse("a row", "an object", row)
    except InputError as error:
        raise InputError(f"{file.name}, {record.place}: {error}") from error


def first_object(file: File) -> dict[str, Any]:
    """Return the file's first row, or {} if it is unreadable, which a later pass reports."""
    with suppress(InputError):
        return next((row for _, row in objects_in(file)), {})
    return {}


def is_harness_row(row: Mapping[str, Any]) -> bool:
    return {"doc_id", "resps"} <= row.keys() and "samples" not in row


def harness_records(file: File) -> Iterator[Record]:
    """Yield a record for each document in a log of lm-evaluation-harness.

    The harness logs a document again for each filter. A repeat under the same filter comes from
    another run, and its samples are added.
    """
    documents: dict[str, tuple[str, object, dict[str, Any]]] = {}
    for record, logged in objects_in(file):
        with errors_at(file.name, record.place):
            row = _harness_row(logged)
        key = json.dumps([row["id"], row["prompt"]])
        _, own_filter, first = documents.setdefault(key, (record.place, logged.get("filter"), row))
        is_another_run = own_filter == logged.get("filter") and (
            own_filter is not None or first["samples"] != row["samples"]
        )
        if first is not row and is_another_run:
            first["samples"] += row["samples"]
    found = list(documents.values())
    if all(type(row["id"]) is int for _, _, row in found):  # several processes log in turns
        found.sort(key=lambda document: document[2]["id"])
    for number, (place, _, row) in enumerate(found, 1):
        yield Record(number, place, json.dumps(row))


class _JsonStream:
    """Reads one JSON value after another, holding little more than one in memory."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._pieces = file.pieces(_PIECE)
        self._decoder = json.JSONDecoder()
        self._text = ""
        self._at = 0
        self._line = 1

    def rows(self) -> Iterator[tuple[int, str]]:
        while first := self._peek():
            if first == "[":
                yield from self._array()
                continue
            line, text, value = self._value()
            for row in _rows_within(value) or [None]:
                yield line, text if row is None else json.dumps(row)

    def _array(self) -> Iterator[tuple[int, str]]:
        self._advance(self._at + 1)
        while (following := self._peek()) != "]":
            if not following:
                raise self._file.error("the file ends inside its array", self._line)
            yield self._value()[:2]
            if self._peek() == ",":
                self._advance(self._at + 1)
            elif self._peek() not in ("]", ""):
                raise self._file.error("not valid JSON: a comma is missing", self._line)
        self._advance(self._at + 1)

    def _value(self) -> tuple[int, str, object]:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 16 or "Unterminated" in error.msg
                if cut_short and self._read_more():
                    continue
                line = self._line + error.doc.count("\n", self._at, error.pos)
                raise self._file.error(f"not valid JSON: {error.msg}", line) from error
            except (RecursionError, ValueError) as error:
                cause = f"a number is too long, or nesting is over the limit of {MAX_NESTING}"
                raise self._file.error(cause, self._line) from error
            line, text = self._line, self._text[self._at : end]
            self._advance(end)
            return line, text, value

    def _peek(self) -> str:
        """Return the next character that is not a space, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Double what is held, so that a long value is parsed only a few times."""
        held = self._text[self._at :]
        if len(held) > MAX_LINE:
            cause = f"the row is over the limit of {MAX_LINE:,} characters"
            raise self._file.error(cause, self._line)
        more, size = [], 0
        while size < min(max(len(held), _PIECE), MAX_LINE + 1 - len(held)):
            if not (piece := next(self._pieces, "")):
                break
            more.append(piece)
            size += len(piece)
        if more:
            self._text, self._at = held + "".join(more), 0
            try:
                require_few_containers(self._text)
            except InputError as error:
                raise self._file.error(error, self._line) from error
        return bool(more)


def _rows_within(value: object) -> Sequence[object] | None:
    """Return the rows in an object that holds a whole table, or None if it is a single row."""
    if not isinstance(value, dict) or not value:
        return None
    if pair_in(value):
        return None
    parts = list(value.values())
    if name := _main_field(value):
        if holds_several(name) and _are_prompts(value[name]):  # {"questions": [{"question": ...}]}
            return list(value[name])
        if all(isinstance(part, dict) for part in parts):  # pandas' default
            index = list(value[name])
            return _indexed(index, [{n: part.get(i) for n, part in value.items()} for i in index])
        if _are_columns(parts) and _is_column(value, name):
            return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
        return None
    if all(isinstance(part, dict) and _main_field(part) for part in parts):
        return _indexed(list(value), parts)
    names, rows = value.get("columns"), value.get("data")
    if isinstance(rows, list) and _are_columns([names, *rows]):  # orient="split"
        found = [dict(zip(map(str, value["columns"]), row, strict=True)) for row in rows]
        is_indexed = _are_columns([value.get("index"), rows])
        return _indexed(value["index"], found) if is_indexed else found
    lists = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    return lists[0] if len(lists) == 1 else None


def _main_field(row: dict[str, Any]) -> str | None:
    """Return the name of the row's prompt, samples or response, if it has one."""
    columns = match_columns(tuple(row), {}, table=False)
    named = map(columns.found.get, ("prompt", "samples", "response"))
    return next(filter(None, named), columns.numbered.get("samples", [None])[0])


def _are_prompts(part: Any) -> bool:
    first = part[0] if isinstance(part, list) and part else None
    return isinstance(first, dict) and "prompt" in match_columns((*first,), {}, table=False).found


def _are_columns(parts: Sequence[Any]) -> bool:
    return all(isinstance(part, list) for part in parts) and len({*map(len, parts)}) == 1


def _is_column(value: dict[str, Any], name: str) -> bool:
    """Return whether a list is a table's column, and not one row's messages or samples."""
    is_samples = match_columns(tuple(value), {}, table=False).found.get("samples") == name
    return all(isinstance(item, list if is_samples else str | list) for item in value[name])


def _indexed(index: Iterable[Any], rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give ids from the index to rows that lack one, unless the index only counts them."""
    labels = [*map(str, index)]
    if labels == [*map(str, range(len(rows)))]:
        return rows
    return [
        row if "id" in match_columns(tuple(row), {}, table=False).found else {"id": label} | row
        for label, row in zip(labels, rows, strict=True)
    ]


def json_records(file: File) -> Iterator[Record]:
    rows: Iterator[tuple[int, str | bytes]]
    is_one_line = file.suffix not in (".jsonl", ".ndjson") and "\n" not in file.opening_text.strip()
    if file.suffix == ".json" or is_one_line or _SPANS_LINES.match(file.opening_text):
        rows = _JsonStream(file).rows()
    else:
        lines = enumerate(file.lines_to_decode(), 1)
        rows = ((number, line) for number, line in lines if line and not line.isspace())
    return (Record(count, f"line {line}", text) for count, (line, text) in enumerate(rows, 1))


def _is_answer_the_response(file: File, chosen: Mapping[str, str]) -> bool:
    if {"references", "response"} & chosen.keys() or not _ANSWER.search(file.opening_text):
        return False
    size = 0
    with suppress(InputError):
        for record, row in objects_in(file):
            if _answer_as("response", row, chosen):
                return True
            if (size := size + len(record.content)) > len(file.head):
                break
    return False


def _answer_as(field: str, row: dict[str, Any], chosen: Mapping[str, str]) -> str | None:
    """Return the row's own spelling of `answer`, if that column is read as `field`."""
    name = match_columns(tuple(row), chosen, table=False).found.get(field, "")
    return name if bare_name(name) == "answer" else None


def _harness_row(logged: dict[str, Any]) -> dict[str, Any]:
    replies = logged.get("resps")
    if not is_harness_row(logged) or not isinstance(replies, list):
        raise InputError("a row of lm-eval's samples needs a doc_id and a list of resps")
    if len(replies) != 1 or not is_texts(replies[0]):
        raise InputError(
            "its resps are no generated texts, but such as a multiple-choice task's "
            "log-likelihoods; run a generate_until task, with `repeats` for several samples"
        )
    row = {"id": logged["doc_id"], "prompt": _harness_prompt(logged.get("arguments"))}
    row["samples"] = [text.strip() for text in replies[0]]
    target = logged.get("target")
    if isinstance(target, str):  # several are logged as Python prints a list
        several = literal_in(target)
        target = several if is_texts(several) and not opening_of(row) else target.strip() or None
    row["references"] = gold_answers(target, opening_of(row))
    return row | ({"doc": logged["doc"]} if "doc" in logged else {})


def _harness_prompt(arguments: Any) -> Any:
    """Return the first argument of the first request, which is a text or a chat as JSON."""
    for _ in range(2):
        if arguments and isinstance(arguments, dict | list):
            arguments = arguments[min(arguments) if isinstance(arguments, dict) else 0]
    if is_texts(arguments) and len(arguments) == 1:
        arguments = literal_in(arguments[0]) or arguments[0]
    if isinstance(arguments, list) and all(isinstance(turn, dict) for turn in arguments):
        return [{name: turn.get(name) for name in ("role", "content")} for turn in arguments]
    return arguments
