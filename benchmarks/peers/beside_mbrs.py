"""Beside mbrs: the same picks on every WMT pool, and BERTScore MBR on 256 samples."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import prudent
from benchmarks.common import (
    PRUDENT,
    first_rows,
    measure,
    parser,
    peer_program,
    print_table,
    require,
    timed,
)
from prudent.utilities.neural import DEFAULT_BERTSCORE_MODEL

POOLS = ["wmt21.en-de", "wmt21.de-en", "wmt21.en-zh", "wmt22.en-ja"]
SAMPLES = 256
PRECISIONS = ("float32", "int8")
PEER = """
import json, sys, time
from mbrs.decoders import DecoderMBR
from mbrs.metrics import MetricBERTScore
model, texts = json.loads(sys.argv[1])
metric = MetricBERTScore(MetricBERTScore.Config(model_type=model, num_layers=9, cpu=True))
decoder = DecoderMBR(DecoderMBR.Config(), metric)
decoder.decode(["warm", "up"], ["warm", "up"])
start = time.perf_counter()
found = decoder.decode(texts, texts, nbest=len(texts))
print(json.dumps([time.perf_counter() - start, found.idx, found.score]))
"""


def same_picks(data, name, folder):
    """Both programs read the same block file."""
    beliefs = list(prudent.read_beliefs(data / f"mt/pools-{name}.jsonl.gz"))
    blocks, picks, n = folder / "candidates.txt", folder / "picks.txt", len(beliefs[0].texts)
    blocks.write_text("".join(f"{text}\n" for b in beliefs for text in b.texts), encoding="utf-8")
    mbrs = [peer_program("mbrs", "mbrs-decode"), blocks, "-n", n, "-o", picks, "--metric", "chrf"]
    measure([*mbrs, "--metric.fastchrf", "true"])
    ours = measure([PRUDENT, "decide", blocks, "-n", n, "--diagonal", "--nbest", n]).output
    theirs, ties = picks.read_text(encoding="utf-8").split("\n")[:-1], 0
    for line, pick in zip(ours.split("\n")[:-1], theirs, strict=True):
        row = json.loads(line)
        score = next(found["score"] for found in row["nbest"] if found["text"] == pick)
        require(row["score"] - score < 1e-4, f"mbrs picks another text in {name}, row {row['id']}")
        ties += row["text"] != pick
    return [name, f"{len(beliefs):,}", f"{len(beliefs) - ties:,}", ties]


def bertscore(data):
    [belief] = first_rows(data / "mt/pools-sampled1024.de-en.jsonl", 1, SAMPLES)
    task = json.dumps([DEFAULT_BERTSCORE_MODEL, belief.texts])
    output = measure([peer_program("mbrs", "python"), "-c", PEER, task]).output
    theirs, order, scores = json.loads(output.splitlines()[-1])
    rows = []
    for precision in PRECISIONS:
        decide = partial(prudent.decide, utility="bertscore", diagonal=True, precision=precision)
        decide(prudent.Belief("", ["warm", "up"]))
        ours, decision = timed(partial(decide, belief))
        largest = np.abs(np.array(decision.scores)[order] - scores).max()
        is_same = decision.index == order[0]
        require(precision == "int8" or (largest < 1e-4 and is_same), f"a gap of {largest}")
        times = [f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.1f}x"]
        rows.append([precision, *times, f"{largest:.0e}", is_same])
    print_table(
        [f"BERTScore MBR of {SAMPLES}", "mbrs", "Prudent", "Ratio", "Largest gap", "Same pick"],
        rows,
    )


def in_eight_bits(data, count=40):
    """float32's picks are mbrs's."""
    pools = [b for name in POOLS for b in first_rows(data / f"mt/pools-{name}.jsonl.gz", count)]
    exact, quick = (prudent.decide(pools, utility="bertscore", precision=p) for p in PRECISIONS)
    same = np.mean([one.text == other.text for one, other in zip(exact, quick, strict=True)])
    loss = max(one.score - one.scores[other.index] for one, other in zip(exact, quick, strict=True))
    print(f"int8 picks the same on {same:.1%} of {len(pools)} pools, and loses at most {loss:.0e}.")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["picks", "bertscore", "int8"])
    options = arguments.parse_args()
    if options.only in (None, "picks"):
        with tempfile.TemporaryDirectory() as folder:
            rows = [same_picks(options.data, name, Path(folder)) for name in POOLS]
        print_table(["Pools", "Rows", "The same pick", "Another of a tie"], rows)
    if options.only in (None, "bertscore"):
        bertscore(options.data)
    if options.only in (None, "int8"):
        in_eight_bits(options.data)


if __name__ == "__main__":
    main()
