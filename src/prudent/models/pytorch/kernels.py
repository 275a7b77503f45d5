"""Triton kernels for one decoding step of a tree of samples: attention, and random numbers.

Attention has two parts. The first reads each prompt's keys once for a tile of its rows. The second
reads a row's own tokens through a table of slots, so that a fork copies integers and no keys, and
merges the two. Every length is read from device memory, so one CUDA graph serves all steps.

Triton gives annotations a meaning of its own, so a kernel's pointers and numbers have none.
"""

# ruff: noqa: N803
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.random import philox_impl

from prudent.models.local.decoding import Streams

_TILE = 64  # query heads in a tile: rows times the heads that share a key head
_BLOCK = 64  # keys read at a time
_NUMBERS = 128  # random numbers made at a time


# fmt: off
@triton.jit
def _prompt_part(
    Q, K, V, Tiles, Written, Part, Lse, scale, q_row, q_head, pool_head, rows,
    HEADS: tl.constexpr, GROUP: tl.constexpr, PADDED: tl.constexpr, D: tl.constexpr,
    M: tl.constexpr, N: tl.constexpr, SPLITS: tl.constexpr, WINDOW: tl.constexpr,
):
    tile, key_head, split = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    count = tl.load(Tiles + tile * 4 + 1)
    if count > 0:
        first = tl.load(Tiles + tile * 4)
        start = tl.load(Tiles + tile * 4 + 2)
        length = tl.load(Tiles + tile * 4 + 3)
        if WINDOW:
            seen = tl.minimum(length, tl.maximum(WINDOW - 1 - tl.load(Written), 0))
            start, length = start + length - seen, seen
        m, d = tl.arange(0, M), tl.arange(0, D)
        row, head = first + m // PADDED, key_head * GROUP + m % PADDED
        live = (m // PADDED < count) & (m % PADDED < GROUP)
        q = tl.load(Q + (row * q_row + head * q_head)[:, None] + d[None, :], live[:, None], 0.0)
        chunk = tl.cdiv(tl.cdiv(length, SPLITS), N) * N
        stop = tl.minimum(length, (split + 1) * chunk)
        base = key_head.to(tl.int64) * pool_head + start * D
        best = tl.full([M], -1e30, tl.float32)
        total = tl.zeros([M], tl.float32)
        out = tl.zeros([M, D], tl.float32)
        for at in range(split * chunk, stop, N):
            n = at + tl.arange(0, N)
            place = base + n[:, None] * D + d[None, :]
            k = tl.load(K + place, (n < stop)[:, None], 0.0)
            v = tl.load(V + place, (n < stop)[:, None], 0.0)
            s = tl.dot(q, tl.trans(k), input_precision="ieee")  # or float32 would be rounded
            s = tl.where((n < stop)[None, :], s * scale, -1e30)
            new = tl.maximum(best, tl.max(s, 1))
            p, fade = tl.exp(s - new[:, None]), tl.exp(best - new)
            total = total * fade + tl.sum(p, 1)
            out = out * fade[:, None] + tl.dot(p.to(v.dtype), v, input_precision="ieee")
            best = new
        total = tl.maximum(total, 1e-30)
        cell = (split * rows + row) * HEADS + head
        tl.store(Lse + cell, best + tl.log(total), live)
        tl.store(Part + cell[:, None] * D + d[None, :], out / total[:, None], live[:, None])


@triton.jit
def _own_part(
    Q, NewK, NewV, K, V, Table, Written, Part, Lse, Out, scale,
    q_row, q_head, k_row, k_head, v_row, v_head, pool_head, table_row, rows,
    HEADS: tl.constexpr, GROUP: tl.constexpr, D: tl.constexpr,
    M: tl.constexpr, N: tl.constexpr, SPLITS: tl.constexpr, WINDOW: tl.constexpr,
):
    row, key_head = tl.program_id(0), tl.program_id(1)
    m, d = tl.arange(0, M), tl.arange(0, D)
    head, live = key_head * GROUP + m, m < GROUP
    q = tl.load(Q + (row * q_row + head * q_head)[:, None] + d[None, :], live[:, None], 0.0)
    written = tl.load(Written)
    own_k = tl.load(NewK + row * k_row + key_head * k_head + d)
    own_v = tl.load(NewV + row * v_row + key_head * v_head + d)
    base = key_head.to(tl.int64) * pool_head
    mine = base + tl.load(Table + row * table_row + written) * D + d
    tl.store(K + mine, own_k)
    tl.store(V + mine, own_v)
    best = tl.sum(q.to(tl.float32) * own_k.to(tl.float32)[None, :], 1) * scale
    total = tl.full([M], 1.0, tl.float32)
    out = tl.zeros([M, D], tl.float32) + own_v.to(tl.float32)[None, :]
    for at in range(tl.maximum(written + 1 - WINDOW, 0) if WINDOW else 0, written, N):
        n = at + tl.arange(0, N)
        slot = tl.load(Table + row * table_row + n, n < written, 0)
        place = (base + slot * D)[:, None] + d[None, :]
        k = tl.load(K + place, (n < written)[:, None], 0.0)
        v = tl.load(V + place, (n < written)[:, None], 0.0)
        s = tl.dot(q, tl.trans(k), input_precision="ieee")
        s = tl.where((n < written)[None, :], s * scale, -1e30)
        new = tl.maximum(best, tl.max(s, 1))
        p, fade = tl.exp(s - new[:, None]), tl.exp(best - new)
        total = total * fade + tl.sum(p, 1)
        out = out * fade[:, None] + tl.dot(p.to(v.dtype), v, input_precision="ieee")
        best = new
    for split in tl.static_range(SPLITS):
        cell = (split * rows + row) * HEADS + head
        lse = tl.load(Lse + cell, live, -1e30)
        part = tl.load(Part + cell[:, None] * D + d[None, :], live[:, None], 0.0)
        new = tl.maximum(best, lse)
        weight, fade = tl.exp(lse - new), tl.exp(best - new)
        total = total * fade + weight
        out = out * fade[:, None] + part * weight[:, None]
        best = new
    done = (out / total[:, None]).to(Out.dtype.element_ty)
    tl.store(Out + ((row * HEADS + head) * D)[:, None] + d[None, :], done, live[:, None])


def attend(
    query: Tensor, key: Tensor, value: Tensor, scale: float, window: int,
    pool: Tensor, tiles: Tensor, table: Tensor, written: Tensor,
) -> Tensor:
    """Store each row's new key and value, and return its attention: [rows, heads, width].

    Args:
        query: [heads, rows, width]. `key` and `value` are [key heads, rows, width].
        window: How many tokens a row sees, counting the new one, or 0 for all.
        pool: [2, key heads, slots, a power of two that holds both widths].
        tiles: Each line is a first row, a count of rows, and their prompt's first slot and length.
        table: [rows, tokens], the slots of each row's own tokens. The new one is at `written`.
    """
    (heads, rows, _), wanted, (_, key_heads, _, width) = query.shape, value.shape[2], pool.shape
    query, key, value = (_widened(part, width) for part in (query, key, value))
    group = heads // key_heads
    padded = triton.next_power_of_2(group)
    splits = max(1, min(16, 256 // (key_heads * triton.cdiv(rows, rows_in_tile(group)))))
    part = query.new_empty(splits, rows, heads, width, dtype=torch.float32)
    lse = query.new_empty(splits, rows, heads, dtype=torch.float32)
    out = query.new_empty(rows, heads, width)
    _prompt_part[(len(tiles), key_heads, splits)](
        query, pool[0], pool[1], tiles, written, part, lse, scale,
        query.stride(1), query.stride(0), pool.stride(1), rows,
        heads, group, padded, width, _TILE, _BLOCK, splits, window, num_stages=2,
    )
    _own_part[(rows, key_heads)](
        query, key, value, pool[0], pool[1], table, written, part, lse, out, scale,
        query.stride(1), query.stride(0), key.stride(1), key.stride(0),
        value.stride(1), value.stride(0), pool.stride(1), table.stride(0), rows,
        heads, group, width, max(16, padded), _BLOCK, splits, window, num_stages=2,
    )
    return out[..., :wanted].contiguous()
# fmt: on


def rows_in_tile(group: int) -> int:
    return _TILE // int(triton.next_power_of_2(group))


def _widened(heads: Tensor, width: int) -> Tensor:
    """Pad with zeros, which change no score, and make each head's numbers adjacent."""
    if heads.shape[2] < width:
        heads = torch.nn.functional.pad(heads, (0, width - heads.shape[2]))
    return heads if heads.stride(2) == 1 else heads.contiguous()


@triton.jit(do_not_specialize=["first"])
def _uniform(Keys, Out, first, count, N: tl.constexpr):
    """Compute numbers of a stream exactly as NumPy's Philox does."""
    stream, n = tl.program_id(0), tl.program_id(1) * N + tl.arange(0, N)
    place, zero = n.to(tl.int64) + first, tl.zeros([N], tl.uint64)
    low = zero + tl.load(Keys + 2 * stream).to(tl.uint64, bitcast=True)
    high = zero + tl.load(Keys + 2 * stream + 1).to(tl.uint64, bitcast=True)
    a, b, c, d = philox_impl((place // 4 + 1).to(tl.uint64), zero, zero, zero, low, high)
    bits = tl.where(place % 4 < 2, tl.where(place % 2 == 0, a, b), tl.where(place % 2 == 0, c, d))
    tl.store(Out + stream * count + n, (bits >> 11).to(tl.float64) * 2.0**-53, n < count)


def race_times(streams: Streams, count: int, device: torch.device) -> Tensor:
    """Return `streams.race_times(count)`, computed on the device."""
    keys = torch.from_numpy(np.array(streams.keys).view(np.int64)).to(device, non_blocking=True)
    uniform = keys.new_empty(len(keys), count, dtype=torch.float64)
    with torch.cuda.device_of(keys):
        grid = (len(keys), triton.cdiv(count, _NUMBERS))
        _uniform[grid](keys, uniform, streams.step * count, count, _NUMBERS)
    return uniform.neg_().log1p_().float().neg_().clamp_(min=1e-30)
