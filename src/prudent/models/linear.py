"""Faster float32 linear layers on AMD processors. Importing needs torch.

torch gives these products to MKL, which runs at about half speed there. Its other library,
oneDNN, does not. The choice goes by the processor and not by timing, so that runs repeat.
"""

import platform
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, to within rounding."""
    if (
        _prefers_onednn()
        and inputs.is_cpu
        and inputs.dtype == weight.dtype == torch.float32
        and inputs.numel()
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
def _prefers_onednn() -> bool:
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return False
    try:
        with Path("/proc/cpuinfo").open() as described:
            return "AuthenticAMD" in described.read(256)
    except OSError:
        return "AuthenticAMD" in platform.processor()
