"""Does stopping early keep the 32-sample policy's answer, and beat a fixed number of samples?"""

import logging
import math
from functools import partial

import numpy as np

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data.questions import NQ, TRIVIA, stored
from prudent.text.normalise import normalise

CAP = 32
LEXICAL = {"rule": "majority", "meaning": "lexical"}
VOTE = LEXICAL | {"quantifier": "self-consistency"}


def outcomes(beliefs, **settings):
    answers = prudent.answer(beliefs, **settings if "policy" in settings else VOTE | settings)
    said = np.array([normalise(answer.answer or "") for answer in answers])
    return said, np.mean([answer.samples_used for answer in answers])


def best_possible(beliefs, threshold, orders=40):
    """Mean samples and agreement of the best rules that see the two leading counts after each draw.

    They are fitted by backward induction, on shuffles of half of the rows, for each price of a
    changed outcome, and tested on the other half.
    """
    chance, drawn = np.random.default_rng(0), np.arange(1, CAP + 1)
    votes = np.array(
        [np.unique([*map(normalise, b.texts)], return_inverse=True)[1] for b in beliefs]
    )

    def paths(rows):
        counts = np.eye(CAP, dtype=np.int8)[rows].cumsum(1, dtype=np.int8)
        second, first = np.sort(counts)[..., -2:].astype(int).transpose(2, 0, 1)
        said = np.where(first >= threshold * drawn - 1e-9, counts.argmax(2), -1)
        return first * (CAP + 1) + second, said != said[:, -1:]

    states, changed = paths(chance.permuted(np.repeat(votes[::2], orders, 0), axis=1))
    test_states, test_changed = paths(votes[1::2])
    for price in (80, 120, 200, 300):
        cost, stops_at = np.full(len(states), float(CAP)), np.full(len(test_states), CAP)
        for n in range(CAP - 1, 0, -1):
            here, now = states[:, n - 1], n + price * changed[:, n - 1]
            stops = np.bincount(here, now - cost, (CAP + 1) ** 2) < 0
            cost = np.where(stops[here], now, cost)
            stops_at[stops[test_states[:, n - 1]]] = n
        same = 1 - test_changed[range(len(stops_at)), stops_at - 1].mean()
        yield [price, f"{stops_at.mean():.1f}", f"{same:.1%}"]


def calibrated(data, risk):
    """Each TriviaQA set calibrates on itself; the policies are compared on their own rows."""
    found = {}
    for name in TRIVIA:
        beliefs = stored(data, name, CAP)
        calibrate = partial(
            prudent.calibrate, beliefs, "agreement", risk=risk, judge="exact", **LEXICAL
        )
        ways = {"Fitted": {}, "0.6": {"vote_threshold": 0.6}}
        try:
            full, _ = outcomes(beliefs, policy=calibrate())
            policies = {way: calibrate(early_stop=True, **own) for way, own in ways.items()}
        except prudent.UnreachableError:
            continue
        for way, policy in policies.items():
            said, cost = outcomes(beliefs, policy=policy)
            found.setdefault(way, []).append(
                [cost, (said == full).mean(), (said != "").mean(), (full != "").mean()]
            )
    for way, sets in found.items():
        cost, *shares = np.mean(sets, 0)
        yield [risk, len(sets), way, f"{cost:.1f}", *(f"{share:.1%}" for share in shares)]


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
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
    print_table(
        ["Price of a change", "Mean samples", "Same outcome"], best_possible(sets["Both"], 0.6)
    )
    titles = [
        "Risk",
        "Sets",
        "Vote threshold",
        "Mean samples",
        "Same outcome",
        "Coverage",
        "With 32",
    ]
    print_table(titles, (row for risk in (0.1, 0.2, 0.3) for row in calibrated(data, risk)))


if __name__ == "__main__":
    main()
