"""What a utility must offer, and reading its scores in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from prudent.errors import InputError

Scores: TypeAlias = NDArray[np.float64]

_BLOCK_PAIRS = 1 << 20


class Utility(Protocol):
    """Scores candidates against samples; larger is better."""

    @property
    def signature(self) -> str:
        """The name and every setting that affects the scores."""
        ...

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and highest score."""
        ...

    @property
    def symmetric(self) -> bool:
        """Whether swapping candidate and sample never changes the score."""
        ...

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        """Scores [candidates, samples]."""
        ...


@runtime_checkable
class Blockwise(Protocol):
    """A utility that can prepare its texts once and then give the matrix a few rows at a time."""

    def blocks(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Iterator[Scores]: ...


def row_blocks(
    utility: Utility, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
) -> Iterator[Scores]:
    """The utility's matrix from the top down, never all at once."""
    if isinstance(utility, Blockwise):
        yield from utility.blocks(candidates, samples, prompt)
        return
    size = max(1, _BLOCK_PAIRS // len(samples))
    for start in range(0, len(candidates), size):
        rows = candidates[start : start + size]
        block = np.asarray(utility.matrix(rows, samples, prompt), dtype=np.float64)
        if block.shape != (due := (len(rows), len(samples))):
            raise InputError(f"utility {utility.signature} gave shape {block.shape}, not {due}")
        if not np.isfinite(block).all():
            raise InputError(f"utility {utility.signature} gave a score that is not a number")
        yield block
