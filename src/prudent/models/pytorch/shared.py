"""The fast decoder: each prompt's keys and values are stored once, for all the rows it has.

The network runs with no cache of its own, on all tokens of a pass packed into one sequence.
That is sound because attention is the only place where tokens meet, and attention is ours.
`strategy.py` checks that this holds for a network before using it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from prudent.models.local.decoding import Indices, fork_slots
from prudent.models.pytorch.decoder import accepts

PREFILL_TOKENS = 1024  # a pass reads this many prompt tokens, which bounds its activations

# (layer's number, queries, keys, values, scale, window or 0) -> output. Tensors are
# [heads, tokens, width] and the output is [tokens, heads, width].
Attend: TypeAlias = Callable[[int, Tensor, Tensor, Tensor, float, int], Tensor]
_attention: ContextVar[Callable[..., Tensor]] = ContextVar("attention")


def _dispatch(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    extras = [
        name for name in ("softcap", "s_aux", "position_bias") if options.get(name) is not None
    ]
    if extras or mask is not None:
        raise NotImplementedError(f"its attention uses {extras[0] if extras else 'its own mask'}")
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    attend = _opaque_attention if torch.compiler.is_compiling() else _attention.get()
    return attend(query[0], key[0], value[0], scale, options.get("sliding_window") or 0)[None], None


AttentionInterface.register("prudent", _dispatch)


@torch.library.custom_op("prudent::attention", mutates_args=())
def _opaque_attention(
    query: Tensor, key: Tensor, value: Tensor, scale: float, window: int
) -> Tensor:
    """Hide the cache from the compiler, so that all layers share one compiled program."""
    return _attention.get()(query, key, value, scale, window)


@_opaque_attention.register_fake
def _(query: Tensor, key: Tensor, value: Tensor, scale: float, window: int) -> Tensor:
    return query.new_empty(query.shape[1], query.shape[0], value.shape[2])


def packed_pass(
    network: Any, ids: Tensor, positions: Tensor, attend: Attend, wanted: Tensor | None = None
) -> Tensor:
    """Run one pass over packed tokens, and return the logits of all, or at the indices `wanted`."""
    picked = wanted is not None and accepts(network, "logits_to_keep")
    layers = count()
    previous = _attention.set(lambda *given: attend(next(layers), *given))
    try:
        logits: Tensor = network(
            input_ids=ids[None],
            position_ids=positions[None],
            use_cache=False,
            **({"logits_to_keep": wanted} if picked else {}),
        ).logits[0]
    finally:
        _attention.reset(previous)
    if not next(layers):
        raise NotImplementedError("its attention cannot be replaced")
    return logits if picked or wanted is None else logits[wanted]


class Span(NamedTuple):
    """Tokens `start` to `stop` of one prompt, or of all prompts where they agree."""

    prompts: slice
    start: int
    stop: int


class PackedDecoder(ABC):
    """Reads prompts in packed passes. An opening that all of them share is read only once."""

    def __init__(self, network: Any, prompts: Sequence[Sequence[int]]) -> None:
        self._network, self._device, self._prompts = network, network.device, prompts
        self._lengths = np.array([len(prompt) for prompt in prompts])
        columns = enumerate(zip(*prompts, strict=False))
        last = int(self._lengths.min()) - 1
        self._common = next((place for place, ids in columns if len(set(ids)) > 1), last)
        self._written = 0  # response tokens that each row has in the cache
        self._prompt_of_row = np.arange(len(prompts))

    @abstractmethod
    def _store(self, layer: int, span: Span, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Keep a span's keys and values, and return those of its prompt up to the span's end."""

    def _spans_from(self, start: int) -> list[Span]:
        own = [Span(slice(i, i + 1), self._common, len(p)) for i, p in enumerate(self._prompts)]
        return [Span(slice(0, len(own)), start, self._common), *own]

    def _read(self, whole: Sequence[Span], most_tokens: int) -> Tensor:
        """Read the spans, and return the logits of each prompt that ends in one."""
        logits = []
        for spans in _passes(whole, most_tokens):
            ids = [t for s in spans for t in self._prompts[s.prompts.start][s.start : s.stop]]
            positions = [place for span in spans for place in range(span.start, span.stop)]
            ends = np.cumsum([span.stop - span.start for span in spans]) - 1
            finishing = [span.stop == self._lengths[span.prompts.start] for span in spans]
            attend = partial(self._attend_within_prompts, spans)
            logits.append(self._run(ids, positions, ends[finishing], attend))
        return torch.cat(logits)

    def _run(self, ids: Any, positions: Any, wanted: Any, attend: Attend) -> Tensor:
        ids, positions, wanted = map(self._tensor, (ids, positions, wanted))
        return packed_pass(self._network, ids, positions, attend, wanted)

    def _tensor(self, numbers: Any) -> Tensor:
        return torch.as_tensor(numbers, dtype=torch.long, device=self._device)

    def _attend_within_prompts(
        self,
        spans: list[Span],
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int,
    ) -> Tensor:
        outputs = []
        offset = 0
        for span in spans:
            _, start, stop = span
            packed = slice(offset, offset + stop - start)
            offset = packed.stop
            keys, values = self._store(layer, span, key[:, packed], value[:, packed])
            how: dict[str, Any] = {"is_causal": True}
            if start or 0 < window < stop:
                visible = torch.ones(stop - start, stop, dtype=torch.bool, device=self._device)
                how = {"attn_mask": visible.tril_(start).triu_(start + 1 - (window or stop))}
            if "is_causal" in how and key.is_cpu:
                how["enable_gqa"] = True
            else:  # on CUDA, grouped heads can fall back to the slowest kernel
                group = len(query) // len(key)
                keys, values = keys.repeat_interleave(group, 0), values.repeat_interleave(group, 0)
            output = torch.nn.functional.scaled_dot_product_attention(
                query[None, :, packed], keys[None], values[None], scale=scale, **how
            )
            outputs.append(output[0].transpose(0, 1))
        return torch.cat(outputs)


def _passes(whole: Sequence[Span], most_tokens: int) -> Iterator[list[Span]]:
    spans: list[Span] = []
    room = most_tokens
    for prompts, start, stop in whole:
        while start < stop:
            if not room:
                yield spans
                spans, room = [], most_tokens
            size = min(room, stop - start)
            spans.append(Span(prompts, start, start + size))
            start, room = start + size, room - size
    yield spans


@dataclass
class _Layer:
    prompt_keys: Tensor  # [prompts, key heads, longest prompt, width]
    prompt_values: Tensor
    own_keys: Tensor  # [slots, key heads, response tokens, width]
    own_values: Tensor


class _Rows(NamedTuple):
    """Where the rows of a step lie when laid out [live prompts, most rows of one prompt]."""

    prompts: slice
    per_prompt: int
    places: Tensor  # [rows], into that layout flattened
    padding: Tensor  # [live prompts, 1, 1, longest prompt], -inf past a prompt's end


class SharedPromptDecoder(PackedDecoder):
    """A `Decoder` whose memory is one copy of each prompt plus each row's own response."""

    def __init__(
        self, network: Any, prompts: Sequence[Sequence[int]], max_rows: int, max_tokens: int
    ) -> None:
        super().__init__(network, prompts)
        self._own_shape = (max_rows, max_tokens)
        self._layers: list[_Layer] = []
        self._slot_of_row = np.arange(len(prompts))

    def start(self) -> Tensor:
        return self._read(self._spans_from(0), PREFILL_TOKENS)

    def step(self, parents: Indices, tokens: Indices) -> Tensor:
        self._prompt_of_row = self._prompt_of_row[parents]
        self._assign_slots(self._slot_of_row[parents])
        row_of_slot = np.argsort(self._slot_of_row)
        positions = self._lengths[self._prompt_of_row] + self._written
        self._written += 1
        attend = partial(self._attend_from_rows, self._lay_out(row_of_slot))
        ids = tokens[row_of_slot]
        return self._run(ids, positions[row_of_slot], self._slot_of_row, attend)

    def _store(self, layer: int, span: Span, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if layer == len(self._layers):
            self._layers.append(self._new_layer(key, value))
        keys, values = self._layers[layer].prompt_keys, self._layers[layer].prompt_values
        prompts, start, stop = span
        keys[prompts, :, start:stop], values[prompts, :, start:stop] = key, value
        return keys[prompts.start, :, :stop], values[prompts.start, :, :stop]

    def _new_layer(self, key: Tensor, value: Tensor) -> _Layer:
        rows, tokens = self._own_shape
        shared = (len(self._prompts), key.shape[0], int(self._lengths.max()))
        own = (rows, key.shape[0], tokens)
        return _Layer(
            key.new_zeros(*shared, key.shape[2]),  # zeros, because padding is read and masked
            value.new_zeros(*shared, value.shape[2]),
            key.new_empty(*own, key.shape[2]),
            value.new_empty(*own, value.shape[2]),
        )

    def _assign_slots(self, inherited: np.ndarray) -> None:
        self._slot_of_row, moves = fork_slots(inherited)
        if self._written and moves.any():
            sources, targets = (self._tensor(s[moves]) for s in (inherited, self._slot_of_row))
            for layer in self._layers:
                for cache in (layer.own_keys, layer.own_values):
                    filled = cache[:, :, : self._written]
                    filled.index_copy_(0, targets, filled.index_select(0, sources))

    def _lay_out(self, row_of_slot: np.ndarray) -> _Rows:
        owners = self._prompt_of_row
        live = slice(int(owners[0]), int(owners[-1]) + 1)
        rank = np.arange(len(owners)) - np.searchsorted(owners, owners)
        per_prompt = int(rank.max()) + 1
        places = (owners - live.start) * per_prompt + rank
        lengths = self._lengths[live]
        padding = np.where(np.arange(lengths.max()) < lengths[:, None], 0, -np.inf)
        return _Rows(
            live,
            per_prompt,
            self._tensor(places[row_of_slot]),
            torch.as_tensor(padding[:, None, None], dtype=self._network.dtype, device=self._device),
        )

    def _attend_from_rows(
        self, rows: _Rows, at: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: int
    ) -> Tensor:
        """Score the shared prompt and each row's own tokens apart, then softmax them together."""
        layer, (key_heads, count) = self._layers[at], key.shape[:2]
        live, longest = len(rows.padding), rows.padding.shape[-1]
        own_keys = layer.own_keys[:count, :, : self._written]
        own_values = layer.own_values[:count, :, : self._written]
        own_keys[:, :, -1] = key.transpose(0, 1)
        own_values[:, :, -1] = value.transpose(0, 1)

        def by_prompt(per_row: Tensor) -> Tensor:
            grid = per_row.new_zeros(live * rows.per_prompt, *per_row.shape[1:])
            grid.index_copy_(0, rows.places, per_row)
            return torch.unflatten(grid, 0, (live, -1)).transpose(1, 2).flatten(2, 3)

        def by_row(grid: Tensor) -> Tensor:
            grid = torch.unflatten(grid, 2, (rows.per_prompt, -1)).transpose(1, 2)
            return grid.flatten(0, 1).index_select(0, rows.places)

        # Query heads that share a key head sit together: [rows, key heads, group, width].
        queries = (query.transpose(0, 1) * scale).unflatten(1, (key_heads, -1))
        prompt_scores = by_prompt(queries) @ layer.prompt_keys[rows.prompts, :, :longest].mT
        scores = torch.cat([by_row(prompt_scores.add_(rows.padding)), queries @ own_keys.mT], -1)
        weights = scores.softmax(-1, dtype=torch.float32).to(query.dtype)
        prompt_values = layer.prompt_values[rows.prompts, :, :longest]
        output = by_row(by_prompt(weights[..., :longest]) @ prompt_values)
        return output.add_(weights[..., longest:] @ own_values).flatten(1, 2)


@contextmanager
def own_attention(network: Any) -> Iterator[None]:
    """Route the network's attention to this module, which `packed_pass` requires."""
    usual = network.config._attn_implementation
    network.set_attn_implementation("prudent")
    try:
        yield
    finally:
        network.set_attn_implementation(usual)
