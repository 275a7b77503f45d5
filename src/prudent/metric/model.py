"""A metric that is ready to score, and dividing scored segments to calibrate it."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from prudent import text
from prudent.core.cache import key_of
from prudent.core.errors import InputError
from prudent.core.notes import logger, warn_once
from prudent.core.segment import Segment, SegmentLike, require_labels, segment_list
from prudent.core.settings.metric import DEFAULT_COVERAGE, IntervalSettings
from prudent.metric.evaluating import compare_scores, evaluate_scores, shared_segments
from prudent.metric.intervals import ErrorBars, Errors, fewest_for, require_enough
from prudent.metric.journal import ROWS_A_SAVE, Journal
from prudent.metric.novelty import FEWEST_SOURCES, MOST_SOURCES, UsualSources, some_sources
from prudent.metric.predicting import Predictor
from prudent.metric.results import Comparison, MetricEvaluation, SegmentScore
from prudent.metric.rows import first_parts, has_paragraphs, on_peoples_scale, read_rows, scale_of
from prudent.metric.scoring import READING, Bounding, reads_text, scores_of
from prudent.review.terms import Glossary, GlossaryLike, glossary_of
from prudent.text.normalise import normalise

FITTING, ERRORS, STOPPING = "fitting", "error-fitting", "stopping"
VARIANCE, CALIBRATION, TEST = "variance-fitting", "calibration", "test"
_FEWEST_ROWS = {CALIBRATION: fewest_for(DEFAULT_COVERAGE)}

_FEWEST_DOCUMENTS = 20
_MOST_FOR_STOPPING = 2000

_ROWS_AT_A_TIME = 2048
_LABELS_NEEDED = "people's scores are needed here"


@dataclass(frozen=True, repr=False, eq=False)
class Metric:
    """A translation metric with error bars. `load_metric` and `train_metric` make one.

    Attributes:
        record: How it was made: its settings, and its figures on the rows held out for a test.
    """

    _predictor: Predictor
    _bars: ErrorBars | None = None
    _learned: frozenset[int] = frozenset()  # sources that it was fitted on, as `source_key`
    _calibrated: frozenset[int] = frozenset()
    record: Mapping[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        reads = "with references" if self.needs_reference else "reference-free"
        pairs = ", ".join(self.language_pairs) or "any pair"
        return f"<metric {self.method}, {reads}, for {pairs}>"

    @property
    def method(self) -> str:
        return self._predictor.method

    @property
    def needs_reference(self) -> bool:
        return self._predictor.needs_reference

    @property
    def language_pairs(self) -> list[str]:
        """The pairs that the metric was calibrated on, if its rows named any."""
        return self._bars.pairs if self._bars else []

    def score(
        self,
        segments: Iterable[SegmentLike],
        *,
        lp: str | None = None,
        coverage: float = DEFAULT_COVERAGE,
        per_pair: bool = True,
        below: float | None = None,
        review_above: float = 0.5,
        glossary: GlossaryLike | None = None,
    ) -> list[SegmentScore]:
        """Return a score, a sigma, an interval and findings for each segment.

        Args:
            segments: `Segment`s, dicts with src and mt, or tuples (src, mt) or (src, mt, ref).
            lp: The language pair of those that name none.
            coverage: The share of people's scores that the intervals should hold.
            per_pair: Keep that promise within each language pair, and not only over all.
            below: A quality; each row then gets its chance of being under it.
            review_above: The chance from which a row is marked for review.
            glossary: A CSV or TBX file, or a dict from each term to its translation.
        """
        asking = IntervalSettings(coverage, per_pair, below, review_above)
        return list(stream_scores(self, segment_list(segments, lp), asking, glossary_of(glossary)))

    def evaluate(
        self,
        segments: Iterable[SegmentLike],
        *,
        coverage: float = DEFAULT_COVERAGE,
        per_pair: bool = True,
        all_rows: bool = False,
    ) -> MetricEvaluation:
        """Compare with people's scores. Sources seen before are left out, unless `all_rows`."""
        rows = unseen(self, segment_list(segments), all_rows=all_rows)
        scores = self.score(rows, coverage=coverage, per_pair=per_pair)
        return evaluate_scores(rows, scores, coverage)

    def compare(self, segments: Iterable[SegmentLike]) -> Comparison:
        """Rank the segments' systems, with paired intervals for their differences."""
        systems = shared_segments(segment_list(segments))
        first = next(iter(systems.values()))
        # Source by source, so that each source and reference is encoded once.
        rows = [row for across in zip(*systems.values(), strict=True) for row in across]
        found = list(stream_scores(self, rows, None))
        scores = {name: found[place :: len(systems)] for place, name in enumerate(systems)}
        return compare_scores([segment.src for segment in first], scores)

    def calibrate(
        self, segments: Iterable[SegmentLike], *, rescale: bool = False, variance_fit: str = "curve"
    ) -> "Metric":
        """Return a copy with the same networks, whose error bars come from these segments.

        Args:
            rescale: Also fit a line from its scores to people's, if their scales differ.
            variance_fit: "curve" also corrects sigma by the score, and "ece" does not. "scale"
                fits one factor by likelihood.
        """
        rows = segment_list(segments)
        require_labels(rows, _LABELS_NEEDED)
        require_enough(len(rows), DEFAULT_COVERAGE)
        rows = without_sources(rows, self._learned, "the metric learned from")
        held_out, for_variance = for_calibrating(rows)
        predictor = self._predictor.fixed_for(rows)
        predictor = on_peoples_scale(predictor, self.record, for_variance, rescale=rescale)
        record = {name: value for name, value in self.record.items() if name != "test"}
        if rescale and "scale" in record:
            record["scale"] = scale_of(for_variance)
        metric = replace(self, _predictor=predictor, record=record | {"recalibrated_on": len(rows)})
        return with_bars(metric, for_variance, held_out, variance_fit)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the metric as JSON and safetensors, in place of any earlier metric there.

        Args:
            overwrite: Also write into a folder that holds something else. Your own files stay.
        """
        from prudent.metric.storage import Stored, save_metric

        save_metric(Stored(*vars(self).values()), Path(folder), overwrite=overwrite)


def stream_scores(
    metric: Metric,
    segments: Iterable[Segment],
    asking: IntervalSettings | None,
    glossary: Glossary | None = None,
    journal: Journal | None = None,
) -> Iterator[SegmentScore]:
    """Yield scores a few rows at a time. With `asking` they get error bars, and are read twice."""
    predictor, bars = metric._predictor, asking and metric._bars
    if asking and bars is None:
        remedy = "it has no error bars yet; add them with `prudent metric calibrate`"
        if asking.below is not None:
            raise InputError(f"this metric cannot give a chance: {remedy}")
        warn_once(f"this metric gives scores alone: {remedy}")
    bounding = Bounding(bars, asking, metric.record) if bars and asking else None
    rest = iter(segments)
    if rest is segments:  # They can be read only once, so their first rows stand for all.
        segments = list(islice(rest, _ROWS_AT_A_TIME))
        rest = chain(segments, rest)
    novel = bounding.survey(predictor, segments) if bounding else []
    while rows := list(islice(rest, ROWS_A_SAVE if journal else _ROWS_AT_A_TIME)):
        scores = scores_of(predictor, metric.record, rows, bounding, glossary)
        yield from journal.kept_or(rows, scores, novel) if journal else scores


def with_bars(
    metric: Metric, balancing: Sequence[Segment], held_out: Sequence[Segment], variance_fit: str
) -> Metric:
    """Return the metric with error bars, and a record of what those depend on."""
    rows = [*balancing, *held_out]
    first, second = (errors_on(metric, own) for own in (balancing, held_out))
    sources = frozenset(map(source_key, rows))
    bars = replace(ErrorBars.fit(first, second, variance_fit), usual=usual_among(metric, rows))
    record = {**metric.record, "paragraphs": has_paragraphs(held_out)}
    if reads_text(record):
        record[READING] = text.VERSION
    return replace(metric, _bars=bars, _calibrated=sources, record=record)


def usual_among(metric: Metric, rows: Sequence[Segment]) -> UsualSources | None:
    """Return what these rows' sources are like, or None with too few or with no encoder."""
    predictor = metric._predictor
    distinct = some_sources(rows, MOST_SOURCES)
    if not predictor.estimators or len(distinct) < FEWEST_SOURCES:
        return None
    read = first_parts(predictor, metric.record, distinct)
    return UsualSources.fit(read, predictor.source_vectors(read))


def errors_on(metric: Metric, rows: Sequence[Segment]) -> Errors:
    mean, spread, *_ = read_rows(metric._predictor, metric.record, rows).prediction
    return Errors(np.array([s.score for s in rows]) - mean, spread, mean, [s.lp for s in rows])


def unseen(metric: Metric, segments: list[Segment], *, all_rows: bool) -> list[Segment]:
    """Return the segments whose sources the metric was neither trained nor calibrated on."""
    if not segments:
        raise InputError("there are no segments")
    require_labels(segments, _LABELS_NEEDED)
    seen = frozenset() if all_rows else metric._learned | metric._calibrated
    why = "the metric was trained or calibrated on (`all_rows` keeps them)"
    return without_sources(segments, seen, why)


def source_key(segment: Segment) -> int:
    """Return a digest that identifies the source without revealing it."""
    return int.from_bytes(key_of(normalise(segment.src))[:7])


def divide(
    segments: Sequence[Segment], shares: Mapping[str, float], seen: Collection[int] = ()
) -> dict[str, list[Segment]]:
    """Split segments into named parts by these shares, so that no two parts share a source.

    The first part gets what the others leave, and every source that a model has `seen`. Groups are
    taken in the order of a hash, so neither the order of rows nor a seed matters.
    """
    keys = [source_key(segment) for segment in segments]
    groups = _groups(segments, keys)
    sizes = Counter(groups)
    barred = {group for group, key in zip(groups, keys, strict=True) if key in seen}
    free = sorted(sizes.keys() - barred, key=lambda group: key_of(str(group)))
    first, *others = shares
    part_of: dict[int, str] = {}
    for name in others:
        wanted = max(shares[name] / sum(shares.values()) * len(segments), _FEWEST_ROWS.get(name, 2))
        wanted = min(wanted, _MOST_FOR_STOPPING) if name == STOPPING else wanted
        while free and wanted > 0:
            wanted -= sizes[free[-1]]
            part_of[free.pop()] = name
    parts: dict[str, list[Segment]] = {name: [] for name in shares}
    for group, _, segment in sorted(zip(groups, keys, segments, strict=True), key=_in_order):
        parts[part_of.get(group, first)].append(segment)
    if any(len(rows) < _FEWEST_ROWS.get(name, 2) for name, rows in parts.items()):
        needs = ", ".join(f"{_FEWEST_ROWS.get(name, 2)} for {name}" for name in shares)
        known = f", {len(barred):,} of them already learned from" if barred else ""
        raise InputError(
            f"too few rows: {len(segments):,} from {len(sizes):,} sources or documents{known}; "
            f"it takes at least {needs}, no two of these sharing a source"
        )
    return parts


def for_calibrating(segments: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """Return two thirds of the segments for the intervals, and the rest for the variance."""
    found = divide(segments, {CALIBRATION: 2, VARIANCE: 1})
    return found[CALIBRATION], found[VARIANCE]


def without_sources(segments: Sequence[Segment], keys: Collection[int], why: str) -> list[Segment]:
    kept = [segment for segment in segments if source_key(segment) not in keys]
    if not kept:
        raise InputError(f"no row is left: every source {why}")
    if left_out := len(segments) - len(kept):
        logger.warning(f"left out {left_out:,} of {len(segments):,} rows, whose source {why}")
    return kept


def _in_order(row: tuple[int, int, Segment]) -> tuple[object, ...]:
    group, key, segment = row
    return group, key, segment.mt, segment.score or 0


def _groups(segments: Sequence[Segment], keys: Sequence[int]) -> list[int]:
    """Return each segment's group: its source, or documents joined by shared sources."""
    if len({segment.doc for segment in segments if segment.doc}) < _FEWEST_DOCUMENTS:
        return list(keys)
    leader = {key: key for key in keys}

    def find(key: int) -> int:
        while leader[key] != key:
            leader[key] = leader[leader[key]]
            key = leader[key]
        return key

    first_in: dict[str, int] = {}
    for segment, key in zip(segments, keys, strict=True):
        if segment.doc:
            low, high = sorted((find(key), find(first_in.setdefault(segment.doc, key))))
            leader[high] = low
    return [find(key) for key in keys]
