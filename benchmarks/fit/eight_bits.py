"""An encoder's linear layers in 8-bit integers, to encode training data in a third of the time.

Outlying channels are first moved into the weights (SmoothQuant; Xiao and others 2023), and each
token has a scale of its own.
"""

import warnings

import torch
from torch import nn

from benchmarks.data.metric_data import segments
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import DEFAULT_DEPTH
from prudent.metric.encoder import LayerEncoder

IN_EIGHT_BITS = " in int8"


class _Linear(nn.Module):
    def __init__(self, linear, largest):
        super().__init__()
        shift = (largest / linear.weight.abs().amax(0)).sqrt().clamp(min=1e-3)
        weight = linear.weight * shift
        steps = weight.abs().amax(1) / 127
        whole = torch.quantize_per_channel(weight, steps, steps.long() * 0, 0, torch.qint8)
        self._packed = torch.ops.quantized.linear_prepack(whole)
        self._unshift, self._bias = 1 / shift, linear.bias.detach()

    def forward(self, inputs):
        inputs = inputs * self._unshift
        sizes = torch.maximum(inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True))
        found = torch.ops.quantized.linear_dynamic(inputs.div_(sizes), self._packed, False)
        return torch.addcmul(self._bias, found, sizes, out=found)


@torch.no_grad()
def in_eight_bits(encoder, texts):
    """Changes a `LayerEncoder` in place. `texts` show how large each channel gets."""
    layers, largest = encoder.network.encoder, {}
    linears = {name: own for name, own in layers.named_modules() if isinstance(own, nn.Linear)}

    def note(module, inputs):
        seen = inputs[0].abs().flatten(0, 1).amax(0)
        largest[module] = torch.maximum(largest.get(module, seen), seen)

    encoder.dtype = "float32"
    for linear in linears.values():
        linear.register_forward_pre_hook(note)
    encoder.pooled(texts)
    torch.backends.quantized.engine = "onednn"
    with warnings.catch_warnings(action="ignore"):
        for name, linear in linears.items():
            layers.set_submodule(name, _Linear(linear, largest[linear].clamp(min=0.1)))
    encoder.signature += IN_EIGHT_BITS
    return encoder


def default_encoder(data):
    """Its vectors are kept on disk, apart from those of the encoder as it is."""
    encoder = LayerEncoder.load(DEFAULT_METRIC_ENCODER, "cpu", None, depth=DEFAULT_DEPTH)
    encoder.keeps_on_disk = True
    sets = (segments(data, f"mlqe-pe.{lp}.train") for lp in ("ne-en", "en-de", "ro-en"))
    return in_eight_bits(encoder, [t for rows in sets for r in rows[:4] for t in (r.src, r.mt)])
