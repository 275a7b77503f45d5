"""A cache of what models computed, in memory and on disk. Its files hold no text."""

import hashlib
import os
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import compress, filterfalse
from pathlib import Path
from typing import TypeAlias

import numpy as np

from prudent.core.notes import warn_once
from prudent.core.stats import Scores

MOST_BYTES = 2_000_000_000  # in each file

_KEYS_A_QUERY = 500

Pair: TypeAlias = tuple[str, str]


class Store:
    """A table of bytes in a SQLite file that several processes may share.

    A failure of the file costs only time, so it gives a warning and not an error.
    """

    def __init__(self, path: Path, holds: str = "comparisons") -> None:
        self._path = path
        self._table = holds

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._faults_noted(), self._connect() as database:
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                slots = ",".join("?" * len(some))
                query = f"SELECT key, value FROM {self._table} WHERE key IN ({slots})"
                found.update(database.execute(query, some))
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        with self._faults_noted(), self._connect() as database:
            with database:
                insert = f"INSERT OR IGNORE INTO {self._table} VALUES (?, ?)"
                database.executemany(insert, values.items())
            while self._path.stat().st_size > MOST_BYTES and self._dropped_some(database):
                database.execute("VACUUM")

    def _dropped_some(self, database: sqlite3.Connection) -> bool:
        """Delete a random half of the rows, and return whether any remain.

        Deleting the oldest rows would cost a write for each read.
        """
        with database:
            database.execute(f"DELETE FROM {self._table} WHERE random() & 1")
        return bool(database.execute(f"SELECT 1 FROM {self._table} LIMIT 1").fetchone())

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # Without row ids small values take less room, and large ones far longer to find.
        layout = "WITHOUT ROWID" if self._table == "comparisons" else ""
        with closing(sqlite3.connect(self._path, timeout=30)) as database:
            database.execute(
                f"CREATE TABLE IF NOT EXISTS {self._table} (key BLOB PRIMARY KEY, value BLOB) "
                + layout
            )
            yield database

    @contextmanager
    def _faults_noted(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            warn_once(
                f"the cache {self._path} cannot be used ({error}), so {self._table} "
                "are not kept; delete it, or set PRUDENT_CACHE to another folder"
            )


def default_store(holds: str = "comparisons") -> Store | None:
    """Return the store in $PRUDENT_CACHE or the user's cache folder, or None if it is "off"."""
    chosen = os.environ.get("PRUDENT_CACHE")
    if chosen == "off":
        return None
    folder = Path(chosen or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "prudent"))
    with suppress(OSError, RuntimeError):  # the store's first use then says that it cannot be used
        folder = folder.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    return Store(folder / f"{holds}-1.sqlite", holds)


def key_of(*parts: str) -> bytes:
    # Each part's length goes in too, so that no two splits of the same characters collide.
    framed = "".join(f"{len(part)}:{part}" for part in parts)
    return hashlib.blake2b(framed.encode("utf-8", "surrogatepass"), digest_size=16).digest()


class ComparisonCache:
    """A cache that keeps the `capacity` latest comparisons in memory, and all in `store`.

    It saves after each `pairs_a_call`, so that a killed run loses little.
    """

    def __init__(
        self, capacity: int = 100_000, store: Store | None = None, pairs_a_call: int = 2048
    ) -> None:
        self._pairs_a_call = pairs_a_call
        self._capacity = capacity
        self._store = store
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def compare(
        self, signature: str, pairs: Sequence[Pair], model: Callable[[list[Pair]], Scores]
    ) -> Scores:
        """Return the model's numbers for each pair, asking the model only about unknown pairs.

        `signature` names the model and every setting that affects its numbers.
        """
        keys = [key_of(signature, *pair) for pair in pairs]
        pair_of = dict(zip(keys, pairs, strict=True))
        with self._lock:
            found = {key: self._recent[key] for key in pair_of if key in self._recent}
            if self._store and len(found) < len(pair_of):
                found |= self._store.get([key for key in pair_of if key not in found])
            unknown = [key for key in pair_of if key not in found]
            failed: set[bytes] = set()  # NaN is no verdict, so it is asked again next time
            for start in range(0, len(unknown), self._pairs_a_call):
                some = unknown[start : start + self._pairs_a_call]
                rows = np.asarray(model([pair_of[key] for key in some]), dtype="<f8")
                rows = rows.reshape(len(some), -1)
                found |= zip(some, (row.tobytes() for row in rows), strict=True)
                sound = [*compress(some, np.isfinite(rows).all(1).tolist())]
                failed |= {*some} - {*sound}
                if self._store:
                    self._store.put({key: found[key] for key in sound})
            for key in filterfalse(failed.__contains__, found):
                self._recent[key] = found[key]
                self._recent.move_to_end(key)
            while len(self._recent) > self._capacity:
                self._recent.popitem(last=False)
        return np.array([np.frombuffer(found[key], dtype="<f8") for key in keys])
