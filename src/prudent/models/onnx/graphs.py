"""Writing a graph as arithmetic on named values, and starting a session on it."""

import os
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from prudent.core.errors import ModelError
from prudent.models.local.decoding import Floats
from prudent.models.onnx import wire
from prudent.models.onnx.checkpoints import Checkpoint
from prudent.models.onnx.quantising import QuantisedWeights, rotation

Value: TypeAlias = str
"""The name of a node's output."""

_LARGE = 4096  # bytes, from which an array is handed over in memory and not within the graph
_SHARED = 16_384  # bytes, up to which equal constants are stored once
_MICROSOFT = {"MatMulIntegerToFloat", "BiasGelu", "FusedMatMul", "QuickGelu"}

if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
    # The variable has no effect on Windows, or if the runtime was imported before Prudent.
    onnxruntime.disable_telemetry_events()


class Graph:
    """`graph.Add(a, b)` adds that operator, and an array among its inputs becomes a constant."""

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
        domain = wire.MICROSOFT if operator in _MICROSOFT else ""
        given = [*map(self._value, inputs)]
        self._nodes.append(wire.node(operator, domain, (given, results), attributes))
        return results

    def input(self, name: str, *, is_whole: bool = False) -> Value:
        self._inputs.append(wire.end(name, "int64" if is_whole else "float32"))
        return name

    def linear(
        self,
        rows: Value,
        *layers: str,
        then: str = "Add",
        is_exact: bool = False,
    ) -> Value:
        """[rows, inputs] through these layers of the checkpoint, their outputs side by side.

        Args:
            then: The operator that takes the product and any bias.
            is_exact: It stays in float32.
        """
        stored = self.checkpoint

        def weight() -> Floats:
            parts = [stored.weight(f"{layer}.weight") for layer in layers]
            return np.concatenate(parts) if len(parts) > 1 else parts[0]

        if self._quantised is None or is_exact:
            product = self.Gemm(rows, weight(), transB=1)
        else:
            whole, scales = self._quantised.of("+".join(layers), weight)
            product = self._in_eight_bits(rows, whole, scales)
        if not stored.has(f"{layers[0]}.bias"):
            return product
        bias = np.concatenate([stored.weight(f"{layer}.bias") for layer in layers])
        return self.several(then, 1, product, bias)[0]

    def _in_eight_bits(self, rows: Value, whole: NDArray[np.int8], scales: Floats) -> Value:
        """Each row has a scale of its own, so that no text's result depends on its batch."""
        turn = rotation(len(whole))
        turned = self.MatMul(self.Reshape(rows, [-1, len(turn)]), turn)
        turned = self.Reshape(turned, [-1, len(whole)])
        reach = self.Max(self.ReduceMax(turned, [1]), self.Neg(self.ReduceMin(turned, [1])), 1e-20)
        middle = np.array(128, np.uint8)
        steps = self.Reshape(self.Mul(reach, 1 / 127), [-1])
        rounded = self.QuantizeLinear(turned, steps, self.Expand(middle, self.Shape(steps)), axis=0)
        return self.Mul(self.MatMulIntegerToFloat(rounded, whole, 1 / 127, scales, middle), reach)

    def session(self, outputs: dict[str, Value], threads: int) -> "Session":
        self._nodes += [wire.node("Identity", "", ([v], [n]), {}) for n, v in outputs.items()]
        large = {n: array for n, array in self._constants.items() if array.nbytes >= _LARGE}
        constants = [
            wire.constant(n, a, is_elsewhere=n in large) for n, a in self._constants.items()
        ]
        results = [wire.end(name, "float32") for name in outputs]
        if self._quantised:
            self._quantised.keep()
        model = wire.model(self._nodes, constants, self._inputs, results)
        return Session(self.checkpoint.name, model, large, threads)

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
    """Safe on threads."""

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
