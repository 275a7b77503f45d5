"""What the sampler and beam search need from a runtime, and the random numbers that all share."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.core.settings.sampling import Sampling

Floats: TypeAlias = NDArray[np.float32]
Logits: TypeAlias = Any
"""[rows, vocabulary], in the runtime's own kind of array."""
Choice: TypeAlias = tuple[int, float, float]
"""A token, its log-probability, and the entropy of the distribution that it came from."""


class Decoder(Protocol):
    """One batch of prompts being continued."""

    def start(self) -> Logits:
        """Read the prompts. Row i is then prompt i."""
        ...

    def step(self, parents: Sequence[int], tokens: Sequence[int]) -> Logits:
        """Make row i the old row `parents[i]` followed by `tokens[i]`. Parents never descend."""
        ...


class Chooser(Protocol):
    """The arithmetic on a runtime's logits, which is done where they lie."""

    def choose(
        self, logits: Logits, groups: Sequence[Sequence[np.random.Generator]], sampling: Sampling
    ) -> list[Choice]:
        """For each stream of each row."""
        ...

    def read(self, logits: Logits) -> tuple[Floats, Floats]:
        """Raw log-probabilities, and each row's entropy."""
        ...


def random_stream(seed: int, prompt: Sequence[int], position: int) -> np.random.Generator:
    """The random numbers of one sample, whatever else is drawn beside it."""
    digest = hashlib.blake2b(f"{seed} {position} {list(prompt)}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.Philox(key=int.from_bytes(digest, "little")))


def race_shape(vocabulary: int) -> tuple[int, int]:
    """The number of blocks of tokens, and their width.

    Batching moves logits by rounding errors. Inverting a cumulative sum would let those change
    the token whenever it falls in the long tail, so a race picks it instead (the Gumbel-max
    trick), which only a near tie can upset. Racing blocks of tokens, then tokens within the
    winner, takes 2 sqrt(vocabulary) random numbers where one race would take the vocabulary.
    """
    width = 1 << (vocabulary.bit_length() // 2)
    return math.ceil(vocabulary / width), width


def race_times(streams: Sequence[np.random.Generator], count: int) -> Floats:
    uniform = np.stack([stream.random(count) for stream in streams])
    times: Floats = np.maximum(-np.log1p(-uniform).astype(np.float32), 1e-30)
    return times


def fork_slots(inherited: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Given its parent's slot in a cache: each row's own, and whether it has to be copied there.

    Rows keep to the first slots. Only a row that forks or fills a gap moves.
    """
    count = len(inherited)
    stays = np.zeros(count, dtype=bool)
    stays[np.unique(inherited, return_index=True)[1]] = True
    stays &= inherited < count
    slots = inherited.copy()
    slots[~stays] = np.setdiff1d(np.arange(count), inherited[stays])
    return slots, ~stays
