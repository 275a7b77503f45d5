"""A metric's scores beside people's: their direction and scale, and whether they tell anything."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.stats.measures import pearson
from prudent.metric.rows import read_rows

if TYPE_CHECKING:
    from prudent.metric.predicting import Predictor

_LEAST_USEFUL = 0.1  # PPS


def on_peoples_scale(
    predictor: "Predictor", record: Mapping[str, Any], rows: Sequence[Segment], *, rescale: bool
) -> "Predictor":
    """With `rescale`, by least squares. Without, a note says if that would help.

    Stored scores that fall as people's rise, as counts of errors do, are negated.
    """
    steady = replace(predictor, method="fixed", errors=None)
    said = read_rows(steady, rows, by_sentence=bool(record.get("by_sentence"))).prediction.mean
    human = np.array([segment.score for segment in rows], dtype=float)
    # Beyond what chance gives, at about the 1% level.
    if pearson(said, human)[0] < -math.tanh(2.33 / math.sqrt(max(len(rows) - 3, 1))):
        if predictor.scores_text:
            raise InputError(
                "the metric's scores fall as people's rise; higher must mean better, so negate "
                "people's scores if they count errors"
            )
        warn_once(
            "base_score falls as people's scores rise, so lower is taken to be better there; "
            "this metric negates it"
        )
        predictor, said = _through(predictor, -1, 0), -said
    slope = float(np.cov(said, human, bias=True)[0, 1] / max(np.var(said), 1e-12))
    intercept = float(human.mean() - slope * said.mean())
    if rescale:
        if slope <= 0:
            raise InputError("the metric's scores do not rise with people's, so no line fits them")
        return _through(predictor, slope, intercept)
    if np.mean((human - said) ** 2) > 2 * np.mean((human - slope * said - intercept) ** 2):
        warn_once(
            "the metric's scores are on another scale than people's, so the intervals will be "
            "wide; `rescale` fits a line from one to the other"
        )
    return predictor


def _through(predictor: "Predictor", slope: float, intercept: float) -> "Predictor":
    before, shift = predictor.line
    return replace(predictor, line=(slope * before, slope * shift + intercept))


def scale_of(rows: Sequence[Segment]) -> list[float]:
    """The mean and the standard deviation of people's scores."""
    human = np.array([segment.score for segment in rows], dtype=float)
    return [float(human.mean()), float(human.std())]


def why_useless(record: Mapping[str, Any]) -> str | None:
    """Going by the rows that its training held out for a test."""
    if not isinstance(test := record.get("test"), Mapping):
        return None
    pps, span = test.get("pps"), test.get("intervals", {}).get("pps")
    rows = f"its {test.get('rows')} test rows"
    if pps is None:
        return f"its scores, or people's, do not vary on {rows}"
    if pps < _LEAST_USEFUL or not span or span[0] <= 0:
        within = f", 95% interval {span[0]:.2f} to {span[1]:.2f}" if span else ""
        return f"its scores are not shown to follow people's on {rows} (PPS {pps:.2f}{within})"
    return None
