"""The same COMET checkpoints in unbabel-comet and in Prudent: scores, time and memory."""

import json
import sys
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import (
    WORK,
    first_rows,
    measure,
    parser,
    peer_program,
    print_table,
    require,
    timed,
)
from benchmarks.data import metric_data

SOURCES, SAMPLES = 16, 256
ODD_ROWS = [("Guten Morgen", "", "Good morning"), ("Ja. " * 400, "Yes. " * 400, "是。 " * 400)]


def score(folder, rows):
    metric, rows = prudent.load_metric(folder), json.loads(Path(rows).read_text())
    return timed(lambda: [found.score for found in metric.score(rows)])


def mbr(folder, pool, times=1):
    utility, (source, samples) = (
        prudent.utility(f"comet:{folder}"),
        json.loads(Path(pool).read_text()),
    )
    for _ in range(times):
        seconds, matrix = timed(lambda: utility.matrix(samples, samples, source))
    return seconds, ((matrix.sum(1) - matrix.diagonal()) / (len(samples) - 1)).tolist()


def pairs(folder, pool):
    """The second matrix finds its texts encoded, and computes every pair again."""
    return mbr(folder, pool, times=2)


def main():
    data = parser(__doc__).parse_args().data
    peer = [peer_program("mbrs", "python"), "-P", Path(__file__).with_name("comet_peer.py")]
    rows = metric_data.segments(data, "mqm2021-news.en-de")
    sources = list(dict.fromkeys(row.src for row in rows))[::30][:SOURCES]
    rows = sorted((row for row in rows if row.src in sources), key=lambda row: row.system)
    rows = [(row.src, row.mt, row.ref) for row in rows]
    [pool] = first_rows(data / "mt/pools-sampled1024.de-en.jsonl", 1, SAMPLES)

    def named(triples):
        return [dict(zip(("src", "mt", "ref"), triple, strict=True)) for triple in triples]

    runs = [
        (
            "Empty and over-long texts, no reference",
            "reference-free",
            "score",
            named(rows[:12] + ODD_ROWS),
        ),
        (f"13 systems, {SOURCES} sources", "reference", "score", named(rows)),
        (f"MBR of {SAMPLES} samples", "reference", "mbr", [pool.question, pool.texts]),
        ("The same, less encoding", "reference", "pairs", [pool.question, pool.texts]),
    ]
    table = []
    for name, kind, task, content in runs:
        folder, given = WORK / f"comet-{kind}", WORK / "comet-input.json"
        if not (folder / "hparams.yaml").exists():
            measure([*peer, "build", kind, folder])
        given.write_text(json.dumps(content))
        programs = (peer, [sys.executable, "-m", "benchmarks.peers.beside_comet"])
        theirs, ours = (measure([*program, task, folder, given]) for program in programs)
        (slow, expected), (fast, found) = (
            json.loads(u.output.splitlines()[-1]) for u in (theirs, ours)
        )
        gap = np.abs(np.subtract(expected, found)).max()
        require(gap < 1e-4, f"{name}: scores differ by {gap}")
        figures = [f"{s:.1f} s, {u.megabytes:,.0f} MB" for s, u in ((slow, theirs), (fast, ours))]
        table.append([name, *figures, f"{slow / fast:.1f}x", f"{gap:.0e}", f"{np.std(found):.2f}"])
    print_table(["Task", "unbabel-comet", "Prudent", "Ratio", "Largest gap", "Scores' s.d."], table)


if __name__ == "__main__":
    if sys.argv[1:2] in (["score"], ["mbr"], ["pairs"]):
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
