"""Writing an ONNX graph over a checkpoint's weights, in float32 or in eight bits.

The onnx package would write the same bytes, but takes longer to import than a model takes to load.

A few of a transformer's channels are far larger than the rest, and rounding to their scale would
wipe the rest out. So activations and weights are both rotated first, which spreads such a channel
over its block and leaves their product as it was (Ashkboos and others 2024).
"""

import math
import os
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from huggingface_hub import constants
from numpy.typing import NDArray

from prudent.core.cache import key_of
from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.models.local.decoding import Floats
from prudent.models.onnx.checkpoints import Checkpoint, mapped

KINDS = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
MICROSOFT = "com.microsoft"

_OPERATOR_SETS = {"": 20, MICROSOFT: 1}

RECIPE = "1"
"""What int8 means. Stored beliefs and certificates rely on it, so another needs another name."""

_BLOCK = 64

Value: TypeAlias = str
"""The name of a node's output."""

_LARGE = 4096  # bytes, from which an array is handed over in memory and not within the graph
_SHARED = 16_384  # bytes, up to which equal constants are stored once
_MICROSOFT = {"MatMulIntegerToFloat", "BiasGelu", "FusedMatMul", "QuickGelu"}


@cache
def rotation(width: int) -> Floats:
    """Return the randomised Hadamard matrix that rotates each block of a vector this wide."""
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(width, _BLOCK):
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    signs = np.where(np.arange(len(matrix)) ** 3 % 7 < 3, 1, -1)
    rotated: Floats = (signs[:, None] * matrix / math.sqrt(len(matrix))).astype(np.float32)
    return rotated


def quantised(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Quantise [outputs, inputs] to int8 [inputs, outputs], with a scale for each output.

    Without VNNI, x86 adds each two neighbouring products in 16 bits and clips the sum. No sum
    reaches that limit here, so all processors do the same arithmetic.
    """
    turn = rotation(weight.shape[1])
    turned = (weight.reshape(-1, len(turn)) @ turn).reshape(weight.shape)
    in_twos = np.abs(turned[:, :-1:2] + turned[:, 1::2]).max(1)
    scales = np.maximum(np.maximum(np.abs(turned).max(1), in_twos) / 127, 1e-30)
    return np.ascontiguousarray(np.rint(turned / scales[:, None]).astype(np.int8).T), scales


class QuantisedWeights:
    """The int8 weights of one checkpoint by name, which are kept on disk once converted."""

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


if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    # The variable has no effect on Windows, or if the runtime was imported before Prudent.
    onnxruntime.disable_telemetry_events()


class Graph:
    """A graph being built. `graph.Add(a, b)` adds that operator, and arrays become constants."""

    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        self.checkpoint = checkpoint
        self._quantised = QuantisedWeights(checkpoint) if dtype == "int8" else None
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: dict[str, NDArray[Any]] = {}
        self._names = (f"v{number}" for number in count())
        self._small: dict[tuple[Any, ...], Value] = {}

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *inputs, **attributes: self.several(operator, 1, *inputs, **attributes)[0]

    def several(self, operator: str, outputs: int, *inputs: Any, **attributes: Any) -> list[Value]:
        results = [next(self._names) for _ in range(outputs)]
        domain = MICROSOFT if operator in _MICROSOFT else ""
        given = [*map(self._value, inputs)]
        self._nodes.append(_encode_node(operator, domain, (given, results), attributes))
        return results

    def input(self, name: str, kind: str = "float32") -> Value:
        self._inputs.append(_encode_end(name, kind))
        return name

    def linear(self, rows: Value, *layers: str, then: str = "Add", is_exact: bool = False) -> Value:
        """Pass [rows, inputs] through these layers of the checkpoint, joining their outputs.

        Args:
            then: The operator that takes the product and any bias.
            is_exact: Whether to stay in float32 even in an int8 graph.
        """
        stored = self.checkpoint

        def weight() -> Floats:
            parts = [stored.weight(f"{layer}.weight") for layer in layers]
            return np.concatenate(parts) if len(parts) > 1 else parts[0]

        if self._quantised is None or is_exact:
            product = self.Gemm(rows, weight(), transB=1)
        else:
            whole, scales = self._quantised.of("+".join(layers), weight)
            product = self.in_eight_bits(rows, whole, scales)
        if not stored.has(f"{layers[0]}.bias"):
            return product
        bias = np.concatenate([stored.weight(f"{layer}.bias") for layer in layers])
        return self.several(then, 1, product, bias)[0]

    def in_eight_bits(self, rows: Value, whole: NDArray[np.int8], scales: Floats) -> Value:
        """Multiply in int8. Each row has its own scale, so no result depends on its batch."""
        turn = rotation(len(whole))
        turned = self.MatMul(self.Reshape(rows, [-1, len(turn)]), turn)
        turned = self.Reshape(turned, [-1, len(whole)])
        reach = self.Max(self.ReduceMax(turned, [1]), self.Neg(self.ReduceMin(turned, [1])), 1e-20)
        middle = np.array(128, np.uint8)
        steps = self.Reshape(self.Mul(reach, 1 / 127), [-1])
        rounded = self.QuantizeLinear(turned, steps, self.Expand(middle, self.Shape(steps)), axis=0)
        return self.Mul(self.MatMulIntegerToFloat(rounded, whole, 1 / 127, scales, middle), reach)

    def session(self, outputs: dict[str, Value], threads: int) -> "Session":
        self._nodes += [_encode_node("Identity", "", ([v], [n]), {}) for n, v in outputs.items()]
        large = {n: array for n, array in self._constants.items() if array.nbytes >= _LARGE}
        constants = [
            _encode_constant(n, a, is_elsewhere=n in large) for n, a in self._constants.items()
        ]
        results = [_encode_end(name, "float32") for name in outputs]
        if self._quantised:
            self._quantised.keep()
        graph = _encode_model(self._nodes, constants, self._inputs, results)
        return Session(self.checkpoint.name, graph, large, threads)

    def _value(self, given: Any) -> Value:
        if isinstance(given, str):
            return given
        array = np.asarray(given, np.float32 if isinstance(given, float) else None, order="C")
        name = next(self._names)
        if array.nbytes <= _SHARED:
            name = self._small.setdefault((array.dtype, array.shape, array.tobytes()), name)
        self._constants[name] = array
        return name


class Session:
    """A loaded graph. Threads may share it."""

    def __init__(self, name: str, model: bytes, large: dict[str, Any], threads: int) -> None:
        self._name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it is kept for each shape, and shapes seldom repeat
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._weights = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, large.values())]
        options.add_external_initializers([*large], self._weights)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, outputs: Sequence[str], inputs: dict[str, Any]) -> list[Floats]:
        try:
            return list(self._session.run(outputs, inputs))
        except Exception as error:  # its errors share no narrower class
            cause = "out of memory" if "alloc" in str(error).lower() else str(error)[:200]
            raise ModelError(f"ONNX Runtime could not run '{self._name}': {cause}") from error


def _encode_model(
    nodes: Sequence[bytes], constants: Sequence[bytes], *ends: Sequence[bytes]
) -> bytes:
    """Encode a model as protobuf. `ends` holds its inputs, and then its outputs."""
    graph = _message({1: nodes, 2: "prudent", 5: constants, 11: ends[0], 12: ends[1]})
    sets = [_message({1: domain, 2: version}) for domain, version in _OPERATOR_SETS.items()]
    return _message({1: 10, 7: graph, 8: sets})


def _encode_node(
    operator: str, domain: str, ends: tuple[list[str], list[str]], attributes: Mapping[str, Any]
) -> bytes:
    places = {float: (2, 1), int: (3, 2), list: (8, 7)}  # the value's field, and its kind
    written = [
        _message({1: name, places[type(value)][0]: value, 20: places[type(value)][1]})
        for name, value in attributes.items()
    ]
    return _message({1: ends[0], 2: ends[1], 4: operator, 5: written, 7: domain})


def _encode_constant(name: str, array: NDArray[Any], *, is_elsewhere: bool) -> bytes:
    elsewhere = {13: _message({1: "location", 2: name}), 14: 1}
    content: dict[int, Any] = elsewhere if is_elsewhere else {9: array.tobytes()}
    return _message({1: array.shape, 2: KINDS[array.dtype.name], 8: name, **content})


def _encode_end(name: str, kind: str) -> bytes:
    """Encode an input or an output of any shape."""
    return _message({1: name, 2: _message({1: _message({1: KINDS[kind]})})})


def _message(fields: Mapping[int, Any]) -> bytes:
    return b"".join(
        _field(number, item)
        for number, value in fields.items()
        for item in (value if isinstance(value, list | tuple) else [value])
    )


def _field(number: int, value: int | float | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % (1 << 64))
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
