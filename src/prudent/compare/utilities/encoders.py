"""Cross-encoders and sentence encoders by name: loaded once, and asked only what is new."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from prudent.compare.utilities.base import cut_remarks
from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.errors import ModelError
from prudent.core.stats.arrays import Scores
from prudent.core.text import number_distinct
from prudent.formats.documents import RECORD, read_document
from prudent.models import encoders
from prudent.models.lazy import LazyModel
from prudent.models.runtimes import require_encoders

STRUCTURE_VERSION = 1


class CrossEncoder:
    """A model that gives one number for a pair of texts."""

    def __init__(self, name: str, device: str | None) -> None:
        def load(commit: str | None) -> encoders.PairScorer:
            classifier = encoders.pair_scorer(name, device, "float32", commit)
            if (outputs := len(classifier.labels)) != 1:
                raise ModelError(f"'{name}' gives {outputs} numbers for a pair, not one score")
            return classifier

        require_encoders("a cross-encoder")
        self._model = LazyModel(name, load)
        self._cache = ComparisonCache(store=default_store())
        self.signature = self._model.signature

    def logits(self, pairs: Sequence[Pair]) -> Scores:
        """The model's raw output for each pair."""
        return self._cache.compare(f"logit:{self.signature}", pairs, self._ask).reshape(-1)

    def _ask(self, pairs: list[Pair]) -> Scores:
        with self._model.running() as classifier:
            return classifier.logits(pairs)


class Embedder:
    """A model that gives a vector for a text."""

    def __init__(self, name: str, device: str | None) -> None:
        require_encoders("sentence embeddings")
        self._model = LazyModel(name, partial(encoders.embedder, name, device))
        self.signature = self._model.signature

    def vectors(self, texts: Sequence[str]) -> Scores:
        """Of length 1: [texts, width]. Each distinct text is encoded once."""
        with self._model.running() as encoder:
            return encoder.vectors(texts)

    def remarks(self, texts: Sequence[str]) -> Iterator[str]:
        with self._model.running() as model:
            encoder = model.encoder
            return cut_remarks(encoder.count_cut(texts), encoder.name, encoder.limit)


class TextClassifier:
    """A model that gives a label for a text."""

    def __init__(self, name: str, device: str | None) -> None:
        require_encoders("a classifier")
        self._model = LazyModel(name, partial(encoders.pair_scorer, name, device, "float32"))
        self.signature = self._model.signature

    def labels(self, texts: Sequence[str]) -> NDArray[np.intp]:
        distinct, places = number_distinct(texts)
        with self._model.running() as classifier:
            labels: NDArray[np.intp] = classifier.logits([(text,) for text in distinct]).argmax(1)
        return labels[places]


class NearestLabel:
    """An embedder from `tune structure` as a classifier, by the centres of its labels."""

    def __init__(self, name: str, device: str | None) -> None:
        record = read_document(Path(name, RECORD), "structure", STRUCTURE_VERSION)
        try:
            self._centres = np.array([*record["centres"].values()], dtype=np.float64)
        except (KeyError, AttributeError, ValueError) as error:
            raise ModelError(f"{Path(name, RECORD)} has no centres for its labels") from error
        self._embedder = embedder(name, device)
        self.signature = self._embedder.signature

    def labels(self, texts: Sequence[str]) -> NDArray[np.intp]:
        labels: NDArray[np.intp] = (self._embedder.vectors(texts) @ self._centres.T).argmax(1)
        return labels


@cache
def text_classifier(name: str, device: str | None) -> TextClassifier | NearestLabel:
    return (NearestLabel if Path(name, RECORD).is_file() else TextClassifier)(name, device)


def squashed(logits: Scores) -> Scores:
    """The logistic function, written so that it cannot overflow."""
    shares: Scores = np.exp(-np.logaddexp(0, -logits))
    return shares


cross_encoder = cache(CrossEncoder)
embedder = cache(Embedder)
