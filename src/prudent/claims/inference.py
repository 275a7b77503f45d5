"""The NLI model that reads a claim beside its evidence, by their language."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from prudent.core.cache import Pair
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, MULTILINGUAL_NLI_MODEL
from prudent.core.stats import Scores
from prudent.meaning.combined import inferred
from prudent.meaning.nli import Entailment
from prudent.meaning.registry import load_nli

Infer: TypeAlias = Callable[[Sequence[Pair], bool], Scores]
"""From pairs of evidence and claim, and whether they are English, to [pairs, 3]."""


def inference_by(model: str | Entailment, device: str | None, precision: str = "float32") -> Infer:
    """A model that the user chose is given every language."""

    def infer(pairs: Sequence[Pair], is_english: bool) -> Scores:
        is_foreign = model == DEFAULT_NLI_MODEL and not is_english
        asked = MULTILINGUAL_NLI_MODEL if is_foreign else model
        return inferred(load_nli(asked, device, precision), pairs)

    return infer
