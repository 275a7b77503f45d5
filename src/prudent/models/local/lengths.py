"""How many tokens a model reads, and which texts to give it together."""

from collections.abc import Iterator, Sequence
from typing import Any

from prudent.core.errors import InputError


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


def context_length(config: Any, tokenizer: Any) -> int | None:
    """The most tokens that a model reads; None where it states no limit."""
    stated = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
    if stated - tokenizer.model_max_length == 2:  # RoBERTa's first two positions are padding's
        stated -= 2
    return int(stated) if 0 < stated < 10**9 else None


def require_room(name: str, length: int, limit: int | None) -> None:
    if limit and length > limit:
        raise InputError(
            f"the texts to score come to {length:,} tokens and {name} reads "
            f"{limit:,}; use shorter answers, another model or a lexical comparison"
        )
