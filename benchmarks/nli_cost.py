"""What the NLI quantifiers cost on saved beliefs: alone, together, and against all pairs."""

import os

from benchmarks.common import parser, print_table, timed
from benchmarks.questions import NQ, observed, stored
from prudent.compare.meaning.classifier import NliClassifier
from prudent.compare.meaning.named import load_nli
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.core.text import normalise

SHARING = [
    *("consensus", "agreement", "semantic-entropy", "non-contradiction", "non-contradiction-loo"),
    *("logical-consistency", "response-degree", "degree", "eigenvalue", "eccentricity"),
    "kernel-entropy",
]


class Counted:
    """An NLI model under a name of its own, so that nothing is cached for it."""

    def __init__(self, ask):
        self.signature, self.calls, self._ask = os.urandom(8).hex(), 0, ask

    def probabilities(self, pairs):
        self.calls += len(pairs)
        return self._ask(pairs)


def cost(beliefs, quantifiers, ask):
    model = Counted(ask)
    return timed(lambda: observed(beliefs, quantifiers, nli_model=model))[0], model.calls


def ordered_pairs(beliefs, spell):
    counts = [len({spell(text) for text in belief.texts} - {""}) for belief in beliefs]
    return sum(count * (count - 1) for count in counts)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=15, help="of each set, at 100 samples")
    arguments.add_argument("--only", choices=["calls", "time"])
    options = arguments.parse_args()
    remembered = load_nli(DEFAULT_NLI_MODEL, None).infer  # counting needs no fresh verdicts

    if options.only != "time":
        table = []
        for n, rows in ((10, None), (100, options.rows)):
            for name in NQ:
                beliefs = stored(options.data, name, n)[:rows]
                _, calls = cost(beliefs, ["semantic-entropy"], remembered)
                shares = [calls / ordered_pairs(beliefs, spell) for spell in (str, normalise)]
                table.append([name, n, len(beliefs), f"{calls:,}", *(f"{s:.3f}" for s in shares)])
        header = ["Semantic entropy", "Samples", "Rows", "NLI calls"]
        print_table([*header, "Of pairs of distinct strings", "Of normalised ones"], table)

    if options.only != "calls":
        beliefs = [belief for name in NQ for belief in stored(options.data, name, 10)[:10]]
        ask = NliClassifier(DEFAULT_NLI_MODEL).probabilities
        ask([("Warm", "up")] * 64)
        calls = {name: cost(beliefs, [name], remembered)[1] for name in SHARING}
        dearest = max(calls, key=calls.get)
        alone, together = cost(beliefs, [dearest], ask), cost(beliefs, SHARING, ask)
        rows = [[dearest, *alone], [f"all {len(SHARING)}", *together]]
        rows.append(["ratio", *(b / a for a, b in zip(alone, together, strict=True))])
        print_table(
            [f"{len(beliefs)} rows", "Seconds", "NLI calls"],
            [[n, f"{s:.2f}", f"{c:g}"] for n, s, c in rows],
        )


if __name__ == "__main__":
    main()
