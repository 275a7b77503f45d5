"""Choosing the next token in NumPy, from the same distribution and race as in torch."""

from itertools import pairwise

import numpy as np

from prudent.core.errors import ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Choices, Floats, Indices, Streams, race_shape


def choose(logits: Floats, rows: Indices, streams: Streams, sampling: Sampling) -> Choices:
    """Choose a token for each stream, one row at a time to stay in the processor's cache."""
    times = streams.race_times(sum(race_shape(logits.shape[1])))
    tokens = np.empty(len(rows), np.intp)
    logprobs, entropies = np.empty((2, len(rows)), np.float32)
    bounds = pairwise(np.searchsorted(rows, range(len(logits) + 1)))
    for row, (start, stop) in zip(logits, bounds, strict=True):
        below, weights, log_total, entropies[start:stop] = _read(row)
        if sampling.temperature == 0:
            tokens[start:stop] = below.argmax()
        else:
            tokens[start:stop] = _raced(_reshaped(below, weights, sampling), times[start:stop])
        logprobs[start:stop] = below[tokens[start:stop]] - log_total
    return tokens, logprobs, entropies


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


def _raced(weights: Floats, times: Floats) -> Indices:
    blocks, width = race_shape(len(weights))
    if spare := blocks * width - len(weights):
        weights = np.concatenate([weights, np.zeros(spare, np.float32)])
    grid = weights.reshape(blocks, width)
    block = (grid.sum(1) / times[:, :blocks]).argmax(1)
    tokens: Indices = block * width + (grid[block] / times[:, blocks:]).argmax(1)
    return tokens
