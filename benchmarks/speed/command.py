"""Whole commands: chrF MBR beside mbrs, one very large pool, start-up and everyday commands."""

import json
import os
import random
import sys
import tempfile
from itertools import permutations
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
from benchmarks.data import metric_data
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.readers.nli import load_nli
from prudent.readers.protocol import AnswerPair

LARGE_POOL = 16_384
QUESTIONS = [
    "Who was the first mayor of Tromsø?",
    "What is the capital of France?",
    "Who wrote Hamlet?",
]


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


def everyday(data, beliefs, folder):
    """Time commands from start to exit, with the models on disk and no cached comparisons."""
    prudent.write_beliefs(path := folder / "beliefs.jsonl", beliefs)
    scored = metric_data.path_of(data, "mlqe-pe.ro-en.test")
    commands = {f'`ask "{question}"`': ["ask", question] for question in QUESTIONS}
    commands["`quantify`, 40 rows of 10"] = ["quantify", path, "-q", "degree", "--meaning", "nli"]
    commands["`metric score`, 1,000 rows"] = ["metric", "score", scored, "--metric", "minilm"]
    for name, command in commands.items():
        yield [name, cell(median_usage([PRUDENT, *command], 3))]


def agreement_in_int8(beliefs):
    """Compare NLI's verdicts in int8 and float32, on every ordered pair of a row's samples."""
    pairs = [AnswerPair(b.question, *two) for b in beliefs for two in permutations({*b.texts}, 2)]
    exact, quick = (
        load_nli(DEFAULT_NLI_MODEL, "cpu", dtype).relate(pairs).argmax(1)
        for dtype in ("float32", "int8")
    )
    return f"{(exact == quick).mean():.1%} of {len(pairs):,} verdicts are the same in int8."


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=["mbr", "everyday"])
    options = arguments.parse_args()
    data = options.data
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.only != "everyday":
            rows = [beside_mbrs(data, folder), large_pool(data, folder), *start_up(folder)]
            print_table(["Command", "mbrs", "Prudent", "Ratio"], rows)
        if options.only != "mbr":
            os.environ["PRUDENT_CACHE"] = "off"
            beliefs = first_rows(data / "qa/gen_nq_llama-3.2-3b.jsonl.gz", 40, 10)
            print_table(["Command", "Prudent"], everyday(data, beliefs, folder))
            print(agreement_in_int8(beliefs))


if __name__ == "__main__":
    main()
