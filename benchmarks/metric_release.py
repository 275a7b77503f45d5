"""The metric beside an earlier commit's: trained on a new language pair, and timed."""

import json
import logging
import resource
import sys

from benchmarks import metric_data as kept
from benchmarks import metric_rows as chosen
from benchmarks.common import ROOT, WORK, measure, parser, print_table
from benchmarks.everyday import COMMAND, source_at

FIGURES = ("pps", "ups", "ece", "coverage")


def run(source, *arguments):
    """Its CPU seconds and megabytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    usage = measure([sys.executable, "-c", COMMAND, "metric", *arguments], PYTHONPATH=str(source))
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, usage.megabytes


def trained(data, source, lp):
    train, dev, test = (kept.path_of(data, f"mlqe-pe.{lp}.{p}") for p in ("train", "dev", "test"))
    if not (folder := WORK / f"metric-{source.parent.name}-{lp}").exists():
        settings = "--reference-free", "--dtype", kept.DTYPE, "-o", folder
        run(source, "train", train, "--calibration", dev, "--test", test, *settings)
    return json.loads((folder / "prudent.json").read_text())["record"]["test"]


def new_pair(given, source):
    found = [trained(given.data, own, given.lp) for own in (source, ROOT / "src")]
    print_table(
        [f"Trained on {given.lp}", *map(str.upper, FIGURES)],
        (
            [name, *(f"{test[figure]:.3f}" for figure in FIGURES)]
            for name, test in zip((given.commit, "Now"), found, strict=True)
        ),
    )


def speed(given, source):
    rows = kept.segments(given.data, "mlqe-pe.en-de.train")[: given.strings]
    lines = (json.dumps({"src": row.src, "mt": row.mt, "lp": row.lp}) + "\n" for row in rows)
    (path := WORK / "strings.jsonl").write_text("".join(lines))
    found = [run(own, "score", path) for own in (source, ROOT / "src")]
    print_table(
        [f"{len(rows):,} strings", "CPU seconds", "Ratio", "MB"],
        (
            [name, f"{seconds:.0f}", f"{seconds / found[0][0]:.2f}", f"{megabytes:,.0f}"]
            for name, (seconds, megabytes) in zip((given.commit, "Now"), found, strict=True)
        ),
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--commit", default="62d6b9b")
    arguments.add_argument("--lp", default=chosen.LEFT_OUT, help="empty, to train nothing")
    arguments.add_argument("--strings", type=int, default=5000, help="0, to time nothing")
    given = arguments.parse_args()
    logging.disable(logging.WARNING)
    source = source_at(given.commit)
    if given.lp:
        new_pair(given, source)
    if given.strings:
        speed(given, source)


if __name__ == "__main__":
    main()
