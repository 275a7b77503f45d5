"""Whole commands: chrF MBR beside mbrs, one very large pool, start-up and first compilation."""

import json
import random
import sys
import tempfile
from pathlib import Path

import prudent
from benchmarks.common import (
    PRUDENT,
    first_rows,
    measure,
    median_usage,
    parser,
    peer_program,
    print_table,
    require,
)

LARGE_POOL = 16_384


def cell(usage):
    return f"{usage.seconds:.2f} s, {usage.megabytes:.0f} MB"


def beside_mbrs(data, folder):
    path = data / "mt/pools-wmt21.en-de.jsonl.gz"
    beliefs = list(prudent.read_beliefs(path))
    blocks, picks = folder / "candidates.txt", folder / "picks.txt"
    blocks.write_text("".join(f"{text}\n" for b in beliefs for text in b.texts), encoding="utf-8")
    mbrs = [peer_program("mbrs", "mbrs-decode"), blocks, "-n", len(beliefs[0].texts), "-o", picks]
    theirs = median_usage([*mbrs, "--metric", "chrf", "--metric.fastchrf", "true"], 3)
    ours = median_usage([PRUDENT, "decide", path, "--diagonal"], 7)
    picked = picks.read_text(encoding="utf-8").splitlines()
    decided = [json.loads(line)["text"].strip() for line in ours.output.splitlines()]
    same = sum(one == other for one, other in zip(decided, picked, strict=True))
    require(same > 0.99 * len(beliefs), "the picks differ; beside_mbrs.py tells ties from faults")
    ratios = f"{theirs.seconds / ours.seconds:.1f}x; memory {ours.megabytes / theirs.megabytes:.0%}"
    return [
        f"chrF MBR, {len(beliefs):,} pools",
        cell(theirs),
        cell(ours),
        ratios,
    ]


def large_pool(data, folder):
    """Distinct texts, each the first half of one real sample and the second half of another."""
    [belief] = first_rows(data / "mt/pools-sampled1024.de-en.jsonl", 1)
    chance, pool = random.Random(0), {}
    while len(pool) < LARGE_POOL:
        head, tail = (text.split() for text in chance.sample(belief.texts, 2))
        pool[" ".join(head[: len(head) // 2] + tail[len(tail) // 2 :])] = None
    prudent.write_beliefs(folder / "large.jsonl", [prudent.Belief(belief.prompt, list(pool))])
    usage = measure([PRUDENT, "decide", folder / "large.jsonl"])
    return [f"chrF MBR, one pool of {LARGE_POOL:,}", "", cell(usage), ""]


def start_up(folder):
    peers = [
        [peer_program("mbrs", "python"), "-c", "import mbrs.metrics"],
        [peer_program("mbrs", "mbrs-decode"), "--help"],
    ]
    ours = {
        "`import prudent`": [sys.executable, "-c", "import prudent"],
        "`prudent --help`": [PRUDENT, "--help"],
    }
    for (name, command), peer in zip(ours.items(), peers, strict=True):
        yield [name, cell(median_usage(peer, 3)), cell(median_usage(command, 9)), ""]
    every = "import prudent\nfor name in ('chrf', 'bleu', 'rouge-l'):\n"
    every += "    prudent.utility(name).matrix(['a'], ['a'])"
    usage = measure([sys.executable, "-c", every], NUMBA_CACHE_DIR=str(folder / "kernels"))
    yield ["compiling every kernel, once", "", cell(usage), ""]


def main():
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [beside_mbrs(data, folder), large_pool(data, folder), *start_up(folder)]
    print_table(["Command", "mbrs", "Prudent", "Ratio"], rows)


if __name__ == "__main__":
    main()
