"""A trained `Head`'s forward pass in NumPy."""

from collections.abc import Mapping

import numpy as np

from prudent.metric.cues import CUE_COUNT
from prudent.metric.shapes import CUE_WEIGHT, LOG_VARIANCE_LIMIT, Inputs, Output, Shape
from prudent.models.local.decoding import Floats


def _activated(name: str | None, values: Floats) -> Floats:
    if name == "GELU":
        from scipy.special import ndtr

        return np.asarray(values * ndtr(values), np.float32)
    if name == "Sigmoid":
        return np.asarray((1 + np.tanh(values / 2)) / 2, np.float32)
    return np.tanh(values) if name == "Tanh" else np.maximum(values, 0) if name else values


class PlainHead:
    def __init__(self, shape: Shape, weights: Mapping[str, Floats]) -> None:
        self.shape, self._weights = shape, weights
        names = [*(f"hidden.{place}" for place in range(len(shape.hidden))), "output"]
        self._layers = [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]
        self._centre, self._score_moments = weights["centre"], weights["score_moments"]
        self._cue_moments = weights["cue_moments"]
        self._factors = _shares(shape.mix, weights)[:, None] / weights["scale"]
        sizes = [len(bias) for _, bias in self._layers]
        if sizes != [*shape.hidden, 1 + shape.spread] or self._centre.shape[1] != shape.width:
            raise ValueError("a head's weights are not of its stated shape")

    def state_dict(self) -> Mapping[str, Floats]:
        return self._weights

    def mixed(self, layers: Floats) -> Floats:
        """[texts, width]."""
        found: Floats = np.einsum("tlw,lw->tw", layers - self._centre, self._factors)
        return found

    def first_layer(self, inputs: Inputs) -> Floats:
        s, t = self.mixed(inputs.src), self.mixed(inputs.mt)
        r = self.mixed(inputs.ref) if self.shape.reference else None
        return self._first(s, t, r, self._raw_cues(inputs))

    def matrix(self, inputs: Inputs, reference_cues: Floats | None) -> Output:
        """Every translation against every reference, for one source: [translations, references]."""
        s, translations, r = map(self.mixed, (inputs.src, inputs.mt, inputs.ref))
        own, rows = self._raw_cues(inputs), []
        for place, translation in enumerate(translations):
            cues = None
            if own is not None and reference_cues is not None:
                cues = np.hstack([np.tile(own[place], (len(r), 1)), reference_cues[place]])
            first = self._first(s, np.broadcast_to(translation, r.shape), r, cues)
            rows.append(self.rest(first, None if inputs.score is None else inputs.score[place]))
        return Output(*np.stack(rows, 1))

    def rest(self, first: Floats, score: Floats | None) -> Output:
        """From the first layer's output on."""
        (centre, scale), states = self._score_moments, first
        for place, (weight, bias) in enumerate(self._layers[1:], 2):
            states = _activated(self.shape.activation, states)
            if self.shape.reads_score and place == len(self.shape.hidden) and score is not None:
                states = np.hstack([states, (score[:, None] - centre) / scale])
            states = states @ weight.T + bias
        mean = centre + scale * _activated(self.shape.final_activation, states[:, 0])
        log_variance = states[:, -1].clip(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        return Output(mean, log_variance + 2 * np.log(scale))

    def _first(self, s: Floats, t: Floats, r: Floats | None, cues: Floats | None) -> Floats:
        features = [t, s] if r is None else [t, r, t * r, abs(t - r)]
        features += [t * s, abs(t - s)]
        if cues is not None:
            features.append((cues - self._cue_moments[0]) / self._cue_moments[1] * CUE_WEIGHT)
        weight, bias = self._layers[0]
        states: Floats = np.hstack(features) @ weight.T + bias
        return states

    def _raw_cues(self, inputs: Inputs) -> Floats | None:
        if not self.shape.cues or inputs.cues is None:
            return None
        s, t = inputs.src - self._centre, inputs.mt - self._centre
        sizes = np.linalg.norm(s, axis=-1) * np.linalg.norm(t, axis=-1)
        alike = (s * t).sum(-1) / sizes.clip(min=1e-8)
        aligned = [] if inputs.alignments is None else [inputs.alignments]
        return np.hstack([inputs.cues[:, :CUE_COUNT], alike, *aligned, inputs.cues[:, CUE_COUNT:]])


def _shares(mix: str | int, weights: Mapping[str, Floats]) -> Floats:
    own = weights["layer_weights"]
    if isinstance(mix, int):
        return np.asarray(np.arange(len(own)) == mix, np.float32)
    if mix == "softmax":
        shares = np.exp(own - np.logaddexp.reduce(own))
    else:
        ranked = np.sort(own)[::-1]
        shifts = (ranked.cumsum() - 1) / np.arange(1, len(own) + 1)
        shares = (own - shifts[(ranked > shifts).sum() - 1]).clip(min=0)
    return np.asarray(weights["gamma"] * shares, np.float32)
