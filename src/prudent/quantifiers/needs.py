"""Whether what a quantifier needs is at hand: in a row, or among the models."""

from collections.abc import Callable

from prudent.compare.utilities.encoders import cross_encoder, embedder
from prudent.core.belief import Belief
from prudent.core.errors import how_to_install
from prudent.core.identity import ModelSpec
from prudent.core.sources import has_sources
from prudent.models.base import OpenModel
from prudent.models.loading import identify
from prudent.models.runtimes import has_encoders
from prudent.quantifiers.base import Need
from prudent.quantifiers.probe import stored_probe
from prudent.quantifiers.toolkit import Toolkit

_IN_A_ROW: dict[str, tuple[str, Callable[[Belief], bool]]] = {
    "logprobs": ("log-probabilities", lambda b: any(s.logprob is not None for s in b.samples)),
    "token-logprobs": (
        "each token's log-probability",
        lambda b: any(s.token_logprobs for s in b.samples),
    ),
    "token-entropies": (
        "token entropies, which only a local model stores",
        lambda b: any(s.token_entropies for s in b.samples),
    ),
    "tokens": ("each token's text", lambda b: any(s.tokens for s in b.samples)),
    "related": ("a field 'related'", lambda b: bool(b.extra.get("related"))),
    "context": ("a field 'context'", has_sources),
}


def missing_from(belief: Belief) -> list[str]:
    """The needs that this row cannot meet."""
    return [need for need, (_, has) in _IN_A_ROW.items() if not has(belief)]


def described(need: str) -> str:
    """Of a need that `missing_from` gives."""
    return _IN_A_ROW[need][0]


def missing_model(need: Need, tools: Toolkit) -> str | None:
    """What the user has to supply before this need is met, if anything."""
    need = _model_behind(need, tools) or need
    if _asks_judge(need, tools) and tools.judge_source is None:
        return "a language model (`model` or `judge_model`)"
    if need == "hidden-states" and not _is_open(tools):
        return "the local model that drew the samples (`model`)"
    if need == "probe" and not (_is_open(tools) and stored_probe(tools.model)):
        return "a model from `prudent tune probe` (-m)"
    if need in ("meaning", "similarity") and tools.uses_nli and not has_encoders():
        has_own = need == "meaning" and not isinstance(tools.nli_model, str)
        return None if has_own else f"{_extra()}, or `meaning` overlap"
    return _extra() if need == "embeddings" and not has_encoders() else None


def signature(need: Need, tools: Toolkit) -> str | None:
    """Names whatever meets this need, with its revision; None for a need that rows meet."""
    scoring = tools.scoring
    need = _model_behind(need, tools) or need
    if need == "meaning":
        return tools.meaning.signature
    if need == "judge":
        return tools.judge().signature
    if need in ("hidden-states", "probe") and tools.model is not None:
        return str(identify(tools.model))
    if need == "embeddings":
        return embedder(scoring.embedding_model, tools.device).signature
    if need == "similarity" and tools.uses_nli:
        return cross_encoder(scoring.similarity_model, tools.device).signature
    if need == "adequacy" and scoring.reward_model is not None:
        return cross_encoder(scoring.reward_model, tools.device).signature
    return tools.nli().signature if need == "adequacy" and scoring.adequacy_judge else None


def dtype(need: Need, tools: Toolkit) -> str | None:
    """Of the language model that meets this need. An encoder's is in its signature."""
    if _asks_judge(_model_behind(need, tools) or need, tools):
        return tools.judge().id.dtype
    return (
        identify(tools.model).dtype if need in ("hidden-states", "probe") and tools.model else None
    )


def _model_behind(need: Need, tools: Toolkit) -> Need | None:
    by_lm = tools.scoring.verdicts is None and tools.scoring.adequacy_judge in (None, "lm")
    return "judge" if need == "adequacy" and by_lm else None


def _asks_judge(need: Need, tools: Toolkit) -> bool:
    return need == "judge" or (need == "meaning" and tools.comparing == "lm")


def _is_open(tools: Toolkit) -> bool:
    if isinstance(tools.model, ModelSpec):
        return tools.model.base_url is None and tools.model.runtime != "vllm"
    return isinstance(tools.model, OpenModel)


def _extra() -> str:
    return f"the 'onnx' extra ({how_to_install('onnx')})"
