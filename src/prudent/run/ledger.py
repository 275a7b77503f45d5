"""A file of rows with a journal beside it, from which it can be told where a run was cut off.

The journal has a line for each row: its length, checksum, sample count, first bytes and any figures
kept for a summary. That line is written before the row, so the file never holds a byte that the
journal does not vouch for.
"""

import os
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_HEAD_BYTES = 12


class Stored(NamedTuple):
    output: bytes
    sample_count: int
    summary: bytes = b""


class ForeignContentError(Exception):
    """The file holds something that the journal does not know."""


class _Entry(NamedTuple):
    length: int
    checksum: int
    sample_count: int
    head: bytes
    summary: bytes
    line_length: int


class Ledger:
    def __init__(self, path: Path, journal: Path) -> None:
        self.path = path
        self.journal = journal

    def recover(self) -> Counter[int]:
        """Drop a row that was being written, and count the whole ones by their samples."""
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
            raise ForeignContentError(f"row {counts.total() + 1:,}")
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
