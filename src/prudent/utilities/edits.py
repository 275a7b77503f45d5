"""Translation edit rate, by sacreBLEU. Unlike the n-gram utilities, it goes pair by pair."""

import math
from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import TER

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import Scores

_MOST_WORDS = 1000  # its search for shifts takes minutes past this


class Ter:
    """100 minus TER (Snover and others 2006), so that larger is better."""

    signature = "ter|100-minus|tercom|case-insensitive"
    range = (-math.inf, 100.0)
    symmetric = False

    def matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None = None
    ) -> Scores:
        """Scores [candidates, samples]."""
        candidates = checks.texts("candidates", candidates)
        samples = checks.texts("samples", samples)
        if any(len(text.split()) > _MOST_WORDS for text in (*candidates, *samples)):
            raise InputError(f"TER takes texts of up to {_MOST_WORDS:,} words; use chrf")
        metric = TER()
        rates = [
            0 if candidate == sample else metric.sentence_score(candidate, [sample]).score
            for candidate in candidates
            for sample in samples
        ]
        return 100.0 - np.array(rates, dtype=np.float64).reshape(len(candidates), len(samples))
