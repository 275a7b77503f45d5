"""What a utility must offer, and reading its scores in bounded memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

import numpy as np

from prudent.core import checks
from prudent.core.errors import PrudentError, UtilityError
from prudent.core.stats import Scores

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
        """Return the scores as [candidates, samples]."""
        ...


class BuiltIn:
    """What our own utilities share: their name, and the checks before `_matrix`."""

    signature: str

    def __repr__(self) -> str:
        return f"<utility {self.signature}>"

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        """Return the scores as [candidates, samples]."""
        candidates = checks.texts("candidates", candidates)
        samples = checks.texts("samples", samples)
        if not (candidates and samples):
            return np.empty((len(candidates), len(samples)))
        return self._matrix(candidates, samples, prompt)

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        raise NotImplementedError


@runtime_checkable
class Aggregating(Protocol):
    """A utility that can score against a weighted average of texts."""

    def against_mixtures(
        self, candidates: Sequence[str], samples: Sequence[str], shares: Scores, prompt: str | None
    ) -> Scores:
        """Return [candidates, mixtures]. `shares` is [mixtures, samples], and rows sum to 1."""
        ...


@runtime_checkable
class Scorer(Protocol):
    """A utility that can also score with no reference."""

    def scores(self, candidates: Sequence[str], prompt: str) -> Scores: ...


def may_abstain(utility: Utility) -> bool:
    """Return whether a utility's NaN is a missing score, as from a judge, and not a fault."""
    return bool(getattr(utility, "may_abstain", False))


def remarks_of(utility: Utility, texts: Sequence[str]) -> list[str]:
    """Return a utility's notes on the texts that it scored, such as that it cut some."""
    return list(utility.remarks(texts)) if hasattr(utility, "remarks") else []


def cut_remarks(count: int, model: str, limit: int | None) -> Iterator[str]:
    return iter(
        [f"{model} reads {limit:,} tokens, and {count:,} texts were cut there"] if count else []
    )


@contextmanager
def faults_named(utility: Utility) -> Iterator[None]:
    """Turn any error within the block into a `UtilityError` that names the utility."""
    try:
        yield
    except PrudentError:
        raise
    except Exception as error:  # a user's code can fail in any way
        cause = f"{type(error).__name__}: {error}"
        raise UtilityError(f"utility {utility.signature} raised {cause}") from error


def checked_matrix(
    utility: Utility, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
) -> Scores:
    with faults_named(utility):
        block = np.array(utility.matrix(candidates, samples, prompt), dtype=np.float64)
    if block.shape != (due := (len(candidates), len(samples))):
        raise UtilityError(f"utility {utility.signature} gave shape {block.shape}, not {due}")
    if np.isinf(block).any() or (not may_abstain(utility) and np.isnan(block).any()):
        raise UtilityError(f"utility {utility.signature} gave a score that is not a number")
    return block


def row_blocks(
    utility: Utility, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
) -> Iterator[Scores]:
    """Yield the utility's matrix in blocks of rows, so that it is never held all at once.

    Our own n-gram utilities prepare their texts once for all blocks, and need no checking.
    """
    if getattr(utility, "is_blockwise", False):
        yield from utility.blocks(candidates, samples, prompt)  # type: ignore[attr-defined]
        return
    size = max(1, _BLOCK_PAIRS // len(samples))
    for start in range(0, len(candidates), size):
        yield checked_matrix(utility, candidates[start : start + size], samples, prompt)
