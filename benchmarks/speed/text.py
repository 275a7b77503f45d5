"""Does the time to read a text grow in proportion to its length, also if it repeats itself?"""

import time

from benchmarks.common import parser, print_table, require
from prudent.text import Text
from prudent.text.sentences import split_sentences

UNITS = [*'.!?«"「(*`[|>#-a1不 \n', ". ", "a. ", "A. B", "1. ", "not ", "**a", "It is so. "]
PARTS = {
    "language": lambda text: Text(text).language,
    "blocks": lambda text: Text(text).blocks,
    "sentences": lambda text: Text(text).sentences,
    "plain sentences": split_sentences,
    "words": lambda text: Text(text).words,
    "negations": lambda text: Text(text).negations,
}
LENGTH = 20_000


def seconds(read, unit, length):
    start = time.process_time()
    read(unit * (length // len(unit)) + "X")
    return time.process_time() - start


def main():
    parser(__doc__, data=False).parse_args()
    rows = []
    for name, read in PARTS.items():
        for unit in UNITS:  # loads the word lists
            seconds(read, unit, 100)
        times = [(seconds(read, u, 4 * LENGTH), seconds(read, u, LENGTH), u) for u in UNITS]
        long, short, unit = max(times)
        require(long < 8 * short + 0.02, f"{name} is not linear in {unit!r}")
        rows.append([name, f"`{unit!r}`", f"{1000 * short:.1f} ms", f"{1000 * long:.1f} ms"])
    print_table(["Part", "Slowest unit", f"{LENGTH:,} characters", f"{4 * LENGTH:,}"], rows)


if __name__ == "__main__":
    main()
