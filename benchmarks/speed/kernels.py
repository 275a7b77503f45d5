"""Utility matrices beside fastChrF and sacreBLEU, on one thread and on all."""

import json
import os
import sys

import numpy as np

import prudent
from benchmarks.common import first_rows, measure, median_time, parser, print_table, require, timed
from prudent.core.threads import thread_count

REPEATS = 15


def fastchrf_matrix(samples):
    import fastchrf

    return np.array(fastchrf.pairwise_chrf([samples], [samples])[0])


def sacrebleu_matrix(samples):
    from sacrebleu.metrics import BLEU

    bleu = BLEU(effective_order=True)
    return np.array([[bleu.sentence_score(h, [r]).score for r in samples] for h in samples])


CASES = {"chrf": (1024, "fastChrF", fastchrf_matrix), "bleu": (256, "sacreBLEU", sacrebleu_matrix)}


def compare(data):
    [belief] = first_rows(data / "mt/pools-sampled1024.de-en.jsonl", 1)
    for name, (size, peer, peer_matrix) in CASES.items():
        samples = list(belief.texts[:size])
        utility = prudent.utility(name)
        utility.matrix(["warm"], ["up"])  # loads the compiled kernels; nothing else is kept
        theirs, expected = timed(lambda: peer_matrix(samples))  # noqa: B023
        ours, found = median_time(lambda: utility.matrix(samples, samples), REPEATS)  # noqa: B023
        gap = np.abs(found - expected).max()
        require(gap < 1e-4, f"{name} differs from {peer} by {gap}")
        times = [f"{peer} {theirs:.1f} s", f"{ours * 1000:.1f} ms", f"{theirs / ours:,.0f}x"]
        yield [f"{name}, {size:,} samples", thread_count(), *times, f"{gap:.0e}"]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--child", action="store_true", help="one thread count, as JSON")
    options = arguments.parse_args()
    if options.child:
        print(json.dumps(list(compare(options.data))))
        return
    rows = []
    for threads in sorted({1, os.cpu_count()}):
        child = [sys.executable, "-m", "benchmarks.speed.kernels", options.data, "--child"]
        limit = dict.fromkeys(["OMP_NUM_THREADS", "RAYON_NUM_THREADS"], str(threads))
        rows += json.loads(measure(child, **limit).output)
    print_table(["Matrix", "Threads", "Peer", "Prudent", "Ratio", "Largest gap"], rows)


if __name__ == "__main__":
    main()
