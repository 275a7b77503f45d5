"""A file of rows with a journal beside it, from which it can be told where a run was cut off.

The journal has a line for each row: its length, checksum, level and first bytes. That line is
written before the row, so the file never holds a byte that the journal does not vouch for.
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
    level: int


class ForeignContentError(Exception):
    """The file holds something that the journal does not know."""


class _Entry(NamedTuple):
    length: int
    checksum: int
    level: int
    head: bytes
    line_length: int


class Ledger:
    def __init__(self, path: Path, journal: Path) -> None:
        self.path = path
        self.journal = journal

    def recover(self) -> Counter[int]:
        """Drop a row that was being written, and count the whole ones by level."""
        levels: Counter[int] = Counter()
        size = journal_size = 0
        broken = None
        with self.path.open("rb") as file:
            for entry in self._entries():
                output = file.read(entry.length)
                if len(output) < entry.length or zlib.crc32(output) != entry.checksum:
                    broken = entry
                    break
                levels[entry.level] += 1
                size += entry.length
                journal_size += entry.line_length
            file.seek(size)
            rest = file.read((broken.length if broken else 0) + (1 << 16))
            at_end = not file.read(1)
        begun = broken and len(rest) < broken.length and broken.head.startswith(rest[:_HEAD_BYTES])
        unfinished_line = size and at_end and b"\n" not in rest
        if rest and not (begun or unfinished_line):
            raise ForeignContentError(f"row {levels.total() + 1:,}")
        self.journal.touch()
        for path, length in ((self.path, size), (self.journal, journal_size)):
            if path.stat().st_size > length:
                os.truncate(path, length)
        return levels

    def rows(self) -> Iterator[Stored]:
        """Of a recovered file."""
        with self.path.open("rb") as file:
            for entry in self._entries():
                yield Stored(file.read(entry.length), entry.level)

    def append(self, rows: Iterable[Stored]) -> None:
        rows = list(rows)
        with self.journal.open("ab") as journal:
            journal.writelines(
                f"{len(out)} {zlib.crc32(out)} {level} {out[:_HEAD_BYTES].hex()}\n".encode()
                for out, level in rows
            )
        with self.path.open("ab") as file:
            file.writelines(row.output for row in rows)

    def _entries(self) -> Iterator[_Entry]:
        if not self.journal.exists():
            return
        with self.journal.open("rb") as journal:
            for line in journal:
                try:
                    length, checksum, level, head = line.decode().split()
                    entry = _Entry(
                        int(length), int(checksum), int(level), bytes.fromhex(head), len(line)
                    )
                except ValueError:
                    return
                if line.endswith(b"\n"):
                    yield entry
