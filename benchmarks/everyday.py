"""The slowest everyday commands beside the first release, from start to exit.

The models are on disk and the comparison cache is empty. The two take turns.
"""

import os
import statistics
import subprocess
import sys
from itertools import permutations

import numpy as np

import prudent
from benchmarks import metric_data
from benchmarks.common import ROOT, WORK, first_rows, measure, parser, print_table, timed
from prudent.compare.meaning.base import AnswerPair
from prudent.compare.meaning.named import load_nli
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL

COMMAND = "from prudent.cli.main import main; main()"
QUESTIONS = [
    "Who was the first mayor of Tromsø?",
    "What is the capital of France?",
    "Who wrote Hamlet?",
]


def source_at(commit):
    (folder := WORK / commit).mkdir(exist_ok=True)
    tree = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=tree, check=True)
    return folder / "src"


def seconds(source, arguments):
    program = [sys.executable, "-c", COMMAND, *arguments]
    return measure(program, PYTHONPATH=str(source), PRUDENT_CACHE="off").seconds


def same_verdicts(beliefs):
    """Of every ordered pair of a row's distinct samples: how many, and the share that agree."""
    os.environ["PRUDENT_CACHE"] = "off"
    pairs = [AnswerPair(b.question, *two) for b in beliefs for two in permutations({*b.texts}, 2)]
    exact, quick = (load_nli(DEFAULT_NLI_MODEL, "cpu", dtype) for dtype in ("float32", "int8"))
    quick.load()
    spent, found = timed(lambda: quick.relate(pairs))
    same = np.mean(exact.relate(pairs).argmax(1) == found.argmax(1))
    return f"{same:.1%} of {len(pairs):,} verdicts are the same in int8, which takes {spent:.1f} s."


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--turns", type=int, default=2)
    options = arguments.parse_args()
    beliefs, path = (
        first_rows(options.data / "qa/gen_nq_llama-3.2-3b.jsonl.gz", 40, 10),
        WORK / "everyday.jsonl",
    )
    prudent.write_beliefs(path, beliefs)
    scored = metric_data.path_of(options.data, "mlqe-pe.ro-en.test")
    commands = {f'`ask "{question}"`': ["ask", question] for question in QUESTIONS}
    commands["`quantify -q degree --meaning nli`, 40 rows of 10"] = [
        *("quantify", path, "-q", "degree", "--meaning", "nli")
    ]
    commands["`metric score` by `minilm`, 1,000 rows"] = ["metric", "score", scored]
    sources, rows = (source_at("62d6b9b"), ROOT / "src"), []
    for source in sources:  # fills the disk's cache, and compiles
        seconds(source, ["ask", QUESTIONS[0], "--meaning", "nli"])
    for name, command in commands.items():
        now = [*command, "--metric", "minilm"] if command[0] == "metric" else command
        turns = [[*map(seconds, sources, (command, now))] for _ in range(options.turns)]
        before, after = map(statistics.mean, zip(*turns, strict=True))
        rows.append([name, f"{before:.1f} s", f"{after:.1f} s", f"{before / after:.1f}x"])
    print_table(["Command", "62d6b9b", "Now", "Ratio"], rows)
    print(same_verdicts(beliefs))


if __name__ == "__main__":
    main()
