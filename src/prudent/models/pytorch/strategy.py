"""Which decoder runs a network exactly, found by trying each against a plain forward pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
import torch

from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.models.local.decoding import Decoder
from prudent.models.pytorch.decoder import PlainDecoder, response_logits
from prudent.models.pytorch.hub import quietly
from prudent.models.pytorch.shared import SharedPromptDecoder, own_attention

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


class Strategy(Enum):
    SHARED = "shared prompt"
    CACHED = "transformers' cache"
    UNCACHED = "no cache"


class Strategies:
    """The ways to decode with one network."""

    def __init__(self, network: Any, name: str) -> None:
        self._network = network
        self._name = name
        self._config = network.config.get_text_config(decoder=True)

    def for_length(self, tokens: int) -> Strategy:
        """Return the fastest strategy that is exact at this length, and warn of a fallback."""
        if self._network.config.is_encoder_decoder:
            if self._plain is Strategy.UNCACHED:
                warn_once(f"{self._name} is sampled by a plain loop with no cache, which is slow")
            return self._plain
        obstacle = self._obstacle_to_sharing or self.obstacle_at(tokens)
        if obstacle is None:
            return Strategy.SHARED
        warn_once(
            f"{self._name} is sampled by a plain loop ({self._plain.value}), exact but slower "
            f"than the tree sampler, because {obstacle}"
        )
        return self._plain

    @contextmanager
    def decoder(
        self, strategy: Strategy, prompts: Sequence[Sequence[int]], rows: int, tokens: int
    ) -> Iterator[Decoder]:
        """Yield a decoder for at most `rows` rows that grow by at most `tokens` tokens."""
        if strategy is Strategy.SHARED:
            with own_attention(self._network):
                yield SharedPromptDecoder(self._network, prompts, rows, tokens)
        else:
            yield PlainDecoder(self._network, prompts, cached=strategy is Strategy.CACHED)

    def mixes_prompts(self, strategy: Strategy) -> bool:
        return strategy is Strategy.SHARED or bool(self._network.config.is_encoder_decoder)

    def bytes_needed(
        self, strategy: Strategy, prompts: int, longest: int, rows: int, tokens: int
    ) -> int:
        """Estimate the peak memory of a batch's cache, attention scores and logits."""
        config = self._config
        heads = getattr(config, "num_attention_heads", None) or 1
        key_heads = getattr(config, "num_key_value_heads", None) or heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        per_token = 2 * config.num_hidden_layers * key_heads * width * self._network.dtype.itemsize
        scratch = rows * 8 * (config.vocab_size + 2 * heads * (longest + tokens))
        copies = prompts if strategy is Strategy.SHARED else rows
        return int(per_token * (copies * longest + rows * tokens) + scratch)

    def obstacle_at(self, tokens: int) -> str | None:
        """Return what prevents sharing at this length, which a short trial cannot reveal."""
        config = self._config
        kinds = set(getattr(config, "layer_types", None) or _ATTENTION_LAYERS)
        if kinds != {"full_attention"}:
            for setting in ("sliding_window", "attention_chunk_size", "window_size"):
                window = getattr(config, setting, None)
                if isinstance(window, int) and 0 < window < tokens:
                    return f"it attends within a window of {window:,} tokens"
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            short = rope.get("original_max_position_embeddings", 0)
            if tokens > short:
                return f"it rescales positions past {short:,} tokens"
        return None

    @cached_property
    def _obstacle_to_sharing(self) -> str | None:
        if len(set((getattr(self._network, "hf_device_map", None) or {}).values())) > 1:
            return "its layers lie on several devices"
        other = set(getattr(self._config, "layer_types", None) or ()) - _ATTENTION_LAYERS
        if other:
            return f"it has layers of another kind ({min(other)})"
        return self._failure_of(Strategy.SHARED)

    @cached_property
    def _plain(self) -> Strategy:
        for strategy in (Strategy.CACHED, Strategy.UNCACHED):
            if (failure := self._failure_of(strategy)) is None:
                return strategy
        raise ModelError(f"{self._name} cannot generate text one token at a time: {failure}")

    def _failure_of(self, strategy: Strategy) -> str | None:
        try:
            with quietly():
                error = self._trial_error(strategy)
        except NotImplementedError as reason:
            return str(reason)
        except Exception as reason:  # any architecture can arrive here, and fail in any way
            return f"a trial run raised {type(reason).__name__}"
        # Half precision differs by rounding alone when the same tokens are batched another way.
        tolerance = 1e-4 if self._network.dtype == torch.float32 else 0.1
        return None if error <= tolerance else "a trial run differed from a plain forward pass"

    def _trial_error(self, strategy: Strategy) -> float:
        """Grow a small tree, with a fork and a dropped row, and compare its leaves' logits."""
        size = self._config.vocab_size
        a, b, c, d, e = (size * part // 16 for part in range(9, 14))
        prompts = [[a, b, c], [a, d, e, b, c]] if self.mixes_prompts(strategy) else [[a, b, c]]
        last = len(prompts) - 1
        with self.decoder(strategy, prompts, rows=3, tokens=2) as decoder:
            decoder.start()
            decoder.step(*np.array([[0, last, last], [d, e, b]]))
            found = decoder.step(*np.array([[0, 2], [a, c]])).float()
        leaves = [(prompts[0], [d, a, a]), (prompts[last], [b, c, a])]
        plain = torch.stack([response_logits(self._network, *leaf)[-1] for leaf in leaves]).float()
        return float((found - plain).norm() / plain.norm())
