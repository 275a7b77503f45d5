"""`prudent metric`: translation scores with error bars."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.command import command, flags_of, own_flag
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import settings_of, taken
from prudent.core.settings.files import SegmentInput, TableSettings
from prudent.core.settings.metric import (
    ENDPOINT_SETTINGS,
    IntervalSettings,
    MetricSettings,
    ReviewSettings,
)

_ABOUT = (
    "FILE has the fields src, mt and perhaps ref, lp and score; or it is XLIFF, TMX, PO or raw MQM."
)
_ABOUT_COPIES = f"{_ABOUT} An output with a delivery's extension is a copy of it, with notes."
_WHICH = own_flag(
    "metric",
    "The metric: minilm, a folder from `prudent metric train`, a COMET or MetricX checkpoint, "
    "or mqm:MODEL. Default: labse-align.",
)
_RUNNING = [
    *flags.DEVICE,
    *own_flag(
        "dtype",
        "The number format that the encoder multiplies in: int8, float32, bfloat16 or float16. "
        "Default: on a CPU, int8 for the default metric and encoder; otherwise float32.",
    ),
    *flags_of("For mqm:MODEL", ModelSpec, *ENDPOINT_SETTINGS),
    *flags_of("Input", SegmentInput, "lp", *settings_of(TableSettings)),
]
_TEXT = flags_of(
    "Plain text, in place of FILE", SegmentInput, "source", "translations", "reference"
)

_files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
_optional_files = click.argument("files", metavar="[FILE]...", nargs=-1)


@command(
    [*_WHICH, *_RUNNING, *_TEXT, *flags_of("Intervals", IntervalSettings)],
    [*flags_of("Review", ReviewSettings), *flags.OUTPUT],
    common="output source translations reference lp metric glossary review coverage report",
    epilog=_ABOUT_COPIES,
)
@_optional_files
def score(files: Sequence[str] = (), **settings: Any) -> None:
    """Score and check translations, and choose the rows to read. The same command resumes.

    Example: prudent metric score -s src.txt -t mt.txt --lp ro-en
    """
    from prudent.api.translations import score_files

    score_files(files, **settings)


@command(
    flags_of("Input", SegmentInput, "lp", *settings_of(TableSettings)),
    [flag for flag in _TEXT if flag.name != "reference"],
    [*flags_of("Review", ReviewSettings, "glossary", "report"), *flags.OUTPUT],
    common="output source translations lp glossary report columns overwrite",
    epilog=_ABOUT_COPIES,
)
@_optional_files
def check(files: Sequence[str] = (), **settings: Any) -> None:
    """Find wrong numbers, placeholders and more, with no model.

    Example: prudent metric check job.xlf --glossary terms.csv -o checked.xlf
    """
    from prudent.api.translations import check_files

    check_files(files, **settings)


@command(
    _WHICH,
    own_flag(
        "all_rows",
        "Also use the rows whose sources the metric saw in training or calibration.",
        bool,
    ),
    [*flags.REPORT, *flags.JSON, *_RUNNING],
    flags_of("Intervals", IntervalSettings, "coverage", "per_pair"),
    common="metric lp coverage report all_rows columns device as_json",
    epilog=_ABOUT,
)
@_files
def evaluate(files: Sequence[str], as_json: bool = False, **settings: Any) -> None:
    """Measure a metric and its error bars against people's scores.

    Example: prudent metric evaluate scored.csv --metric my-metric --report metric.html
    """
    from prudent.api.translations import evaluate_files
    from prudent.report.translations import figures_table

    found = evaluate_files(files, **settings)
    messages.show_either(as_json, found, *messages.aligned(figures_table(found.to_dict())))


@command(
    _WHICH,
    flags.JSON,
    _RUNNING,
    _TEXT,
    common="source translations reference lp metric columns device as_json",
    epilog=_ABOUT,
)
@_optional_files
def compare(files: Sequence[str] = (), as_json: bool = False, **settings: Any) -> None:
    """Rank systems, with paired intervals for their differences.

    Example: prudent metric compare -s src.txt -t old.txt -t new.txt
    """
    from prudent.api.translations import compare_files
    from prudent.report.translations import systems_table

    found = compare_files(files, **settings)
    said = f"On {found.segments:,} segments; --json has every pair of systems."
    messages.show_either(as_json, found, *messages.aligned(systems_table(found)), "", said)


@command(
    own_flag(
        "calibration",
        "A file of scored rows to calibrate the error bars on, instead of a part of FILE.",
        is_list=True,
        metavar="FILE",
    ),
    own_flag(
        "test",
        "A file of scored rows to measure the metric on, instead of a part of FILE.",
        is_list=True,
        metavar="FILE",
    ),
    [*flags.OVERWRITE, *flags_of("Training", MetricSettings), *_RUNNING],
    common="output method reference_free encoder fine_tune base lp test device overwrite",
    epilog=_ABOUT,
)
@_files
@flags.folder
def train(output: Path, **settings: Any) -> None:
    """Fit and calibrate a metric on people's scores. The same command resumes.

    Example: prudent metric train scored.csv --method hts --reference-free -o my-metric
    """
    from prudent.api.translations import segments_in, train_metric
    from prudent.report.translations import figures_table

    how = taken(SegmentInput, settings)
    for part in settings.keys() & {"files", "calibration", "test"}:
        settings[part] = segments_in(settings[part], labelled=True, **how)
    record = train_metric(settings.pop("files"), output, **settings).record
    counts = ", ".join(f"{count:,} for {part}" for part, count in record["rows"].items())
    table = messages.aligned(figures_table(record["test"]))
    messages.show(f"{output} is ready. Rows: {counts}. On the test rows:", "", *table)


@command(
    [*_WHICH, *flags.OVERWRITE, *_RUNNING],
    flags_of("Calibration", MetricSettings, "rescale", "variance_fit"),
    common="output metric lp rescale columns device overwrite",
    epilog=_ABOUT,
)
@_files
@flags.folder
def calibrate(files: Sequence[str], output: Path, **settings: Any) -> None:
    """Make a metric's error bars hold on your own data.

    Example: prudent metric calibrate scored.csv --lp ru-en -o my-metric
    """
    from prudent.api.translations import calibrate_files

    rows = calibrate_files(files, output, **settings).record["recalibrated_on"]
    messages.show(f"{output} is calibrated on {rows:,} rows.")


@click.group(commands=[score, check, evaluate, compare, train, calibrate])
def metric() -> None:
    """Score translations, with error bars.

    Example: prudent metric score -s src.txt -t mt.txt --lp ro-en
    """
