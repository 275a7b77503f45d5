"""BERTScore's greedy matching of tokens, for all pairs of texts at once. Importing needs torch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from prudent.models.local.lengths import like_lengths
from prudent.models.local.recent import Recent
from prudent.models.pytorch.encoders.texts import TextEncoder

_TILE_ON_CPU, _TILE_ON_GPU = 1024, 16_384  # tokens on each side of one matrix product
_SPACE_BEFORE_FIRST_WORD = ("roberta", "gpt2", "longformer")


class TokenMatcher:
    """As in bert-score, the start and end tokens can be matched but do not count themselves."""

    def __init__(self, name: str, device: str | None, revision: str | None, layer: int) -> None:
        self.encoder = TextEncoder.load(name, device, revision, layer)
        self._recent: Recent[Tensor] = Recent(self._encode)
        self._lead = " " * (self.encoder.network.config.model_type in _SPACE_BEFORE_FIRST_WORD)

    @torch.inference_mode()
    def f1(self, candidates: Sequence[str], samples: Sequence[str]) -> NDArray[np.float64]:
        """[candidates, samples]. A text with no token of its own scores 0."""
        states = self._recent.of([text.strip() for text in (*candidates, *samples)])
        is_square = list(candidates) == list(samples)
        rows = self._tiles(states[: len(candidates)])
        columns = rows if is_square else self._tiles(states[len(candidates) :])
        scores = np.zeros((len(candidates), len(samples)))
        for number, (down, left, left_weights) in enumerate(rows):
            for across, right, right_weights in columns[number if is_square else 0 :]:
                cosines = left.flatten(0, 1) @ right.flatten(0, 1).T
                cosines = cosines.view(*left.shape[:2], *right.shape[:2])
                precision = (cosines.amax(3) * left_weights[..., None]).sum(1)
                recall = (cosines.amax(1) * right_weights).sum(2)
                tile = (2 * precision * recall / (precision + recall)).nan_to_num().cpu().numpy()
                scores[np.ix_(down, across)] = tile
                if is_square:
                    scores[np.ix_(across, down)] = tile.T
        return scores

    def _encode(self, texts: list[str]) -> list[Tensor]:
        found: dict[int, Tensor] = {}
        for batch, states, mask in self.encoder.states([t and self._lead + t for t in texts]):
            states = torch.nn.functional.normalize(states, dim=2)
            found |= {p: own[kept.bool()] for p, own, kept in zip(batch, states, mask, strict=True)}
        return [found[place] for place in range(len(texts))]

    def _tiles(self, states: Sequence[Tensor]) -> list[tuple[list[int], Tensor, Tensor]]:
        """Texts of like length: their places, [texts, tokens, width], and each token's weight.

        Padding repeats a text's last token, which changes no maximum and so needs no mask.
        """
        budget = _TILE_ON_CPU if self.encoder.device.type == "cpu" else _TILE_ON_GPU
        tiles = []
        for places in like_lengths([len(own) for own in states], budget):
            lengths = torch.tensor([len(states[place]) for place in places])[:, None]
            steps = torch.arange(int(lengths.max()))
            starts = lengths.cumsum(0) - lengths
            padded = torch.cat([states[p] for p in places])[starts + steps.minimum(lengths - 1)]
            weights = ((steps > 0) & (steps < lengths - 1)) / (lengths - 2).clamp(min=1)
            tiles.append((places, padded, weights.to(padded.device)))
        return tiles
