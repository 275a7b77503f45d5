"""Running a metric's networks for each row's score and raw variance."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from prudent.core.cache import Pair
from prudent.core.errors import ModelError
from prudent.core.segment import Segment, require_field
from prudent.core.settings.metric import METHODS
from prudent.core.stats import Scores, number_distinct
from prudent.metric.cues import cue_table, reference_cues_of
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.shapes import Array, Estimator, Inputs, Output

_ROWS_AT_A_TIME = 2048
_running = threading.RLock()  # dropout is switched on and seeded for all threads at once


class Prediction(NamedTuple):
    """Scores, with the method's standard deviation and the variances that make it up."""

    mean: Scores
    spread: Scores
    aleatoric: Scores | None
    epistemic: Scores | None


class _Encoded(NamedTuple):
    layers: Array
    alignments: Array | None


class _Task(NamedTuple):
    """The texts to encode, the pairs to align, and a function that runs a head on them."""

    texts: list[str]
    pairs: list[Pair]
    run: Callable[[Any, _Encoded, Array | None], Output]

    def encoded(self, estimator: Estimator) -> _Encoded:
        encoder, head = estimator
        alignments = encoder.alignments_of(self.pairs) if head.shape.aligned else None
        return _Encoded(encoder.layers_of(self.texts), alignments)


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """A metric's networks, and the method by which they give a score and a spread.

    Attributes:
        members: The quality models; none beside `outside`, or where each row brings a `base_score`.
        outside: A model of another make, which gives the scores.
        errors: DUP's second model.
        line: The slope and intercept that take the members' score to people's scale.
    """

    method: str
    members: Sequence[Estimator]
    outside: OutsideModel | None = None
    errors: Estimator | None = None
    passes: int = 1
    dup_loss: str | None = None
    line: tuple[float, float] = (1.0, 0.0)

    @property
    def estimators(self) -> list[Estimator]:
        return [*self.members, *filter(None, [self.errors])]

    @property
    def needs_reference(self) -> bool:
        is_read_outside = bool(self.outside and self.outside.reads_reference)
        return is_read_outside or any(head.shape.reference for _, head in self.estimators)

    @property
    def reads_references(self) -> bool:
        """Whether references are read in the rows that have any."""
        return self.needs_reference or bool(self.outside and self.outside.reads_reference is None)

    @property
    def scores_text(self) -> bool:
        return bool(self.members or self.outside)

    def fixed_for(self, segments: Sequence[Segment]) -> Self:
        """Return a copy whose outside model reads references only if these rows have them."""
        return replace(self, outside=self.outside.fixed_for(segments)) if self.outside else self

    def require_usable(self, segments: Sequence[Segment]) -> None:
        if self.needs_reference:
            require_field(segments, "ref", "this metric needs references (-r, or a ref column)")
        if not self.scores_text:
            why = "this metric adds error bars to scores in that column (--column base_score=NAME)"
            require_field(segments, "base_score", why)

    def texts_of(self, segment: Segment) -> tuple[str, ...]:
        return (segment.src, segment.mt, segment.ref or "")[: 2 + self.needs_reference]

    def cut(self, texts: Sequence[str]) -> set[str]:
        """Return the texts that are past the encoder's limit."""
        return self.estimators[0].encoder.texts.cut(texts) if self.estimators else set()

    def unmatched(self, segments: Sequence[Segment]) -> list[list[int]]:
        with _running:
            return list(self.members[0].encoder.unmatched_of([(s.src, s.mt) for s in segments]))

    def source_vectors(self, segments: Sequence[Segment]) -> Scores:
        """Return the sources' top-layer vectors, which are cached by `predict`."""
        encoder = self._arrays
        with _running, encoder.inferring():
            return np.asarray(encoder.numbers(encoder.layers_of([s.src for s in segments])[:, -1]))

    def predict(self, segments: Sequence[Segment]) -> Prediction:
        self.require_usable(segments)
        starts = range(0, len(segments), _ROWS_AT_A_TIME)
        blocks = [self._rows(segments[start : start + _ROWS_AT_A_TIME]) for start in starts]
        columns = zip(*blocks, strict=True)
        return Prediction(*(None if c[0] is None else np.concatenate(c) for c in columns))  # type: ignore[arg-type]

    def matrix(
        self, source: str, candidates: Sequence[str], samples: Sequence[str], shares: Scores | None
    ) -> Prediction:
        """Return [candidates, samples], or the scores against averages of samples by `shares`."""
        if self.outside:
            rows = self.predict([Segment(source, mt, ref) for mt in candidates for ref in samples])
            shape = len(candidates), len(samples)
            return Prediction(rows.mean.reshape(shape), rows.spread.reshape(shape), None, None)
        texts, places = number_distinct([source, *candidates, *samples])
        down, across = places[1 : 1 + len(candidates)], places[1 + len(candidates) :]
        cues = self._cues([Segment(source, text) for text in candidates], reference=False)
        paired = None
        if cues is not None:
            found = reference_cues_of(candidates, samples)
            paired = self._arrays.array(found if shares is None else shares @ found)

        def run(head: Any, encoded: _Encoded, score: Array | None) -> Output:
            layers, alignments = encoded
            mt = layers[down]
            ref = mt if down == across else layers[across]
            if shares is not None:
                averages = self._arrays.array(shares) @ ref.reshape(len(ref), -1)
                ref = averages.reshape(-1, *ref.shape[1:])
            inputs = Inputs(layers[:1], mt, ref, cues, score, alignments)
            return Output(*head.matrix(inputs, paired))

        return self._predicted(_Task(texts, [(source, text) for text in candidates], run), None)

    def _rows(self, segments: Sequence[Segment]) -> Prediction:
        texts, numbers = number_distinct(t for segment in segments for t in self.texts_of(segment))
        places = np.array(numbers).reshape(len(segments), -1)
        cues = self._cues(segments, reference=self.needs_reference)

        last: list[Any] = [None] * 3

        def run(head: Any, encoded: _Encoded, score: Array | None) -> Output:
            layers, alignments = encoded
            # Dropout in the head alone comes after its first layer, so all passes share that.
            if last[0] is not head or last[1] is not layers:
                ref = layers[places[:, 2]] if head.shape.reference else None
                src, mt = layers[places[:, 0]], layers[places[:, 1]]
                inputs = Inputs(src, mt, ref, cues, None, alignments)
                last[:] = head, layers, head.first_layer(inputs)
            return Output(*head.rest(last[2], score))

        pairs = [(segment.src, segment.mt) for segment in segments]
        return self._predicted(_Task(texts, pairs, run), self._given_scores(segments))

    def _given_scores(self, segments: Sequence[Segment]) -> Scores | None:
        if self.outside:
            return self.outside.scores(segments)
        return None if self.members else np.array([s.base_score for s in segments], dtype=float)

    def _cues(self, segments: Sequence[Segment], *, reference: bool) -> Array | None:
        if not any(head.shape.cues for _, head in self.estimators):
            return None
        return self._arrays.array(cue_table(segments, reference=reference))

    @property
    def _arrays(self) -> Any:
        """An encoder, which converts to and from its runtime's kind of array."""
        return self.estimators[0].encoder

    def _predicted(self, task: _Task, stored: Scores | None) -> Prediction:
        slope, intercept = self.line
        aleatoric = epistemic = None
        with _running, self._arrays.inferring() if self.estimators else nullcontext():
            if stored is None:
                mean, between, within, draws = _moments(self._draws(task), self._arrays.numbers)
                aleatoric = within * slope**2 if METHODS[self.method].loss != "mse" else None
                epistemic = between * slope**2 if draws > 1 else None
            else:
                mean = stored
            mean = slope * mean + intercept
            parts = [part for part in (aleatoric, epistemic) if part is not None]
            spread = np.sqrt(np.sum(parts, 0)) if parts else np.ones_like(mean)
            if self.errors is not None:
                encoded = task.encoded(self.errors)
                first = self._arrays.array(mean)
                guess = task.run(self.errors.head, encoded, first).log_variance
                spread = np.exp(self._arrays.numbers(guess) / 2)
                spread *= math.sqrt(math.pi / 2) if self.dup_loss == "abs" else 1
        if not (np.isfinite(mean).all() and np.isfinite(spread).all()):
            raise ModelError(
                "the metric gave a score that is not a number; its weights are damaged"
            )
        return Prediction(mean, spread, aleatoric, epistemic)

    def _draws(self, task: _Task) -> Iterator[Output]:
        where = METHODS[self.method].dropout
        steady: dict[object, _Encoded] = {}  # members mostly share their encoder
        for encoder, head in self.members:
            if (reading := (encoder, head.shape.aligned)) not in steady:
                steady = {reading: task.encoded(Estimator(encoder, head))}
            encoded, is_noisy = steady[reading], where == "everywhere"
            if where is None:
                yield task.run(head, encoded, None)
                continue
            from prudent.metric.encoder import dropping_out, seeded

            head.mixes_noisily = is_noisy
            with seeded(0), dropping_out(head, *[encoder.network][:is_noisy]):
                for _ in range(self.passes):
                    layers = encoder.pooled(task.texts) if is_noisy else encoded.layers
                    yield task.run(head, encoded._replace(layers=layers), None)


def _moments(
    draws: Iterator[Output], numbers: Callable[[Array], Scores]
) -> tuple[Scores, Scores, Scores, int]:
    """Return the mean and variance of the draws' means, their mean variance, and their count."""
    count, sums = 0, np.zeros(1)
    for count, draw in enumerate(draws, 1):  # noqa: B007
        mean, log_variance = map(numbers, draw)
        sums = sums + np.stack([mean, mean**2, np.exp(log_variance)])
    mean, squares, within = sums / count
    return mean, np.maximum(squares - mean**2, 0), within, count
