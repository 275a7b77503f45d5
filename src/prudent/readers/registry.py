"""The chain of readers that the settings `meaning` and `reader` name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from prudent.core import checks
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL
from prudent.core.settings.policy import LOCAL_READERS, MEANINGS
from prudent.formats.documents import TUNED_READER, record_in
from prudent.models.runtimes import has_encoders
from prudent.readers.chain import Chain
from prudent.readers.function import FunctionReader, SameMeaning
from prudent.readers.learned import shipped_reader, tuned_reader
from prudent.readers.llm import LlmReader, LmJudge
from prudent.readers.nli import Entailment, NliReader, SentenceNliReader
from prudent.readers.protocol import Reader
from prudent.readers.rules import LEXICAL, WordingReader

Meaning: TypeAlias = str | SameMeaning | Reader
"""The name of a chain, a user's function that compares two answers, or a reader."""

_WITH_OURS = ("auto", "nli")  # the meanings whose chain has our learned reader


def chosen_reader(
    reader: str | Reader, device: str | None, judge: Callable[[], LmJudge]
) -> Reader | None:
    """Return the reader that the setting `reader` puts first, or None for the local chain alone."""
    if isinstance(reader, Reader):
        return reader
    if reader in LOCAL_READERS:
        return None
    if reader == "llm":
        from prudent.readers.quoting import QuotingReader

        return QuotingReader(judge)
    if record_in(Path(reader)).get("kind") == TUNED_READER[0]:
        return tuned_reader(Path(reader))
    from prudent.readers.external import load_outside

    return load_outside(reader, device)


def led_by(chosen: Reader | None, chain: Chain) -> Chain:
    """Return the chain with the chosen reader first. The guard overrules it on pairs of answers."""
    if chosen is None:
        return chain
    from prudent.readers.guard import Guard

    return chain.led_by(*([Guard()] if chosen.answers("relates") else []), chosen)


def load_reader(
    meaning: Meaning,
    nli_model: str | Entailment,
    device: str | None,
    precision: Callable[[], str],
    judge: Callable[[], LmJudge],
) -> Chain:
    """Return the chain for a meaning. No model is loaded until a question needs one.

    A `Reader` is asked every question after the guard, and the small readers tell what it cannot.
    """
    if isinstance(meaning, Reader):
        from prudent.readers.guard import Guard
        from prudent.readers.overlap import OverlapReader

        return Chain(Guard(), meaning, WordingReader(), OverlapReader())
    if not isinstance(meaning, str):
        return Chain(WordingReader(), FunctionReader(meaning))
    if checks.one_of("meaning", meaning, MEANINGS) == "lexical":
        return LEXICAL
    is_ours = nli_model == DEFAULT_NLI_MODEL and resolve_meaning(meaning, nli_model) in _WITH_OURS
    return Chain(
        WordingReader(shipped_reader().refusal_chances if is_ours else None),
        then=partial(_comparing_readers, meaning, nli_model, device, precision, judge),
    )


def resolve_meaning(meaning: Meaning, nli_model: str | Entailment) -> Meaning:
    """Return what "auto" stands for here. An NLI model that the user chose is never passed over."""
    if meaning != "auto":
        return meaning
    if not isinstance(nli_model, str):
        return "nli"
    return "auto" if nli_model != DEFAULT_NLI_MODEL or has_encoders() else "overlap"


def _comparing_readers(
    meaning: str,
    nli_model: str | Entailment,
    device: str | None,
    precision: Callable[[], str],
    judge: Callable[[], LmJudge],
) -> list[Reader]:
    if meaning == "nli-plain":
        return [NliReader(nli_model, device, precision())]
    from prudent.readers.guard import Guard
    from prudent.readers.overlap import OverlapReader

    match resolve_meaning(meaning, nli_model):
        case "lm":
            return [Guard(), LlmReader(judge)]
        case "overlap":
            if meaning == "auto":
                warn_once("samples are compared by overlap alone, as NLI needs the 'onnx' extra")
            return [OverlapReader()]
        case resolved:
            first = Guard() if resolved == "nli" else OverlapReader(defers=True)
            own = [shipped_reader()] if nli_model == DEFAULT_NLI_MODEL else []
            return [first, *own, SentenceNliReader(nli_model, device, precision())]
