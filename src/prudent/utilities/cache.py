"""Remembering what a model said about a pair of texts, so that it is asked only once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from prudent.store import Store, key_of
from prudent.utilities.base import Scores

Pair: TypeAlias = tuple[str, str]


class ComparisonCache:
    """Holds the `capacity` most recently used comparisons in memory, and all in `store`.

    It saves after each `pairs_a_call`, so that a killed run loses little.
    """

    def __init__(
        self,
        capacity: int = 100_000,
        store: Store | None = None,
        pairs_a_call: int = 2048,
    ) -> None:
        self._pairs_a_call = pairs_a_call
        self._capacity = capacity
        self._store = store
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._lock = threading.Lock()

    def compare(
        self, signature: str, pairs: Sequence[Pair], model: Callable[[list[Pair]], Scores]
    ) -> Scores:
        """The model's row of numbers for each pair. It sees only the unknown pairs, once each.

        `signature` names the model and every setting that affects its numbers.
        """
        keys = [key_of(signature, *pair) for pair in pairs]
        pair_of = dict(zip(keys, pairs, strict=True))
        with self._lock:
            found = {key: self._recent[key] for key in pair_of if key in self._recent}
            if self._store and len(found) < len(pair_of):
                found |= self._store.get([key for key in pair_of if key not in found])
            unknown = [key for key in pair_of if key not in found]
            for start in range(0, len(unknown), self._pairs_a_call):
                some = unknown[start : start + self._pairs_a_call]
                rows = np.asarray(model([pair_of[key] for key in some]), dtype="<f8")
                fresh = dict(zip(some, (row.tobytes() for row in rows), strict=True))
                found |= fresh
                if self._store:
                    self._store.put(fresh)
            for key, row in found.items():
                self._recent[key] = row
                self._recent.move_to_end(key)
            while len(self._recent) > self._capacity:
                self._recent.popitem(last=False)
        return np.array([np.frombuffer(found[key], dtype="<f8") for key in keys])
