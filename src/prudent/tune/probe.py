"""Fitting the regressor that the quantifier `probe` reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.measures import pearson
from prudent.core.scope import current_scope
from prudent.models.protocol import LanguageModel
from prudent.quantifiers.likelihood import LIKELIHOOD_FEATURES, features_of
from prudent.tune.examples import Example

_FOLDS = 5
_LIKELIHOOD_WEIGHT = 30  # so that the penalty falls on the hundreds of states, not on these few


def fit_probe(
    model: LanguageModel,
    beliefs: Sequence[Belief],
    examples: Sequence[Example],
    held_out: Sequence[Example],
) -> tuple[dict[str, Any], dict[str, float]]:
    """Return the probe's weights, and its figures on `held_out`.

    The penalty is chosen by cross-validation over prompts.
    """
    if len({example.row for example in examples}) < _FOLDS:
        raise InputError(f"a probe needs at least {_FOLDS} prompts")
    texts: dict[int, dict[str, None]] = {}
    for example in (*examples, *held_out):
        texts.setdefault(example.row, {})[example.response.strip()] = None
    known: dict[tuple[int, str], Any] = {}
    for done, (row, own) in enumerate(texts.items(), 1):
        found = features_of(model, beliefs[row], [*own])
        known |= {(row, text): values for text, values in zip(own, found, strict=True)}
        current_scope().advanced("training", done, len(texts))

    def table(some: Sequence[Example]) -> tuple[Any, Any]:
        rows = np.array([known[example.row, example.response.strip()] for example in some])
        return rows, np.array([example.confidence for example in some])

    features, confidences = table(examples)
    scale = np.maximum(features.std(0), 1e-6)
    scale[-LIKELIHOOD_FEATURES:] /= _LIKELIHOOD_WEIGHT
    folds = GroupKFold(_FOLDS).split(features, groups=[example.row for example in examples])
    ridge = RidgeCV(np.geomspace(10, 1e6, 6), cv=[*folds], scoring="neg_mean_squared_error")
    ridge.fit(features / scale, confidences)
    weights, figures = ridge.coef_ / scale, {}
    if held_out:
        features, confidences = table(held_out)
        said = np.clip(features @ weights + ridge.intercept_, 0, 1)
        figures = {
            "correlation": pearson(said, confidences)[0],
            "error": np.abs(said - confidences).mean(),
        }
    stored = {"weights": weights.tolist(), "bias": float(ridge.intercept_)}
    return stored, {name: float(value) for name, value in figures.items() if not np.isnan(value)}
