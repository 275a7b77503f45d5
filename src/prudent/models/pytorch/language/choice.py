"""Choosing the next token: the sampler's distribution, and a draw from it. Knows no model."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from prudent.core.errors import ModelError
from prudent.core.settings.sampling import Sampling


def random_stream(seed: int, prompt: Sequence[int], position: int) -> np.random.Generator:
    """The random numbers of one sample, whatever else is drawn beside it."""
    digest = hashlib.blake2b(f"{seed} {position} {list(prompt)}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.Philox(key=int.from_bytes(digest, "little")))


def read_logits(logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Raw log-probabilities and probabilities [rows, vocabulary], and entropies [rows]."""
    # The floor keeps 0 * -inf out of the entropy when a model rules a token out.
    logprobs = logits.float().log_softmax(-1).clamp_(min=-1e30)
    probabilities = logprobs.exp()
    entropies = torch.linalg.vecdot(probabilities, logprobs).abs_()
    if not entropies.isfinite().all():
        raise ModelError("the model's output is not a number; load it with dtype float32")
    return logprobs, probabilities, entropies


def sampler_weights(logprobs: Tensor, probabilities: Tensor, sampling: Sampling) -> Tensor:
    """Weights [rows, vocabulary] in proportion to what the sampler draws from."""
    if sampling.temperature == 0:
        return torch.zeros_like(logprobs).scatter_(1, logprobs.argmax(1, keepdim=True), 1.0)
    weights = probabilities
    if sampling.temperature != 1:
        below_best = logprobs - logprobs.amax(1, keepdim=True)
        weights = below_best.mul_(min(1 / sampling.temperature, 1e30)).exp_()
    if sampling.top_k is not None and sampling.top_k < weights.shape[1]:
        likeliest = weights.topk(sampling.top_k).values
        counts = torch.full_like(likeliest[:, :1], sampling.top_k, dtype=torch.long)
        weights = _keep_likeliest(weights, likeliest, counts)
    if sampling.top_p is not None and sampling.top_p < 1:
        weights = _keep_nucleus(weights, sampling.top_p)
    if sampling.epsilon:
        kept = weights >= sampling.epsilon * weights.sum(1, keepdim=True)
        weights = weights * kept.scatter_(1, weights.argmax(1, keepdim=True), True)
    return weights


def draw_tokens(weights: Tensor, rows: Tensor, streams: Sequence[np.random.Generator]) -> Tensor:
    """One token for each stream, from its row of `weights`.

    Batching moves logits by rounding errors. Inverting a cumulative sum would let those change
    the token whenever it falls in the long tail, so a race picks it instead (the Gumbel-max
    trick), which only a near tie can upset. Racing blocks of tokens, then tokens within the
    winner, takes 2 sqrt(vocabulary) random numbers where one race would take the vocabulary.
    """
    vocabulary = weights.shape[1]
    width = 1 << (vocabulary.bit_length() // 2)
    blocks = math.ceil(vocabulary / width)
    if blocks * width > vocabulary:
        weights = torch.nn.functional.pad(weights, (0, blocks * width - vocabulary))
    grid = weights.view(-1, blocks, width)
    uniform = np.stack([stream.random(blocks + width) for stream in streams])
    delays = torch.from_numpy(-np.log1p(-uniform).astype(np.float32)).clamp_(min=1e-30)
    delays = delays.to(weights.device)
    block = (grid.sum(2)[rows] / delays[:, :blocks]).argmax(1)
    return block * width + (grid[rows, block] / delays[:, blocks:]).argmax(1)


def _keep_nucleus(weights: Tensor, top_p: float) -> Tensor:
    needed = top_p * weights.sum(1, keepdim=True)
    # Sorting the vocabulary is slow, and most nuclei are small.
    for size in (64, 2048, weights.shape[1]):
        likeliest = weights.topk(min(size, weights.shape[1])).values
        too_light = likeliest.cumsum(1) < needed
        if not too_light[:, -1].any():
            break
    counts = (too_light.sum(1, keepdim=True) + 1).clamp_(max=likeliest.shape[1])
    return _keep_likeliest(weights, likeliest, counts)


def _keep_likeliest(weights: Tensor, descending: Tensor, counts: Tensor) -> Tensor:
    """Keep each row's `counts` largest weights; among equals, the lower token ids."""
    edge = descending.gather(1, counts - 1)
    kept = weights >= edge
    if (kept.sum(1, keepdim=True) > counts).any():
        above, level = weights > edge, weights == edge
        kept = above | (level & (level.cumsum(1) <= counts - above.sum(1, keepdim=True)))
    return weights * kept
