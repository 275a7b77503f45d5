"""One vector for each text, pooled as the model's makers pool it. Importing needs torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from prudent import checks
from prudent.errors import ModelError
from prudent.models import hub
from prudent.models.encoders.batches import padded_batches
from prudent.models.local.tokens import context_length
from prudent.notes import note_once


class SentenceEncoder:
    """A sentence-transformers model that pools by the mean or the first token, or a bare encoder.

    A bare one is pooled by the mean.
    """

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self._name = name
        self._device = hub.pick_device(device)
        config = hub.load_config(name, revision)
        self._network, self._tokenizer = hub.load_checkpoint(
            transformers.AutoModel, name, config, self._device, revision=revision, dtype="float32"
        )
        self._pooling = _pooling(name, revision)
        stated = _side_file(name, revision, "sentence_bert_config.json") or {}
        self._limit = stated.get("max_seq_length") or context_length(config, self._tokenizer)

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Of length 1: [texts, width]. A text past the model's limit is cut, with a note."""
        rows = np.empty((len(texts), self._network.config.hidden_size))
        if not texts:
            return rows
        with torch.inference_mode(), hub.memory_explained(f"use a smaller model than {self._name}"):
            for batch, inputs in padded_batches(self._tokenizer, self._encode(texts), self._device):
                states = self._network(**inputs).last_hidden_state
                mask = inputs["attention_mask"][..., None]
                pooled = states[:, 0] if self._pooling == "cls" else (states * mask).sum(1)
                rows[batch] = torch.nn.functional.normalize(pooled, dim=1).cpu().numpy()
        return rows

    def _encode(self, texts: Sequence[str]) -> Any:
        texts = [checks.encodable("a text", text) for text in texts]
        encoded = self._tokenizer(texts, split_special_tokens=True, verbose=False)
        if not self._limit or max(map(len, encoded["input_ids"])) <= self._limit:
            return encoded
        note_once(f"{self._name} reads {self._limit:,} tokens, and some texts were cut there")
        return self._tokenizer(
            texts, split_special_tokens=True, truncation=True, max_length=self._limit
        )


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
