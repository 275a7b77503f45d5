"""Choosing the next token in torch: the sampler's distribution, and a draw from it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from prudent.core.errors import ModelError
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Choice, Floats, race_shape, race_times

_CPU_LOGITS = 1 << 19  # handled at a time, so that they stay in the processor's cache


def read_logits(logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return raw log-probabilities and probabilities [rows, vocabulary], and entropies [rows]."""
    # The floor keeps 0 * -inf out of the entropy when a model rules a token out.
    logprobs = logits.float().log_softmax(-1).clamp_(min=-1e30)
    probabilities = logprobs.exp()
    entropies = torch.linalg.vecdot(probabilities, logprobs).abs_()
    if not entropies.isfinite().all():
        raise ModelError("the model's output is not a number; load it with dtype float32")
    return logprobs, probabilities, entropies


def sampler_weights(logprobs: Tensor, probabilities: Tensor, sampling: Sampling) -> Tensor:
    """Return weights [rows, vocabulary] in proportion to what the sampler draws from."""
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
    """Draw one token for each stream from its row of `weights`."""
    vocabulary = weights.shape[1]
    blocks, width = race_shape(vocabulary)
    if blocks * width > vocabulary:
        weights = torch.nn.functional.pad(weights, (0, blocks * width - vocabulary))
    grid = weights.view(-1, blocks, width)
    delays = torch.from_numpy(race_times(streams, blocks + width)).to(weights.device)
    block = (grid.sum(2)[rows] / delays[:, :blocks]).argmax(1)
    return block * width + (grid[rows, block] / delays[:, blocks:]).argmax(1)


def choose(
    logits: Tensor, groups: Sequence[Sequence[np.random.Generator]], sampling: Sampling
) -> list[Choice]:
    size = max(1, _CPU_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    choices: list[Choice] = []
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


def read(logits: Tensor) -> tuple[Floats, Floats]:
    logprobs, _, entropies = read_logits(logits)
    return logprobs.cpu().numpy(), entropies.cpu().numpy()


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
