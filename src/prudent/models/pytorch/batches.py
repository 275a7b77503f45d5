"""Feeding tokenised texts to a network with little padding. Importing needs torch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

_TOKENS_ON_CPU = 1024  # more would fall out of the processor's cache
_TOKENS_ON_GPU = 32_768


def token_budget(device: torch.device) -> int:
    """For one pass, padding included."""
    return _TOKENS_ON_CPU if device.type == "cpu" else _TOKENS_ON_GPU


def like_lengths(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Batches of places, shortest first, each within `budget` once padded."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[place] > budget:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def padded_batches(
    tokenizer: Any, encoded: Mapping[str, Sequence[Any]], device: torch.device, share: float = 1
) -> Iterator[tuple[list[int], Any]]:
    """Each batch's places among the texts, and its inputs. A batch takes `share` of the budget."""
    for batch in like_lengths(
        [len(ids) for ids in encoded["input_ids"]], int(share * token_budget(device))
    ):
        columns = {name: [values[i] for i in batch] for name, values in encoded.items()}
        yield batch, tokenizer.pad(columns, return_tensors="pt", verbose=False).to(device)


def context_length(config: Any, tokenizer: Any) -> int | None:
    """The most tokens that a model reads; None where it states no limit."""
    stated = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
    if stated - tokenizer.model_max_length == 2:  # RoBERTa's first two positions are padding's
        stated -= 2
    return int(stated) if 0 < stated < 10**9 else None
