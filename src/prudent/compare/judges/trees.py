"""Boosted trees, stored as JSON and run in NumPy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from prudent.core.stats.arrays import Scores

_ROWS_AT_ONCE = 1024


class Trees:
    """Each tree is complete and laid out as a heap: node n has the children 2n + 1 and 2n + 2."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._names: list[str] = stored["features"]
        self._bias: float = stored["bias"]
        self._depth: int = stored["depth"]
        self._columns, self._bars, self._leaves = (
            np.array([tree[part] for tree in stored["trees"]]) for part in range(3)
        )

    def chances(self, rows: Sequence[Mapping[str, float]]) -> Scores:
        table = np.array([[row[name] for name in self._names] for row in rows], dtype=np.float64)
        logits = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            logits[block] = self._logits(table[block])
        chances: Scores = 1 / (1 + np.exp(-logits))
        return chances

    def _logits(self, table: Scores) -> Scores:
        trees = np.arange(len(self._leaves))
        nodes = np.zeros((len(table), len(trees)), dtype=np.intp)
        for _ in range(self._depth):
            values = np.take_along_axis(table, self._columns[trees, nodes], axis=1)
            nodes = 2 * nodes + 1 + (values > self._bars[trees, nodes])
        logits: Scores = self._bias + self._leaves[trees, nodes - self._bars.shape[1]].sum(1)
        return logits
