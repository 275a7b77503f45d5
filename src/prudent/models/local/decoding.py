"""The tree sampler and beam search, and what they need from a runtime."""

import hashlib
import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Sample
from prudent.core.errors import InputError
from prudent.core.scope import Scope
from prudent.core.settings.sampling import Sampling
from prudent.models.local.tokens import Prefix, Tokens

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
    """The arithmetic on a runtime's logits, which is done on the device that holds them."""

    def choose(
        self, logits: Logits, groups: Sequence[Sequence[np.random.Generator]], sampling: Sampling
    ) -> list[Choice]:
        """Choose a token for each random stream of each row."""
        ...

    def read(self, logits: Logits) -> tuple[Floats, Floats]:
        """Return the raw log-probabilities, and each row's entropy."""
        ...


def random_stream(seed: int, prompt: Sequence[int], position: int) -> np.random.Generator:
    """Return one sample's random numbers, which do not depend on what is drawn beside it."""
    digest = hashlib.blake2b(f"{seed} {position} {list(prompt)}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.Philox(key=int.from_bytes(digest, "little")))


def race_shape(vocabulary: int) -> tuple[int, int]:
    """Return the number of blocks that the vocabulary is split into, and their width.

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
    """Given each row's parent's slot in a cache, return its own slot and whether it moves.

    Rows keep to the first slots. Only a row that forks or fills a gap moves.
    """
    count = len(inherited)
    stays = np.zeros(count, dtype=bool)
    stays[np.unique(inherited, return_index=True)[1]] = True
    stays &= inherited < count
    slots = inherited.copy()
    slots[~stays] = np.setdiff1d(np.arange(count), inherited[stays])
    return slots, ~stays


def sample_tree(
    decoder: Decoder,
    chooser: Chooser,
    streams: Sequence[Sequence[np.random.Generator]],
    sampling: Sampling,
    tokens: Tokens,
    scopes: Sequence[Scope],
    starts: Sequence[Prefix],
    rooms: Sequence[int],
) -> list[list[Sample]]:
    """Draw one sample for each random stream. `streams[i]` belong to the decoder's prompt i.

    A prompt whose scope is abandoned is left where it is, with only the samples that had ended.
    Each prompt has an empty response to start from, and its room to think.
    """
    prompt_of = {stream: place for place, group in enumerate(streams) for stream in group}
    finished: dict[np.random.Generator, Sample] = {}
    rows = [(start, list(group)) for start, group in zip(starts, streams, strict=True)]
    logits = decoder.start()
    while True:
        choices = iter(chooser.choose(logits, [group for _, group in rows], sampling))
        logits = None  # freed before the next pass makes more
        children, parents = [], []
        for parent, (prefix, group) in enumerate(rows):
            branches: dict[tuple[int, float, float], list[np.random.Generator]] = {}
            for stream in group:
                branches.setdefault(next(choices), []).append(stream)
            for choice, branch in branches.items():
                child, prompt = tokens.grown(prefix, *choice), prompt_of[branch[0]]
                if tokens.has_ended(child, sampling, rooms[prompt]):
                    finished.update(dict.fromkeys(branch, tokens.sample(child, sampling.stop)))
                elif not scopes[prompt].is_abandoned:
                    children.append((child, branch))
                    parents.append(parent)
        if not children:
            break
        rows = children
        logits = decoder.step(parents, [prefix.ids[-1] for prefix, _ in rows])
    return [[finished[stream] for stream in group if stream in finished] for group in streams]


def search_beams(
    decoder: Decoder, chooser: Chooser, starts: Sequence[Prefix], sampling: Sampling, tokens: Tokens
) -> list[list[Sample]]:
    """Return the `sampling.n` best responses found for each prompt, best first."""
    beams = [_Beam(sampling, tokens) for _ in starts]
    rows = [*zip(beams, starts, strict=True)]
    logits = decoder.start()
    while True:
        children, parents = [], []
        start = 0
        for beam, group in groupby(rows, key=lambda row: row[0]):
            prefixes = [prefix for _, prefix in group]
            read = chooser.read(logits[start : start + len(prefixes)])
            for parent, child in beam.advance(prefixes, *read):
                children.append((beam, child))
                parents.append(start + parent)
            start += len(prefixes)
        if not children:
            return [beam.results() for beam in beams]
        rows = children
        logits = decoder.step(parents, [prefix.ids[-1] for _, prefix in rows])


class _Beam:
    """The search for one prompt."""

    def __init__(self, sampling: Sampling, tokens: Tokens) -> None:
        self._sampling = sampling
        self._tokens = tokens
        self._finished: list[Prefix] = []

    def advance(
        self, prefixes: list[Prefix], logprobs: Floats, entropies: Floats
    ) -> list[tuple[int, Prefix]]:
        """Return the prefixes that survive this step, with and in the order of their parents."""
        width, max_tokens = self._sampling.n, self._sampling.max_tokens
        totals = (logprobs + np.array([[sum(p.logprobs)] for p in prefixes], np.float32)).ravel()
        # Some continuations end the response, so look at enough of them to refill the beam.
        enough = min(width * (2 + len(self._tokens.end_ids)), totals.size)
        best = np.sort(np.argpartition(-totals, enough - 1)[:enough])
        best = best[np.argsort(-totals[best], kind="stable")]
        alive: list[tuple[int, Prefix]] = []
        ranked = zip(best.tolist(), logprobs.ravel()[best].tolist(), strict=True)
        entropy = entropies.tolist()
        for rank, (place, logprob) in enumerate(ranked):
            parent, token = divmod(place, logprobs.shape[1])
            child = self._tokens.grown(prefixes[parent], token, logprob, entropy[parent])
            if self._tokens.has_ended(child, self._sampling):
                if rank < width:
                    self._finished.append(child)
            elif len(alive) < width:
                alive.append((parent, child))
        self._finished = sorted(self._finished, key=self._score, reverse=True)[:width]
        if alive and len(self._finished) == width:
            best_possible = self._score(alive[0][1], max_tokens)
            if best_possible <= self._score(self._finished[-1]):
                return []
        return sorted(alive, key=lambda row: row[0])

    def results(self) -> list[Sample]:
        if len(self._finished) < self._sampling.n:
            raise InputError(f"beam search found only {len(self._finished)} responses; lower n")
        return [self._tokens.sample(prefix, self._sampling.stop) for prefix in self._finished]

    def _score(self, prefix: Prefix, length: int | None = None) -> float:
        divisor = math.pow(length or len(prefix.ids), self._sampling.length_penalty)
        return sum(prefix.logprobs) / divisor
