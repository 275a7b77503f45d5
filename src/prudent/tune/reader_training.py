"""The loop that trains our reader on labelled readings."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from prudent.models.onnx.tokenizer import Tokenizer
from prudent.readers.packing import Packed, Reading, pack
from prudent.text.markdown import Span
from prudent.tune.reader_network import Network

_TOKENS_A_STEP = 700
_TEXTS_A_STEP = 16  # about as many as those tokens hold
_WARMING_SHARE = 0.03
_RATES = {"head": 2e-4, "token": 3e-4, "exact": 4e-3, "marks": 2e-3, "encoder": 6e-4}
_CONTRADICTION_WEIGHT, _TOKEN_WEIGHT = 0.3, 1.0


class Label(NamedTuple):
    """The right answer for one text.

    Attributes:
        is_contradicted: Whether the passage says otherwise, if that is known of a wrong claim.
        wrong: The characters that are wrong, if that is known.
    """

    holds: bool
    weight: float = 1
    is_contradicted: bool | None = None
    wrong: Sequence[Span] | None = None


class Example(NamedTuple):
    reading: Reading
    labels: Sequence[Label]


def train(
    network: Network,
    examples: Sequence[Example],
    after_step: Callable[[int, int, float], None],
    *,
    pace: float = 1,
) -> None:
    """Pass over the examples once. `after_step` is given the step, their number and the loss."""
    batches = [*_batches(examples, network.tokenizer)]
    optimiser = torch.optim.AdamW(
        [
            {"params": [array], "lr": pace * _RATES[name.partition(".")[0]]}
            for name, array in network.update.items()
        ],
        betas=(0.9, 0.98),
    )
    steps, warming = len(batches), 1 + _WARMING_SHARE * len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warming, 1, 1.5 * (1 - step / steps))
    )
    for step, batch in enumerate(batches, 1):
        loss = _loss(network, batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.update.values(), 1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        after_step(step, steps, loss.item())


def _batches(
    examples: Sequence[Example], tokenizer: Tokenizer
) -> Iterator[list[tuple[Example, Packed]]]:
    batch: list[tuple[Example, Packed]] = []
    for example in random.Random(0).sample(examples, len(examples)):
        batch.append((example, pack(example.reading, tokenizer)))
        if sum(len(packed.ids) for _, packed in batch) >= _TOKENS_A_STEP:
            yield batch
            batch = []
    yield from [batch] * bool(batch)


def _loss(network: Network, batch: Sequence[tuple[Example, Packed]]) -> Tensor:
    logits, token_logits = network([packed for _, packed in batch])
    targets, weights = np.zeros((2, *logits.shape), np.float32)
    token_targets, token_weights = [], []
    texts = (
        (example.reading.question, label, packed.spans[packed.owners == number])
        for example, packed in batch
        for number, label in enumerate(example.labels)
    )
    for row, (question, label, spans) in enumerate(texts):
        targets[row, question], weights[row, question] = label.holds, label.weight
        if label.is_contradicted is not None:
            targets[row, -1], weights[row, -1] = label.is_contradicted, _CONTRADICTION_WEIGHT
        for start, end in spans.tolist():
            token_targets.append(any(a < end and start < b for a, b in label.wrong or ()))
            token_weights.append((label.wrong is not None and end > 0) * label.weight / len(spans))
    return (
        _summed(logits, targets, weights)
        + _TOKEN_WEIGHT * _summed(token_logits, token_targets, token_weights)
    ) / _TEXTS_A_STEP


def _summed(logits: Tensor, *targets_and_weights: object) -> Tensor:
    targets, weights = (torch.tensor(own, dtype=torch.float32) for own in targets_and_weights)
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
