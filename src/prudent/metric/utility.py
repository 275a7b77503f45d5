"""A translation metric as a utility: `comet`, `comet:METRIC`, or `comet:METRIC@K`."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.segment import Segment
from prudent.core.settings.metric import ALL_PAIRS, DEFAULT_METRIC
from prudent.core.stats import Scores
from prudent.metric.loading import DEFAULT, identity_of, load_metric
from prudent.metric.predicting import Prediction
from prudent.utilities.protocol import BuiltIn, cut_remarks


class MetricUtility(BuiltIn):
    """A metric's score less K sigmas, with the prompt as source and a sample as reference."""

    range = (-np.inf, np.inf)
    symmetric = False

    def __init__(self, argument: str | None, device: str | None) -> None:
        stated = re.fullmatch(r"(.*)@(\d*\.?\d+)", argument or "")
        name = (stated[1] if stated else argument) or DEFAULT
        name = DEFAULT_METRIC if name == DEFAULT else name
        self._aversion = float(stated[2]) if stated else 0.0
        metric = load_metric(name, device=device)
        self._predictor, self._bars = metric._predictor, metric._bars
        if not self._predictor.scores_text:
            raise InputError(f"{name} only adds error bars to stored scores, and cannot score text")
        if self._aversion and self._bars is None:
            raise InputError(f"{name} has no sigma yet; add one with `prudent metric train --base`")
        self.signature = f"comet|{identity_of(name, metric)}|sigmas:{self._aversion:g}"

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        return self._against(candidates, samples, None, prompt)

    def against_mixtures(
        self, candidates: Sequence[str], samples: Sequence[str], shares: Scores, prompt: str | None
    ) -> Scores:
        """Score against averages of the samples' embeddings (Vamvas and Sennrich 2024)."""
        if self._predictor.needs_reference:
            self._require_vectors()
        return self._against(candidates, samples, shares, prompt)

    def scores(self, candidates: Sequence[str], prompt: str) -> Scores:
        if self._predictor.needs_reference:
            raise InputError("this metric needs references; use the rule mbr, or one that has none")
        return self._lowered(self._predictor.predict([Segment(prompt, mt) for mt in candidates]))

    def vectors(self, texts: Sequence[str]) -> Scores:
        self._require_vectors()
        encoder, head = self._predictor.members[0]
        return np.asarray(encoder.numbers(head.mixed(encoder.layers_of(_stripped(texts)))))

    def remarks(self, texts: Sequence[str]) -> Iterator[str]:
        for member in self._predictor.members[:1]:
            encoder = member.encoder.texts
            yield from cut_remarks(encoder.count_cut(texts), encoder.name, encoder.limit)
        if not self._predictor.needs_reference:
            yield "the metric is reference-free, so candidates are scored against the source alone"

    def _require_vectors(self) -> None:
        if outside := self._predictor.outside:
            raise InputError(f"{outside.id.name} gives no vector for a text; use the rule mbr")

    def _against(
        self,
        candidates: Sequence[str],
        samples: Sequence[str],
        shares: Scores | None,
        prompt: str | None,
    ) -> Scores:
        candidates, samples = _stripped(candidates), _stripped(samples)
        if not (prompt and prompt.strip()):
            raise InputError("the utility comet needs each row's source; give it with --source")
        columns = len(samples if shares is None else shares)
        if not self._predictor.needs_reference:
            return self.scores(candidates, prompt)[:, None].repeat(columns, 1)
        return self._lowered(self._predictor.matrix(prompt.strip(), candidates, samples, shares))

    def _lowered(self, found: Prediction) -> Scores:
        if not (self._aversion and self._bars):
            return found.mean
        return found.mean - self._aversion * self._bars.sigma(found.spread, found.mean, ALL_PAIRS)


def _stripped(texts: Sequence[str]) -> list[str]:
    return [text.strip() for text in checks.texts("texts", texts)]
