"""Where rows go: a stream, or a file with a journal from which a later run resumes.

The journal has a line for each row: its length, checksum, sample count, first bytes and any figures
kept for a summary. That line is written before the row, so the file never holds a byte that the
journal does not vouch for.

Beside FILE lies a folder .FILE.prudent with the run's settings and FILE's journal. New rows are
appended to FILE. When rows in its middle must be redone, a whole new file is built in that
folder and takes FILE's place at the end, so that nothing in FILE is lost meanwhile.
"""

import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from filelock import FileLock, Timeout

from prudent.core.errors import InputError
from prudent.core.notes import printable
from prudent.core.settings.files import RunOptions
from prudent.formats.documents import copy_access, is_stream, read_document, write_document
from prudent.policy.certificate import as_json, stored_difference

_HEAD_BYTES = 12

_FORMAT_VERSION = 2
_REMEDY = "choose another output, or add `overwrite` to start afresh"


class Stored(NamedTuple):
    """A finished row, as the file and the journal hold it."""

    output: bytes
    sample_count: int
    summary: bytes = b""


class Sink(Protocol):
    """A place that a run writes its rows to."""

    kept: int  # leading rows that are done already

    def earlier(self) -> Iterator[Stored]:
        """Yield the rows of an earlier run, if the file is being rebuilt."""
        ...

    def write(self, rows: Sequence[Stored]) -> None: ...

    def finish(self) -> None: ...

    def summaries(self) -> Iterator[bytes]:
        """Yield the summary of each row that has one. Call this after `finish`."""
        ...


@contextmanager
def open_sink(options: RunOptions, settings: dict[str, Any], sample_count: int) -> Iterator[Sink]:
    """Open the output that the options name, or standard output if they name none."""
    path, overwrite = options.output, options.overwrite
    with ExitStack() as stack:
        if path is None:
            yield StreamSink(sys.stdout.buffer)
        elif is_stream(path):
            yield StreamSink(stack.enter_context(path.open("wb")))
        else:
            path = path.resolve() if path.is_symlink() else path
            folder = _claim(path, stack, overwrite=overwrite)
            sink = FileSink(path, folder)
            sink.start(settings, sample_count, overwrite=overwrite)
            yield sink


class StreamSink:
    kept = 0

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._summaries: list[bytes] = []

    def earlier(self) -> Iterator[Stored]:
        return iter(())

    def write(self, rows: Sequence[Stored]) -> None:
        self._summaries += [row.summary for row in rows if row.summary]
        output = b"".join(row.output for row in rows)
        if self._stream.isatty():  # first wipe the progress bar, which then redraws below
            output = b"\r\x1b[K" + printable(output.decode()).encode()
        self._stream.write(output)
        self._stream.flush()

    def finish(self) -> None:
        """Do nothing, as every row was flushed when it came."""

    def summaries(self) -> Iterator[bytes]:
        return iter(self._summaries)


class FileSink:
    def __init__(self, path: Path, folder: Path) -> None:
        self._path = path
        self._settings = folder / "run.json"
        self._current = JournalledFile(path, folder / "journal")
        self._next = JournalledFile(folder / "next", folder / "next-journal")
        self._target = self._current
        self.kept = 0

    def start(self, settings: dict[str, Any], sample_count: int, *, overwrite: bool) -> None:
        if overwrite or not (self._path.exists() and self._path.stat().st_size):
            for stale in (self._next.journal, self._next.path, self._current.journal):
                stale.unlink(missing_ok=True)
            self._path.write_bytes(b"")
            write_document(self._settings, "run", _FORMAT_VERSION, dict(settings))
            return
        self._require_same(settings)
        try:
            self._adopt_unfinished_rebuild()
            counts = self._current.recover()
        except _ForeignContentError as error:
            raise InputError(
                f"{self._path} was changed from {error} on, after Prudent wrote it; {_REMEDY}"
            ) from error
        if max(counts, default=sample_count) > sample_count:
            raise InputError(
                f"{self._path} has {max(counts)} samples a prompt, and `n` {sample_count} would "
                f"discard some; other commands take `n` to read the first few; or {_REMEDY}"
            )
        if counts.keys() <= {sample_count}:
            self.kept = counts.total()
        else:
            self._next.path.touch()
            copy_access(self._path, self._next.path)
            self._target = self._next

    def earlier(self) -> Iterator[Stored]:
        return self._current.rows() if self._target is self._next else iter(())

    def write(self, rows: Sequence[Stored]) -> None:
        try:
            self._target.append(rows)
        except OSError as error:
            raise InputError(
                f"cannot write {self._path}: {error.strerror}; the same command resumes"
            ) from error

    def finish(self) -> None:
        if self._target is self._next:
            self._swap()

    def summaries(self) -> Iterator[bytes]:
        return (row.summary for row in self._current.rows() if row.summary)

    def _require_same(self, settings: Mapping[str, Any]) -> None:
        before, now = read_document(self._settings, "run", _FORMAT_VERSION), as_json(dict(settings))
        if before.get("input") != now["input"]:
            raise InputError(f"{self._path} was written from another input; {_REMEDY}")
        if change := stored_difference(before, now):
            raise InputError(f"{self._path} was written under other settings: {change}; {_REMEDY}")

    def _adopt_unfinished_rebuild(self) -> None:
        """Complete a stopped rebuild with the old file's other rows, keeping both runs' work."""
        if self._next.path.exists():
            self._current.recover()
            remaining = islice(self._current.rows(), self._next.recover().total(), None)
            while rows := list(islice(remaining, 64)):
                self._next.append(rows)
            self._swap()
        elif self._next.journal.exists():  # cut off between the two renames
            self._next.journal.replace(self._current.journal)

    def _swap(self) -> None:
        with self._next.path.open("ab") as file:
            os.fsync(file.fileno())
        copy_access(self._path, self._next.path)
        self._next.path.replace(self._path)
        self._next.journal.replace(self._current.journal)


class _ForeignContentError(Exception):
    """The file holds something that the journal does not know."""


class _Entry(NamedTuple):
    length: int
    checksum: int
    sample_count: int
    head: bytes
    summary: bytes
    line_length: int


class JournalledFile:
    """An output file together with its journal."""

    def __init__(self, path: Path, journal: Path) -> None:
        self.path = path
        self.journal = journal

    def recover(self) -> Counter[int]:
        """Drop a row that was being written, and count the whole rows by their sample count."""
        counts: Counter[int] = Counter()
        size = journal_size = 0
        broken = None
        with self.path.open("rb") as file:
            for entry in self._entries():
                output = file.read(entry.length)
                if len(output) < entry.length or zlib.crc32(output) != entry.checksum:
                    broken = entry
                    break
                counts[entry.sample_count] += 1
                size += entry.length
                journal_size += entry.line_length
            file.seek(size)
            rest = file.read(broken.length if broken else 1)
        begun = broken and len(rest) < broken.length and broken.head.startswith(rest[:_HEAD_BYTES])
        if rest and (not begun or _is_whole_row(rest, is_first=not size)):
            raise _ForeignContentError(f"row {counts.total() + 1:,}")
        self.journal.touch()
        for path, length in ((self.path, size), (self.journal, journal_size)):
            if path.stat().st_size > length:
                os.truncate(path, length)
        return counts

    def rows(self) -> Iterator[Stored]:
        """Yield the file's rows, up to the first that is torn or changed."""
        with self.path.open("rb") as file:
            for entry in self._entries():
                if zlib.crc32(output := file.read(entry.length)) != entry.checksum:
                    return
                yield Stored(output, entry.sample_count, entry.summary)

    def append(self, rows: Iterable[Stored]) -> None:
        rows = list(rows)
        with self.journal.open("ab") as journal:
            for output, sample_count, summary in rows:
                checks = f"{len(output)} {zlib.crc32(output)} {sample_count}"
                journal.write(f"{checks} {output[:_HEAD_BYTES].hex()} {summary.hex()}\n".encode())
        with self.path.open("ab") as file:
            file.writelines(row.output for row in rows)

    def _entries(self) -> Iterator[_Entry]:
        if not self.journal.exists():
            return
        with self.journal.open("rb") as journal:
            for line in journal:
                try:
                    length, checksum, sample_count, head, *rest = line.decode().split()
                    texts = bytes.fromhex(head), bytes.fromhex("".join(rest))
                    entry = _Entry(int(length), int(checksum), int(sample_count), *texts, len(line))
                except ValueError:
                    return
                if line.endswith(b"\n"):
                    yield entry


def _is_whole_row(text: bytes, *, is_first: bool) -> bool:
    """Return whether a row of JSON or of a table has its end, and so was shortened and not torn."""
    if text.startswith(b'{"id"'):
        return text.endswith(b"}\n")
    may_be_record = not (is_first or text.startswith(b"\x1f\x8b"))  # the first has a header too
    return may_be_record and text.endswith(b"\r\n") and text.count(b'"') % 2 == 0


def run_folder(output: Path) -> Path:
    path = output.resolve() if output.is_symlink() else output
    return path.with_name(f".{path.name}.prudent")


def _claim(path: Path, stack: ExitStack, *, overwrite: bool) -> Path:
    """Lock the output against other runs, and return the folder for its journal."""
    if path.is_dir():
        raise InputError(f"the output {path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    folder = run_folder(path)
    occupied = path.exists() and path.stat().st_size
    if occupied and not overwrite and not (folder / "run.json").exists():
        raise InputError(f"{path} exists and is not from a run that can be resumed; {_REMEDY}")
    folder.mkdir(exist_ok=True)
    try:
        stack.enter_context(FileLock(folder / "lock", timeout=0))
    except Timeout:
        raise InputError(
            f"another run is writing {path}; wait for it, or choose another output"
        ) from None
    return folder
