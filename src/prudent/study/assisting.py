"""A judge's labels on all rows, with people's on a random few."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from prudent.core.errors import InputError
from prudent.guarantees.assisted import Judged
from prudent.guarantees.calibrator import Calibrator
from prudent.study.observing import Observation
from prudent.study.parts import part_of

_LEAST_GAP = 0.4  # between people's pass rates where the judge passes and where it fails
_SURPRISE = 1e-4


def filled_in(fitting: Sequence[Observation]) -> list[Observation]:
    """To fit on: people's labels, and where the judge is any good, guesses at them for the rest.

    A guess is drawn at the rate at which people pass what the judge passes, or fails.
    """
    marked = [row for row in fitting if row.is_marked]
    known = [row for row in marked if row.abstain_reason is None]
    said = [[row.correct for row in known if bool(row.judged) is v] for v in (False, True)]
    rates = [(sum(map(bool, own)) + 0.5) / (len(own) + 1) for own in said]
    if rates[True] - rates[False] < _LEAST_GAP:
        return marked
    luck = np.random.default_rng(0).random(len(fitting)).tolist()
    return [
        row if row.is_marked else row._replace(correct=drawn < rates[bool(row.judged)])
        for row, drawn in zip(fitting, luck, strict=True)
    ]


def judged(calibrator: Calibrator, rows: Sequence[Observation]) -> Judged:
    """Shuffled, as a bet must not meet a question's repeats in a run."""
    order = np.random.default_rng(0).permutation(len(rows))
    flags = np.array([(not row.judged, row.is_marked) for row in rows], dtype=bool).reshape(-1, 2)
    confidence, wrong = part_of(calibrator, rows)
    return Judged(confidence[order], wrong[order], flags[order, 0], flags[order, 1])


def require_random_share(rows: Judged) -> None:
    """People tend to label what looks doubtful, or what looks good."""
    answerable = ~np.isnan(rows.confidence)
    for name, values in (("confidence", rows.confidence), ("judge's verdict", rows.judged_wrong)):
        sides = [values[answerable & side] * 1.0 for side in (rows.is_marked, ~rows.is_marked)]
        if all(map(len, sides)) and mannwhitneyu(*sides, method="asymptotic").pvalue < _SURPRISE:
            raise InputError(
                f"the rows that people labelled differ from the rest in their {name}, so they are "
                "no random share; draw one with `prudent label`"
            )
