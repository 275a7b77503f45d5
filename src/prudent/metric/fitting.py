"""Fitting one estimator: its losses, early stopping, and checkpoints to resume from."""

import json
import math
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from prudent.core.cache import key_of
from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.segment import Segment
from prudent.core.settings.metric import MetricSettings
from prudent.core.stats import Scores, number_distinct
from prudent.formats.documents import partial_folder, write_whole
from prudent.metric.cues import cue_table
from prudent.metric.encoder import LayerEncoder, dropping_out, seeded
from prudent.metric.shapes import Estimator, Inputs

_VARIANCE_FLOOR = 1e-6

Tensors = dict[str, Tensor]

_FEATURE_DROPOUT = 0.6  # a head on frozen vectors otherwise learns its few thousand rows by heart
_MIX_RATE = 30  # times the head's
_AVERAGING = 0.99
_FROZEN_SHARE = 0.3  # of the first epoch, as in COMET
_LAYER_DECAY = 0.95
_STANDARDISING_ROWS = 2000


class Rows:
    """Scored segments, as a head reads them. `first_scores` are a quality model's, for DUP."""

    def __init__(
        self, segments: Sequence[Segment], reference: bool, first_scores: Scores | None = None
    ) -> None:
        sides = [(s.src, s.mt, s.ref or "")[: 2 + reference] for s in segments]
        self.texts, numbers = number_distinct(text for own in sides for text in own)
        self._places = torch.tensor(numbers).reshape(len(segments), -1)
        self._cues = torch.tensor(cue_table(segments, reference=reference)).float()
        self._first = None if first_scores is None else torch.tensor(first_scores).float()
        self.scores = torch.tensor([segment.score for segment in segments]).float()
        self.variances = torch.tensor([np.var(s.scores or 0) for s in segments]).float()
        self._pairs = [(segment.src, segment.mt) for segment in segments]
        self._layers: Tensor | None = None
        self._alignments: Tensor | None = None
        self._encoded_by: LayerEncoder | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def freeze(self, estimator: Estimator) -> None:
        """Encode the rows once, for an encoder that does not learn."""
        encoder, head = estimator
        if self._encoded_by is not encoder:
            self._layers, self._alignments, self._encoded_by = None, None, encoder
        if head.shape.aligned and self._alignments is None:
            self._alignments = encoder.alignments_of(self._pairs)
        if self._layers is None:
            self._layers = encoder.cached(self.texts)

    def inputs(self, rows: Tensor, estimator: Estimator) -> Inputs:
        """Return a head's inputs for these rows, which are encoded now unless frozen."""
        encoder, head = estimator
        places, layers = self._places[rows], self._layers
        if layers is None:
            used, places = places.unique(return_inverse=True)
            layers = encoder.pooled([self.texts[place] for place in used.tolist()])
        src, mt, *ref = (layers[side].to(encoder.device, torch.float32) for side in places.T)
        first = None if self._first is None else self._first[rows].to(encoder.device)
        cues = self._cues[rows].to(encoder.device)
        alignments = self._aligned(rows, encoder) if head.shape.aligned else None
        return Inputs(src, mt, ref[0] if ref else None, cues, first, alignments)

    def _aligned(self, rows: Tensor, encoder: LayerEncoder) -> Tensor:
        if self._alignments is not None:
            return self._alignments[rows]
        pairs = [self._pairs[row] for row in rows.tolist()]
        found = {
            pair: own
            for group, cues, *_ in encoder.aligned(pairs)
            for pair, own in zip(group, cues, strict=True)
        }
        return torch.from_numpy(np.array([found[pair] for pair in pairs])).to(encoder.device)

    def standardise(self, estimator: Estimator, *, scores_only: bool) -> None:
        moments = [self.scores.mean(), self.scores.std().clamp(min=1e-6)]
        estimator.head.score_moments.copy_(torch.stack(moments))
        if not scores_only:
            some = torch.arange(len(self))[:: math.ceil(len(self) / _STANDARDISING_ROWS)]
            with torch.no_grad():
                estimator.head.standardise(self.inputs(some, estimator))


class Checkpoints:
    """A training's saved progress. `fingerprint` identifies the data and every setting."""

    def __init__(self, output: Path | None, fingerprint: str) -> None:
        self._folder = output and partial_folder(output)
        self._fingerprint = fingerprint

    def load(self, stage: str) -> tuple[dict[str, Any], dict[str, Tensors]] | None:
        if self._folder is None or not (path := self._path(stage)).is_file():
            return None
        groups: dict[str, Tensors] = {}
        with safetensors.safe_open(path, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key)
        warn_once("resuming where an earlier run of this training stopped")
        return progress, groups

    def save(self, stage: str, progress: dict[str, Any], groups: dict[str, Tensors]) -> None:
        if self._folder is not None:
            self._folder.mkdir(exist_ok=True)
            flat = {f"{group}/{n}": t for group, own in groups.items() for n, t in own.items()}
            stored = safetensors.torch.save(flat, {"progress": json.dumps(progress)})
            write_whole(self._path(stage), [stored])

    def discard(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, stage: str) -> Path:
        return Path(self._folder or "", f"{self._fingerprint}-{stage}.safetensors")


class Fitting:
    """Fits one estimator and keeps its best epoch. `loss` is mse, hts, kl or dup-KIND."""

    def __init__(
        self, estimator: Estimator, loss: str, settings: MetricSettings, stage: str
    ) -> None:
        self._estimator = estimator
        self._encoder, self._head = estimator
        self._loss, self._settings, self._stage = loss, settings, stage
        self._weights = dict(self._head.named_parameters())
        rates = dict.fromkeys(self._weights, settings.learning_rate)
        rates["layer_weights"] *= _MIX_RATE
        for name, weight, rate in self._encoder_weights() if settings.fine_tune else ():
            self._weights[name], rates[name] = weight, rate
        groups = [
            {"params": [self._weights[name] for name in rates if rates[name] == rate], "lr": rate}
            for rate in dict.fromkeys(rates.values())
        ]
        self._optimiser = torch.optim.AdamW(groups, fused=True)
        self._average = _copied(dict(self._head.named_parameters()))
        self._best: Tensors = {}
        self._state: dict[str, Any] = {"epoch": 0, "steps": 0, "waited": 0, "best": None}

    def run(self, rows: Rows, stopping: Rows, saved: Checkpoints) -> int:
        """Fit the estimator, and return the number of epochs that it took."""
        settings, state = self._settings, self._state
        size = settings.batch_size or (16 if settings.fine_tune else min(64, 8 + len(rows) // 32))
        epochs = settings.epochs or (3 if settings.fine_tune else 30)
        steps = math.ceil(len(rows) / size)
        if earlier := saved.load(self._stage):
            self._restore(*earlier)
        while state["epoch"] < epochs and state["waited"] < settings.patience:
            # A variance that is learned from the start can grow instead of the fit improving.
            warms_up = self._loss in ("hts", "kl") and not state["epoch"] and epochs > 1
            seed = int.from_bytes(key_of(f"{settings.seed} {self._stage} {state['epoch']}")[:7])
            with seeded(seed), self._training():
                for step, batch in enumerate(torch.randperm(len(rows)).split(size), 1):
                    self._step(rows, batch, "mse" if warms_up else self._loss, steps)
                    current_scope().advanced(
                        f"{self._stage}, epoch {state['epoch'] + 1}", step, steps
                    )
            state["epoch"] += 1
            if not warms_up:
                self._keep_if_best(stopping)
            saved.save(self._stage, state, self._snapshot())
        _assign(self._weights, self._best)
        return int(state["epoch"])

    def _encoder_weights(self) -> Iterator[tuple[str, Any, float]]:
        """Yield all weights but the embeddings, with lower rates for lower layers."""
        for name, weight in self._encoder.network.named_parameters():
            layer = re.search(r"\.(\d+)\.", name)
            weight.requires_grad_(bool(layer))
            if layer:
                decay = _LAYER_DECAY ** (self._encoder.layers - 2 - int(layer[1]))
                yield f"encoder.{name}", weight, self._settings.encoder_learning_rate * decay

    @contextmanager
    def _training(self) -> Iterator[None]:
        self._head.mixes_noisily = True
        self._head.feature_dropout = _FEATURE_DROPOUT * self._head.shape.cues
        try:
            with dropping_out(self._head, *[self._encoder.network][: self._settings.fine_tune]):
                yield
        finally:
            self._head.feature_dropout = 0.0

    def _step(self, rows: Rows, batch: Tensor, loss: str, steps: int) -> None:
        with torch.set_grad_enabled(self._state["steps"] >= _FROZEN_SHARE * steps):
            inputs = rows.inputs(batch, self._estimator)
        self._optimiser.zero_grad()
        self._losses(rows, batch, inputs, loss).mean().backward()
        torch.nn.utils.clip_grad_norm_(self._weights.values(), 5.0)
        self._optimiser.step()
        self._state["steps"] += 1
        share = max(1 - _AVERAGING, 9 / (8 + self._state["steps"]))
        for name, average in self._average.items():
            average.lerp_(self._weights[name].detach(), share)

    def _losses(self, rows: Rows, batch: Tensor, inputs: Inputs, loss: str) -> Tensor:
        """Return each row's loss in standard deviations, so that no rate depends on the scale."""
        mean, log_variance = self._head(inputs)
        scale = self._head.score_moments[1]
        log_variance = log_variance - 2 * scale.log()
        said = mean if inputs.score is None else inputs.score
        error = (rows.scores[batch].to(mean.device) - said) / scale
        if loss == "kl":
            return kl(error, log_variance, rows.variances[batch].to(mean.device) / scale**2)
        found: Tensor = error**2
        return found if loss == "mse" else direct(loss.removeprefix("dup-"), error, log_variance)

    @torch.no_grad()
    def _keep_if_best(self, stopping: Rows) -> None:
        """Keep the running average of the weights if it is the best yet on these rows."""
        latest = _copied({name: self._weights[name] for name in self._average})
        _assign(self._weights, self._average)
        total = sum(
            float(self._losses(stopping, b, stopping.inputs(b, self._estimator), self._loss).sum())
            for b in torch.arange(len(stopping)).split(512)
        )
        if not math.isfinite(total):
            raise ModelError("the loss is no longer a number; lower the learning rate")
        self._state["waited"] += 1
        if self._state["best"] is None or total < self._state["best"]:
            self._state.update(best=total, waited=0)
            self._best = _copied(self._weights)
        _assign(self._weights, latest)

    def _snapshot(self) -> dict[str, Tensors]:
        moments = {
            f"{number} {name}": value
            for number, own in self._optimiser.state_dict()["state"].items()
            for name, value in own.items()
        }
        weights = {name: weight.detach() for name, weight in self._weights.items()}
        return {"weights": weights, "average": self._average, "best": self._best, "adam": moments}

    def _restore(self, state: dict[str, Any], groups: dict[str, Tensors]) -> None:
        self._state.update(state)
        _assign(self._weights, groups["weights"])
        _assign(self._average, groups["average"])
        self._best = groups.get("best", {})
        moments: dict[int, Tensors] = {}
        for key, value in groups["adam"].items():
            number, name = key.split()
            moments.setdefault(int(number), {})[name] = value
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})


def heteroscedastic(error: Tensor, log_variance: Tensor) -> Tensor:
    return (error**2 * (-log_variance).exp() + log_variance) / 2


def kl(error: Tensor, log_variance: Tensor, annotators_variance: Tensor) -> Tensor:
    """Return KL(annotators || model). Where all agree, the floor only adds a constant."""
    floored = annotators_variance.clamp(min=_VARIANCE_FLOOR)
    label_mismatch = (error**2 + annotators_variance) * (-log_variance).exp()
    return (label_mismatch + log_variance - floored.log() - 1) / 2


def direct(kind: str, error: Tensor, log_variance: Tensor) -> Tensor:
    """Return the loss of a second model that predicts the error as exp(log_variance / 2)."""
    if kind == "abs":
        return (error.abs() - (log_variance / 2).exp()) ** 2
    if kind == "sq":
        return (error**2 - log_variance.exp()) ** 2
    return heteroscedastic(error, log_variance)


def _copied(weights: dict[str, Any]) -> Tensors:
    return {name: weight.detach().clone() for name, weight in weights.items()}


@torch.no_grad()
def _assign(weights: dict[str, Any], values: Tensors) -> None:
    for name, value in values.items():
        weights[name].copy_(value)
