"""Faster float32 linear layers on AMD processors. Importing needs torch.

torch gives these products to MKL, which is slow there with few rows, and at half speed with many
if the processor has AVX-512. Its other library, oneDNN, takes those cases. The choice goes by the
processor and not by timing, so that runs repeat.
"""

import math
import platform
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

_FEW_ROWS = 32


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, to within rounding."""
    if (
        inputs.is_cpu
        and 0 < inputs.numel() <= _most_rows_for_onednn() * weight.shape[1]
        and inputs.dtype == weight.dtype == torch.float32
        and weight.is_contiguous()
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    ):
        return nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def speed_up_linear_layers(network: nn.Module) -> None:
    """In place. The weights are neither copied nor changed."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


@cache
def _most_rows_for_onednn() -> float:
    if not (
        torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available() and _is_amd()
    ):
        return 0
    return math.inf if torch.backends.cpu.get_cpu_capability() == "AVX512" else _FEW_ROWS


def _is_amd() -> bool:
    try:
        with Path("/proc/cpuinfo").open() as described:
            return "AuthenticAMD" in described.read(256)
    except OSError:
        return "AuthenticAMD" in platform.processor()
