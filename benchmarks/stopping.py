"""Does stopping early keep the 32-sample policy's answer, and beat a fixed number of samples?"""

import math

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.questions import NQ, TRIVIA, stored
from prudent.core.text import normalise

CAP = 32
VOTE = {"rule": "majority", "meaning": "lexical", "quantifier": "self-consistency"}


def outcomes(beliefs, **settings):
    answers = prudent.answer(beliefs, **VOTE, **settings)
    said = np.array([normalise(answer.answer or "") for answer in answers])
    return said, np.mean([answer.samples_used for answer in answers])


def main():
    data = parser(__doc__).parse_args().data
    sets = {
        "TriviaQA": [belief for name in TRIVIA for belief in stored(data, name, CAP)],
        "NQ": [belief for name in NQ for belief in stored(data, name, CAP)],
    }
    sets["Both"] = sets["TriviaQA"] + sets["NQ"]
    table = []
    for name, threshold in [*((name, 0.6) for name in sets), ("Both", 0.4), ("Both", 0.8)]:
        full, _ = outcomes(sets[name], threshold=threshold)
        early, cost = outcomes(sets[name], threshold=threshold, early_stop=True)
        fixed, count = outcomes(sets[name], threshold=threshold, n=math.ceil(cost))
        same = [f"{(said == full).mean():.1%}" for said in (early, fixed)]
        table.append([name, threshold, f"{cost:.1f}", same[0], f"{same[1]} with {count:.0f}"])
    print_table(["Prompts", "Threshold", "Mean samples", "Same outcome", "A fixed number"], table)


if __name__ == "__main__":
    main()
