"""Choosing the next token in torch: the sampler's distribution, and a draw from it."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.models.local.decoding import Choices, Floats, Indices, Streams, race_shape, stream_keys
from prudent.models.pytorch import hub

_CPU_LOGITS = 1 << 19  # handled at a time, so that they stay in the processor's cache


def read_logits(logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return raw log-probabilities and probabilities [rows, vocabulary], and entropies [rows]."""
    # The floor keeps 0 * -inf out of the entropy when a model rules a token out.
    logprobs = logits.float().log_softmax(-1).clamp_(min=-1e30)
    probabilities = logprobs.exp()
    return logprobs, probabilities, torch.linalg.vecdot(probabilities, logprobs).abs_()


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


def draw_tokens(weights: Tensor, rows: Tensor, streams: Streams) -> Tensor:
    """Draw one token for each stream from its row of `weights`."""
    vocabulary = weights.shape[1]
    blocks, width = race_shape(vocabulary)
    if blocks * width > vocabulary:
        weights = torch.nn.functional.pad(weights, (0, blocks * width - vocabulary))
    grid = weights.view(-1, blocks, width)
    delays = _race_on(weights.device)(streams, blocks + width, weights.device)
    block = (grid.sum(2)[rows] / delays[:, :blocks]).argmax(1)
    return block * width + (grid[rows, block] / delays[:, blocks:]).argmax(1)


def choose(logits: Tensor, rows: Indices, streams: Streams, sampling: Sampling) -> Choices:
    """Choose on the logits' device. Results are read last, so a GPU is given all its work first."""
    size = max(1, _CPU_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    found = []
    for start in range(0, len(logits), size):
        some = slice(*np.searchsorted(rows, [start, start + size]))
        own = torch.from_numpy(rows[some] - start).to(logits.device, non_blocking=True)
        logprobs, probabilities, entropies = read_logits(logits[start : start + size])
        weights = sampler_weights(logprobs, probabilities, sampling)
        drawn = draw_tokens(weights, own, streams.of(some))
        found.append((drawn, logprobs[own, drawn], entropies[own]))
    drawn, logprobs, entropies = map(torch.cat, zip(*found, strict=True))
    return drawn.cpu().numpy(), logprobs.cpu().numpy(), _finite(entropies)


def read(logits: Tensor) -> tuple[Floats, Floats]:
    logprobs, _, entropies = read_logits(logits)
    return logprobs.cpu().numpy(), _finite(entropies)


@cache
def _race_on(device: torch.device) -> Callable[[Streams, int, torch.device], Tensor]:
    """Return what makes random numbers for a device: a kernel, if it gives the host's numbers."""
    if hub.wants_kernels(device):
        try:
            with hub.as_obstacle():
                from prudent.models.pytorch.kernels import race_times

                trial = (Streams(stream_keys(0, [], range(3)), 5), 301, device)
                if not race_times(*trial).allclose(_race_on_host(*trial)):
                    raise NotImplementedError("the GPU's differed in a trial")
                return race_times
        except NotImplementedError as failure:
            warn_once(f"random numbers are made on the CPU, which is slower, because {failure}")
    return _race_on_host


def _race_on_host(streams: Streams, count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(streams.race_times(count)).to(device)


def _finite(entropies: Tensor) -> Floats:
    found = entropies.cpu().numpy()
    if not np.isfinite(found).all():
        raise ModelError("the model's output is not a number; load it with dtype float32")
    return found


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
