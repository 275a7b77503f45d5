"""Compiles each Triton kernel for an H100, which needs no GPU, and prints its name.

It is a program, as Triton's interpreter cannot be switched off once it is imported.
"""

import inspect
from contextlib import nullcontext
from unittest.mock import patch

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import JITFunction, mangle_type

from prudent.models.local.decoding import Streams, stream_keys
from prudent.models.pytorch import kernels

SHARED_MEMORY = 227 * 1024


def compile_in_place_of_launch(kernel, grid):
    def launch(*arguments, **options):
        given = inspect.signature(kernel.fn).bind(*arguments).arguments
        fixed = {own.name: given[own.name] for own in kernel.params if own.is_constexpr}
        types = {n: "constexpr" if n in fixed else mangle_type(given[n]) for n in given}
        source = ASTSource(kernel, types, fixed)
        made = triton.compile(source, GPUTarget("cuda", 90, 32), options)
        if made.asm["cubin"] and made.metadata.shared <= SHARED_MEMORY:
            print(kernel.__name__)

    return launch


if __name__ == "__main__":
    query, key = (torch.zeros(heads, 32, 128, dtype=torch.bfloat16) for heads in (32, 8))
    pool, tiles = key.new_zeros(2, 8, 64, 128), torch.zeros(2, 4, dtype=torch.long)
    with (
        patch.object(JITFunction, "__getitem__", compile_in_place_of_launch),
        patch.object(torch.cuda, "device_of", nullcontext),
    ):
        kernels.attend(query, key, key, 0.1, 4096, pool, tiles, tiles, tiles[0, :1])
        kernels.race_times(Streams(stream_keys(0, [], [0]), 3), 757, torch.device("cpu"))
