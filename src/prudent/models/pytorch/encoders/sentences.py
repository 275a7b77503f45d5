"""One vector for each text, pooled as the model's makers pool it. Importing needs torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from prudent.core.errors import ModelError
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders.recent import Recent
from prudent.models.pytorch.encoders.texts import TextEncoder


class SentenceEncoder:
    """A sentence-transformers model that pools by the mean or the first token, or a bare encoder.

    A bare one is pooled by the mean.
    """

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self.encoder = TextEncoder.load(name, device, revision)
        self.pooling = _pooling(name, revision)
        stated = _side_file(name, revision, "sentence_bert_config.json") or {}
        self.encoder.limit = stated.get("max_seq_length") or self.encoder.limit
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


def _pooling(name: str, revision: str | None) -> str:
    pooling = "mean"
    for module in _side_file(name, revision, "modules.json") or ():
        kind = str(module["type"]).rpartition(".")[2]
        if kind == "Pooling":
            stated = _side_file(name, revision, f"{module['path']}/config.json") or {}
            modes = [
                key.split("_")[2] for key, on in stated.items() if on is True and "mode_" in key
            ]
            pooling = str(stated.get("pooling_mode") or "+".join(modes) or "mean")
        if pooling not in ("mean", "cls") or kind not in ("Transformer", "Pooling", "Normalize"):
            raise ModelError(
                f"'{name}' ends in {pooling if kind == 'Pooling' else kind} layers, which Prudent "
                "does not run; choose a model that pools by the mean or the first token"
            )
    return pooling


def _side_file(name: str, revision: str | None, file: str) -> Any:
    path = hub.optional_file(name, file, revision)
    return None if path is None else json.loads(Path(path).read_bytes())
