"""What goes into a head and comes out, whether it runs in torch or in NumPy."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from prudent.core import checks

Array: TypeAlias = Any
"""A tensor or a NumPy array, as the estimator's runtime has it."""

ACTIVATIONS = ("Tanh", "Sigmoid", "ReLU", "GELU")
LOG_VARIANCE_LIMIT = 12.0
CUE_WEIGHT = 6.0  # a few dozen cues would otherwise drown among thousands of other features


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The architecture of a head.

    Attributes:
        mix: softmax or sparsemax; or the number of the one layer to read.
        spread: Whether it has a second output, the log of a variance.
        cues: Whether it also reads `cues_of`, and how alike source and translation are by layer.
        aligned: Whether those cues include `alignment_cues`.
        reads_score: Whether another model's score joins its last hidden layer's input, as in DUP.
    """

    layers: int
    width: int
    reference: bool
    hidden: tuple[int, ...]
    mix: str | int = "softmax"
    activation: str = "Tanh"
    final_activation: str | None = None
    dropout: float = 0.1
    spread: bool = False
    cues: bool = False
    aligned: bool = False
    reads_score: bool = False

    def __post_init__(self) -> None:
        sizes = tuple(checks.whole("a hidden size", size, 1, 1 << 16) for size in self.hidden)
        object.__setattr__(self, "hidden", sizes or checks.refuse("hidden sizes", "given", sizes))
        if isinstance(self.mix, int):
            checks.whole("the layer", self.mix, 0, self.layers - 1)
        else:
            checks.one_of("layer transformation", self.mix, ("softmax", "sparsemax"))
        for name in filter(None, (self.activation, self.final_activation)):
            checks.one_of("activation", name, ACTIVATIONS)
        checks.number("dropout", self.dropout, 0, 0.95)


class Inputs(NamedTuple):
    """A head's inputs. Texts are [rows, layers, width], and `score` has the output's shape."""

    src: Array
    mt: Array
    ref: Array
    cues: Array | None
    score: Array | None = None
    alignments: Array | None = None


class Output(NamedTuple):
    """A head's output, on the scale of the scores that it learned from."""

    mean: Array
    log_variance: Array


class Estimator(NamedTuple):
    """A `LayerEncoder` with a `Head`, or a `PlainEncoder` with a `PlainHead`."""

    encoder: Any
    head: Any
