"""A utility that reads a table: its texts are the numbers of rows and columns."""

import numpy as np


class Table:
    signature, range, symmetric = "table", (0, 1), False

    def __init__(self, rows):
        self.rows, self.asked = np.array(rows), []

    @property
    def pairs(self):
        return len(self.asked)

    def matrix(self, candidates, samples, prompt=None):
        self.asked += [(one, other) for one in candidates for other in samples]
        return self.rows[np.ix_(list(map(int, candidates)), list(map(int, samples)))]
