"""The tree sampler: each distinct prefix runs once, for all the samples that share it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from prudent.core.belief import Sample
from prudent.core.scope import Scope
from prudent.core.settings.sampling import Sampling
from prudent.models.pytorch.language.choice import draw_tokens, read_logits, sampler_weights
from prudent.models.pytorch.language.decoder import Decoder
from prudent.models.pytorch.language.tokens import Tokens

_CPU_LOGITS = 1 << 19  # handled at a time, so that they stay in the processor's cache


class Prefix(NamedTuple):
    """A response so far."""

    ids: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    entropies: tuple[float, ...] = ()

    def grown(self, token: int, logprob: float, entropy: float) -> "Prefix":
        return Prefix((*self.ids, token), (*self.logprobs, logprob), (*self.entropies, entropy))


def sample_tree(
    decoder: Decoder,
    streams: Sequence[Sequence[np.random.Generator]],
    sampling: Sampling,
    tokens: Tokens,
    scopes: Sequence[Scope],
) -> list[list[Sample]]:
    """One sample for each random stream; `streams[i]` belong to the decoder's prompt i.

    A prompt whose scope is abandoned is left where it is, with only the samples that had ended.
    """
    scope_of = {s: scope for group, scope in zip(streams, scopes, strict=True) for s in group}
    finished: dict[np.random.Generator, Sample] = {}
    rows = [(Prefix(), list(group)) for group in streams]
    logits = decoder.start()
    for length in range(1, sampling.max_tokens + 1):
        choices = iter(_choose(logits, [group for _, group in rows], sampling))
        logits = logits.new_empty(0)  # freed before the next pass makes more
        children, parents = [], []
        for parent, (prefix, group) in enumerate(rows):
            branches: dict[tuple[int, float, float], list[np.random.Generator]] = {}
            for stream in group:
                branches.setdefault(next(choices), []).append(stream)
            for choice, branch in branches.items():
                child = prefix.grown(*choice)
                if length == sampling.max_tokens or tokens.has_ended(child.ids, sampling.stop):
                    finished.update(dict.fromkeys(branch, tokens.sample(*child, sampling.stop)))
                elif not scope_of[branch[0]].is_abandoned:
                    children.append((child, branch))
                    parents.append(parent)
        if not children:
            break
        rows = children
        logits = decoder.step(parents, [prefix.ids[-1] for prefix, _ in rows])
    return [[finished[stream] for stream in group if stream in finished] for group in streams]


def _choose(
    logits: Tensor, groups: Sequence[Sequence[np.random.Generator]], sampling: Sampling
) -> list[tuple[int, float, float]]:
    """For each stream of each row: its next token, that token's log-probability, the entropy."""
    size = max(1, _CPU_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    choices: list[tuple[int, float, float]] = []
    for start in range(0, len(groups), size):
        block = groups[start : start + size]
        logprobs, probabilities, entropies = read_logits(logits[start : start + size])
        owners = [row for row, group in enumerate(block) for _ in group]
        rows = torch.tensor(owners, device=logits.device)
        weights = sampler_weights(logprobs, probabilities, sampling)
        drawn = draw_tokens(weights, rows, [stream for group in block for stream in group])
        choices += zip(
            drawn.tolist(), logprobs[rows, drawn].tolist(), entropies[rows].tolist(), strict=True
        )
    return choices
