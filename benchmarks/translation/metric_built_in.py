"""The default metric's error bars on MLQE-PE's test rows and in other domains, and its speed."""

import logging
import re
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import PRUDENT, WORK, measure, parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.data import metric_rows as chosen
from benchmarks.translation.metric_default import figures
from prudent.metric.novelty import are_novel

DOMAINS = Path(kept.__file__).with_name("metric_domains.txt")


def guaranteed_shares(metric, data):
    """Novelty reads only the sources, so the rows need no translation."""
    _, *parts = re.split(r"^\[(.*)\]\n", DOMAINS.read_text("utf-8"), flags=re.M)
    sets = {
        name: text.splitlines()[1::2] for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    sets["Wikipedia"] = [row.src for row in kept.segments(data, "mlqe-pe.ro-en.test")[:100]]
    for name, sources in sets.items():
        rows = [prudent.Segment(source, "-", lp="ro-en") for source in sources]
        vectors = metric._predictor.source_vectors(rows)
        novelty, is_far = metric._bars.usual.novelty(rows, vectors)
        is_file_far = are_novel(novelty)
        yield name, len(rows), f"{novelty.mean():.2f}", f"{1 - is_far.mean():.0%}", not is_file_far


def speed(data):
    rows = chosen.path_of(data, "mlqe-pe.ro-en.test")
    scores, table = [], []
    for dtype in ("int8", "float32"):
        output = WORK / f"scores-{dtype}.txt"
        command = [PRUDENT, "metric", "score", rows, "--dtype", dtype, "-o", output]
        used = measure(command, PRUDENT_CACHE="off")
        scores.append(np.loadtxt(output))
        table.append([dtype, f"{used.seconds:.1f} s", f"{used.megabytes:,.0f} MB"])
    print_table(["1,000 rows", "Time", "Memory"], table)
    print(f"Their scores correlate at {np.corrcoef(scores)[0, 1]:.4f}.")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=("bars", "speed"))
    given = arguments.parse_args()
    logging.disable(logging.WARNING)
    if given.only != "speed":
        metric = kept.reopened(None)
        tests = [f"mlqe-pe.{lp}.test" for lp in chosen.CALIBRATED_PAIRS]
        tests += [f"qe2022-da.{lp}" for lp in ("en-cs", "en-ja", "km-en")]  # these borrow
        table = (figures(name, metric, kept.segments(given.data, name)) for name in tests)
        print_table(["Set", "Rows", "PPS", "UPS", "ECE", "Coverage of 90%"], table)
        header = ["Sources", "Rows", "Novelty", "Guaranteed alone", "Guaranteed as a file"]
        print_table(header, guaranteed_shares(metric, given.data))
    if given.only != "bars":
        speed(given.data)


if __name__ == "__main__":
    main()
