"""Weights in eight bits, made once for a model and kept beside Hugging Face's own files.

A few of a transformer's channels are far larger than the rest, and rounding to their scale would
wipe the rest out. So activations and weights are both rotated first, which spreads such a channel
over its block and leaves their product as it was (Ashkboos and others 2024).
"""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import constants
from numpy.typing import NDArray

from prudent.core.cache import key_of
from prudent.core.notes import warn_once
from prudent.models.local.decoding import Floats
from prudent.models.onnx.checkpoints import Checkpoint, mapped

RECIPE = "1"
"""What int8 means. Stored beliefs and certificates rely on it, so another needs another name."""

_BLOCK = 64


@cache
def rotation(width: int) -> Floats:
    """A Hadamard matrix with some signs turned, for each block of a vector of that width."""
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(width, _BLOCK):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.where(np.arange(len(matrix)) ** 3 % 7 < 3, 1, -1)
    rotated: Floats = (signs[:, None] * matrix / math.sqrt(len(matrix))).astype(np.float32)
    return rotated


def quantised(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """From [outputs, inputs], to whole numbers [inputs, outputs] and each output's scale.

    Without VNNI, x86 adds each two neighbouring products in 16 bits and clips the sum. No sum
    reaches that limit here, so all processors do the same arithmetic.
    """
    turn = rotation(weight.shape[1])
    turned = (weight.reshape(-1, len(turn)) @ turn).reshape(weight.shape)
    in_twos = np.abs(turned[:, :-1:2] + turned[:, 1::2]).max(1)
    scales = np.maximum(np.maximum(np.abs(turned).max(1), in_twos) / 127, 1e-30)
    return np.ascontiguousarray(np.rint(turned / scales[:, None]).astype(np.int8).T), scales


class QuantisedWeights:
    """Those of one checkpoint, by name."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._name = checkpoint.name
        key = key_of(RECIPE, checkpoint.name, str(checkpoint.revision)).hex()
        self._path = Path(constants.HF_ASSETS_CACHE, "prudent", "int8", f"{key}.safetensors")
        try:
            self._arrays: dict[str, Any] = mapped(self._path)
        except (OSError, ValueError):  # not made yet, or cut short
            self._arrays = {}
        self._stored = len(self._arrays)

    def of(self, name: str, weight: Callable[[], Floats]) -> tuple[NDArray[np.int8], Floats]:
        if name not in self._arrays:
            warn_once(f"converting {self._name} to int8; later runs reuse that")
            self._arrays[name], self._arrays[f"{name}:scales"] = quantised(weight())
        return self._arrays[name], self._arrays[f"{name}:scales"]

    def keep(self) -> None:
        if len(self._arrays) == self._stored:
            return
        from safetensors import SafetensorError
        from safetensors.numpy import save_file

        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            save_file(self._arrays, self._path)  # which writes beside it, and then renames
        except (OSError, SafetensorError) as error:
            warn_once(f"the int8 weights cannot be kept ({error}); set HF_ASSETS_CACHE")
