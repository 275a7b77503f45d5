"""Choosing the next token in NumPy, from the same distribution and race as in torch."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from prudent.core.errors import ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Choice, Floats, race_shape, race_times


def choose(
    logits: Floats, groups: Sequence[Sequence[np.random.Generator]], sampling: Sampling
) -> list[Choice]:
    """Choose a token for each stream, one row at a time to stay in the processor's cache."""
    return [one for row in map(partial(_from_row, sampling), logits, groups) for one in row]


def read(logits: Floats) -> tuple[Floats, Floats]:
    rows = [_read(row) for row in logits]
    logprobs = np.array([below - np.float32(log_total) for below, _, log_total, _ in rows])
    return logprobs, np.array([entropy for *_, entropy in rows], np.float32)


def _read(logits: Floats) -> tuple[Floats, Floats, float, float]:
    """Return the logits less their maximum, their exponentials, the log-sum and the entropy."""
    below = logits - logits.max()
    weights = np.exp(below)
    total = float(weights.sum())
    if not np.isfinite(total):
        raise ModelError("the model's output is not a number; its weights are damaged")
    log_total = float(np.log(total))
    entropy = abs(log_total - float(np.einsum("i,i", weights, below)) / total)
    return below, weights, log_total, entropy


def _from_row(
    sampling: Sampling, logits: Floats, streams: Sequence[np.random.Generator]
) -> list[Choice]:
    below, weights, log_total, entropy = _read(logits)
    if sampling.temperature == 0:
        tokens = [int(below.argmax())] * len(streams)
    else:
        tokens = _raced(_reshaped(below, weights, sampling), streams)
    return [(token, float(below[token]) - log_total, entropy) for token in tokens]


def _reshaped(below: Floats, weights: Floats, sampling: Sampling) -> Floats:
    if sampling.temperature != 1:
        with np.errstate(over="ignore"):
            weights = np.exp(below * np.float32(min(1 / sampling.temperature, 1e30)))
    if sampling.top_k is not None and sampling.top_k < len(weights):
        weights = _likeliest(weights, np.sort(weights)[::-1], sampling.top_k)
    if sampling.top_p is not None and sampling.top_p < 1:
        descending = np.sort(weights)[::-1]
        masses = descending.cumsum(dtype=np.float64)
        count = int(np.searchsorted(masses, sampling.top_p * masses[-1])) + 1
        weights = _likeliest(weights, descending, min(count, len(weights)))
    if sampling.epsilon:
        kept = weights >= sampling.epsilon * weights.sum()
        kept[weights.argmax()] = True
        weights = weights * kept
    return weights


def _likeliest(weights: Floats, descending: Floats, count: int) -> Floats:
    """Keep the `count` largest weights. Ties go to the lower token ids."""
    kept = weights > descending[count - 1]
    kept[np.flatnonzero(weights == descending[count - 1])[: count - kept.sum()]] = True
    return np.where(kept, weights, np.float32(0))


def _raced(weights: Floats, streams: Sequence[np.random.Generator]) -> list[int]:
    blocks, width = race_shape(len(weights))
    if spare := blocks * width - len(weights):
        weights = np.concatenate([weights, np.zeros(spare, np.float32)])
    grid, times = weights.reshape(blocks, width), race_times(streams, blocks + width)
    block = (grid.sum(1) / times[:, :blocks]).argmax(1)
    return list((block * width + (grid[block] / times[:, blocks:]).argmax(1)).tolist())
