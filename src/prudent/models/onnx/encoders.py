"""Classifiers of text pairs, sentence encoders and BERTScore on ONNX Runtime."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from prudent.core import checks
from prudent.core.stats import Scores
from prudent.core.threads import on_cores
from prudent.models.local.decoding import Floats
from prudent.models.local.files import longest_text, pooling_of
from prudent.models.local.lengths import (
    CuttingEncoder,
    Recent,
    context_length,
    like_lengths,
    require_room,
)
from prudent.models.onnx.bert import Bert
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.graphs import Graph
from prudent.models.onnx.tokenizer import Tokenizer

Kept = TypeVar("Kept")

_TOKENS_A_PASS = 256  # more would fall out of the processor's cache

_TILE = 1024  # tokens on each side of one matrix product


class _Encoder:
    """An encoder on which each core runs its own batches, which scales better than sharing."""

    def __init__(
        self, checkpoint: Checkpoint, dtype: str, layers: int | None, *, classifies: bool
    ) -> None:
        self.name, self.kind = checkpoint.name, checkpoint.config["model_type"]
        self._bert, graph = Bert(checkpoint), Graph(checkpoint, dtype)
        most = self._bert.layers
        self.layers = most if layers is None else checks.whole("the layer", layers, 1, most)
        self.width = self._bert.width
        self._tokenizer = Tokenizer(checkpoint)
        outputs = self._bert.outputs(graph, self.layers, classifies=classifies)
        self._session = graph.session(outputs, threads=1)
        self.limit = context_length(SimpleNamespace(**checkpoint.config), self._tokenizer)

    def _run(
        self, encodings: Sequence[Any], outputs: Sequence[str], keep: Callable[[Floats], Kept]
    ) -> list[Kept]:
        """Encode the texts, and return `keep` of each text's [outputs, tokens, width]."""

        def run(places: list[int]) -> list[tuple[int, Kept]]:
            ids, types = (
                np.array([getattr(encodings[place], name) for place in places])
                for name in ("ids", "type_ids")
            )
            types *= self._tokenizer.gives_types
            found = self._session.run(outputs, self._bert.inputs(ids, types))
            by_text = zip(*(a.reshape(len(places), -1, a.shape[-1]) for a in found), strict=True)
            return [(p, keep(np.stack(own))) for p, own in zip(places, by_text, strict=True)]

        batches = _of_one_length([*map(len, encodings)])
        kept = dict(pair for batch in on_cores(run, batches) for pair in batch)
        return [kept[place] for place in range(len(encodings))]


class PairClassifier(_Encoder):
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        super().__init__(checkpoint, dtype, None, classifies=True)
        named = checkpoint.config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
        self.labels = [str(named[number]) for number in sorted(named, key=int)]

    def logits(self, pairs: Sequence[tuple[str, ...]]) -> Scores:
        """Return [pairs, labels] for pairs or single texts. A pair that is too long is refused."""
        texts = [tuple(checks.encodable("a text", text) for text in pair) for pair in pairs]
        encodings = self._tokenizer.encodings([t if len(t) > 1 else t[0] for t in texts])
        require_room(self.name, max(map(len, encodings), default=0), self.limit)
        rows = self._run(encodings, ["logits"], np.ravel)
        return np.array(rows, dtype=np.float64).reshape(len(pairs), len(self.labels))


class TextEncoder(_Encoder, CuttingEncoder):
    def __init__(self, checkpoint: Checkpoint, dtype: str, layers: int | None = None) -> None:
        super().__init__(checkpoint, dtype, layers, classifies=False)

    def read(
        self, texts: Sequence[str], keep: Callable[[Floats], Kept], *, every_layer: bool = False
    ) -> list[Kept]:
        """Return `keep` of each text's states, which have the shape [layers, tokens, width]."""
        layers = range(0 if every_layer else self.layers, self.layers + 1)
        return self._run(self._encodings(texts, self.limit), [*map(str, layers)], keep)

    def _lengths(self, texts: list[str]) -> list[int]:
        return [*map(len, self._encodings(texts, None))]

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        return list(self._tokenizer.encodings([text], add_special_tokens=False)[0].offsets)

    def _encodings(self, texts: Sequence[str], limit: int | None) -> list[Any]:
        return self._tokenizer.encodings([checks.encodable("a text", t) for t in texts], limit)


class SentenceEncoder:
    def __init__(self, checkpoint: Checkpoint, revision: str | None) -> None:
        self._pooling = pooling_of(checkpoint.name, revision)
        self.encoder = TextEncoder(checkpoint, "float32")
        self.encoder.limit = longest_text(checkpoint.name, revision) or self.encoder.limit
        self._recent: Recent[Floats] = Recent(lambda texts: self.encoder.read(texts, self._pool))

    def vectors(self, texts: Sequence[str]) -> Scores:
        """Return a unit vector for each text: [texts, width]."""
        return np.array(self._recent.of(texts), dtype=np.float64)

    def _pool(self, states: Floats) -> Floats:
        return unit(states[0, 0] if self._pooling == "cls" else states[0].sum(0))


class _Tile(NamedTuple):
    """Texts of similar length. Padding repeats a text's last token, which changes no maximum."""

    places: list[int]
    states: Floats  # [tokens * texts, width]
    weights: Floats  # [tokens, texts]


class TokenMatcher:
    """BERTScore. As in bert-score, start and end tokens can be matched but do not count."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, layer: int) -> None:
        self.encoder = TextEncoder(checkpoint, dtype, layer)
        self._recent: Recent[Floats] = Recent(self._encode)
        self._lead = " " * (self.encoder.kind == "roberta")

    def f1(self, candidates: Sequence[str], samples: Sequence[str]) -> Scores:
        """Return F1 for each pair: [candidates, samples]. A text with no tokens scores 0."""
        states = self._recent.of([text.strip() for text in (*candidates, *samples)])
        is_square = list(candidates) == list(samples)
        rows = _tiles(states[: len(candidates)])
        columns = rows if is_square else _tiles(states[len(candidates) :])
        scores = np.zeros((len(candidates), len(samples)))
        for number, down in enumerate(rows):
            for across in columns[number if is_square else 0 :]:
                tile = _f1(down, across)
                scores[np.ix_(down.places, across.places)] = tile
                if is_square:
                    scores[np.ix_(across.places, down.places)] = tile.T
        return scores

    def _encode(self, texts: list[str]) -> list[Floats]:
        return self.encoder.read([t and self._lead + t for t in texts], lambda own: unit(own[0]))


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled


def _of_one_length(lengths: Sequence[int]) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, group in groupby(order, lengths.__getitem__):
        places, size = [*group], max(1, _TOKENS_A_PASS // max(1, length))
        yield from (places[start : start + size] for start in range(0, len(places), size))


def _tiles(states: Sequence[Floats]) -> list[_Tile]:
    tiles = []
    for places in like_lengths([*map(len, states)], _TILE):
        lengths = np.array([len(states[place]) for place in places])
        steps, starts = np.arange(lengths.max())[:, None], lengths.cumsum() - lengths
        padded = (starts + np.minimum(steps, lengths - 1)).ravel()
        weights = ((steps > 0) & (steps < lengths - 1)) / (lengths - 2).clip(min=1)
        joined = np.concatenate([states[place] for place in places])
        tiles.append(_Tile(places, joined[padded], weights.astype(np.float32)))
    return tiles


def _f1(down: _Tile, across: _Tile) -> Floats:
    cosines = down.states @ across.states.T
    best_across = cosines.reshape(len(cosines), *across.weights.shape)
    while (tokens := best_across.shape[1]) > 1:  # by halves, as NumPy is slow on short runs
        best_across = np.maximum(best_across[:, : (tokens + 1) // 2], best_across[:, tokens // 2 :])
    best_down = cosines.reshape(len(down.weights), -1).max(0)
    precision = np.einsum("tij,ti->ij", best_across.reshape(*down.weights.shape, -1), down.weights)
    recall = np.einsum("itj,tj->ij", best_down.reshape(-1, *across.weights.shape), across.weights)
    both = precision + recall
    f1: Floats = np.divide(2 * precision * recall, both, np.zeros_like(both), where=both != 0)
    return f1
