"""One vector for each text, pooled as the model's makers pool it. Importing needs torch."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from prudent.models.local.pooling import longest_text, pooling_of
from prudent.models.local.recent import Recent
from prudent.models.pytorch.encoders.texts import TextEncoder


class SentenceEncoder:
    """A sentence-transformers model that pools by the mean or the first token, or a bare encoder.

    A bare one is pooled by the mean.
    """

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self.encoder = TextEncoder.load(name, device, revision)
        self.pooling = pooling_of(name, revision)
        self.encoder.limit = longest_text(name, revision) or self.encoder.limit
        self._recent: Recent[NDArray[np.float32]] = Recent(self.encode)

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Of length 1: [texts, width]."""
        return np.array(self._recent.of(texts), dtype=np.float64)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        pooled = states[:, 0] if self.pooling == "cls" else (states * mask[..., None]).sum(1)
        return torch.nn.functional.normalize(pooled, dim=1)

    def encode(self, texts: list[str]) -> list[NDArray[np.float32]]:
        """Afresh, as the network now is."""
        rows = np.empty((len(texts), self.encoder.network.config.hidden_size), dtype=np.float32)
        for batch, states, mask in self.encoder.states(texts):
            rows[batch] = self.pool(states, mask).cpu().numpy()
        return [row.copy() for row in rows]
