"""A pair classifier read as an NLI model."""

from collections.abc import Sequence

import numpy as np

from prudent.core.errors import ModelError
from prudent.core.stats.arrays import Scores
from prudent.models.encoders import pair_scorer


class NliClassifier:
    """Any sequence classifier whose labels are entailment, neutral and contradiction."""

    def __init__(
        self,
        name: str,
        device: str | None = None,
        revision: str | None = None,
        dtype: str = "float32",
    ) -> None:
        self._classifier = pair_scorer(name, device, dtype, revision)
        self._columns = _label_columns(name, self._classifier.labels)

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """For each (premise, hypothesis): entailment, neutral, contradiction. [pairs, 3]."""
        logits = self._classifier.logits(pairs)[:, self._columns]
        weights = np.exp(logits - logits.max(1, keepdims=True))
        shares: Scores = weights / weights.sum(1, keepdims=True)
        return shares


def _label_columns(name: str, labels: list[str]) -> list[int]:
    """Models order their labels differently, so read the order from the config."""
    columns = [
        column
        for stem in ("entail", "neutral", "contradict")
        for column, label in enumerate(labels)
        if label.lower().startswith(stem)
    ]
    if len(columns) != 3 or len(labels) != 3:
        raise ModelError(
            f"'{name}' is not an NLI model: its labels are {', '.join(labels[:5])}, "
            "not entailment, neutral and contradiction"
        )
    return columns
