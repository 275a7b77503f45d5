"""Ways of comparing meanings, by name. An NLI model is loaded once, and only if it is asked."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from prudent.compare.meaning.base import LexicalMeaning, Meaning
from prudent.compare.meaning.entailment import Entailment, NliMeaning
from prudent.core import checks
from prudent.core.cache import ComparisonCache, default_store
from prudent.core.settings.policy import MEANINGS
from prudent.core.stats.arrays import Scores
from prudent.models.lazy import LazyModel
from prudent.models.loading import require_local

if TYPE_CHECKING:
    from prudent.models.pytorch.encoders.nli import NliClassifier


# A user's own object may change between runs under one signature, so it is not cached on disk.
_OWN_MODELS_CACHE = ComparisonCache()
_loading = threading.Lock()


def load_meaning(name: str, nli_model: str | Entailment, device: str | None) -> Meaning:
    if checks.one_of("meaning", name, MEANINGS) == "lexical":
        return LexicalMeaning()
    return load_nli(nli_model, device)


def load_nli(model: str | Entailment, device: str | None) -> NliMeaning:
    if not isinstance(model, str):
        return NliMeaning(model, _OWN_MODELS_CACHE)
    with _loading:
        return _named_meaning(model, device)


@cache
def _named_meaning(name: str, device: str | None) -> NliMeaning:
    require_local("comparing meanings by NLI (`meaning` lexical does not)")
    return NliMeaning(_NamedEntailment(name, device), ComparisonCache(store=default_store()))


class _NamedEntailment:
    def __init__(self, name: str, device: str | None) -> None:
        def load(commit: str | None) -> "NliClassifier":
            from prudent.models.pytorch.encoders.nli import NliClassifier

            return NliClassifier(name, device, commit)

        self._model = LazyModel(name, load)
        self.signature = self._model.signature

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        with self._model.running() as classifier:
            return classifier.probabilities(pairs)
