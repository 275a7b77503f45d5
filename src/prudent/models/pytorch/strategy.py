"""Which decoder runs a network exactly, found by trying each against a plain forward pass."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.models.local.decoding import Decoder
from prudent.models.pytorch import hub
from prudent.models.pytorch.decoder import PlainDecoder, require_plain_logits
from prudent.models.pytorch.shared import SharedPromptDecoder, own_attention

if TYPE_CHECKING:
    from prudent.models.pytorch.cuda_graphs import Engine

_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}


class Strategy(Enum):
    GRAPH = "CUDA graphs"
    SHARED = "shared prompt"
    CACHED = "transformers' cache"
    UNCACHED = "no cache"


_SHARING = (Strategy.GRAPH, Strategy.SHARED)


class Strategies:
    """The ways to decode with one network."""

    def __init__(self, network: Any, name: str, batch_bytes: float = 0) -> None:
        self._network = network
        self._name = name
        self._batch_bytes = batch_bytes
        self._config = network.config.get_text_config(decoder=True)
        self._engine: Engine | None = None
        # Whether to compile, for each kind of engine that has not failed yet.
        self._engines_left = [True, False] if hub.wants_kernels(network.device) else []

    def for_length(self, tokens: int, *, has_steps: bool = True) -> Strategy:
        """Return the fastest strategy that is exact at this length, and warn of a fallback."""
        if self._network.config.is_encoder_decoder:
            if self._plain is Strategy.UNCACHED:
                warn_once(f"{self._name} is sampled by a plain loop with no cache, which is slow")
            return self._plain
        engine = self._tried_engine() if has_steps and not self._obstacle_to_sharing else None
        if engine and not self.obstacle_at(tokens, engine.windows):
            return Strategy.GRAPH
        obstacle = self._obstacle_to_sharing or self.obstacle_at(tokens)
        if obstacle is None:
            return Strategy.SHARED
        warn_once(
            f"{self._name} is sampled by a plain loop ({self._plain.value}), exact but slower "
            f"than the tree sampler, because {obstacle}"
        )
        return self._plain

    def step_down(self, failure: NotImplementedError) -> None:
        """Give up the kind of engine that failed, with a note. Any other failure is raised."""
        if not self._engines_left:
            raise failure
        self._engine, compiled = None, self._engines_left.pop(0)
        lost = "compiled layers" if compiled else "CUDA graphs"
        warn_once(f"{self._name} is sampled without {lost}, exact but slower, because {failure}")

    @contextmanager
    def decoder(
        self,
        strategy: Strategy,
        prompts: Sequence[Sequence[int]],
        rows: int,
        tokens: int,
        opening: int = 0,
    ) -> Iterator[Decoder]:
        """Yield a decoder for at most `rows` rows that grow by at most `tokens` tokens.

        The first prompt's first `opening` tokens are likely to come again in later batches.
        """
        if strategy is Strategy.GRAPH and self._engine:
            from prudent.models.pytorch.cuda_graphs import GraphDecoder

            try:
                yield GraphDecoder(self._engine, prompts, rows, tokens, opening)
            except BaseException:  # it may be half grown, or hold the memory that ran out
                self._engine.release()
                raise
        elif strategy is Strategy.SHARED:
            with own_attention(self._network):
                yield SharedPromptDecoder(self._network, prompts, rows, tokens)
        else:
            yield PlainDecoder(self._network, prompts, cached=strategy is Strategy.CACHED)

    def mixes_prompts(self, strategy: Strategy) -> bool:
        return strategy in _SHARING or bool(self._network.config.is_encoder_decoder)

    def bytes_needed(
        self, strategy: Strategy, prompts: int, longest: int, rows: int, tokens: int
    ) -> int:
        """Estimate the peak memory of a batch's cache, attention scores and logits."""
        config = self._config
        heads = getattr(config, "num_attention_heads", None) or 1
        scores = 0 if strategy is Strategy.GRAPH else 16 * heads * (longest + tokens)
        logits = config.vocab_size * (8 if self._network.device.type == "cpu" else 32)
        cached = (prompts if strategy in _SHARING else rows) * longest + rows * tokens
        return int(self._bytes_a_token(strategy) * cached + rows * (scores + logits))

    def obstacle_at(self, tokens: int, applied: Container[int] = ()) -> str | None:
        """Return what prevents sharing at this length, which a short trial cannot reveal.

        `applied` are the sliding windows that the decoder itself applies.
        """
        config = self._config
        kinds = set(getattr(config, "layer_types", None) or _ATTENTION_LAYERS)
        if kinds != {"full_attention"}:
            for setting in ("sliding_window", "attention_chunk_size", "window_size"):
                window = getattr(config, setting, None)
                is_applied = setting == "sliding_window" and window in applied
                if isinstance(window, int) and 0 < window < tokens and not is_applied:
                    return f"it attends within a window of {window:,} tokens"
        rope = getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            short = rope.get("original_max_position_embeddings", 0)
            if tokens > short:
                return f"it rescales positions past {short:,} tokens"
        return None

    def _bytes_a_token(self, strategy: Strategy) -> int:
        config = self._config
        heads = getattr(config, "num_attention_heads", None) or 1
        key_heads = getattr(config, "num_key_value_heads", None) or heads
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        if strategy is Strategy.GRAPH:
            width = 1 << (width - 1).bit_length()
        return int(2 * config.num_hidden_layers * key_heads * width * self._network.dtype.itemsize)

    def _tried_engine(self) -> "Engine | None":
        """Return the fastest engine that passes the trial, or None if none does."""
        while self._engines_left and self._engine is None:
            try:
                with hub.as_obstacle():
                    from prudent.models.pytorch.cuda_graphs import Engine

                    slots = int(self._batch_bytes / self._bytes_a_token(Strategy.GRAPH))
                    self._engine = Engine(self._network, slots, compiles=self._engines_left[0])
                    self._try(Strategy.GRAPH)
            except NotImplementedError as failure:
                if self._engine is None:  # it failed before anything was compiled
                    self._engines_left = [False]
                self.step_down(failure)
            except BaseException:
                self._engine = None
                raise
        return self._engine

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
            with hub.as_obstacle():
                self._try(strategy)
        except NotImplementedError as reason:
            return str(reason)
        return None

    def _try(self, strategy: Strategy) -> None:
        """Grow a small tree, with a fork and a dropped row, and compare its leaves' logits."""
        size = self._config.vocab_size
        a, b, c, d, e = (size * part // 16 for part in range(9, 14))
        prompts = [[a, b, c], [a, d, e, b, c]] if self.mixes_prompts(strategy) else [[a, b, c]]
        last = len(prompts) - 1
        with self.decoder(strategy, prompts, rows=3, tokens=2) as decoder:
            decoder.start()
            decoder.step(*np.array([[0, last, last], [d, e, b]]))
            found = decoder.step(*np.array([[0, 2], [a, c]]))
        require_plain_logits(self._network, found, [(prompts[0], [d, a]), (prompts[last], [b, c])])
