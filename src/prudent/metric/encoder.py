"""Each text as one vector for each of an encoder's layers. Importing needs torch.

COMET mixes layers and then pools tokens. Both are linear, so pooling first gives the same vector,
and leaves a form that is small enough to cache while the mix is still being learned.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from prudent.core import checks
from prudent.core.cache import default_store, key_of
from prudent.core.identity import DTYPES
from prudent.core.scope import current_scope
from prudent.models.identity import revision_of
from prudent.models.pytorch import hub
from prudent.models.pytorch.batches import padded_batches
from prudent.models.pytorch.encoders.recent import Recent
from prudent.models.pytorch.encoders.texts import TextEncoder

_TEXTS_A_SAVE = 2048


class LayerEncoder:
    """
    Attributes:
        signature: The model and its revision; None once its weights are no longer theirs.
        dtype: Of the matrix products. Weights and results stay in float32.
        keeps_on_disk: Whether `layers_of` goes through `cached`, as it does during training.
    """

    def __init__(
        self,
        texts: TextEncoder,
        signature: str | None,
        *,
        pool: str = "avg",
        layer_norm: bool = False,
        dtype: str | None = None,
    ) -> None:
        self.texts, self.signature = texts, signature
        self.pool, self.layer_norm = pool, layer_norm
        self.dtype = checks.one_of("dtype", dtype or "float32", DTYPES)
        self.network: Any = texts.network
        self.device = texts.device
        self.layers: int = self.network.config.num_hidden_layers + 1
        self.width: int = self.network.config.hidden_size
        self.keeps_on_disk = False
        self._recent: Recent[Tensor] = Recent(self._encode)

    @classmethod
    def load(
        cls, name: str, device: str | None, dtype: str | None, revision: str | None = None
    ) -> Self:
        texts = TextEncoder.load(name, device, revision)
        return cls(texts, f"{name}@{revision_of(name, revision)}", dtype=dtype)

    @property
    def settings(self) -> dict[str, Any]:
        return {"pool": self.pool, "layer_norm": self.layer_norm, "dtype": self.dtype}

    def layers_of(self, texts: Sequence[str]) -> Tensor:
        """`pooled` with dropout off. A text that was seen of late is not encoded again."""
        if self.keeps_on_disk:
            return self.cached(texts).to(self.device, torch.float32)
        return torch.stack(self._recent.of(texts))

    @torch.no_grad()
    def _encode(self, texts: list[str]) -> list[Tensor]:
        return [row.clone() for row in self.pooled(texts)]

    def pooled(self, texts: Sequence[str]) -> Tensor:
        """[texts, layers, width], with gradients and dropout if the caller has them on."""
        rows = torch.empty(len(texts), self.layers, self.width, device=self.device)
        if not texts:
            return rows
        batches = padded_batches(self.texts.tokenizer, self.texts.encoded(texts), self.device)
        half = None if self.dtype == "float32" else getattr(torch, self.dtype)
        with (
            hub.memory_explained(f"use a smaller model than {self.texts.name}, or smaller batches"),
            torch.autocast(self.device.type, half, enabled=half is not None),
        ):
            for places, inputs in batches:
                states = self.network(**inputs, output_hidden_states=True).hidden_states
                mask = inputs["attention_mask"][..., None].float()
                rows[places] = torch.stack([self._pool(s.float(), mask) for s in states], 1)
        return rows

    def _pool(self, states: Tensor, mask: Tensor) -> Tensor:
        count = mask.sum(1)
        means = (states * mask).sum(1) / count
        pooled = means if self.pool == "avg" else states[:, 0]
        if not self.layer_norm:
            return pooled
        centre = means.mean(1, keepdim=True)
        spread = ((states - centre[..., None]).square() * mask).sum(1).mean(1, keepdim=True) / count
        return (pooled - centre) / (spread + 1e-12).sqrt()

    @torch.no_grad()
    def cached(self, texts: Sequence[str]) -> Tensor:
        """`pooled` in float16 on the CPU, kept on disk so that no later training encodes again."""
        store = default_store("embeddings") if self.signature else None
        settings = f"{self.signature}|{self.pool}|{self.layer_norm}|{self.dtype}|{self.texts.limit}"
        rows = np.empty((len(texts), self.layers, self.width), dtype="<f2")
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        for start in range(0, len(texts), _TEXTS_A_SAVE):
            keys = {p: key_of(settings, texts[p]) for p in order[start : start + _TEXTS_A_SAVE]}
            found = store.get(list(keys.values())) if store else {}
            if new := [place for place, key in keys.items() if key not in found]:
                rows[new] = self.pooled([texts[place] for place in new]).cpu().numpy()
                if store:
                    store.put({keys[place]: rows[place].tobytes() for place in new})
            for place in keys.keys() - new:
                rows[place] = np.frombuffer(found[keys[place]], "<f2").reshape(rows.shape[1:])
            current_scope().advanced("encoding", start + len(keys), len(texts))
        return torch.from_numpy(rows)


@contextmanager
def dropping_out(*networks: torch.nn.Module) -> Iterator[None]:
    """Dropout is on within, and off again however the block ends."""
    try:
        for network in networks:
            network.train()
        yield
    finally:
        for network in networks:
            network.eval()
