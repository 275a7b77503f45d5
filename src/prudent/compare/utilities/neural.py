"""The utilities that run an encoder: cosine, BERTScore and any cross-encoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from prudent.compare.utilities.base import BuiltIn, cut_remarks
from prudent.compare.utilities.encoders import cross_encoder, embedder
from prudent.core.errors import InputError
from prudent.core.settings.defaults import DEFAULT_BERTSCORE_MODEL, DEFAULT_EMBEDDING_MODEL
from prudent.core.stats.arrays import Scores
from prudent.models.encoders import dtype_for, matcher
from prudent.models.lazy import LazyModel
from prudent.models.runtimes import require_encoders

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
        """Without references: each candidate against the prompt."""
        return self.matrix(candidates, [prompt])[:, 0]


class Cosine(_Neural):
    """Of sentence embeddings."""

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
        """A mean vector is not scaled back to length 1, which keeps this exact."""
        return self.vectors(candidates) @ (shares @ self.vectors(samples)).T


class BertScore(_Neural):
    """F1 (Zhang and others 2020), with no idf weights or rescaling, as is bert-score's default."""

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
