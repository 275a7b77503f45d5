"""Readers that ask a natural language inference (NLI) model, and the loading of such models."""

import threading
from collections.abc import Sequence
from functools import cache, partial
from typing import Protocol

import numpy as np

from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.errors import InputError, ModelError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, MULTILINGUAL_NLI_MODEL, PINNED_COMMITS
from prudent.core.stats import Scores
from prudent.models.encoders import LazyModel, dtype_for, pair_scorer
from prudent.models.runtimes import require_encoders
from prudent.readers.protocol import NEUTRAL, AnswerPair, ClaimWithPassages, Reader
from prudent.text import SIGNATURE

_QUESTION_CHARACTERS = 400
_ANSWER_BYTES = 600  # Bytes follow tokens across scripts more closely than characters do.

# A user's own object may change between runs under one signature, so it is not cached on disk.
_OWN_MODELS_CACHE = ComparisonCache()
_loading = threading.Lock()


class Entailment(Protocol):
    """An NLI model."""

    @property
    def signature(self) -> str:
        """Names the model and every setting that affects its numbers."""
        ...

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """For each (premise, hypothesis): entailment, neutral, contradiction. [pairs, 3]."""
        ...


class NliModel:
    """An `Entailment` behind a cache, so that no pair is put to the model twice."""

    def __init__(self, entailment: Entailment, cache: ComparisonCache) -> None:
        self._entailment = entailment
        self._cache = cache

    @property
    def signature(self) -> str:
        return f"nli:{self._entailment.signature}"

    def load(self) -> None:
        """Load the weights now, and not when the cache first lacks a pair."""
        self._ask_model([("It is.", "It is not.")])

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Return the three probabilities for each pair, with the question before both answers."""
        return self.infer([(in_context(q, one), in_context(q, other)) for q, one, other in pairs])

    def infer(self, pairs: Sequence[Pair]) -> Scores:
        """Return the three probabilities for each (premise, hypothesis)."""
        rows = self._cache.compare(self._entailment.signature, pairs, self._ask_model)
        return rows.reshape(-1, 3)

    def infer_or_neutral(self, pairs: Sequence[Pair]) -> Scores:
        """Return what `infer` does, but call a pair neutral if it is too long for the model."""
        try:
            return self.infer(pairs)
        except InputError as error:
            if "tokens" not in str(error):
                raise
        if len(pairs) == 1:
            warn_once("some answers are too long for the NLI model, and count as unrelated")
            return np.eye(3)[[NEUTRAL]]
        half = len(pairs) // 2
        return np.vstack([self.infer_or_neutral(pairs[:half]), self.infer_or_neutral(pairs[half:])])

    def _ask_model(self, pairs: list[Pair]) -> Scores:
        rows = np.asarray(self._entailment.probabilities(pairs), dtype=np.float64)
        if rows.shape != (len(pairs), 3) or not np.isfinite(rows).all():
            raise ModelError(f"{self._entailment.signature} did not give 3 probabilities a pair")
        return rows


class NliReader(Reader):
    """Shows an NLI model two answers whole, as Kuhn and others (2023) do, or a claim's passages.

    Claims that are not in English go to a multilingual model, unless the user chose the model.
    """

    def __init__(self, model: str | Entailment, device: str | None, precision: str) -> None:
        self._model = partial(load_nli, model, device, precision)
        self._multilingual = partial(load_nli, MULTILINGUAL_NLI_MODEL, device, precision)
        self._is_default = model == DEFAULT_NLI_MODEL

    @property
    def signature(self) -> str:
        return self._model().signature

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        return self._model().relate(pairs)

    def supports(self, claims: Sequence[ClaimWithPassages]) -> Scores:
        pairs = [(" ".join(one.passages), one.claim) for one in claims]
        return self._infer_by_language(pairs, [one.is_english for one in claims])

    def _infer_by_language(self, pairs: Sequence[Pair], are_english: Sequence[bool]) -> Scores:
        rows = np.empty((len(pairs), 3))
        is_foreign = np.logical_not(are_english) & self._is_default
        for model, is_own in ((self._model, ~is_foreign), (self._multilingual, is_foreign)):
            if places := np.flatnonzero(is_own).tolist():
                rows[places] = model().infer_or_neutral([pairs[place] for place in places])
        return rows


class SentenceNliReader(NliReader):
    """Shows the model for their language two answers without their courtesies, cut to fit."""

    @property
    def signature(self) -> str:
        other = f"+{MULTILINGUAL_NLI_MODEL}@{PINNED_COMMITS[MULTILINGUAL_NLI_MODEL]}"
        return f"sentences-1:{SIGNATURE}:{super().signature}{other if self._is_default else ''}"

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        from prudent.readers.statements import statements_of

        shown, are_english = [], []
        for pair in pairs:
            one, other = statements_of(pair)
            shown.append(_cut_to_fit(pair.question, one.texts, other.texts))
            are_english.append(one.language == other.language == "en")
        return self._infer_by_language(shown, are_english)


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
        logits = self._classifier.logits(pairs)[:, self._columns]
        weights = np.exp(logits - logits.max(1, keepdims=True))
        shares: Scores = weights / weights.sum(1, keepdims=True)
        return shares


def load_nli(model: str | Entailment, device: str | None, precision: str = "float32") -> NliModel:
    """Return an NLI model. The weights of a named one are loaded once, when first needed."""
    if not isinstance(model, str):
        return NliModel(model, _OWN_MODELS_CACHE)
    with _loading:
        return _named_model(model, device, dtype_for(model, precision))


def in_context(question: str, answer: str) -> str:
    """Return the answer with the end of its question before it."""
    if len(question) > _QUESTION_CHARACTERS:
        warn_once(
            f"the NLI model is shown only the last {_QUESTION_CHARACTERS} characters of a long "
            "prompt before each answer; put passages in `context` to keep the question whole"
        )
    return f"{question[-_QUESTION_CHARACTERS:].strip()} {answer}".lstrip()


@cache
def _named_model(name: str, device: str | None, dtype: str) -> NliModel:
    require_encoders("comparing meanings by NLI (`meaning` overlap does not)")
    return NliModel(_NamedEntailment(name, device, dtype), ComparisonCache(store=default_store()))


class _NamedEntailment:
    def __init__(self, name: str, device: str | None, dtype: str) -> None:
        self._model = LazyModel(name, partial(NliClassifier, name, device, dtype=dtype), dtype)
        self.signature = self._model.signature

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        with self._model.running() as classifier:
            return classifier.probabilities(pairs)


def _cut_to_fit(question: str, *sides: Sequence[str]) -> Pair:
    """Return two answers, given as sentences, as a premise and a hypothesis of bounded length.

    Long answers first lose the sentences that they share, as a cut could hide their one difference.
    """
    if max(len(_joined_bytes(side)) for side in sides) > _ANSWER_BYTES:
        shared = set(sides[0]) & set(sides[1])
        sides = tuple([text for text in side if text not in shared] or side for side in sides)
    answers = [*map(_joined_bytes, sides)]
    if max(map(len, answers)) > _ANSWER_BYTES:
        warn_once("the NLI model is shown only the start of where two long answers differ")
    first, second = (answer[:_ANSWER_BYTES].decode(errors="ignore") for answer in answers)
    return in_context(question, first), in_context(question, second)


def _joined_bytes(sentences: Sequence[str]) -> bytes:
    return " ".join(sentences).encode(errors="ignore")


def _label_columns(name: str, labels: list[str]) -> list[int]:
    """Return the columns of entailment, neutral and contradiction, which differ between models."""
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
