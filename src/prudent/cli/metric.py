"""`prudent metric`: translation scores with error bars."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prudent.cli import flags, messages
from prudent.cli import metric_flags as own
from prudent.cli.groups import GroupedCommand, given
from prudent.cli.tables import aligned

if TYPE_CHECKING:
    from prudent.core.segment import Segment
    from prudent.formats.segments import SegmentInput

_ABOUT = "FILE has the fields src, mt and perhaps ref, lp and score; or it is a raw MQM file."
_ABOUT_METRIC = "A folder of ours, or a COMET checkpoint or hub id; by default the built-in one."

_which = click.option("--metric", "name", metavar="METRIC", help=_ABOUT_METRIC)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
_optional_files = click.argument("files", metavar="[FILE]...", nargs=-1)


@click.group()
def metric() -> None:
    """Score translations, with error bars.

    Example: prudent metric score -s src.txt -t mt.txt --lp ro-en
    """


@metric.command(cls=GroupedCommand, epilog=_ABOUT)
@_optional_files
@_which
def score(
    files: tuple[str, ...],
    name: str | None,
    running_flags: own.RunningFlags,
    text: own.TextFlags,
    table: own.TableFlags,
    intervals: own.IntervalFlags,
    review: own.ReviewFlags,
    output: own.ScoresFlags,
) -> None:
    """Give each translation a score, a sigma and an interval.

    Example: prudent metric score -s src.txt -t mt.txt --lp ro-en
    """
    from collections import Counter
    from dataclasses import fields

    from prudent.cli.running import require_free
    from prudent.core.errors import InputError
    from prudent.formats.documents import write_whole
    from prudent.formats.output import layout_for
    from prudent.formats.segments import reading_segments
    from prudent.metric.bounding import IntervalSettings
    from prudent.metric.loading import load_metric
    from prudent.metric.model import stream_scores
    from prudent.metric.results import SegmentScore

    if review.review_above is not None and review.below is None:
        raise InputError("--review-above applies to --below")
    asking, source = IntervalSettings(**given(intervals, review)), _input(files, table, text)
    columns = [field.name for field in fields(SegmentScore)]
    columns = columns[:-2] if review.below is None else columns
    path = None if str(output.output) == "-" else output.output
    layout = layout_for(path, output.format, columns)
    require_free(path, source.paths, overwrite=bool(output.overwrite))
    tally: Counter[str] = Counter()
    with reading_segments(source) as segments, messages.counting("score") as advanced:
        total = sum(1 for _ in segments)  # a bad row then costs no scoring
        loaded = load_metric(name, **given(running_flags))

        def rendered() -> Iterator[bytes]:
            for place, found in enumerate(stream_scores(loaded, segments, asking)):
                tally.update([*found.flags, *["for review"] * bool(found.review)])
                row = {key: value for key, value in found.to_dict().items() if key in columns}
                yield layout.render(row, [f"{found.score:.6f}"], first=not place)
                advanced(place + 1, total)

        if path is None:
            sys.stdout.buffer.writelines(rendered())
        else:
            write_whole(path, rendered())
    if tally:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in tally.items())
        messages.say(f"note: of {total:,} rows, flagged: {counts}")


@metric.command(cls=GroupedCommand, epilog=_ABOUT)
@_files
@_which
@click.option("--all-rows", is_flag=True, help="Keep the sources that the metric has seen.")
@click.option("--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write one.")
@flags.as_json
def evaluate(
    files: tuple[str, ...],
    name: str | None,
    all_rows: bool,
    report: Path | None,
    as_json: bool,
    running_flags: own.RunningFlags,
    table: own.TableFlags,
    intervals: own.IntervalFlags,
) -> None:
    """Measure a metric and its error bars against people's scores.

    Example: prudent metric evaluate scored.csv --metric my-metric --report metric.html
    """
    from prudent.cli.running import require_writable
    from prudent.metric.bounding import IntervalSettings
    from prudent.metric.evaluating import evaluate_scores
    from prudent.metric.loading import load_metric
    from prudent.metric.model import stream_scores, unseen
    from prudent.report.metric import figures_table, write_report

    require_writable(report, files[0], "<!doctype html")
    asking, segments = IntervalSettings(**given(intervals)), _labelled(files, table)
    loaded = load_metric(name, **given(running_flags))
    segments = unseen(loaded, segments, all_rows=all_rows)
    with messages.waiting(f"Scoring {len(segments):,} segments"):
        scores = list(stream_scores(loaded, segments, asking))
    evaluation = evaluate_scores(segments, scores, asking.coverage)
    if report is not None:
        write_report(report, evaluation, segments, scores)
    if as_json:
        messages.show_json(evaluation.to_dict())
    else:
        messages.show(aligned(figures_table(evaluation.to_dict())))


@metric.command(cls=GroupedCommand, epilog=_ABOUT)
@_optional_files
@_which
@flags.as_json
def compare(
    files: tuple[str, ...],
    name: str | None,
    as_json: bool,
    running_flags: own.RunningFlags,
    text: own.TextFlags,
    table: own.TableFlags,
) -> None:
    """Rank systems, with paired intervals for their differences.

    Example: prudent metric compare -s src.txt -t old.txt -t new.txt
    """
    from prudent.formats.segments import reading_segments
    from prudent.metric.loading import load_metric
    from prudent.report.metric import systems_table

    with reading_segments(_input(files, table, text)) as reader:
        segments = list(reader)
    loaded = load_metric(name, **given(running_flags))
    with messages.waiting(f"Scoring {len(segments):,} segments"):
        comparison = loaded.compare(segments)
    if as_json:
        messages.show_json(comparison.to_dict())
    else:
        said = f"On {comparison.segments:,} segments; --json has every pair of systems."
        messages.show([*aligned(systems_table(comparison)), "", said])


@metric.command(cls=GroupedCommand, epilog=_ABOUT)
@_files
@flags.output_folder
@click.option("--calibration", multiple=True, metavar="FILE", help="Calibrate on it; repeatable.")
@click.option("--test", multiple=True, metavar="FILE", help="Report on it; repeatable.")
def train(
    files: tuple[str, ...],
    output: Path,
    calibration: tuple[str, ...],
    test: tuple[str, ...],
    running_flags: own.RunningFlags,
    method: own.MethodFlags,
    fitting: own.FittingFlags,
    calibrating: own.CalibratingFlags,
    table: own.TableFlags,
) -> None:
    """Fit and calibrate a metric on people's scores. The same command resumes.

    Example: prudent metric train scored.csv --method hts --reference-free -o my-metric
    """
    from prudent.core.settings.metric import MetricSettings
    from prudent.models.loading import require_local
    from prudent.report.metric import figures_table

    settings = MetricSettings(**given(method, fitting, calibrating))
    rows = [_labelled(some, table) if some else [] for some in (files, calibration, test)]
    require_local("training a metric")
    from prudent.metric.training import Trainer

    with messages.staged() as progress:
        record = (
            Trainer(settings, output, **given(running_flags), progress=progress).train(*rows).record
        )
    counts = ", ".join(f"{count:,} for {part}" for part, count in record["rows"].items())
    table_lines = aligned(figures_table(record["test"]))
    messages.show([f"{output} is ready. Rows: {counts}. On the test rows:", "", *table_lines])


@metric.command(cls=GroupedCommand, epilog=_ABOUT)
@_files
@_which
@flags.output_folder
def calibrate(
    files: tuple[str, ...],
    name: str | None,
    output: Path,
    running_flags: own.RunningFlags,
    calibrating: own.CalibratingFlags,
    table: own.TableFlags,
) -> None:
    """Make a metric's error bars hold on your own data.

    Example: prudent metric calibrate scored.csv --lp ru-en -o my-metric
    """
    from prudent.formats.folders import require_replaceable
    from prudent.metric.loading import load_metric

    require_replaceable(output, "metric", overwrite=False)
    segments = _labelled(files, table)
    loaded = load_metric(name, **given(running_flags))
    with messages.waiting(f"Scoring {len(segments):,} segments"):
        calibrated = loaded.calibrate(segments, **given(calibrating))
    calibrated.save(output)
    messages.show([f"{output} is calibrated on {calibrated.record['recalibrated_on']:,} rows."])


def _input(
    files: Sequence[str], table: own.TableFlags, *text: own.TextFlags, labelled: bool = False
) -> "SegmentInput":
    from prudent.core.segment import SEGMENT_FIELDS
    from prudent.formats.columns import parse_mapping
    from prudent.formats.segments import SegmentInput

    return SegmentInput(
        files=tuple(files),
        **given(*text),
        lp=table.lp,
        columns=parse_mapping(table.column or (), SEGMENT_FIELDS),
        format=table.input_format,
        encoding=table.encoding,
        sheet=table.sheet,
        labelled=labelled,
    )


def _labelled(files: Sequence[str], table: own.TableFlags) -> "list[Segment]":
    from prudent.formats.segments import reading_segments

    with reading_segments(_input(files, table, labelled=True)) as reader:
        return list(reader)
