"""The three slowest everyday commands, with our linear layers and with torch's own."""

import re
import sys

import numpy as np

import prudent
from benchmarks import metric_data
from benchmarks.common import WORK, first_rows, measure, parser, print_table, require

PROGRAM = """
import gc, sys
gc.set_threshold(50_000)
from prudent.cli.main import main
from prudent.models.pytorch import linear
if sys.argv.pop(1) == "torch":
    linear._most_rows_for_onednn = lambda: 0
main()
"""


def main():
    data = parser(__doc__).parse_args().data
    beliefs = WORK / "everyday.jsonl"
    prudent.write_beliefs(beliefs, first_rows(data / "qa/gen_nq_llama-3.2-3b.jsonl.gz", 40, 10))
    commands = {
        "`ask`": (["ask", "Who was the first mayor of Tromsø?", "--json"], "confidence"),
        "`quantify -q degree`, 40 rows of 10": (["quantify", beliefs, "-q", "degree"], "degree"),
        "`metric score`, 1,000 rows": (
            ["metric", "score", metric_data.path_of(data, "mlqe-pe.ro-en.test")],
            "score",
        ),
    }
    rows = []
    for name, (arguments, field) in commands.items():
        runs = [
            measure([sys.executable, "-c", PROGRAM, layers, *arguments], PRUDENT_CACHE="off")
            for layers in ("ours", "torch", "ours")  # the first fills the disk's cache
        ][1:]
        theirs, ours = (re.findall(rf'"{field}": ([-.\de]+)', u.output) for u in runs)
        require(ours and np.allclose(np.double(theirs), np.double(ours), atol=1e-4), name)
        ratio = runs[0].seconds / runs[1].seconds
        rows.append([name, *(f"{usage.seconds:.1f} s" for usage in runs), f"{ratio:.1f}x"])
    print_table(["Command", "torch's layers", "Prudent's", "Ratio"], rows)


if __name__ == "__main__":
    main()
