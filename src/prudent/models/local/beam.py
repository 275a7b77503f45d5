"""Beam search. Its results are the likeliest responses found, not samples."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from prudent.core.belief import Sample
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Chooser, Decoder, Floats
from prudent.models.local.tokens import Prefix, Tokens


def search_beams(
    decoder: Decoder, chooser: Chooser, starts: Sequence[Prefix], sampling: Sampling, tokens: Tokens
) -> list[list[Sample]]:
    """The `sampling.n` best responses found for each of the decoder's prompts, best first."""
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
        """The prefixes that live on, each with its parent's place, in the parents' order."""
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
