"""Logs of replies: the one that Prudent appends verdicts and labels to, and plain logs of pairs.

Prudent's log has one JSON object on each line. A verdict's line is a stored belief with the reply
and the verdict added. A label's line names an earlier reply by its id.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import json_line, warn_once
from prudent.core.stats import digest
from prudent.formats import beliefs
from prudent.formats.batch import is_batch_result
from prudent.formats.documents import require_known_version
from prudent.formats.json_rows import first_object, json_records
from prudent.formats.opening import MAX_LINE, File
from prudent.formats.pairs import Pair, pair_in, row_of
from prudent.formats.records import Record, errors_at, parse_json

FORMAT_VERSION = 1
VERDICT, LABEL = "logged verdict", "logged label"

_OPENING = b'{"kind": "logged '
_OWN_LINE = re.compile(rb'^\{"kind": ?"logged (verdict|label)"', re.M)
_HEAD = 1 << 16  # bytes
_OWNER_ONLY = 0o600
_NUMBERED = re.compile(r"(.*)#([1-9]\d{0,8})", re.DOTALL)
_LONGEST_WAIT = 30  # seconds


def append(path: Path, kind: str, values: Mapping[str, Any]) -> None:
    """Add one line to a log. Any number of threads and processes may do this at once."""
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    heading = {"kind": kind, "format_version": FORMAT_VERSION, "id": values["id"], "time": time}
    try:
        line = json_line(heading | dict(values) | heading).encode("utf-8", "backslashreplace")
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot write {path}: a field is not JSON ({error})") from error
    if len(line) > MAX_LINE:
        raise InputError(f"cannot write {path}: the line is over the limit of {MAX_LINE:,} bytes")
    with appending(path) as file:
        file.write(line)


@contextmanager
def appending(path: Path) -> Iterator[IO[bytes]]:
    """Lock a log, create it if need be, and yield it ready for a new line."""
    from filelock import FileLock

    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"cannot write the log {path}: name a file in a folder that exists")
    lock = FileLock(f"{path.resolve()}.lock", _LONGEST_WAIT, _OWNER_ONLY)
    try:
        with (
            lock.acquire(poll_interval=0.002),
            open(path, "a+b", opener=partial(os.open, mode=_OWNER_ONLY)) as file,
        ):
            file.seek(0)
            if not (head := file.read(_HEAD)):
                path.chmod(_OWNER_ONLY)
            elif not (_OWN_LINE.search(head) or _OPENING.startswith(head[: len(_OPENING)].strip())):
                raise InputError(
                    f"{path} is not a log that Prudent wrote, so nothing is added to it; name a "
                    "new file"
                )
            else:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a crash tore the last line, which must end here
                    file.write(b"\n")
            yield file
    except OSError as error:
        raise InputError(f"cannot write the log {path}: {error.strerror or error}") from error


def append_label(path: Path, name: str, correct: bool, *, offered: bool) -> None:
    """Add a label for the reply with this id, and refuse an id that the log does not hold."""
    file = File(str(path), path, "utf-8")
    if not _OWN_LINE.search(file.head) and file.head:
        raise file.error("Prudent did not write this log; mark its replies with `prudent label`")
    identity, occurrence = name, None
    if not (count := _count_of(file, name)) and (numbered := _NUMBERED.fullmatch(name)):
        identity, occurrence = numbered[1], int(numbered[2])
        count = _count_of(file, identity)
    if count < (occurrence or 1):
        raise UnknownReplyError(f"the log has no reply with the id {name[:100]!r}")
    if offered and occurrence is None and count > 1:
        raise InputError(
            f"{count:,} replies have the id {name[:100]!r}; add the number that it was offered "
            f"with, as in '{name[:100]}#1'"
        )
    label = {"id": identity, "occurrence": occurrence or count}
    append(path, LABEL, label | {"correct": correct, "offered": offered})


class UnknownReplyError(InputError):
    """A label names a reply that is not in the log."""


class LoggedReply(NamedTuple):
    """Where a reply stands in a log. `occurrence` counts the replies with its id, from 1."""

    number: int
    id: str
    occurrence: int

    @property
    def ticket(self) -> str:
        """A random digest that fixes the reply's turn for labelling, however the log grows."""
        return digest("log", self.id, str(self.occurrence))


class Log:
    """The replies that a log held when it was opened. Lines that arrive later are not read.

    Attributes:
        replies: Those that `records` yields. A study narrows them to its sample.
        labels: By ticket, the labels of replies that were offered for labelling.
        feedback: By ticket, the labels that nobody asked for.
        has_chosen: Whether Prudent chose any of the replies from among their samples.
    """

    def __init__(self, file: File, *, is_own: bool, after: str | None = None) -> None:
        self.file, self.is_own, self.has_chosen = file, is_own, False
        self.replies: list[LoggedReply] = []
        self.labels: dict[str, bool] = {}
        self.feedback: dict[str, bool] = {}
        self._counts = Counter[str]()
        self._continued = Counter[str]()
        self._left_out: dict[str, list[str]] = {}
        self._last_line = 0
        seen: set[object] = set()
        for record, row in self._rows():
            self._last_line = record.number
            with errors_at(file.name, record.place):
                if row is None:
                    self._leave_out(record, "the line is incomplete, as after a crash")
                elif is_own:
                    self._index_own(record, row)
                else:
                    self._index_pair(record, row, seen)
        for cause, (first, *more) in self._left_out.items():
            others = f", and so are {len(more):,} more like it" * bool(more)
            warn_once(f"{file.name}, {first}: {cause}, so it is left out{others}")
        if after is not None:
            names = [*map(self.name_of, self.replies)]
            if after not in names:
                raise file.error(f"`after` names {after[:100]!r}, and no reply has that id")
            del self.replies[: names.index(after) + 1]

    def name_of(self, reply: LoggedReply) -> str:
        """Return a reply's id, with a number if the provider gave that id to several."""
        return reply.id if self._counts[reply.id] == 1 else f"{reply.id}#{reply.occurrence}"

    def records(self) -> Iterator[Record]:
        wanted = {reply.number: reply for reply in self.replies}
        chats: dict[object, list[Any]] = {}
        count = 0
        for record, given in islice(self._rows(), self._last_line):
            reply = wanted.get(record.number)
            if given is None or not (reply or self._continued):
                continue
            with errors_at(self.file.name, record.place):
                row = _own_row(given) if self.is_own else self._pair_row(given, chats)
            if reply is not None:
                found = {"correct": self.labels, "feedback": self.feedback}
                row |= {n: own[reply.ticket] for n, own in found.items() if reply.ticket in own}
                count += 1
                yield Record(count, record.place, json.dumps(row | {"id": self.name_of(reply)}))

    def _rows(self) -> Iterator[tuple[Record, dict[str, Any] | None]]:
        """Yield each line's object, or None for a line that a crash cut short."""
        for record in _lines(self.file) if self.is_own else json_records(self.file):
            text = record.content
            assert not isinstance(text, dict)
            with errors_at(self.file.name, record.place):
                try:
                    row = parse_json(text)
                except InputError:
                    if not self.is_own and text[-1:] in ("\n", b"\n"):
                        raise
                    row = None
                if not isinstance(row, dict | None):
                    checks.refuse("a row", "an object", row)
            yield record, row

    def _index_own(self, record: Record, row: dict[str, Any]) -> None:
        kind = checks.one_of("kind of line", row.get("kind"), (VERDICT, LABEL))
        require_known_version("log", row.get("format_version"), FORMAT_VERSION)
        identity = checks.text("id", row.get("id"))
        if kind == VERDICT:
            self.has_chosen |= bool(row.get("chosen"))
            self._add(record, identity)
            return
        occurrence = checks.whole("occurrence", row.get("occurrence"), 1)
        if occurrence > self._counts[identity]:
            self._leave_out(record, "the label is for no reply in this file")
        else:
            own = self.labels if checks.flag("offered", row.get("offered")) else self.feedback
            ticket = LoggedReply(0, identity, occurrence).ticket
            own[ticket] = checks.flag("correct", row.get("correct"))

    def _index_pair(self, record: Record, row: dict[str, Any], seen: set[object]) -> None:
        pair = _pair(row)
        previous = pair.request.get("previous_response_id")
        if pair.response is None:
            self._leave_out(record, "the request failed")
        elif previous and str(previous) not in seen:
            self._leave_out(record, "the request goes on from a response that the log lacks")
        else:
            self._continued.update([str(previous)] if previous else ())
            seen.add(_response_id(pair))
            self._add(record, str(record.number if pair.id is None else pair.id))

    def _pair_row(self, given: dict[str, Any], chats: dict[object, list[Any]]) -> dict[str, Any]:
        """Return a pair's row, with the earlier turns that a Responses request only names."""
        pair = _pair(given)
        previous = pair.request.get("previous_response_id")
        if pair.response is None or (previous and str(previous) not in chats):
            return {}
        row = row_of(pair, chats[str(previous)] if previous else [])
        if (identity := _response_id(pair)) in self._continued:
            reply = row["reply"]
            said = {"content": reply.get("text"), "tool_calls": reply.get("tool_calls")}
            turns = row["prompt"][bool(pair.request.get("instructions")) :]  # those do not carry on
            chats[identity] = [*turns, {"role": "assistant", **said}]
        return row

    def _add(self, record: Record, identity: str) -> None:
        self._counts[identity] += 1
        self.replies.append(LoggedReply(record.number, identity, self._counts[identity]))

    def _leave_out(self, record: Record, cause: str) -> None:
        self._left_out.setdefault(cause, []).append(record.place)


def log_in(file: File, after: str | None) -> Log | None:
    """Return the file as a log, or None if it is neither Prudent's own nor one of pairs."""
    is_own = bool(_OWN_LINE.search(file.head[:_HEAD]))
    if is_own or (not is_batch_result(first := first_object(file)) and pair_in(first)):
        return Log(file, is_own=is_own, after=after)
    return None


def _lines(file: File) -> Iterator[Record]:
    with file.binary() as stream:
        lines = (pair for pair in enumerate(stream, 1) if not pair[1].isspace())
        for number, (place, line) in enumerate(lines, 1):
            yield Record(number, f"line {place}", line)


def _count_of(file: File, identity: str) -> int:
    """Count the replies with this id, parsing only the lines that mention it."""
    written, count = json_line(identity).strip().encode("utf-8", "backslashreplace"), 0
    with file.binary() as stream:
        for line in (line for line in stream if written in line):
            try:
                row = parse_json(line)
                count += (row["kind"], row["id"]) == (VERDICT, identity)
            except (InputError, KeyError, TypeError):
                continue
    return count


def _own_row(line: dict[str, Any]) -> dict[str, Any]:
    row = {name: value for name, value in line.items() if name not in ("kind", "extra")}
    metadata = extra if isinstance(extra := line.get("extra"), dict) else {}
    row["extra"] = {n: v for n, v in metadata.items() if n not in {*row, "feedback"}}
    return row | {"format_version": beliefs.FORMAT_VERSION}


def _pair(row: dict[str, Any]) -> Pair:
    if (pair := pair_in(row)) is None:
        raise InputError("the first row holds a request and its response, and this one does not")
    return pair


def _response_id(pair: Pair) -> str | None:
    return str(pair.response.get("id")) if isinstance(pair.response, dict) else None
