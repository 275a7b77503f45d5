"""The decoder for CUDA, whose step is one recorded graph and so never waits for Python.

A slot holds one token's keys and values in every layer. Slot 0 takes what padding rows write, the
prompts follow it, and the rest are handed out to responses.
"""

import gc
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from transformers.modeling_layers import GradientCheckpointingLayer

from prudent.models.local.decoding import Indices
from prudent.models.pytorch import kernels
from prudent.models.pytorch.decoder import require_plain_logits
from prudent.models.pytorch.hub import as_obstacle
from prudent.models.pytorch.shared import PackedDecoder, Span, own_attention, packed_pass

_PREFILL_TOKENS = 8192  # a pass
_LEAST_KEPT = 256  # tokens. A shorter opening costs less than a pass of its own
_FIRST_TOKENS = 64  # of each row, for which there are slots from the start
_ROW_STEP = 256  # past this many rows padding costs time, so graphs lie this far apart
_MOST_COMPILED = 256  # programs for one class of layer: one for each size and kind of layer

_recording = threading.Lock()


class _Graph(NamedTuple):
    recorded: Any
    numbers: Tensor  # its input
    logits: Tensor  # its output, which any later step may overwrite


class Engine:
    """The slots and graphs of one network. They outlive a batch, and grow as batches need."""

    def __init__(self, network: Any, usual_slots: int, *, compiles: bool) -> None:
        """Slots are rounded up as far as `usual_slots`, as growing them loses the graphs."""
        self.network, self.usual_slots = network, usual_slots
        self.windows: set[int] = set()  # those that the network hands to its attention
        self.rows_in_tile = kernels.rows_in_tile(1)
        layers = [m for m in network.modules() if isinstance(m, GradientCheckpointingLayer)]
        self._compiled = {
            layer: torch.compile(layer.forward, dynamic=False)
            for layer in layers
            if compiles and "forward" not in vars(layer)
        }
        self.release()
        self._survey()

    def release(self) -> None:
        self.graphs: dict[tuple[int, int], _Graph] = {}
        self.pools: list[Tensor] = []  # each layer's [2, key heads, slots, width]
        self.slots = 0
        self.table = torch.zeros(0, 0, dtype=torch.long, device=self.network.device)
        self.opening: Sequence[int] = ()  # the tokens whose keys are still in the first slots

    def reserve(self, slots: int, rows: int, tokens: int) -> None:
        """Make room for this many slots, keeping their content, and for a table of this shape."""
        if rows > self.table.shape[0] or tokens > self.table.shape[1]:
            shape = map(max, self.table.shape, map(_power_of_two, (rows, tokens)), [_ROW_STEP] * 2)
            self.graphs, self.table = {}, self.table.new_zeros(*shape)
        if slots > self.slots:
            self.graphs, self.slots = {}, slots
            for layer, pool in enumerate(self.pools):  # one at a time, to need little spare memory
                self.pools[layer] = pool.new_zeros(2, pool.shape[1], slots, pool.shape[3])
                self.pools[layer][:, :, : pool.shape[2]] = pool

    def pool(self, layer: int, key: Tensor, value: Tensor) -> Tensor:
        if layer == len(self.pools):
            width = _power_of_two(max(16, key.shape[2], value.shape[2]))
            self.pools.append(key.new_zeros(2, len(key), self.slots, width))
        return self.pools[layer]

    def step(self, rows: int, tiles: int, numbers: Indices) -> Tensor:
        """Run a step. `numbers` has the rows' ids, positions and slots, the tiles, and a length."""
        given = torch.from_numpy(numbers)
        with torch.cuda.device_of(self.table):
            if (rows, tiles) not in self.graphs:
                inputs, other = (
                    given.to(self.table, copy=True),
                    next(iter(self.graphs.values()), None),
                )
                with as_obstacle(), own_attention(self.network), self._compiling():
                    recorded, logits = _record(partial(self._pass, rows, inputs), other)
                self.graphs[rows, tiles] = _Graph(recorded, inputs, logits)
            graph = self.graphs[rows, tiles]
            graph.numbers.copy_(given, non_blocking=True)
            graph.recorded.replay()
            return graph.logits

    def _pass(self, rows: int, numbers: Tensor) -> Tensor:
        ids, positions, slots = numbers[: 3 * rows].view(3, rows)
        tiles, written = numbers[3 * rows : -1].view(-1, 4), numbers[-1:]
        self.table[:rows].scatter_(1, written.expand(rows, 1), slots[:, None])

        def attend(
            layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int
        ) -> Tensor:
            pool = self.pools[layer]
            return kernels.attend(q, k, v, scale, window, pool, tiles, self.table, written)

        return packed_pass(self.network, ids, positions, attend)

    def _survey(self) -> None:
        """Learn the network's windows and groups of heads, and refuse it if it waits for the GPU.

        Such a wait would break off a recording, which CUDA does not always recover from.
        """

        def attend(
            layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float, window: int
        ) -> Tensor:
            self.windows.add(window)
            self.rows_in_tile = min(self.rows_in_tile, kernels.rows_in_tile(len(q) // len(k)))
            return q.new_zeros(q.shape[1], len(q), v.shape[2])

        zeros = self.table.new_zeros(_padded(1))
        with own_attention(self.network):
            packed_pass(self.network, zeros, zeros, attend)  # some layers prepare on first use
            with _NoWaiting():  # type: ignore[no-untyped-call]
                packed_pass(self.network, zeros, zeros, attend)

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        for layer, compiled in self._compiled.items():
            layer.forward = compiled
        try:
            with torch._dynamo.config.patch(cache_size_limit=_MOST_COMPILED):
                yield
        finally:
            for layer in self._compiled:
                del layer.forward


class GraphDecoder(PackedDecoder):
    """A `Decoder` on an engine. A fork copies no keys, and dropped rows' slots are used again."""

    def __init__(
        self, engine: Engine, prompts: Sequence[Sequence[int]], rows: int, tokens: int, opening: int
    ) -> None:
        """The prompts' first `opening` tokens are kept for the next batch, if all share them."""
        super().__init__(engine.network, prompts)
        self._engine = engine
        self._opening = prompts[0][:opening] if _LEAST_KEPT <= opening <= self._common else ()
        self._starts = 1 + np.cumsum(self._lengths) - self._lengths
        self._first_own = 1 + int(self._lengths.sum())
        self._most_slots = max(engine.usual_slots, self._first_own + rows * tokens)
        self._table_shape = (_padded(rows), tokens)
        self._reserve(self._first_own + rows * min(tokens, _FIRST_TOKENS))
        self._free = np.arange(self._first_own, engine.slots)
        self._steps: list[tuple[Indices, Indices]] = []

    def start(self) -> Tensor:
        """Read the prompts. The opening has its own pass, so keeping it changes no rounding."""
        engine, opening = self._engine, self._opening
        kept, engine.opening = engine.opening, ()
        with own_attention(self._network):
            if opening and opening != kept:
                self._read([Span(slice(0, 1), 0, len(opening))], _PREFILL_TOKENS)
            logits = self._read(self._spans_from(len(opening)), _PREFILL_TOKENS)
        engine.opening = opening
        return logits

    def step(self, parents: Indices, tokens: Indices) -> Tensor:
        engine, count, written = self._engine, len(parents), self._written
        if written and (parents != np.arange(count)).any():
            inherited = torch.from_numpy(parents).to(self._device, non_blocking=True)
            engine.table[:count, :written] = engine.table[inherited, :written]
        owners = self._prompt_of_row = self._prompt_of_row[parents]
        rows, size = _padded(count), engine.rows_in_tile
        tiles = min(rows, -(-rows // size) + _power_of_two(len(self._prompts)) - 1)
        firsts = np.flatnonzero((np.arange(count) - np.searchsorted(owners, owners)) % size == 0)
        lines = [firsts, np.diff(firsts, append=count)]
        lines += [self._starts[owners[firsts]], self._lengths[owners[firsts]]]
        by_row = [tokens, self._lengths[owners] + written, self._take_slots(count)]
        numbers = np.zeros(3 * rows + 4 * tiles + 1, np.int64)
        numbers[: 3 * rows].reshape(3, rows)[:, :count] = by_row
        numbers[3 * rows : -1].reshape(tiles, 4)[: len(firsts)] = np.transpose(lines)
        numbers[-1], self._written = written, written + 1
        self._steps.append((parents, tokens))
        is_new = (rows, tiles) not in engine.graphs
        logits = engine.step(rows, tiles, numbers)[:count].clone()
        if is_new and self._lengths[owners[-1]] + written < _PREFILL_TOKENS:
            require_plain_logits(self._network, logits[-1:], [self._row(count - 1)])
        return logits

    def _store(self, layer: int, span: Span, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        pool, (prompts, start, stop) = self._engine.pool(layer, key, value), span
        own = pool[:, :, int(self._starts[prompts.start]) :]
        if prompts.start and start == self._common:  # what they share was read into the first
            own[:, :, :start] = pool[:, :, 1 : 1 + start]
        keys, values = own[0, :, :stop, : key.shape[2]], own[1, :, :stop, : value.shape[2]]
        keys[:, start:], values[:, start:] = key, value
        return keys, values

    def _take_slots(self, count: int) -> Indices:
        if len(self._free) < count:
            live = self._engine.table[:count, : self._written].unique().cpu().numpy()
            self._reserve(self._first_own + len(live) * 5 // 4 + count)
            self._free = np.setdiff1d(np.arange(self._first_own, self._engine.slots), live)
        taken, self._free = self._free[:count], self._free[count:]
        return taken

    def _reserve(self, slots: int) -> None:
        if slots > self._engine.slots:
            slots = min(_power_of_two(slots), self._most_slots)
        self._engine.reserve(slots, *self._table_shape)

    def _row(self, row: int) -> tuple[Sequence[int], list[int]]:
        """Return a row's prompt and its response so far."""
        backwards = []
        for parents, tokens in reversed(self._steps):
            backwards.append(int(tokens[row]))
            row = parents[row]
        return self._prompts[row], backwards[::-1]


def _record(run: Callable[[], Tensor], other: _Graph | None) -> tuple[Any, Tensor]:
    """Return a CUDA graph of `run` and its output. It shares its memory with the `other` graph."""
    with _recording:
        side, usual = _side_stream(torch.cuda.current_device()), torch.cuda.current_stream()
        graph, pool = torch.cuda.CUDAGraph(), other.recorded.pool() if other else None
        collects = gc.isenabled()
        side.wait_stream(usual)
        try:
            with torch.cuda.stream(side):
                run()  # which compiles, and lets libraries set up what they cannot while recording
                gc.disable()  # freeing a discarded model's graph would break off this one
                # Other threads may go on using the GPU, as the reader does in a server.
                with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                    logits = run()
        finally:
            if collects:
                gc.enable()
        usual.wait_stream(side)
        return graph, logits


@cache
def _side_stream(device: int) -> Any:
    return torch.cuda.Stream(device)


class _NoWaiting(TorchDispatchMode):
    """Refuses operations that make the host wait for the device. It affects one thread only."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with self:
            if (whole := func.decompose(*args, **kwargs or {})) is not NotImplemented:
                return whole
        tags = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
        waits = any(tag in func.tags for tag in tags)
        if func is torch.ops.aten.index.Tensor:  # whose shape depends only on a mask
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        result = func(*args, **kwargs or {})
        moves = func is torch.ops.aten._to_copy.default and result.device != args[0].device
        if waits or moves:
            raise NotImplementedError(f"it waits for the GPU within a step, at {func.__name__}")
        return result


def _power_of_two(least: int) -> int:
    return 1 << (int(least) - 1).bit_length()


def _padded(rows: int) -> int:
    return max(8, min(_power_of_two(rows), -(-rows // _ROW_STEP) * _ROW_STEP))
