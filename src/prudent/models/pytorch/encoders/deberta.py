"""A shortcut through DeBERTa's position attention that gives the same numbers.

As shipped, each layer projects all 512 relative positions for every batch, copies them for every
pair and scores every token against all of them. Short answers reach only a few dozen.
"""

from typing import Any

import torch
from torch import Tensor


def speed_up(network: Any) -> None:
    """Put the shortcut into a DeBERTa v2 or v3 network. Any other is left as it is."""
    config = network.config
    if config.model_type != "deberta-v2" or not getattr(config, "share_att_key", False):
        return
    if set(config.pos_att_type or ()) == {"c2p", "p2c"}:
        for module in network.modules():
            if hasattr(module, "disentangled_attention_bias"):
                module.disentangled_attention_bias = _PositionScores(module)


class _PositionScores:
    """What content and relative position add to the attention scores of one layer."""

    def __init__(self, attention: Any) -> None:
        self._attention = attention
        self._tables: tuple[Tensor, Tensor] | None = None

    def __call__(
        self, queries: Tensor, keys: Tensor, offsets: Tensor, embeddings: Tensor, terms: int
    ) -> Tensor:
        """Queries and keys are [pairs * heads, tokens, width]; offsets are [1, tokens, tokens]."""
        heads, span = self._attention.num_attention_heads, self._attention.pos_ebd_size
        if self._tables is None:
            scale = (queries.shape[-1] * terms) ** -0.5
            as_keys, as_queries = (
                (project(embeddings[: 2 * span]) * scale).unflatten(1, (heads, -1)).permute(1, 2, 0)
                for project in (self._attention.key_proj, self._attention.query_proj)
            )
            self._tables = (as_keys.contiguous(), as_queries.contiguous())

        def scores(content: Tensor, table: Tensor, positions: Tensor) -> Tensor:
            positions = positions.clamp(0, 2 * span - 1)
            low, high = (int(edge) for edge in torch.aminmax(positions))
            reached = torch.unflatten(content, 0, (-1, heads)) @ table[:, :, low : high + 1]
            return reached.flatten(0, 1).gather(2, (positions - low).expand(len(content), -1, -1))

        to_position = scores(queries, self._tables[0], span + offsets)
        return to_position.add_(scores(keys, self._tables[1], span - offsets).mT)
