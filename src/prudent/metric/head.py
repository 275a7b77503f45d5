"""COMET's estimator (Rei and others 2020): from pooled layers to a score. Importing needs torch."""

from itertools import pairwise, product

import torch
from torch import Tensor, nn

from prudent.metric.alignment import ALIGNMENT_COUNT
from prudent.metric.cues import CUE_COUNT, REFERENCE_CUE_COUNT
from prudent.metric.shapes import CUE_WEIGHT, LOG_VARIANCE_LIMIT, Inputs, Output, Shape
from prudent.models.pytorch.hub import Linear, linear

_BLOCK = 32  # candidates and samples at a time


class Head(nn.Module):
    """The network above an encoder. Its buffers standardise its inputs and its output."""

    centre: Tensor
    scale: Tensor
    cue_moments: Tensor
    score_moments: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.feature_dropout = 0.0
        self.mixes_noisily = True
        cues = (CUE_COUNT + shape.layers + REFERENCE_CUE_COUNT * shape.reference) * shape.cues
        cues += ALIGNMENT_COUNT * shape.aligned
        self.layer_weights = nn.Parameter(torch.zeros(shape.layers))
        self.gamma = nn.Parameter(torch.ones(1))
        sizes = [shape.width * (6 if shape.reference else 4) + cues, *shape.hidden]
        self.hidden = nn.ModuleList(
            Linear(before + (shape.reads_score and place == len(shape.hidden)), after)
            for place, (before, after) in enumerate(pairwise(sizes), 1)
        )
        self.output = Linear(sizes[-1], 1 + shape.spread)
        self.activate = getattr(nn, shape.activation)()
        self.finish = getattr(nn, shape.final_activation or "Identity")()
        self.register_buffer("centre", torch.zeros(shape.layers, shape.width))
        self.register_buffer("scale", torch.ones(shape.layers, shape.width))
        self.register_buffer("cue_moments", torch.stack([torch.zeros(cues), torch.ones(cues)]))
        self.register_buffer("score_moments", torch.tensor([0.0, 1.0]))

    @torch.no_grad()
    def standardise(self, inputs: Inputs) -> None:
        texts = torch.cat([inputs.src, inputs.mt])
        self.centre.copy_(texts.mean(0))
        self.scale.copy_(texts.std(0).clamp(min=1e-4))
        if self.shape.cues:
            cues = self._raw_cues(inputs)
            self.cue_moments.copy_(torch.stack([cues.mean(0), cues.std(0).clamp(min=0.01)]))

    def forward(self, inputs: Inputs) -> Output:
        return self.rest(self.first_layer(inputs), inputs.score)

    def first_layer(self, inputs: Inputs) -> Tensor:
        weights = self._mixing()
        s, t = self.mixed(inputs.src, weights), self.mixed(inputs.mt, weights)
        if self.shape.reference and inputs.ref is not None:
            r = self.mixed(inputs.ref, weights)
            features = torch.cat([t, r, t * r, (t - r).abs(), t * s, (t - s).abs()], 1)
        else:
            features = torch.cat([t, s, t * s, (t - s).abs()], 1)
        if self.training and self.feature_dropout:
            kept = torch.rand_like(features) > self.feature_dropout
            features = features * kept / (1 - self.feature_dropout)
        features = torch.cat([features, *self._cues(inputs)], 1)
        states: Tensor = self.hidden[0](features)
        return states

    def matrix(self, inputs: Inputs, reference_cues: Tensor | None) -> Output:
        """Score each translation of one source against each reference.

        Only two of the six blocks of features depend on both, so the others' share of the first
        layer is computed once a text. Those two are symmetric, which halves them in a pool.
        """
        assert inputs.ref is not None
        weights, first = self._mixing(), self.hidden[0]
        s, t, r = (self.mixed(side, weights) for side in (inputs.src, inputs.mt, inputs.ref))
        width = self.shape.width
        of_t, of_r, of_pair, of_source = first.get_parameter("weight").tensor_split(
            [width, 2 * width, 4 * width], 1
        )
        beside = torch.cat([t * s, (t - s).abs(), *self._cues(inputs)], 1)
        of_source, of_cues = of_source.tensor_split([beside.shape[1]], 1)
        down, across = t @ of_t.T + beside @ of_source.T + first.get_parameter("bias"), r @ of_r.T
        of_pair = of_pair.contiguous()
        is_square = inputs.ref is inputs.mt
        found = t.new_empty(2, len(t), len(r))

        def fill(rows: slice, columns: slice, shared: Tensor) -> None:
            score = None if inputs.score is None else inputs.score[rows, columns]
            states = (shared + down[rows, None]).add_(across[columns])
            if self.shape.cues and reference_cues is not None:
                last = slice(-REFERENCE_CUE_COUNT, None)
                states += self._weighted(reference_cues[rows, columns], last) @ of_cues.T
            block = self.rest(states, score)
            found[:, rows, columns] = torch.stack(block)

        for top, left in product(range(0, len(t), _BLOCK), range(0, len(r), _BLOCK)):
            if is_square and left < top:
                continue
            rows, columns = slice(top, top + _BLOCK), slice(left, left + _BLOCK)
            one, other = t[rows, None], r[columns]
            shared = linear(torch.cat([one * other, (one - other).abs()], -1), of_pair)
            fill(rows, columns, shared)
            if is_square and left > top:
                fill(columns, rows, shared.transpose(0, 1))
        return Output(*found)

    def mixed(self, layers: Tensor, weights: Tensor | None = None) -> Tensor:
        """Return the layers' weighted sum, as [texts, width]."""
        factors = (self._mixing() if weights is None else weights)[:, None] / self.scale
        return (layers * factors).sum(1) - (self.centre * factors).sum(0)

    def _mixing(self) -> Tensor:
        weights: Tensor = self.layer_weights
        if self.training and self.mixes_noisily and not isinstance(self.shape.mix, int):
            dropped = torch.rand_like(weights) < self.shape.dropout
            weights = weights.masked_fill(dropped & ~dropped.all(), -1e20)
        return layer_shares(self.shape.mix, weights, self.gamma)

    def _raw_cues(self, inputs: Inputs) -> Tensor:
        assert inputs.cues is not None
        s, t = inputs.src - self.centre, inputs.mt - self.centre
        alike = (s * t).sum(-1) / (s.norm(dim=-1) * t.norm(dim=-1)).clamp(min=1e-8)
        aligned = [] if inputs.alignments is None else [inputs.alignments]
        own, of_reference = inputs.cues[:, :CUE_COUNT], inputs.cues[:, CUE_COUNT:]
        return torch.cat([own, alike, *aligned, of_reference], 1)

    def _cues(self, inputs: Inputs) -> list[Tensor]:
        if not self.shape.cues:
            return []
        raw = self._raw_cues(inputs)
        return [self._weighted(raw, slice(raw.shape[1]))]

    def _weighted(self, cues: Tensor, which: slice) -> Tensor:
        return (cues - self.cue_moments[0, which]) / self.cue_moments[1, which] * CUE_WEIGHT

    def rest(self, first: Tensor, score: Tensor | None) -> Output:
        """Run the layers after the first, on that layer's output."""
        centre, scale = self.score_moments
        states = first
        for layer in [*self.hidden, self.output][1:]:
            states = nn.functional.dropout(self.activate(states), self.shape.dropout, self.training)
            if self.shape.reads_score and layer is self.hidden[-1] and score is not None:
                states = torch.cat([states, (score[..., None] - centre) / scale], -1)
            states = layer(states)
        log_variance = states[..., -1].clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        return Output(centre + scale * self.finish(states[..., 0]), log_variance + 2 * scale.log())


def layer_shares(mix: str | int, weights: Tensor, gamma: Tensor) -> Tensor:
    if isinstance(mix, int):
        return torch.eye(len(weights), device=weights.device)[mix]
    return gamma * (weights.softmax(0) if mix == "softmax" else sparsemax(weights))


def sparsemax(weights: Tensor) -> Tensor:
    """Project onto the probability simplex (Martins and Astudillo 2016)."""
    ranked = weights.sort(descending=True).values
    shifts = (ranked.cumsum(0) - 1) / torch.arange(1, len(ranked) + 1, device=weights.device)
    return (weights - shifts[int((ranked > shifts).sum()) - 1]).clamp(min=0)
