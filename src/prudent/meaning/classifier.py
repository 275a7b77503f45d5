"""A transformers NLI classifier on CPU or GPU. Importing needs torch."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from prudent import checks
from prudent.errors import InputError, ModelError
from prudent.meaning import deberta
from prudent.models import hub
from prudent.models.local.tokens import context_length
from prudent.utilities.base import Scores

_BATCH_TOKENS_ON_CPU = 1024  # more would fall out of the processor's cache
_BATCH_TOKENS_ON_GPU = 32_768


class NliClassifier:
    """Any sequence classifier whose labels are entailment, neutral and contradiction."""

    def __init__(self, name: str, device: str | None = None, revision: str | None = None) -> None:
        self._name = name
        self._device = hub.pick_device(device)
        config = hub.load_config(name, revision)
        self._columns = _label_columns(name, config)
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

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """For each (premise, hypothesis): entailment, neutral, contradiction. [pairs, 3]."""
        rows = np.empty((len(pairs), 3))
        if not pairs:
            return rows
        with torch.inference_mode(), hub.memory_explained("use a smaller NLI model"):
            sides = [[checks.encodable("an answer", pair[i]) for pair in pairs] for i in (0, 1)]
            encoded = self._tokenizer(*sides, split_special_tokens=True, verbose=False)
            lengths = [len(ids) for ids in encoded["input_ids"]]
            self._require_room(max(lengths))
            for batch in self._batches(lengths):
                inputs = self._tokenizer.pad(
                    {name: [values[i] for i in batch] for name, values in encoded.items()},
                    return_tensors="pt",
                    verbose=False,
                )
                logits = self._network(**inputs.to(self._device)).logits
                rows[batch] = logits.softmax(-1)[:, self._columns].cpu().numpy()
        return rows

    def _require_room(self, length: int) -> None:
        if self._limit and length > self._limit:
            raise InputError(
                f"two answers, with their question, come to {length:,} tokens and {self._name} "
                f"reads {self._limit:,}; use shorter answers, another NLI model or lexical meaning"
            )

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        """Places of pairs of like length, so that little is padding."""
        budget = _BATCH_TOKENS_ON_CPU if self._device.type == "cpu" else _BATCH_TOKENS_ON_GPU
        batch: list[int] = []
        for place in sorted(range(len(lengths)), key=lengths.__getitem__):
            if batch and (len(batch) + 1) * lengths[place] > budget:
                yield batch
                batch = []
            batch.append(place)
        yield batch


def _label_columns(name: str, config: Any) -> list[int]:
    """Models order their labels differently, so read the order from the config."""
    labels = {str(label).lower(): int(index) for index, label in config.id2label.items()}
    columns = [
        index
        for stem in ("entail", "neutral", "contradict")
        for label, index in labels.items()
        if label.startswith(stem)
    ]
    if len(columns) != 3 or len(labels) != 3:
        raise ModelError(
            f"'{name}' is not an NLI model: its labels are {', '.join(list(labels)[:5])}, "
            "not entailment, neutral and contradiction"
        )
    return columns
