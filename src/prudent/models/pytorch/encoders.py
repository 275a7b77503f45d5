"""Classifiers of text pairs, sentence encoders and BERTScore on torch."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.models.local.files import longest_text, optional_file, pooling_of
from prudent.models.local.lengths import (
    CuttingEncoder,
    Recent,
    context_length,
    like_lengths,
    require_room,
)
from prudent.models.pytorch import hub

_SHAPE = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "hidden_act"),
    *("intermediate_size", "max_position_embeddings", "type_vocab_size", "layer_norm_eps"),
)

_TILE_ON_CPU, _TILE_ON_GPU = 1024, 16_384  # tokens on each side of one matrix product
_MOST_GAP_IN_HALF = 0.03  # between logits
_SPACE_BEFORE_FIRST_WORD = ("roberta", "gpt2", "longformer")


class PairClassifier:
    """Any sequence classifier: an NLI model, a similarity cross-encoder, a reward model."""

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self._name = name
        self._device = hub.pick_device(device)
        loaded = load_if_bleurt(name, self._device, revision) or hub.load_checkpoint(
            transformers.AutoModelForSequenceClassification,
            name,
            hub.load_config(name, revision),
            self._device,
            revision=revision,
            dtype="float32",
        )
        self._network, self._tokenizer = loaded
        config = self._network.config
        self.labels = [str(label) for _, label in sorted(config.id2label.items())]
        self._limit = context_length(config, self._tokenizer)
        self._suits_half = None if hub.wants_half(self._device) else False  # None until tried

    def logits(self, pairs: Sequence[tuple[str, ...]]) -> NDArray[np.float64]:
        """Return [pairs, labels] for pairs or single texts. A pair that is too long is refused."""
        rows = np.empty((len(pairs), len(self.labels)))
        if not pairs:
            return rows
        with torch.inference_mode(), hub.memory_explained(f"use a smaller model than {self._name}"):
            sides = [
                [checks.encodable("a text", t) for t in side] for side in zip(*pairs, strict=True)
            ]
            encoded = self._tokenizer(*sides, split_special_tokens=True, verbose=False)
            require_room(self._name, max(map(len, encoded["input_ids"])), self._limit)
            for batch, inputs in hub.padded_batches(self._tokenizer, encoded, self._device):
                rows[batch] = self._logits(inputs).cpu().numpy()
        return rows

    def _logits(self, inputs: Any) -> Tensor:
        """Use half precision on a GPU, if the first batch agrees and this one does not overflow."""
        if self._suits_half is False:
            return self._run(inputs)
        with torch.autocast(self._device.type, torch.float16):
            half = self._run(inputs)
        if self._suits_half is None:
            self._suits_half = half.allclose(self._run(inputs), 0, _MOST_GAP_IN_HALF)
            if not self._suits_half:
                warn_once(f"{self._name} runs in float32, as half precision changes its scores")
        return half if self._suits_half and half.isfinite().all() else self._run(inputs)

    def _run(self, inputs: Any) -> Tensor:
        logits: Tensor = self._network(**inputs).logits.float()
        return logits


class TextEncoder(CuttingEncoder):
    def __init__(self, name: str, network: Any, tokenizer: Any) -> None:
        if tokenizer.pad_token is None:
            raise ModelError(f"'{name}' has no padding token; choose an encoder, such as a BERT")
        self.name, self.network, self.tokenizer = name, network, tokenizer
        self.device: torch.device = network.device
        self.limit = context_length(network.config, tokenizer)

    @classmethod
    def load(
        cls, name: str, device: str | None, revision: str | None, layers: int | None = None
    ) -> Self:
        """Load an encoder. With `layers`, only that many of its first layers are loaded."""
        where = hub.pick_device(device)
        config = hub.load_config(name, revision)
        if config.is_encoder_decoder:
            raise ModelError(f"'{name}' is an encoder-decoder; choose an encoder, such as a BERT")
        if layers is not None:
            config.num_hidden_layers = checks.whole(
                "the layer", layers, 1, config.num_hidden_layers
            )
        loaded = hub.load_checkpoint(
            transformers.AutoModel, name, config, where, revision=revision, dtype="float32"
        )
        return cls(name, *loaded)

    def _lengths(self, texts: list[str]) -> list[int]:
        return [*map(len, self.tokenized(texts, None)["input_ids"])]

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        how = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self.tokenizer(text, return_offsets_mapping=True, **how)["offset_mapping"])

    def encoded(self, texts: Sequence[str]) -> Any:
        return self.tokenized(texts, self.limit)

    @torch.inference_mode()
    def states(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Yield each batch's indices among the texts, states [texts, tokens, width] and mask."""
        with hub.memory_explained(f"use a smaller model than {self.name}"):
            for batch, inputs in hub.padded_batches(
                self.tokenizer, self.encoded(texts), self.device
            ):
                yield batch, self.network(**inputs).last_hidden_state, inputs["attention_mask"]

    def tokenized(self, texts: Sequence[str], limit: int | None) -> Any:
        return self.tokenizer(
            [checks.encodable("a text", text) for text in texts],
            split_special_tokens=True,
            truncation=limit is not None,
            max_length=limit,
            verbose=False,
        )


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
        """Return a unit vector for each text: [texts, width]."""
        return np.array(self._recent.of(texts), dtype=np.float64)

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        pooled = states[:, 0] if self.pooling == "cls" else (states * mask[..., None]).sum(1)
        return torch.nn.functional.normalize(pooled, dim=1)

    def encode(self, texts: list[str]) -> list[NDArray[np.float32]]:
        """Embed the texts with the network's current weights, bypassing the cache."""
        rows = np.empty((len(texts), self.encoder.network.config.hidden_size), dtype=np.float32)
        for batch, states, mask in self.encoder.states(texts):
            rows[batch] = self.pool(states, mask).cpu().numpy()
        return [row.copy() for row in rows]


class TokenMatcher:
    """BERTScore. As in bert-score, start and end tokens can be matched but do not count."""

    def __init__(self, name: str, device: str | None, revision: str | None, layer: int) -> None:
        self.encoder = TextEncoder.load(name, device, revision, layer)
        self._recent: Recent[Tensor] = Recent(self._encode)
        self._lead = " " * (self.encoder.network.config.model_type in _SPACE_BEFORE_FIRST_WORD)

    @torch.inference_mode()
    def f1(self, candidates: Sequence[str], samples: Sequence[str]) -> NDArray[np.float64]:
        """Return F1 for each pair: [candidates, samples]. A text with no tokens scores 0."""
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
        """Group texts by length, as their indices, [texts, tokens, width] and token weights.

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


def load_if_bleurt(name: str, device: torch.device, revision: str | None) -> tuple[Any, Any] | None:
    """Return a BLEURT checkpoint's network and tokenizer, or None for any other model."""
    try:
        stored = json.loads(Path(optional_file(name, "config.json", revision) or "").read_bytes())
    except (OSError, ValueError):  # the ordinary way of loading says what is wrong
        return None
    if not isinstance(stored, dict) or stored.get("model_type") != "bleurt":
        return None
    shape: dict[str, Any] = {key: stored[key] for key in _SHAPE if key in stored}
    shape["num_labels"] = 1
    config: Any = transformers.BertConfig(**shape)
    renamed = {r"^bleurt\.": "bert."}
    if width := stored.get("embedding_size"):
        config = transformers.RemBertConfig(**shape, input_embedding_size=width)
        renamed = {r"^bleurt\.": "rembert.", "embedding_projection": "embedding_hidden_mapping_in"}
    is_wordpiece = optional_file(name, "spm.model", revision) is None
    return hub.load_checkpoint(
        transformers.AutoModelForSequenceClassification,
        name,
        config,
        device,
        revision=revision,
        dtype="float32",
        tokenizer_class=transformers.BertTokenizer
        if is_wordpiece
        else transformers.DebertaV2Tokenizer,
        key_mapping=renamed,
    )
