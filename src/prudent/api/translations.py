"""Scoring, checking and reviewing translations, and training a metric for them."""

import gzip
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias

from prudent.api.arguments import FileName
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import fingerprint
from prudent.core.notes import keeping_notes, logger
from prudent.core.scope import current_scope
from prudent.core.segment import Segment, SegmentLike, segment_list
from prudent.core.settings.base import settings_of, taken, taken_for
from prudent.core.settings.files import RunOptions, SegmentInput
from prudent.core.settings.metric import (
    ENDPOINT_SETTINGS,
    IntervalSettings,
    MetricSettings,
    ReviewSettings,
)
from prudent.formats.documents import is_stream, require_replaceable, require_writable, write_whole
from prudent.formats.output import Layout, layout_for
from prudent.formats.segments import SegmentReader, read_verdicts, reading_segments
from prudent.metric.evaluating import evaluate_scores
from prudent.metric.journal import ROWS_A_SAVE, Journal
from prudent.metric.loading import identity_of, load_metric
from prudent.metric.model import Metric, stream_scores, unseen
from prudent.metric.results import Comparison, MetricEvaluation, SegmentScore
from prudent.models.loading import require_local
from prudent.report.pages import OUR_PAGE
from prudent.report.translations import Item, notes_on, write_report, write_review
from prudent.review.checking import findings_of
from prudent.review.findings import Finding, flags_of
from prudent.review.terms import GlossaryLike, glossary_of
from prudent.study.reviewing import Review, gravity, labels_of, review_of, summary_of

Segments: TypeAlias = Iterable[SegmentLike]
_APPLIES_TO = {"review_above": "below"} | dict.fromkeys(("delta", "labels", "label"), "miss_rate")
_CHECKED = ("id", "system", "lp", "flags", "review", "findings")
_FOR_READING = ("src", "mt", "reason")  # a table of a review is worked through in a spreadsheet


def train_metric(
    segments: Segments,
    output: FileName | None = None,
    *,
    calibration: Segments = (),
    test: Segments = (),
    overwrite: bool = False,
    device: str | None = None,
    dtype: str | None = None,
    **settings: Any,
) -> Metric:
    """Fit and calibrate a metric on segments that people scored.

    Args:
        output: A folder to save it in. An interrupted training with one resumes.
        calibration: Segments to calibrate on, in place of a part of `segments`.
        test: Segments to report on in the metric's `record`, in place of such a part.
        overwrite: Also write into a folder that holds something else. Your own files stay.
        **settings: The flags of `prudent metric train`, such as `method="dup"`,
            `reference_free=True` or `base="Unbabel/wmt22-comet-da"`.
    """
    endpoint = {name: settings.pop(name) for name in ENDPOINT_SETTINGS if name in settings}
    training = MetricSettings(
        **checks.fields_among("setting", settings, settings_of(MetricSettings))
    )
    require_local("training a metric")
    from prudent.metric.training import Trainer

    folder = None if output is None else Path(output)
    trainer = Trainer(training, folder, device, dtype, **endpoint)
    return trainer.train(*map(segment_list, (segments, calibration, test)), overwrite=overwrite)


@keeping_notes()
def evaluate_files(
    files: Sequence[str], report: Path | None = None, all_rows: bool = False, **settings: Any
) -> MetricEvaluation:
    require_writable(report, *files, ours=OUR_PAGE)
    asking = taken_for(IntervalSettings, settings)
    metric, segments = _with_segments(files, settings, labelled=True)
    segments = unseen(metric, segments, all_rows=all_rows)
    scores = list(stream_scores(metric, segments, asking))
    evaluation = evaluate_scores(segments, scores, asking.coverage)
    if report is not None:
        write_report(report, evaluation, segments, scores)
    return evaluation


def compare_files(files: Sequence[str], **settings: Any) -> Comparison:
    metric, segments = _with_segments(files, settings, labelled=False)
    return metric.compare(segments)


def calibrate_files(
    files: Sequence[str], output: Path, overwrite: bool = False, **settings: Any
) -> Metric:
    require_replaceable(output, "metric", overwrite=overwrite)
    how = taken(MetricSettings, settings)
    metric, segments = _with_segments(files, settings, labelled=True)
    calibrated = metric.calibrate(segments, **how)
    calibrated.save(output, overwrite=overwrite)
    return calibrated


def check_translations(
    segments: Iterable[SegmentLike], *, lp: str | None = None, glossary: GlossaryLike | None = None
) -> list[list[Finding]]:
    """Return what the checks find in each translation. This needs no model, and no torch.

    Args:
        segments: `Segment`s, dicts with src and mt, or tuples (src, mt).
        lp: The language pair of those that name none.
        glossary: A CSV or TBX file, or a dict from each term to its translation.
    """
    terms = glossary_of(glossary)
    return [findings_of(segment, terms) for segment in segment_list(segments, lp)]


def review_translations(
    segments: Iterable[SegmentLike],
    metric: Metric | FileName | None = None,
    *,
    review: str | float | None = None,
    miss_rate: str | float | None = None,
    delta: float = ReviewSettings.delta,
    below: float | None = None,
    lp: str | None = None,
    glossary: GlossaryLike | None = None,
) -> Review:
    """Score and check a delivery, and choose the rows to read.

    Args:
        metric: One, or its name for `load_metric`.
        review: How much to read: a share such as "10%" or 0.1, or a number of rows.
        miss_rate: Read enough to leave at most this share of the bad rows unread. Some segments,
            drawn at random, need `correct`; or people's `score`, which is bad under `below`.
        delta: The chance that this promise fails.
        below: A quality; rows are then ranked by their chance of being under it.
    """
    asked = ReviewSettings(review=review, miss_rate=miss_rate, delta=delta)  # type: ignore[arg-type]
    asking, terms = IntervalSettings(below=below), glossary_of(glossary)
    rows = segment_list(segments, lp)
    labels = labels_of(rows, asked, below)
    loaded = metric if isinstance(metric, Metric) else load_metric(metric)
    return review_of(rows, list(stream_scores(loaded, rows, asking, terms)), asked, labels)


@keeping_notes()
def check_files(files: Sequence[str], **settings: Any) -> None:
    source = SegmentInput(files=tuple(files), **taken(SegmentInput, settings))
    asked, options = taken_for(ReviewSettings, settings), taken_for(RunOptions, settings)
    _require_writable(source, asked, options)
    glossary = glossary_of(asked.glossary)
    with reading_segments(source) as reader:
        is_copy = reader.is_copied_to(options.output, options.format)
        layout = layout_for(options.output, options.format, (*_CHECKED, *_FOR_READING))
        segments = list(reader)
        findings = [*_counted((findings_of(s, glossary) for s in segments), len(segments), "check")]
        flagged = [place for place, own in enumerate(findings) if own]
        chosen = sorted(flagged, key=lambda place: gravity(findings[place]))
        items = {place: Item(segments[place], findings[place]) for place in chosen}
        pieces = (
            layout.render(
                _checked(segment, own) | _for_reading(layout, segment, items.get(place)),
                [" ".join(flags_of(own))],
                first=not place,
            )
            for place, (segment, own) in enumerate(zip(segments, findings, strict=True))
        )
        _write(options.output, _copy(reader, items, len(segments), layout) if is_copy else pieces)
    _conclude(summary_of(findings, chosen), items, asked.report)


@keeping_notes()
def score_files(files: Sequence[str], metric: str | None = None, **settings: Any) -> None:
    """Write each row's score to `output`. Memory stays bounded unless the rows are ranked."""
    for name, needed in _APPLIES_TO.items():
        if name in settings and needed not in settings:
            current_scope().unused(f"`{name}` applies to `{needed}`")
    asking, options = taken_for(IntervalSettings, settings), taken_for(RunOptions, settings)
    asked = taken_for(ReviewSettings, settings)
    source = SegmentInput(files=tuple(files), **taken(SegmentInput, settings))
    if asked.miss_rate is not None and not asked.labels:
        source = replace(source, verdicts=True, label=asked.label)
    _require_writable(source, asked, options)
    glossary = glossary_of(asked.glossary)
    with reading_segments(source) as reader:
        is_copy = reader.is_copied_to(options.output, options.format)
        is_ranked = bool(is_copy or asked.report or asked.review or asked.miss_rate)
        has = {"chance_below": asking.below is not None, "rank": is_ranked}
        has["review"] = any(has.values())
        columns = [member.name for member in fields(SegmentScore) if has.get(member.name, True)]
        layout = layout_for(options.output, options.format, [*columns, *_FOR_READING * is_ranked])
        items: dict[int, Item] = {}
        segments = _with_labels(list(reader), asked) if is_ranked else reader
        total = sum(1 for _ in segments)  # a bad row then costs no scoring
        labels = labels_of(segments, asked, asking.below) if isinstance(segments, list) else {}
        loaded = load_metric(metric, **settings)
        journal = None
        if options.output and not is_stream(options.output) and total > ROWS_A_SAVE:
            terms = asked.glossary and fingerprint([Path(asked.glossary)], whole=True)
            running = [settings.get(name) for name in ("dtype", "base_url")]
            journal = Journal(options.output, identity_of(metric, loaded), running, asking, terms)
        streamed = stream_scores(loaded, segments, asking, glossary, journal)
        scores = _counted(streamed, total, "score")

        def rendered(scores: Iterable[SegmentScore]) -> Iterator[bytes]:
            for place, found in enumerate(scores):
                row = {key: value for key, value in found.to_dict().items() if key in columns}
                if isinstance(segments, list):
                    row |= _for_reading(layout, segments[place], items.get(place))
                yield layout.render(row, [f"{found.score:.6f}"], first=not place)

        if not isinstance(segments, list):
            return _write(options.output, rendered(_tallied(scores, total)), journal)
        found = review_of(segments, list(scores), asked, labels)
        items |= {
            i: Item(segments[i], found.scores[i].findings, found.scores[i]) for i in found.to_read
        }
        _write(
            options.output,
            _copy(reader, items, total, layout) if is_copy else rendered(found.scores),
            journal,
        )
    return _conclude(found.summary, items, asked.report)


def segments_in(files: Sequence[str], **how: Any) -> list[Segment]:
    with reading_segments(SegmentInput(files=tuple(files), **how)) as reader:
        return list(reader)


def _with_segments(
    files: Sequence[str], settings: dict[str, Any], *, labelled: bool
) -> tuple[Metric, list[Segment]]:
    segments = segments_in(files, labelled=labelled, **taken(SegmentInput, settings))
    metric = load_metric(settings.pop("metric", None), **settings)
    current_scope().advanced(f"Scoring {len(segments):,} segments")
    return metric, segments


def _require_writable(source: SegmentInput, asked: ReviewSettings, options: RunOptions) -> None:
    inputs = (*source.paths, asked.glossary, asked.labels)
    require_writable(options.output, *inputs, ours=b"" if options.overwrite else None)
    require_writable(asked.report, *inputs, ours=OUR_PAGE)
    if asked.report and options.output and asked.report.resolve() == options.output.resolve():
        raise InputError("`report` and `output` name the same file; choose another for one")


def _with_labels(segments: list[Segment], asked: ReviewSettings) -> list[Segment]:
    if asked.labels is None:
        return segments
    verdicts = read_verdicts(asked.labels, asked.label)
    counts = Counter(str(segment.id) for segment in segments)
    if odd := next((name for name in verdicts if counts[name] != 1), None):
        raise InputError(f"{asked.labels}: the id '{odd}' names {counts[odd]:,} rows, and not one")
    return [replace(s, **verdicts[str(s.id)]) if str(s.id) in verdicts else s for s in segments]


def _checked(segment: Segment, findings: Sequence[Finding]) -> dict[str, Any]:
    values = (list(flags_of(findings)), bool(findings), [found.to_dict() for found in findings])
    return dict(zip(_CHECKED, (segment.id, segment.system, segment.lp, *values), strict=True))


def _for_reading(layout: Layout, segment: Segment, item: Item | None) -> dict[str, str]:
    if layout.format == "jsonl":
        return {}
    return {
        "src": segment.src,
        "mt": segment.mt,
        "reason": "; ".join(notes_on(item) if item else ()),
    }


def _counted(results: Iterable[Any], total: int, activity: str) -> Iterator[Any]:
    for done, result in enumerate(results, 1):
        yield result
        current_scope().advanced(activity, done, total)


def _tallied(scores: Iterable[SegmentScore], total: int) -> Iterator[SegmentScore]:
    tally: Counter[str] = Counter()
    for found in scores:
        tally.update([*found.flags, *["for review"] * bool(found.review)])
        yield found
    if tally:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in tally.items())
        logger.warning(f"of {total:,} rows, flagged: {counts}")


def _copy(
    reader: SegmentReader, items: Mapping[int, Item], total: int, layout: Layout
) -> list[bytes]:
    copy = reader.annotated([notes_on(items[i]) if i in items else [] for i in range(total)])
    return [gzip.compress(copy, mtime=0) if layout.zipped else copy]


def _write(output: Path | None, pieces: Iterable[bytes], journal: Journal | None = None) -> None:
    if output is None:
        sys.stdout.buffer.writelines(pieces)
    else:
        write_whole(output, pieces)
    if journal:
        journal.finish()


def _conclude(summary: str, items: Mapping[int, Item], report: Path | None) -> None:
    if report is not None:
        write_review(report, summary, list(items.values()))
    logger.warning(summary)
