"""Array types, the split into fitting and held-out questions, and bootstrap intervals.

The split goes by a hash and has no seed. So a question stays in its part when rows are added,
removed or reordered, and nobody can try splits until one passes.
"""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Item = TypeVar("Item", bound=Hashable)

Scores: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

FITTING_SHARE = 0.4
DIGEST_LENGTH = 16

Interval: TypeAlias = tuple[float, float]

RESAMPLES = 1000
_CELLS = 1 << 21
_MOST_UNDEFINED = 0.025


def digest(*parts: str) -> str:
    framed = "".join(f"{len(part)}:{part}" for part in parts).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(framed, digest_size=DIGEST_LENGTH // 2).hexdigest()


def digests_in(run: str) -> list[str]:
    """Split a string of concatenated digests."""
    return [run[start : start + DIGEST_LENGTH] for start in range(0, len(run), DIGEST_LENGTH)]


def is_for_fitting(group: str, share: float = FITTING_SHARE) -> bool:
    """Return whether the question with this digest belongs to the fitting part.

    The digest is hashed again, so that the order of digests says nothing about their parts.
    """
    return int(digest("split", group), 16) < share * (1 << 4 * DIGEST_LENGTH)


def resamples(groups: Sequence[Hashable], seed: int = 0) -> Iterator[Scores]:
    """Yield blocks of bootstrap counts, [resamples, rows]. The rows of a group go together."""
    distinct, group_of = number_distinct(groups)
    random, even = np.random.default_rng(seed), np.full(len(distinct), 1 / len(distinct))
    size = max(1, _CELLS // len(groups))
    for start in range(0, RESAMPLES, size):
        counts = random.multinomial(len(distinct), even, min(size, RESAMPLES - start))
        yield counts[:, group_of].astype(np.float64)


def interval(values: Scores) -> Interval | None:
    """Return the middle 95% of the values, or None if too many of them are undefined."""
    if np.isnan(values).mean() > _MOST_UNDEFINED:
        return None
    low, high = np.nanquantile(values, [0.025, 0.975])
    return float(low), float(high)


def number_distinct(items: Iterable[Item]) -> tuple[list[Item], list[int]]:
    """Return the distinct items in order of appearance, and each item's index among them."""
    places: dict[Item, int] = {}
    numbers = [places.setdefault(item, len(places)) for item in items]
    return list(places), numbers


def sigmoid(log_odds: ArrayLike) -> Scores:
    return np.asarray((1 + np.tanh(np.asarray(log_odds, np.float64) / 2)) / 2)


def logit(chances: ArrayLike) -> Scores:
    clipped = np.clip(np.asarray(chances, np.float64), 1e-9, 1 - 1e-9)
    return np.asarray(np.log(clipped / (1 - clipped)))
