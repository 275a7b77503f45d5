"""Ways of comparing meanings, by name. An NLI model is loaded once, and only if it is asked."""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from prudent import checks
from prudent.meaning.base import LexicalMeaning, Meaning
from prudent.meaning.entailment import Entailment, NliMeaning
from prudent.models.loading import require_local
from prudent.utilities.base import Scores
from prudent.utilities.cache import ComparisonCache
from prudent.utilities.store import default_store

if TYPE_CHECKING:
    from prudent.meaning.classifier import NliClassifier

MEANINGS = ("nli", "lexical")
DEFAULT_NLI_MODEL = "cross-encoder/nli-deberta-v3-xsmall"

# A user's own object may change between runs under one signature, so it is not cached on disk.
_OWN_MODELS_CACHE = ComparisonCache()
_loading = threading.Lock()


def load_meaning(name: str, nli_model: str | Entailment, device: str | None) -> Meaning:
    if checks.one_of("meaning", name, MEANINGS) == "lexical":
        return LexicalMeaning()
    if not isinstance(nli_model, str):
        return NliMeaning(nli_model, _OWN_MODELS_CACHE)
    with _loading:
        return _named_meaning(nli_model, device)


@cache
def _named_meaning(name: str, device: str | None) -> Meaning:
    require_local("comparing meanings by NLI (--meaning lexical does not)")
    return NliMeaning(_NamedEntailment(name, device), ComparisonCache(store=default_store()))


class _NamedEntailment:
    """Knows its signature without loading the model, so cached comparisons never import torch."""

    def __init__(self, name: str, device: str | None) -> None:
        from prudent.models.revisions import revision_of

        self._name = name
        self._device = device
        self._classifier: NliClassifier | None = None
        self._lock = threading.Lock()
        self._revision = revision_of(name)
        if self._revision is None:
            self._load()
            self._revision = revision_of(name)
        self.signature = f"{name}@{self._revision}"

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        with self._lock:
            return self._load().probabilities(pairs)

    def _load(self) -> "NliClassifier":
        if self._classifier is None:
            from prudent.meaning.classifier import NliClassifier

            commit = None if Path(self._name).is_dir() else self._revision
            self._classifier = NliClassifier(self._name, self._device, commit)
        return self._classifier
