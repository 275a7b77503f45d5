"""Scoring without torch: a frozen encoder on ONNX Runtime, and a trained head in NumPy."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from prudent.core.cache import Pair
from prudent.core.stats import Scores
from prudent.metric.alignment import ALIGNMENT_COUNT, aligned_layers, alignment_cues, in_groups
from prudent.metric.cues import CUE_COUNT
from prudent.metric.shapes import CUE_WEIGHT, LOG_VARIANCE_LIMIT, Inputs, Output, Shape
from prudent.models.local.decoding import Floats
from prudent.models.local.lengths import Recent
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.encoders import TextEncoder, unit
from prudent.review.coverage import unmatched_runs

_MOST_PAIR_BYTES = 16 << 20


class PlainEncoder:
    """The scoring methods of `LayerEncoder`, on ONNX Runtime."""

    keeps_on_disk = False

    def __init__(self, checkpoint: Checkpoint, depth: int | None, dtype: str) -> None:
        self.texts, self.dtype = TextEncoder(checkpoint, dtype, depth), dtype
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
        """Return [texts, layers, width]. A recent text is not encoded again."""
        return np.stack(self._recent.of(texts))

    def alignments_of(self, pairs: Sequence[Pair]) -> Floats:
        """Return [pairs, cues]. Call this before `layers_of`, as one pass gives both."""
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


class PlainHead:
    """The scoring methods of `Head`, in NumPy."""

    def __init__(self, shape: Shape, weights: Mapping[str, Floats]) -> None:
        self.shape, self._weights = shape, weights
        names = [*(f"hidden.{place}" for place in range(len(shape.hidden))), "output"]
        self._layers = [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]
        self._centre, self._score_moments = weights["centre"], weights["score_moments"]
        self._cue_moments = weights["cue_moments"]
        self._factors = _shares(shape.mix, weights)[:, None] / weights["scale"]
        sizes = [len(bias) for _, bias in self._layers]
        if sizes != [*shape.hidden, 1 + shape.spread] or self._centre.shape[1] != shape.width:
            raise ValueError("a head's weights are not of its stated shape")

    def state_dict(self) -> Mapping[str, Floats]:
        return self._weights

    def mixed(self, layers: Floats) -> Floats:
        """Return the layers' weighted sum, as [texts, width]."""
        found: Floats = np.einsum("tlw,lw->tw", layers - self._centre, self._factors)
        return found

    def first_layer(self, inputs: Inputs) -> Floats:
        s, t = self.mixed(inputs.src), self.mixed(inputs.mt)
        r = self.mixed(inputs.ref) if self.shape.reference else None
        return self._first(s, t, r, self._raw_cues(inputs))

    def matrix(self, inputs: Inputs, reference_cues: Floats | None) -> Output:
        """Score each translation of one source against each reference."""
        s, translations, r = map(self.mixed, (inputs.src, inputs.mt, inputs.ref))
        own, rows = self._raw_cues(inputs), []
        for place, translation in enumerate(translations):
            cues = None
            if own is not None and reference_cues is not None:
                cues = np.hstack([np.tile(own[place], (len(r), 1)), reference_cues[place]])
            first = self._first(s, np.broadcast_to(translation, r.shape), r, cues)
            rows.append(self.rest(first, None if inputs.score is None else inputs.score[place]))
        return Output(*np.stack(rows, 1))

    def rest(self, first: Floats, score: Floats | None) -> Output:
        """Run the layers after the first, on that layer's output."""
        (centre, scale), states = self._score_moments, first
        for place, (weight, bias) in enumerate(self._layers[1:], 2):
            states = _activated(self.shape.activation, states)
            if self.shape.reads_score and place == len(self.shape.hidden) and score is not None:
                states = np.hstack([states, (score[:, None] - centre) / scale])
            states = states @ weight.T + bias
        mean = centre + scale * _activated(self.shape.final_activation, states[:, 0])
        log_variance = states[:, -1].clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        return Output(mean, log_variance + 2 * np.log(scale))

    def _first(self, s: Floats, t: Floats, r: Floats | None, cues: Floats | None) -> Floats:
        features = [t, s] if r is None else [t, r, t * r, abs(t - r)]
        features += [t * s, abs(t - s)]
        if cues is not None:
            features.append((cues - self._cue_moments[0]) / self._cue_moments[1] * CUE_WEIGHT)
        weight, bias = self._layers[0]
        states: Floats = np.hstack(features) @ weight.T + bias
        return states

    def _raw_cues(self, inputs: Inputs) -> Floats | None:
        if not self.shape.cues or inputs.cues is None:
            return None
        s, t = inputs.src - self._centre, inputs.mt - self._centre
        sizes = np.linalg.norm(s, axis=-1) * np.linalg.norm(t, axis=-1)
        alike = (s * t).sum(-1) / sizes.clip(min=1e-8)
        aligned = [] if inputs.alignments is None else [inputs.alignments]
        return np.hstack([inputs.cues[:, :CUE_COUNT], alike, *aligned, inputs.cues[:, CUE_COUNT:]])


def _activated(name: str | None, values: Floats) -> Floats:
    if name == "GELU":
        from scipy.special import ndtr

        return np.asarray(values * ndtr(values), np.float32)
    if name == "Sigmoid":
        return np.asarray((1 + np.tanh(values / 2)) / 2, np.float32)
    return np.tanh(values) if name == "Tanh" else np.maximum(values, 0) if name else values


def _shares(mix: str | int, weights: Mapping[str, Floats]) -> Floats:
    own = weights["layer_weights"]
    if isinstance(mix, int):
        return np.asarray(np.arange(len(own)) == mix, np.float32)
    if mix == "softmax":
        shares = np.exp(own - np.logaddexp.reduce(own))
    else:
        ranked = np.sort(own)[::-1]
        shifts = (ranked.cumsum() - 1) / np.arange(1, len(own) + 1)
        shares = (own - shifts[(ranked > shifts).sum() - 1]).clip(min=0)
    return np.asarray(weights["gamma"] * shares, np.float32)
