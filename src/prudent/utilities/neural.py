"""Encoders by name, and the utilities that run them."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.errors import InputError, ModelError
from prudent.core.settings.defaults import DEFAULT_BERTSCORE_MODEL, DEFAULT_EMBEDDING_MODEL
from prudent.core.stats import Scores, number_distinct
from prudent.formats.documents import RECORD, read_document
from prudent.models import encoders
from prudent.models.encoders import LazyModel, dtype_for, matcher
from prudent.models.runtimes import require_encoders
from prudent.utilities.protocol import BuiltIn, cut_remarks

STRUCTURE_VERSION = 1

# The layers that Zhang and others (2020) tuned on WMT16, as their package lists them.
_LAYERS = {
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "bert-base-chinese": 8,
    "bert-base-multilingual-cased": 9,
    "distilbert-base-uncased": 5,
    "distilbert-base-multilingual-cased": 5,
    "distilroberta-base": 5,
    "roberta-base": 10,
    "roberta-large": 17,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
    "deberta-xlarge-mnli": 40,
}


class _Neural(BuiltIn):
    def scores(self, candidates: Sequence[str], prompt: str) -> Scores:
        """Score without references: each candidate against the prompt."""
        return self.matrix(candidates, [prompt])[:, 0]


class Cosine(_Neural):
    """The cosine of sentence embeddings."""

    range = (-1.0, 1.0)
    symmetric = True

    def __init__(self, model: str | None, device: str | None) -> None:
        self._embedder = embedder(model or DEFAULT_EMBEDDING_MODEL, device)
        self.signature = f"cosine|{self._embedder.signature}"
        self.vectors = self._embedder.vectors
        self.remarks = self._embedder.remarks

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        vectors = self.vectors([*candidates, *samples])
        return (vectors[: len(candidates)] @ vectors[len(candidates) :].T).clip(-1, 1)

    def against_mixtures(
        self, candidates: Sequence[str], samples: Sequence[str], shares: Scores, prompt: str | None
    ) -> Scores:
        """Score against mean vectors, which are not scaled to length 1 so that this is exact."""
        return self.vectors(candidates) @ (shares @ self.vectors(samples)).T


class BertScore(_Neural):
    """BERTScore's F1 (Zhang and others 2020), with no idf weights or rescaling."""

    range = (-1.0, 1.0)
    symmetric = True

    def __init__(self, model: str | None, device: str | None, precision: str) -> None:
        name, at, stated = (model or DEFAULT_BERTSCORE_MODEL).rpartition("@")
        if not (at and stated.isdecimal()):
            name, stated = model or DEFAULT_BERTSCORE_MODEL, ""
        layer = int(stated) if stated else _LAYERS.get(Path(name).name)
        if layer is None:
            raise InputError(
                f"no layer is known to suit {name}; name one, as in bertscore:{name}@9"
            )

        require_encoders("BERTScore")
        dtype = dtype_for(name, precision)
        self._model = LazyModel(name, partial(matcher, name, device, dtype, layer), dtype)
        self.signature = f"bertscore|{self._model.signature}|layer:{layer}|f1"

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        with self._model.running() as model:
            return model.f1(candidates, samples)

    def remarks(self, texts: Sequence[str]) -> Iterator[str]:
        with self._model.running() as model:
            encoder = model.encoder
            return cut_remarks(encoder.count_cut(texts), encoder.name, encoder.limit)


class CrossEncoding(_Neural):
    """A classifier's one raw output. It reads the sample first, as BLEURT reads the reference."""

    range = (-np.inf, np.inf)
    symmetric = False

    def __init__(self, model: str | None, device: str | None) -> None:
        if not model:
            raise InputError("the utility cross-encoder needs a model: cross-encoder:MODEL")
        self._model = cross_encoder(model, device)
        self.signature = f"cross-encoder|{self._model.signature}"

    def _matrix(
        self, candidates: Sequence[str], samples: Sequence[str], prompt: str | None
    ) -> Scores:
        pairs = [(sample, candidate) for candidate in candidates for sample in samples]
        return self._model.logits(pairs).reshape(len(candidates), -1)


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
        """Return the model's raw output for each pair."""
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
        """Return vectors of length 1, as [texts, width]. Each distinct text is encoded once."""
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
    """Apply the logistic function, in a form that cannot overflow."""
    shares: Scores = np.exp(-np.logaddexp(0, -logits))
    return shares


cross_encoder = cache(CrossEncoder)
embedder = cache(Embedder)
