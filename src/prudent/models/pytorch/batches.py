"""Feeding tokenised texts to a network with little padding. Importing needs torch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from prudent.models.local.lengths import like_lengths

_TOKENS_ON_CPU = 1024  # more would fall out of the processor's cache
_TOKENS_ON_GPU = 32_768


def token_budget(device: torch.device) -> int:
    """For one pass, padding included."""
    return _TOKENS_ON_CPU if device.type == "cpu" else _TOKENS_ON_GPU


def padded_batches(
    tokenizer: Any, encoded: Mapping[str, Sequence[Any]], device: torch.device, share: float = 1
) -> Iterator[tuple[list[int], Any]]:
    """Each batch's places among the texts, and its inputs. A batch takes `share` of the budget."""
    for batch in like_lengths(
        [len(ids) for ids in encoded["input_ids"]], int(share * token_budget(device))
    ):
        columns = {name: [values[i] for i in batch] for name, values in encoded.items()}
        yield batch, tokenizer.pad(columns, return_tensors="pt", verbose=False).to(device)
