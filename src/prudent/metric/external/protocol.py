"""The interface of a large model that scores translations."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.identity import ModelId
from prudent.core.notes import warn_once
from prudent.core.segment import Segment, require_field
from prudent.core.stats import Scores

_ROWS_A_SAVE = 128


class OutsideModel(ABC):
    """A model whose higher scores are better. A metric's folder holds only its name.

    Attributes:
        id: Its name is one that `load_metric` takes.
        reads_reference: None where it reads a row's reference if there is one.
        limit: The tokens that it reads of a row's texts together.
    """

    def __init__(self, id: ModelId, reads_reference: bool | None, limit: int | None) -> None:
        self.id, self.reads_reference, self.limit = id, reads_reference, limit
        self._cache = ComparisonCache(store=default_store(), pairs_a_call=_ROWS_A_SAVE)

    def reading(self, reference: bool) -> Self:
        """Return a copy that always or never reads references, as error bars hold for one way."""
        fixed = copy.copy(self)
        fixed.reads_reference = reference if self.reads_reference is None else self.reads_reference
        return fixed

    def fixed_for(self, segments: Sequence[Segment]) -> Self:
        has_references = any(segment.ref for segment in segments)
        if has_references and self.reads_reference is None:
            require_field(segments, "ref", "give every row one, or none")
        return self.reading(has_references)

    def scores(self, segments: Sequence[Segment]) -> Scores:
        def ask(new: list[Pair]) -> Scores:
            return self._scores([Segment(src, *json.loads(rest)) for src, rest in new])

        rows = [*map(self._as_read, segments)]
        if any(self.are_cut(rows)):
            warn_once(f"{self.id.name} reads {self.limit:,} tokens of a row, and some have more")
        pairs = [(row.src, json.dumps([row.mt, row.ref])) for row in rows]
        return np.array(self._cache.compare(f"metric:{self.id!r}", pairs, ask)).reshape(-1)

    def are_cut(self, segments: Sequence[Segment]) -> list[bool]:
        if self.limit is None:
            return [False] * len(segments)
        return [self._length(self._as_read(segment)) > self.limit for segment in segments]

    def _as_read(self, row: Segment) -> Segment:
        chosen = row.ref or None if self.reads_reference is None else row.ref or ""
        return Segment(row.src, row.mt, None if self.reads_reference is False else chosen)

    def _length(self, row: Segment) -> int:
        """Return the row's length in tokens, before any cut."""
        raise NotImplementedError

    @abstractmethod
    def _scores(self, rows: Sequence[Segment]) -> Scores:
        """Score rows, each of which has a `ref` only if that is to be read."""
