"""Encoding each text as one vector for each layer of an encoder. Importing needs torch.

COMET mixes layers and then pools tokens. Both are linear, so pooling first gives the same vector,
and leaves a form that is small enough to cache while the mix is still being learned.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from prudent.core import checks
from prudent.core.cache import Pair, default_store, key_of
from prudent.core.errors import InputError
from prudent.core.identity import DTYPES, INT8
from prudent.core.scope import current_scope
from prudent.core.stats import Scores
from prudent.metric.alignment import ALIGNMENT_COUNT, aligned_layers, alignment_cues, in_groups
from prudent.models.encoders import for_onnx
from prudent.models.identity import revision_of
from prudent.models.local.lengths import Recent, like_lengths
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders import TextEncoder
from prudent.models.pytorch.hub import padded_batches
from prudent.review.coverage import unmatched_runs

_TEXTS_A_SAVE = 2048
_MOST_PAIR_BYTES = 16 << 20
_CHARACTERS_IN_INT8 = 20_000  # whose tokens' vectors are held together

Batch = tuple[list[int], Sequence[Tensor], Tensor]


class LayerEncoder:
    """An encoder in torch, which gives a vector for each layer of a text.

    Attributes:
        signature: The model and its revision; None once its weights are no longer theirs.
        dtype: Of the matrix products. Weights and results stay in float32. In int8 they run on
            ONNX Runtime, which has neither gradients nor dropout.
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
        self.dtype = checks.one_of("dtype", dtype or "float32", (*DTYPES, INT8))
        self.network: Any = texts.network
        self.device = texts.device
        self.layers: int = self.network.config.num_hidden_layers + 1
        self.width: int = self.network.config.hidden_size
        self.keeps_on_disk = False
        self._in_int8: Any = None
        self._recent: Recent[Tensor] = Recent(self._encode)
        self._recent_pairs: Recent[Tensor] = Recent(self._align, _MOST_PAIR_BYTES)

    @classmethod
    def load(
        cls,
        name: str,
        device: str | None,
        dtype: str | None,
        revision: str | None = None,
        depth: int | None = None,
    ) -> Self:
        """Load an encoder, or only its first `depth` layers."""
        texts = TextEncoder.load(name, "cpu" if dtype == INT8 else device, revision, depth)
        encoder = cls(texts, f"{name}@{revision_of(name, revision)}", dtype=dtype)
        if dtype == INT8 and (checkpoint := for_onnx(name, device, dtype, revision)):
            from prudent.models.onnx import encoders

            encoder._in_int8 = encoders.TextEncoder(checkpoint, dtype, depth)
        return encoder

    @property
    def settings(self) -> dict[str, Any]:
        return {"pool": self.pool, "layer_norm": self.layer_norm, "dtype": self.dtype}

    def array(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def numbers(self, array: Tensor) -> Scores:
        return array.detach().cpu().double().numpy()  # in this order, as MPS has no float64

    def inferring(self) -> AbstractContextManager[None]:
        return torch.no_grad()

    def save(self, folder: Path) -> None:
        with hub.quietly():
            self.network.save_pretrained(folder)
            self.texts.tokenizer.save_pretrained(folder)

    def layers_of(self, texts: Sequence[str]) -> Tensor:
        """Return `pooled` with dropout off. A recent text is not encoded again."""
        if self.keeps_on_disk:
            return self.cached(texts).to(self.device, torch.float32)
        return torch.stack(self._recent.of(texts))

    @torch.no_grad()
    def _encode(self, texts: list[str]) -> list[Tensor]:
        return [row.clone() for row in self.pooled(texts)]

    def pooled(self, texts: Sequence[str]) -> Tensor:
        """Return [texts, layers, width], with gradients and dropout if those are on."""
        rows = torch.empty(len(texts), self.layers, self.width, device=self.device)
        for places, states, mask in self._states_of(texts) if texts else ():
            rows[places] = self.pool_of(states, mask)
        return rows

    def _states_of(self, texts: Sequence[str]) -> Iterator[Batch]:
        if self._in_int8 is None:
            yield from self.states(self.texts.encoded(texts))
            return
        self._in_int8.limit = self.texts.limit
        for places in like_lengths([*map(len, texts)], _CHARACTERS_IN_INT8):
            read = self._in_int8.read([texts[p] for p in places], torch.tensor, every_layer=True)
            for place, own in zip(places, read, strict=True):
                yield [place], own[:, None].unbind(), torch.ones(1, own.shape[1])

    def states(self, encoded: Any) -> Iterator[Batch]:
        """Yield each batch's places, each layer's [texts, tokens, width], and the mask."""
        if self.dtype == INT8:
            raise InputError(f"{self.texts.name} cannot run in int8 here; give another `dtype`")
        half = None if self.dtype == "float32" else getattr(torch, self.dtype)
        remedy = f"use a smaller model than {self.texts.name}, or smaller batches"
        for places, inputs in padded_batches(self.texts.tokenizer, encoded, self.device):
            with (
                hub.memory_explained(remedy),
                torch.autocast(self.device.type, half, enabled=half is not None),
            ):
                states = self.network(**inputs, output_hidden_states=True).hidden_states
            yield places, states, inputs["attention_mask"]

    def pool_of(self, states: Sequence[Tensor], mask: Tensor) -> Tensor:
        return torch.stack([self._pool(own.float(), mask[..., None].float()) for own in states], 1)

    def alignments_of(self, pairs: Sequence[Pair]) -> Tensor:
        """Return [pairs, cues]. Call this before `layers_of`, as one pass gives both."""
        named = [json.dumps(pair) for pair in pairs]
        if not (self.keeps_on_disk and (store := self._store())):
            return torch.stack(self._recent_pairs.of(named))[:, :ALIGNMENT_COUNT]
        keys = [key_of(self._cache_prefix, "alignment", name) for name in named]
        found = dict(store.get(keys))
        new = {pair: key for pair, key in zip(pairs, keys, strict=True) if key not in found}
        for group, cues, layers, _ in self.aligned(new):
            made = {new[pair]: row.tobytes() for pair, row in zip(group, cues, strict=True)}
            found |= made
            for text, own in layers.items():
                made[key_of(self._cache_prefix, text)] = own.cpu().numpy().astype("<f2").tobytes()
            store.put(made)
            current_scope().advanced("encoding", len(found), len({*keys}))
        rows = np.array([np.frombuffer(found[key], "<f4") for key in keys])
        return torch.from_numpy(rows).to(self.device)

    def unmatched_of(self, pairs: Sequence[Pair]) -> list[list[int]]:
        """Return each pair's `unmatched_runs`, which are cached by `alignments_of`."""
        found = self._recent_pairs.of([json.dumps(pair) for pair in pairs])
        return [row[ALIGNMENT_COUNT:].long().tolist() for row in found]

    def _align(self, named: list[str]) -> list[Tensor]:
        pairs: list[Pair] = [tuple(json.loads(name)) for name in named]
        found: dict[Pair, Tensor] = {}
        for group, cues, layers, runs in self.aligned(pairs):
            both = torch.from_numpy(np.hstack([cues, runs], dtype="<f4"))
            found.update(zip(group, both.to(self.device), strict=True))
            self._recent.keep(layers)
        return [found[pair] for pair in pairs]

    @torch.no_grad()
    def aligned(
        self, pairs: Iterable[Pair]
    ) -> Iterator[tuple[list[Pair], Any, dict[str, Tensor], Any]]:
        """Yield groups of pairs with their cues, each text's layers, and unmatched runs."""
        depths = aligned_layers(self.layers)
        for group in in_groups(pairs):
            texts = list(dict.fromkeys(text for pair in group for text in pair))
            layers, tokens = {}, {}
            for places, states, mask in self._states_of(texts):
                units = torch.stack([states[depth] for depth in depths], 1).float()
                units /= units.norm(dim=-1, keepdim=True).clamp(min=1e-8)
                pooled = self.pool_of(states, mask)
                for row, place in enumerate(places):
                    real = mask[row].nonzero()[[0, -1], 0].tolist()
                    layers[texts[place]] = pooled[row].clone()
                    tokens[texts[place]] = units[row, :, real[0] : real[1] + 1]
            cues, runs = [], []
            for source, translation in group:
                alike = (tokens[source] @ tokens[translation].mT).cpu().numpy()
                cues.append(alignment_cues(alike))
                runs.append(unmatched_runs(alike[-1, 1:-1, 1:-1]))
            yield group, np.array(cues, "<f4"), layers, runs

    def _store(self) -> Any:
        return default_store("embeddings") if self.signature else None

    @property
    def _cache_prefix(self) -> str:
        how = *self.settings.values(), self.texts.limit, self.layers
        return "|".join(map(str, (self.signature, *how)))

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
        """Return `pooled` in float16 on the CPU, kept on disk for later trainings."""
        store, settings = self._store(), self._cache_prefix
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
    """Switch dropout on within the block."""
    try:
        for network in networks:
            network.train()
        yield
    finally:
        for network in networks:
            network.eval()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch within the block, and then restore the caller's random state."""
    with torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())):
        torch.manual_seed(seed)
        yield
