"""The tree sampler and beam search, and what they need from a runtime."""

import hashlib
import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple, Protocol, TypeAlias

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
Indices: TypeAlias = NDArray[np.intp]
Choices: TypeAlias = tuple[Indices, Floats, Floats]
"""Tokens, their log-probabilities, and the entropies of the distributions that they came from."""


class Streams(NamedTuple):
    """Some samples' random numbers at one step of decoding.

    A sample's stream is Philox under its own key, and each step takes the next stretch of it.
    Any stretch can be computed alone, on the host or on a GPU.
    """

    keys: NDArray[np.uint64]  # [samples, 2]
    step: int

    def of(self, some: slice) -> "Streams":
        return Streams(self.keys[some], self.step)

    def race_times(self, count: int) -> Floats:
        """Return `count` exponential numbers for each sample."""
        block, skipped = divmod(self.step * count, 4)  # Philox makes four numbers at a time
        bits = np.random.Philox(0)
        state: Any = bits.state
        stream, uniform = np.random.Generator(bits), np.empty((len(self.keys), skipped + count))
        for key, row in zip(self.keys.tolist(), uniform, strict=True):
            bits.state = state | {"state": {"counter": [block, 0, 0, 0], "key": key}}
            stream.random(out=row)
        times: Floats = np.maximum(-np.log1p(-uniform[:, skipped:]).astype(np.float32), 1e-30)
        return times


class Decoder(Protocol):
    """One batch of prompts being continued."""

    def start(self) -> Logits:
        """Read the prompts. Row i is then prompt i."""
        ...

    def step(self, parents: Indices, tokens: Indices) -> Logits:
        """Make row i the old row `parents[i]` followed by `tokens[i]`. Parents never descend."""
        ...


class Chooser(Protocol):
    """The arithmetic on a runtime's logits, which is done on the device that holds them."""

    def choose(
        self, logits: Logits, rows: Indices, streams: Streams, sampling: Sampling
    ) -> Choices:
        """Choose a token for each stream from its row. `rows` ascends, and leaves none out."""
        ...

    def read(self, logits: Logits) -> tuple[Floats, Floats]:
        """Return the raw log-probabilities, and each row's entropy."""
        ...


def stream_keys(seed: int, prompt: Sequence[int], positions: Sequence[int]) -> NDArray[np.uint64]:
    """Return the keys of some samples' streams, which do not depend on what else is drawn."""
    spelled = str(list(prompt)).encode()
    digests = (hashlib.blake2b(b"%d %d %b" % (seed, p, spelled), digest_size=16) for p in positions)
    return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8").reshape(-1, 2)


def race_shape(vocabulary: int) -> tuple[int, int]:
    """Return the number of blocks that the vocabulary is split into, and their width.

    Batching moves logits by rounding errors. Inverting a cumulative sum would let those change
    the token whenever it falls in the long tail, so a race picks it instead (the Gumbel-max
    trick), which only a near tie can upset. Racing blocks of tokens, then tokens within the
    winner, takes 2 sqrt(vocabulary) random numbers where one race would take the vocabulary.
    """
    width = 1 << (vocabulary.bit_length() // 2)
    return math.ceil(vocabulary / width), width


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
    keys: Sequence[NDArray[np.uint64]],
    sampling: Sampling,
    tokens: Tokens,
    scopes: Sequence[Scope],
    starts: Sequence[Prefix],
    rooms: Sequence[int],
) -> list[list[Sample]]:
    """Draw one sample for each stream's key. `keys[i]` belong to the decoder's prompt i.

    A prompt whose scope is abandoned is left where it is, with only the samples that had ended.
    Each prompt has an empty response to start from, and its room to think.
    """
    sizes = [*map(len, keys)]
    prompt_of, all_keys = np.repeat(np.arange(len(keys)), sizes), np.concatenate(keys)
    responses = _Responses(
        sampling, tokens, np.repeat([s.thought for s in starts], sizes), np.repeat(rooms, sizes)
    )
    # The samples that go on, and each one's row. A GPU waits for this loop, so it works on arrays.
    live, rows = np.arange(len(prompt_of)), prompt_of
    logits = decoder.start()
    while True:
        choices = chooser.choose(logits, rows, Streams(all_keys[live], responses.length), sampling)
        logits = None  # freed before the next pass makes more
        responses.extend(live, choices)
        order = np.lexsort((choices[0], rows))
        live, rows, drawn = live[order], rows[order], choices[0][order]
        is_first = np.ones(len(live), dtype=bool)
        is_first[1:] = (rows[1:] != rows[:-1]) | (drawn[1:] != drawn[:-1])
        goes_on = ~responses.finish(live, np.flatnonzero(is_first))
        if any(scope.is_abandoned for scope in set(scopes)):
            goes_on &= ~np.array([scope.is_abandoned for scope in scopes])[prompt_of[live]]
        if not goes_on.any():
            break
        begins_row = is_first & goes_on
        logits = decoder.step(rows[begins_row], drawn[begins_row])
        live, rows = live[goes_on], begins_row.cumsum()[goes_on] - 1
    groups = np.split(responses.finished, np.cumsum(sizes)[:-1])
    return [[sample for sample in group if sample is not None] for group in groups]


class _Responses:
    """What each sample of a batch has written so far."""

    def __init__(
        self, sampling: Sampling, tokens: Tokens, thoughts: Indices, rooms: Indices
    ) -> None:
        self._sampling, self._tokens = sampling, tokens
        self._thoughts, self._rooms = thoughts, rooms
        shape = (sampling.max_tokens + rooms.max(), len(rooms))
        kinds = (np.intp, np.float32, np.float32)
        self._written: list[NDArray[Any]] = [np.empty(shape, kind) for kind in kinds]
        self.length = 0
        self.finished = np.full(len(rooms), None)

    def extend(self, samples: Indices, choices: Choices) -> None:
        for written, chosen in zip(self._written, choices, strict=True):
            written[self.length, samples] = chosen
        self.length += 1

    def finish(self, samples: Indices, firsts: Indices) -> NDArray[np.bool_]:
        """Make the samples that have just ended, and return which they are.

        Equal samples lie together in `samples`, and each such branch begins at one of `firsts`.
        """
        tokens, sampling, leaders = self._tokens, self._sampling, samples[firsts]
        ids, logprobs, entropies = (written[: self.length] for written in self._written)
        thoughts, rooms = self._thoughts[leaders], self._rooms[leaders]
        is_due = tokens.may_turn(ids[-2:, leaders], self.length, thoughts, rooms, sampling)
        ended, bounds = np.zeros(len(samples), dtype=bool), [*firsts.tolist(), len(samples)]
        for branch in np.flatnonzero(is_due).tolist():
            leader, members = leaders[branch], slice(*bounds[branch : branch + 2])
            own = tuple(ids[:, leader].tolist())
            thought = tokens.thought_after(own, int(thoughts[branch]))
            self._thoughts[samples[members]] = thought
            if tokens.has_ended(Prefix(own, thought=thought), sampling, rooms[branch]):
                whole = Prefix(own, logprobs[:, leader], entropies[:, leader], thought)
                self.finished[samples[members]] = tokens.sample(whole, sampling.stop)
                ended[members] = True
        return ended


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
        logits = decoder.step(np.array(parents), np.array([prefix.ids[-1] for _, prefix in rows]))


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
