"""Observations as the arrays that a bound is taken on, and the calibrator that gives them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prudent.core.notes import warn_once
from prudent.core.stats.arrays import Flags, Scores
from prudent.guarantees.calibrator import Calibrator
from prudent.study import combining
from prudent.study.observing import Observation


class Part(NamedTuple):
    """Rows under a calibrator. The confidence is NaN where the policy always abstains."""

    confidence: Scores
    wrong: Flags


def part_of(calibrator: Calibrator, rows: Sequence[Observation]) -> Part:
    confidence = combining.chances(calibrator, rows)
    confidence[[row.abstain_reason is not None for row in rows]] = math.nan
    return Part(confidence, np.array([not row.correct for row in rows], dtype=bool))


def calibrator_for(fitting: Sequence[Observation], names: Sequence[str], kind: str) -> Calibrator:
    answerable = [row for row in fitting if row.abstain_reason is None]
    inputs = combining.dependable(answerable, names) if answerable and len(names) > 1 else []
    if inputs and (left_out := [name for name in names if name not in inputs]):
        warn_once(f"left out of the combination, as often undefined: {', '.join(left_out)}")
    calibrator = combining.fit(answerable, inputs or names, kind)
    if not any(calibrator.weights.values()):
        warn_once("no score predicts the errors, so every answer gets the same confidence")
    return calibrator


def shown_confidences(calibrator: Calibrator, rows: Sequence[Observation]) -> list[float | None]:
    """As their answers would have them, which some have even where they must abstain."""
    return [calibrator.chance(row.scores) if row.response else None for row in rows]
