"""A transformers classifier of text pairs, on CPU or GPU. Importing needs torch."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from prudent import checks
from prudent.errors import InputError
from prudent.models import hub
from prudent.models.encoders import deberta
from prudent.models.encoders.batches import padded_batches
from prudent.models.local.tokens import context_length


class PairClassifier:
    """Any sequence classifier: an NLI model, a similarity cross-encoder, a reward model."""

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self._name = name
        self._device = hub.pick_device(device)
        config = hub.load_config(name, revision)
        self.labels = [str(label) for _, label in sorted(config.id2label.items())]
        self._network, self._tokenizer = hub.load_checkpoint(
            transformers.AutoModelForSequenceClassification,
            name,
            config,
            self._device,
            revision=revision,
            dtype="float32",
        )
        self._limit = context_length(config, self._tokenizer)
        deberta.speed_up(self._network)

    def logits(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float64]:
        """[pairs, labels]. A pair that is too long is refused, not cut."""
        rows = np.empty((len(pairs), len(self.labels)))
        if not pairs:
            return rows
        with torch.inference_mode(), hub.memory_explained(f"use a smaller model than {self._name}"):
            sides = [[checks.encodable("an answer", pair[i]) for pair in pairs] for i in (0, 1)]
            encoded = self._tokenizer(*sides, split_special_tokens=True, verbose=False)
            self._require_room(max(map(len, encoded["input_ids"])))
            for batch, inputs in padded_batches(self._tokenizer, encoded, self._device):
                rows[batch] = self._network(**inputs).logits.cpu().numpy()
        return rows

    def _require_room(self, length: int) -> None:
        if self._limit and length > self._limit:
            raise InputError(
                f"two texts to compare come to {length:,} tokens and {self._name} reads "
                f"{self._limit:,}; use shorter answers, another model or a lexical comparison"
            )
