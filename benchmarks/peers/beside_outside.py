"""CometKiwi's, XCOMET's and MetricX's architectures, in their libraries and in Prudent."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import WORK, parser, peer_program, print_table, require
from benchmarks.data import metric_data

RUNS = [  # the model, and whether rows have references
    ("cometkiwi", False),
    ("unite", True),
    ("xcomet", False),
    ("xcomet", True),
    ("google/metricx-24-hybrid-large-v2p6", False),
    ("google/metricx-24-hybrid-large-v2p6", True),
    ("google/metricx-23-large-v2p0", True),
    ("google/metricx-23-qe-large-v2p0", False),
]
# Within the limit: past it COMET cuts a row, and Prudent scores it in parts.
LONG = prudent.Segment("Yes, it is. " * 30, "Ja, so ist es. " * 25, "So ist es. " * 20)


def main():
    data = parser(__doc__).parse_args().data
    rows = [*metric_data.segments(data, "mqm2021-news.en-de")[::300], LONG]
    (home := WORK / "outside").mkdir(exist_ok=True)
    runs = [
        (str(n), name, [{s: getattr(r, s) for s in ("src", "mt", "ref")[: 2 + refs]} for r in rows])
        for n, (name, refs) in enumerate(RUNS)
    ]
    (home / "runs.json").write_text(json.dumps(runs))
    peer = [peer_program("mbrs", "python"), "-P", Path(__file__).with_name("outside_peer.py")]
    said = subprocess.run([*peer, "runs.json"], cwd=home, check=True, stdout=subprocess.PIPE).stdout
    table = []
    for (folder, name, given), expected in zip(
        runs, json.loads(said.splitlines()[-1]), strict=True
    ):
        os.chdir(home / folder)
        found = [row.score for row in prudent.load_metric(name).score(given)]
        gap = np.abs(np.subtract(expected, found)).max()
        table.append([name, "ref" in given[0], len(given), f"{gap:.0e}", f"{np.std(found):.2f}"])
    print_table(["Model", "References", "Rows", "Largest gap", "Scores' s.d."], table)
    require(all(float(row[3]) < 1e-4 for row in table), "the scores differ")


if __name__ == "__main__":
    main()
