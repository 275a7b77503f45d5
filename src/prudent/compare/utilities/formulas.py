"""From match counts to scores.

Each kernel takes `matches` [orders, rows, columns] and the texts' n-gram totals, `row_totals`
[orders, rows] and `column_totals` [orders, columns], and gives scores [rows, columns].
"""

import math

import numpy as np

from prudent.compare.utilities.compiled import kernel
from prudent.compare.utilities.streams import Numbers
from prudent.core.stats.arrays import Scores


@kernel
def chrf(matches: Numbers, row_totals: Scores, column_totals: Scores) -> Scores:
    """F with beta = 2, of precision and recall averaged over the orders that both texts have."""
    orders, rows, columns = matches.shape
    shares = np.zeros((orders, columns))
    for order in range(orders):
        for column in range(columns):
            if column_totals[order, column]:
                shares[order, column] = 1 / column_totals[order, column]
    scores = np.empty((rows, columns))
    for row in range(rows):
        precision, recall, used = np.zeros(columns), np.zeros(columns), np.zeros(columns)
        for order in range(orders):
            if row_totals[order, row]:
                own_share = 1 / row_totals[order, row]
                counts, share = matches[order, row], shares[order]
                for column in range(columns):
                    precision[column] += counts[column] * own_share
                    recall[column] += counts[column] * share[column]
                    used[column] += 1.0 if share[column] else 0.0
        for column in range(columns):
            divisor = (4 * precision[column] + recall[column]) * used[column]
            score = 500 * precision[column] * recall[column] / divisor if divisor else 0.0
            scores[row, column] = min(score, 100.0)
    return scores


@kernel
def bleu(matches: Numbers, row_totals: Scores, column_totals: Scores) -> Scores:
    """Sentence BLEU with exponential smoothing, over the orders that the candidate has."""
    orders, rows, columns = matches.shape
    scores = np.zeros((rows, columns))
    for row in range(rows):
        length = row_totals[0, row]
        used = min(orders, int(length))
        scale = 1.0
        for order in range(used):
            scale /= row_totals[order, row]
        for column in range(columns):
            if not matches[0, row, column]:
                continue
            product, smoothed = scale, 1.0
            for order in range(used):
                if matches[order, row, column]:
                    product *= matches[order, row, column]
                else:
                    smoothed /= 2
                    product *= smoothed
            mean = math.sqrt(math.sqrt(product)) if used == 4 else product ** (1 / used)
            if length < column_totals[0, column]:
                mean *= math.exp(1 - column_totals[0, column] / length)
            scores[row, column] = min(100 * mean, 100.0)
    return scores
