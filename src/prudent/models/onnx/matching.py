"""BERTScore's greedy matching of tokens, for all pairs of texts at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.core.stats.arrays import Scores
from prudent.models.local.decoding import Floats
from prudent.models.local.lengths import like_lengths
from prudent.models.local.recent import Recent
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.encoders import TextEncoder, unit

_TILE = 1024  # tokens on each side of one matrix product


class _Tile(NamedTuple):
    """Texts of like length. Padding repeats a text's last token, which changes no maximum."""

    places: list[int]
    states: Floats  # [tokens * texts, width]
    weights: Floats  # [tokens, texts]


class TokenMatcher:
    """As in bert-score, the start and end tokens can be matched but do not count themselves."""

    def __init__(self, checkpoint: Checkpoint, dtype: str, layer: int) -> None:
        self.encoder = TextEncoder(checkpoint, dtype, layer)
        self._recent: Recent[Floats] = Recent(self._encode)
        self._lead = " " * (self.encoder.kind == "roberta")

    def f1(self, candidates: Sequence[str], samples: Sequence[str]) -> Scores:
        """[candidates, samples]. A text with no token of its own scores 0."""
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
