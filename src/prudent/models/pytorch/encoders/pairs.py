"""A transformers classifier of text pairs, on CPU or GPU. Importing needs torch."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from prudent.core import checks
from prudent.models.local.lengths import context_length, require_room
from prudent.models.pytorch import hub
from prudent.models.pytorch.batches import padded_batches
from prudent.models.pytorch.encoders import deberta
from prudent.models.pytorch.encoders.bleurt import load_if_bleurt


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
        deberta.speed_up(self._network)

    def logits(self, pairs: Sequence[tuple[str, ...]]) -> NDArray[np.float64]:
        """[pairs, labels]; tuples of one text will do too. Too long a pair is refused, not cut."""
        rows = np.empty((len(pairs), len(self.labels)))
        if not pairs:
            return rows
        with torch.inference_mode(), hub.memory_explained(f"use a smaller model than {self._name}"):
            sides = [
                [checks.encodable("a text", t) for t in side] for side in zip(*pairs, strict=True)
            ]
            encoded = self._tokenizer(*sides, split_special_tokens=True, verbose=False)
            require_room(self._name, max(map(len, encoded["input_ids"])), self._limit)
            for batch, inputs in padded_batches(self._tokenizer, encoded, self._device):
                rows[batch] = self._network(**inputs).logits.cpu().numpy()
        return rows
