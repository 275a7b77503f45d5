"""A frozen `LayerEncoder` on ONNX Runtime, which scores with no torch."""

import json
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from prudent.core.cache import Pair
from prudent.core.stats.arrays import Scores
from prudent.metric.alignment import ALIGNMENT_COUNT, aligned_layers, alignment_cues, in_groups
from prudent.models.local.decoding import Floats
from prudent.models.local.recent import Recent
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.encoders import TextEncoder, unit
from prudent.review.stretches import unmatched_runs

_MOST_PAIR_BYTES = 16 << 20


class PlainEncoder:
    keeps_on_disk = False

    def __init__(self, checkpoint: Checkpoint, depth: int | None) -> None:
        self.texts = TextEncoder(checkpoint, "float32", depth)
        self.signature = f"{checkpoint.name}@{checkpoint.revision}"
        self.layers, self.width = self.texts.layers + 1, self.texts.width
        self.pool, self.layer_norm = "avg", False
        self._recent: Recent[Floats] = Recent(self._encode)
        self._recent_pairs: Recent[Floats] = Recent(self._align, _MOST_PAIR_BYTES)

    def array(self, values: Any) -> Floats:
        return np.asarray(values, np.float32)

    def numbers(self, array: Floats) -> Scores:
        return array.astype(np.float64)

    def inferring(self) -> AbstractContextManager[None]:
        return nullcontext()

    def save(self, folder: Path) -> None:
        shutil.copytree(self.texts.name, folder)

    def layers_of(self, texts: Sequence[str]) -> Floats:
        """[texts, layers, width]. A text that was seen of late is not encoded again."""
        return np.stack(self._recent.of(texts))

    def alignments_of(self, pairs: Sequence[Pair]) -> Floats:
        """[pairs, cues]. Ask before `layers_of`, as one pass gives both."""
        return np.stack(self._recent_pairs.of([*map(json.dumps, pairs)]))[:, :ALIGNMENT_COUNT]

    def unmatched_of(self, pairs: Sequence[Pair]) -> list[list[int]]:
        found = self._recent_pairs.of([*map(json.dumps, pairs)])
        return [row[ALIGNMENT_COUNT:].astype(int).tolist() for row in found]

    def _encode(self, texts: list[str]) -> list[Floats]:
        return self.texts.read(texts, self._pooled, every_layer=True)

    def _align(self, named: list[str]) -> list[Floats]:
        pairs: list[Pair] = [tuple(json.loads(name)) for name in named]
        depths, found = aligned_layers(self.layers), {}
        for group in in_groups(pairs):
            texts = list(dict.fromkeys(text for pair in group for text in pair))
            states = self.texts.read(
                texts, lambda own: (self._pooled(own), unit(own[depths])), every_layer=True
            )
            read = dict(zip(texts, states, strict=True))
            self._recent.keep({text: pooled for text, (pooled, _) in read.items()})
            for source, translation in group:
                alike: Any = read[source][1] @ read[translation][1].swapaxes(1, 2)
                cues = alignment_cues(alike), unmatched_runs(alike[-1, 1:-1, 1:-1])
                found[source, translation] = np.hstack(cues, dtype="<f4")
        return [found[pair] for pair in pairs]

    def _pooled(self, states: Floats) -> Floats:
        pooled: Floats = states.mean(1) if self.pool == "avg" else states[:, 0].copy()
        if self.layer_norm:
            pooled -= states.mean((1, 2))[:, None]
            pooled /= np.sqrt(states.var((1, 2)) + 1e-12)[:, None]
        return pooled
