"""Many texts as one array of token numbers, which is what the kernels read."""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import InputError
from prudent.core.text import number_distinct

Numbers: TypeAlias = NDArray[np.int32]

MAX_POOL_CHARACTERS = 10_000_000


class Stream(NamedTuple):
    """Text i is `tokens[offsets[i] : offsets[i + 1]]`."""

    tokens: Numbers
    offsets: Numbers

    @property
    def lengths(self) -> Numbers:
        return self.offsets[1:] - self.offsets[:-1]


class Pool(NamedTuple):
    """The distinct texts of a matrix, and which of them each row and each column is."""

    texts: list[str]
    rows: Numbers
    columns: Numbers

    @property
    def is_square(self) -> bool:
        return self.rows.tobytes() == self.columns.tobytes()


def pool_of(candidates: Sequence[str], samples: Sequence[str]) -> Pool:
    texts, places = number_distinct(chain(candidates, samples))
    if (size := sum(map(len, texts))) > MAX_POOL_CHARACTERS:
        raise InputError(
            f"the pool's distinct texts hold {size:,} characters; the limit is "
            f"{MAX_POOL_CHARACTERS:,}"
        )
    numbers = np.array(places, dtype=np.int32)
    return Pool(texts, numbers[: len(candidates)], numbers[len(candidates) :])


def character_stream(texts: Sequence[str]) -> Stream:
    """Code points, without whitespace."""
    # Replacing is far quicker than splitting, and printable text has no whitespace but spaces.
    dense = [text.replace(" ", "") for text in texts]
    dense = [text if text.isprintable() else "".join(text.split()) for text in dense]
    encoded = "".join(dense).encode("utf-32-le", "surrogatepass")
    return Stream(np.frombuffer(encoded, dtype="<i4").astype(np.int32), _offsets(dense))


def word_stream(texts: Sequence[str], split: Callable[[str], list[str]]) -> Stream:
    """Words, numbered from 0 without gaps."""
    words = [split(text) for text in texts]
    _, numbers = number_distinct(chain.from_iterable(words))
    return Stream(np.array(numbers, dtype=np.int32), _offsets(words))


def _offsets(texts: Sequence[Sequence[str]]) -> Numbers:
    return np.array([0, *accumulate(map(len, texts))], dtype=np.int32)
