"""A bare encoder with its tokenizer: texts in, states out. Importing needs torch."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
import transformers
from torch import Tensor

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.models.local.lengths import context_length
from prudent.models.pytorch import hub
from prudent.models.pytorch.batches import padded_batches


class TextEncoder:
    """A text past `limit` tokens is cut there; `count_cut` tells."""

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
        """With `layers`, only the first so many are loaded and run."""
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

    def count_cut(self, texts: Sequence[str]) -> int:
        return sum(map(self.cut(texts).__contains__, texts))

    def cut(self, texts: Sequence[str]) -> set[str]:
        limit = self.limit
        # No token is shorter than a byte, so most texts need not be tokenised to tell.
        long = [text for text in texts if limit and 4 * len(text) + 4 > limit]
        ids = self.tokenized(long, None)["input_ids"] if long else ()
        return {text for text, row in zip(long, ids, strict=True) if len(row) > (limit or 0)}

    def token_spans(self, text: str) -> list[tuple[int, int]]:
        how = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return list(self.tokenizer(text, return_offsets_mapping=True, **how)["offset_mapping"])

    def encoded(self, texts: Sequence[str]) -> Any:
        return self.tokenized(texts, self.limit)

    @torch.inference_mode()
    def states(self, texts: Sequence[str]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """For each batch: its places among the texts, [texts, tokens, width], and the mask."""
        with hub.memory_explained(f"use a smaller model than {self.name}"):
            for batch, inputs in padded_batches(self.tokenizer, self.encoded(texts), self.device):
                yield batch, self.network(**inputs).last_hidden_state, inputs["attention_mask"]

    def tokenized(self, texts: Sequence[str], limit: int | None) -> Any:
        return self.tokenizer(
            [checks.encodable("a text", text) for text in texts],
            split_special_tokens=True,
            truncation=limit is not None,
            max_length=limit,
            verbose=False,
        )
