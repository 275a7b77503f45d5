"""The comparison cache's file: an SQLite table from digests to numbers. It holds no text."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from prudent.notes import note_once

_KEYS_A_QUERY = 500


class ComparisonStore:
    """Safe to share among processes. A fault costs only time, so it is a note and not an error."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._faults_noted(), self._connect() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                slots = ",".join("?" * len(some))
                query = f"SELECT key, value FROM comparisons WHERE key IN ({slots})"
                found.update(database.execute(query, some))
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        with self._faults_noted(), self._connect() as database, database:
            database.executemany("INSERT OR IGNORE INTO comparisons VALUES (?, ?)", values.items())

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS comparisons (key BLOB PRIMARY KEY, value BLOB) "
                "WITHOUT ROWID"
            )
            yield database

    @contextmanager
    def _faults_noted(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            note_once(
                f"the comparison cache {self._path} cannot be used ({error}), so comparisons "
                "are not kept; delete it, or set PRUDENT_CACHE to another folder"
            )


def default_store() -> ComparisonStore | None:
    """In $PRUDENT_CACHE ("off" for none), else in the user's cache folder."""
    chosen = os.environ.get("PRUDENT_CACHE")
    if chosen == "off":
        return None
    folder = Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "prudent"))
    with suppress(OSError, RuntimeError):  # the store's first use then says that it cannot be used
        folder = folder.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    return ComparisonStore(folder / "comparisons-1.sqlite")
