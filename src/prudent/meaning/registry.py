"""Ways of comparing meanings, by name. An NLI model is loaded once, and only if it is asked."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial

from prudent.core import checks
from prudent.core.cache import ComparisonCache, default_store
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, MULTILINGUAL_NLI_MODEL
from prudent.core.settings.policy import MEANINGS
from prudent.core.stats import Scores
from prudent.meaning.asking import FunctionMeaning, LmMeaning, Replier
from prudent.meaning.nli import Entailment, NliClassifier, NliMeaning
from prudent.meaning.protocol import LexicalMeaning, Meaning, SameMeaning
from prudent.models.encoders import LazyModel, dtype_for
from prudent.models.runtimes import has_encoders, require_encoders

# A user's own object may change between runs under one signature, so it is not cached on disk.
_OWN_MODELS_CACHE = ComparisonCache()
_loading = threading.Lock()


def load_meaning(
    name: str | SameMeaning,
    nli_model: str | Entailment,
    device: str | None,
    judge: Callable[[], Replier],
    precision: str,
) -> Meaning:
    """Return the way of comparing meanings that has this name."""
    from prudent.meaning.combined import CombinedMeaning, SentenceNli
    from prudent.meaning.guard import Guarded
    from prudent.meaning.overlap import OverlapMeaning

    if not isinstance(name, str):
        return FunctionMeaning(name)
    if checks.one_of("meaning", name, MEANINGS) == "lexical":
        return LexicalMeaning()
    if name == "lm":
        return Guarded(LmMeaning(judge()))
    asked, name = name, resolved(name, nli_model)
    if name == "overlap":
        if asked == "auto":
            warn_once("samples are compared by overlap alone, as NLI needs the 'onnx' extra")
        return OverlapMeaning()
    nli = load_nli(nli_model, device, precision)
    if name == "nli-plain":
        return nli
    # A model that the user chose is given every language.
    multilingual = partial(load_nli, MULTILINGUAL_NLI_MODEL, device)
    sentences = SentenceNli(nli, multilingual if nli_model == DEFAULT_NLI_MODEL else None)
    return Guarded(sentences) if name == "nli" else CombinedMeaning(sentences)


def resolved(name: str | SameMeaning, nli_model: str | Entailment) -> str | SameMeaning:
    """What auto comes to. A model that the user chose is never passed over."""
    if name != "auto":
        return name
    if not isinstance(nli_model, str):
        return "nli"
    return "auto" if nli_model != DEFAULT_NLI_MODEL or has_encoders() else "overlap"


def load_nli(model: str | Entailment, device: str | None, precision: str = "float32") -> NliMeaning:
    if not isinstance(model, str):
        return NliMeaning(model, _OWN_MODELS_CACHE)
    with _loading:
        return _named_meaning(model, device, dtype_for(model, precision))


@cache
def _named_meaning(name: str, device: str | None, dtype: str) -> NliMeaning:
    require_encoders("comparing meanings by NLI (`meaning` overlap does not)")
    return NliMeaning(_NamedEntailment(name, device, dtype), ComparisonCache(store=default_store()))


class _NamedEntailment:
    def __init__(self, name: str, device: str | None, dtype: str) -> None:
        self._model = LazyModel(name, partial(NliClassifier, name, device, dtype=dtype), dtype)
        self.signature = self._model.signature

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        with self._model.running() as classifier:
            return classifier.probabilities(pairs)
