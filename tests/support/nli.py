"""An NLI model that answers from a table, and remembers what it was asked."""

import uuid

import numpy as np

ENTAILS, NEUTRAL, CONTRADICTS = [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]


class TableNli:
    def __init__(self, verdict):
        """`verdict` gets the last word of the premise and of the hypothesis."""
        self.signature = f"table-{uuid.uuid4()}"
        self.calls = []
        self._verdict = verdict

    @property
    def pairs(self):
        return [pair for call in self.calls for pair in call]

    def probabilities(self, pairs):
        self.calls.append(list(pairs))
        return np.array([self._verdict(a.split()[-1], b.split()[-1]) for a, b in pairs])


def by_groups(*groups):
    """Words of one group entail each other; any others contradict."""
    together = {(a, b) for group in groups for a in group for b in group}
    return TableNli(lambda a, b: ENTAILS if (a, b) in together else CONTRADICTS)
