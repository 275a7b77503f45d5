"""Training a metric: which rows go where, and which networks each method fits."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from prudent.core.cache import key_of
from prudent.core.errors import InputError
from prudent.core.identity import INT8
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.segment import Segment, require_field, require_labels
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import (
    DEFAULT_COVERAGE,
    DEFAULT_DEPTH,
    METHODS,
    STORED_SCORES,
    MetricSettings,
)
from prudent.formats.documents import require_replaceable
from prudent.metric import model
from prudent.metric.encoder import LayerEncoder, seeded
from prudent.metric.external.registry import local_options
from prudent.metric.fitting import Checkpoints, Fitting, Rows
from prudent.metric.head import Head
from prudent.metric.intervals import require_enough
from prudent.metric.loading import opened
from prudent.metric.model import Metric, with_bars
from prudent.metric.predicting import Predictor
from prudent.metric.rows import has_paragraphs, on_peoples_scale, scale_of, why_useless
from prudent.metric.scoring import fitted_cap
from prudent.metric.shapes import Estimator, Shape
from prudent.models.runtimes import onnx_suits

_HIDDEN = (128, 32)
_PASSES = 100


class Trainer:
    """One run of `metric train`."""

    def __init__(
        self,
        settings: MetricSettings,
        output: Path | None = None,
        device: str | None = None,
        dtype: str | None = None,
        **endpoint: Any,
    ) -> None:
        self._settings, self._output = settings, output
        if settings.fine_tune or METHODS[settings.method].dropout == "everywhere":
            if dtype == INT8:
                raise InputError("int8 has no gradients and no dropout; give another `dtype`")
            dtype = dtype or "float32"
        self._device, self._dtype, self._endpoint = device, dtype, endpoint
        self._earlier: Metric | None = None
        self._encoder: LayerEncoder | None = None
        self._saved = Checkpoints(None, "")
        self._epochs: dict[str, int] = {}

    def train(
        self,
        segments: Sequence[Segment],
        calibration: Sequence[Segment] = (),
        test: Sequence[Segment] = (),
        *,
        overwrite: bool = False,
    ) -> Metric:
        settings = self._settings
        if self._output:
            require_replaceable(self._output, "metric", overwrite=overwrite)
        everything = [*segments, *calibration, *test]
        reference = self._check(segments, everything)
        if (name := settings.start or settings.base) not in (None, STORED_SCORES):
            found = opened(name, self._device, self._dtype, self._endpoint, to_train=True)
            read = [] if settings.reference_free else everything
            self._earlier = replace(found, _predictor=found._predictor.fixed_for(read))
            reference = self._check_earlier(self._earlier, everything)
        else:
            local_options(self._endpoint)
        rows = self._divide(segments, calibration, test)
        stands_for = repr((settings, self._dtype, rows, self._earlier and self._earlier.record))
        self._saved = Checkpoints(self._output, key_of(stands_for).hex())
        predictor = self._fit(rows, reference)
        if cut := predictor.cut(list({t for row in everything for t in predictor.texts_of(row)})):
            warn_once(f"{len(cut):,} texts are past the encoder's limit, and were cut there")

        fitted = [*rows.get(model.FITTING, ()), *rows.get(model.ERRORS, ()), *rows[model.STOPPING]]
        learned = frozenset(map(model.source_key, fitted))
        learned |= self._earlier._learned if self._earlier else frozenset()
        way = self._way_of_scoring(fitted)
        if "scale" in way and settings.base is None:
            way["cap"] = fitted_cap(predictor, way, rows[model.STOPPING])
        metric = Metric(predictor, None, learned, record=way)
        current_scope().advanced("calibrating")
        apart = rows[model.STOPPING], rows[model.CALIBRATION]
        metric = with_bars(metric, *apart, settings.variance_fit)
        record = {
            **metric.record,
            "settings": {k: v for k, v in asdict(settings).items() if v is not None},
            "rows": {name: len(own) for name, own in rows.items()},
            "epochs": self._epochs,
            "test": metric.evaluate(rows[model.TEST], all_rows=True).to_dict(),
        }
        metric = replace(metric, record=record)
        if why := why_useless(record):
            warn_once(f"do not rely on this metric: {why}")
        for encoder, _ in predictor.estimators:
            encoder.keeps_on_disk = False
        if self._output:
            metric.save(self._output, overwrite=overwrite)
        self._saved.discard()
        return metric

    def _way_of_scoring(self, fitted: Sequence[Segment]) -> dict[str, Any]:
        """Return the record's fields that `scoring` reads. A base metric keeps its own."""
        own = {
            "follows_checks": True,
            "scale": scale_of(fitted),
            "by_sentence": not has_paragraphs(fitted),
        }
        if self._settings.base is None:
            return own
        earlier = self._earlier.record if self._earlier else {}
        kept = {name: earlier[name] for name in (*own, "cap") if name in earlier}
        return kept | {"scale": own["scale"]} if kept and self._settings.rescale else kept

    def _check(self, segments: Sequence[Segment], everything: Sequence[Segment]) -> bool:
        """Refuse rows that cannot be trained on, and return whether references are read."""
        settings = self._settings
        require_enough(len(everything), DEFAULT_COVERAGE)
        require_labels(everything, "training needs people's scores")
        if len({segment.score for segment in segments}) < 2:
            raise InputError("every score is the same, so there is nothing to learn")
        if settings.base == STORED_SCORES:
            require_field(
                everything, STORED_SCORES, "name its column with --column base_score=NAME"
            )
        if settings.method == "kl":
            _require_annotators(segments)
        if settings.reference_free or settings.start or settings.base not in (None, STORED_SCORES):
            return False
        if not any(segment.ref for segment in everything):
            warn_once("no row has a reference, so the metric is reference-free")
            return False
        require_field(everything, "ref", "give every row one, or train with `reference_free`")
        return True

    def _check_earlier(self, earlier: Metric, everything: Sequence[Segment]) -> bool:
        """Refuse a start or base that does not fit, and return whether it reads references."""
        settings, predictor = self._settings, earlier._predictor
        if not predictor.scores_text:
            raise InputError(f"that metric has no quality model; use `base` {STORED_SCORES}")
        if predictor.outside and (settings.start or METHODS[settings.method].dropout):
            raise InputError(
                f"{predictor.outside.id.name} is run as it is; give it as `base`, with the method "
                "dup or fixed"
            )
        if predictor.members and settings.encoder:
            raise InputError("`encoder` applies only to a metric that takes none from another")
        if settings.reference_free and predictor.needs_reference:
            raise InputError("that metric reads references, so this one cannot be reference-free")
        if METHODS[settings.method].dropout and not predictor.members[0].head.shape.dropout:
            raise InputError(f"{settings.method} needs a model with dropout; use the method dup")
        predictor.require_usable(everything)
        return predictor.needs_reference

    def _divide(
        self, segments: Sequence[Segment], calibration: Sequence[Segment], test: Sequence[Segment]
    ) -> dict[str, list[Segment]]:
        settings = self._settings
        seen = self._earlier._learned if self._earlier else frozenset()
        given: dict[str, list[Segment]] = {}
        taken: set[int] = set()
        for name, rows in ((model.TEST, test), (model.CALIBRATION, calibration)):
            if rows:
                why = "is also in the test rows, or was learned from"
                given[name] = model.without_sources(rows, taken | seen, why)
                taken |= {*map(model.source_key, rows)}
        segments = model.without_sources(segments, taken, "is among the test or calibration rows")
        if settings.base is None:
            is_dup = settings.method == "dup"
            shares = {model.FITTING: 45.0, model.ERRORS: 25.0} if is_dup else {model.FITTING: 70.0}
            shares |= {model.STOPPING: 10, model.CALIBRATION: 10, model.TEST: 10}
        else:  # a frozen model's errors on what it learned from are too small
            segments = model.without_sources(segments, seen, "the base metric learned from")
            shares = {model.ERRORS: 140.0} if settings.method == "dup" else {}
            shares |= {model.STOPPING: 30, model.CALIBRATION: 50, model.TEST: 20}
        shares = {name: share for name, share in shares.items() if name not in given}
        return model.divide(segments, shares, seen) | given

    def _fit(self, rows: dict[str, list[Segment]], reference: bool) -> Predictor:
        settings, stopping = self._settings, rows[model.STOPPING]
        predictor = Predictor(method="fixed", members=[])
        if settings.base is None:
            loss = METHODS[settings.method].loss
            data = (Rows(rows[model.FITTING], reference), Rows(stopping, reference))
            members = [
                self._fitted(
                    self._quality_model(number, reference), loss, f"model-{number + 1}", data
                )
                for number in range(settings.member_count)
            ]
            predictor = replace(predictor, members=members)
        else:
            if self._earlier:
                predictor = replace(self._earlier._predictor, method="fixed", errors=None)
                if predictor.members:
                    self._shared_encoder()
            fitted_on = rows.get(model.ERRORS, stopping)
            record = self._earlier.record if self._earlier else {}
            predictor = on_peoples_scale(predictor, record, fitted_on, rescale=settings.rescale)
        errors = None
        if settings.method == "dup":
            first, second = (
                Rows(own, reference, predictor.predict(own).mean)
                for own in (rows[model.ERRORS], stopping)
            )
            loss = f"dup-{settings.dup_loss or 'hts'}"
            errors = self._fitted(self._error_model(reference), loss, "errors", (first, second))
        passes = (settings.passes or _PASSES) if METHODS[settings.method].dropout else 1
        if METHODS[settings.method].dropout == "everywhere":
            warn_once(
                f"{settings.method} runs the encoder {passes} times for each text; see `passes`"
            )
        predictor = replace(predictor, method=settings.method, dup_loss=settings.dup_loss)
        return replace(predictor, errors=errors, passes=passes)

    def _shared_encoder(self) -> LayerEncoder:
        if self._encoder is None:
            if self._earlier and self._earlier._predictor.members:
                self._encoder = self._earlier._predictor.members[0].encoder
            else:
                own = self._settings.encoder
                name, depth = (own, None) if own else (DEFAULT_METRIC_ENCODER, DEFAULT_DEPTH)
                dtype = self._dtype or (INT8 if not own and onnx_suits(self._device) else None)
                self._encoder = LayerEncoder.load(name, self._device, dtype, depth=depth)
            self._encoder.keeps_on_disk = self._encoder.signature is not None
        return self._encoder

    def _new(self, name: str, encoder: LayerEncoder, shape: Shape) -> Estimator:
        with seeded(int.from_bytes(key_of(name, str(self._settings.seed))[:7])):
            head = Head(shape).to(encoder.device).eval()
        if self._settings.fine_tune:
            encoder = LayerEncoder(copy.deepcopy(encoder.texts), None, **encoder.settings)
        return Estimator(encoder, head)

    def _shape(self, reference: bool) -> Shape:
        settings, encoder = self._settings, self._shared_encoder()
        return Shape(
            layers=encoder.layers,
            width=encoder.width,
            reference=reference,
            hidden=settings.hidden or _HIDDEN,
            dropout=settings.dropout,
            cues=settings.cues,
            aligned=settings.cues and not settings.fine_tune,
        )

    def _quality_model(self, number: int, reference: bool) -> Estimator:
        spread, shape = METHODS[self._settings.method].loss != "mse", self._shape(reference)
        if self._earlier is None:
            return self._new(str(number), self._shared_encoder(), replace(shape, spread=spread))
        members = self._earlier._predictor.members
        encoder, earlier = members[number % len(members)]
        estimator = self._new(str(number), encoder, replace(earlier.shape, spread=spread))
        weights = estimator.head.state_dict()
        with torch.no_grad():
            for name, tensor in earlier.state_dict().items():
                shared = min(len(tensor), len(weights[name]))  # the second output may be new
                weights[name][:shared] = tensor[:shared]
        return estimator

    def _error_model(self, reference: bool) -> Estimator:
        shape = self._shape(reference)
        first, last = shape.hidden[0], shape.hidden[-1]
        hidden = (first, max(16, first // 12), last)
        return self._new(
            "errors", self._shared_encoder(), replace(shape, hidden=hidden, reads_score=True)
        )

    def _fitted(
        self, estimator: Estimator, loss: str, stage: str, data: tuple[Rows, Rows]
    ) -> Estimator:
        head = estimator.head
        for rows in () if self._settings.fine_tune else data:
            rows.freeze(estimator)
        continues = bool(self._settings.start) and not head.shape.reads_score
        data[0].standardise(estimator, scores_only=continues)
        if head.shape.final_activation == "Sigmoid":  # which reaches only from 0 to 1
            low, high = data[0].scores.aminmax()
            head.score_moments.copy_(torch.stack([low, high - low]))
        fitting = Fitting(estimator, loss, self._settings, stage)
        self._epochs[stage] = fitting.run(*data, self._saved)
        return estimator


def _require_annotators(segments: Sequence[Segment]) -> None:
    several = [segment for segment in segments if len(segment.scores or ()) > 1]
    if not several:
        raise InputError(
            "kl learns from annotators' disagreement, and no row has more than one annotator's "
            "score (a list in the column scores); use the method hts"
        )
    spread = np.std([segment.score for segment in segments])  # type: ignore[arg-type]
    if np.mean([abs(np.mean(s.scores or 0) - (s.score or 0)) for s in several]) > spread / 2:
        raise InputError(
            "score is not the mean of scores; both must be on one scale (see --column)"
        )
    if lone := len(segments) - len(several):
        warn_once(f"{lone:,} rows have one annotator, which kl takes as full agreement")
