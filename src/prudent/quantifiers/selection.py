"""Which quantifiers the rows and models at hand can support, and running them."""

import math
from collections.abc import Callable, Iterator, Sequence

from prudent.beliefs.belief import Belief, has_sources
from prudent.core.errors import InputError, how_to_install
from prudent.core.identity import ModelSpec
from prudent.core.settings.policy import Scoring
from prudent.core.survey import Fact, Survey
from prudent.formats.fields import labels_of_samples
from prudent.models.loading import identify
from prudent.models.protocol import OpenModel
from prudent.models.runtimes import has_encoders
from prudent.quantifiers.judged import stored_verdicts
from prudent.quantifiers.likelihood import stored_probe
from prudent.quantifiers.protocol import Need, Quantifier, Score
from prudent.quantifiers.registry import COMBINED, GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.utilities.neural import cross_encoder, embedder

_NEEDS_OF_A_ROW: dict[str, tuple[str, Callable[[Belief], bool]]] = {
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

SETS = ("cheap", "all")

_MOST_LACKING = 0.05  # of the rows, for a quantifier that was not asked for by name


def select(asked: Sequence[str], survey: Survey, tools: Toolkit) -> tuple[str, ...]:
    """Return the names with `SETS` spelled out, and refuse one that could score no row."""
    chosen = []
    for name in asked:
        if name in SETS:
            chosen += _supported(survey, tools, cheap_only=name == "cheap")
        elif lack := _unmet_need(name, survey, tools, most_lacking=survey.rows - 1):
            working = ", ".join(_supported(survey, tools, cheap_only=False))
            raise InputError(f"{name} needs {lack}; these would work: {working}")
        else:
            chosen.append(name)
    if "cheap" in asked and (lack := _unmet_need("consensus", survey, tools, survey.rows)):
        raise InputError(f"comparing meanings needs {lack}")
    return tuple(dict.fromkeys(chosen))


def apply_quantifier(
    name: str, beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> list[Score]:
    quantifier = QUANTIFIERS[name]
    scores = [Score(None, _why_undefined(name, quantifier, belief)) for belief in beliefs]
    if usable := [place for place, score in enumerate(scores) if score.note is None]:
        values = quantifier.compute(
            [beliefs[i] for i in usable], [responses[i] for i in usable], tools
        )
        if len(values) != len(usable):
            raise InputError(f"{name} gave {len(values)} values for {len(usable)} beliefs")
        for place, value in zip(usable, values, strict=True):
            score = value if isinstance(value, Score) else Score(value)
            scores[place] = _checked(quantifier, score, beliefs[place])
    return [
        Score(value, note and f"{name}{' is undefined' * (value is None)}: {note}")
        for value, note in scores
    ]


def require_known(names: Sequence[str]) -> None:
    for name in names:
        if name not in (*SETS, COMBINED):
            QUANTIFIERS[name]


def facts_of(belief: Belief, scoring: Scoring) -> Iterator[Fact]:
    """Yield what a `Survey` needs of a row, and refuse stored fields that are malformed."""
    if scoring.clusters is not None:
        labels_of_samples(belief, scoring.clusters)
    if scoring.verdicts is not None:
        stored_verdicts(belief, scoring.verdicts)
    for need in missing_from(belief):
        yield "lacks", need


def missing_from(belief: Belief) -> list[str]:
    """Return the needs that this row cannot meet."""
    return [need for need, (_, has) in _NEEDS_OF_A_ROW.items() if not has(belief)]


def described(need: str) -> str:
    """Describe a need from `missing_from` for a message."""
    return _NEEDS_OF_A_ROW[need][0]


def missing_model(need: Need, tools: Toolkit) -> str | None:
    """Return what the user has to supply before this need is met, or None."""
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
    """Name the model that meets this need, with its revision. None means that rows meet it."""
    scoring = tools.scoring
    need = _model_behind(need, tools) or need
    if need == "meaning":
        return tools.reader.signature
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
    """Return the dtype of the language model for this need. An encoder's is in its signature."""
    if _asks_judge(_model_behind(need, tools) or need, tools):
        return tools.judge().id.dtype
    reads_states = need in ("hidden-states", "probe")
    return identify(tools.model).dtype if reads_states and tools.model else None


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


def _supported(survey: Survey, tools: Toolkit, *, cheap_only: bool) -> list[str]:
    def is_cheap(name: str) -> bool:
        is_set_up = tools.scoring.verdicts or tools.scoring.adequacy_judge
        return QUANTIFIERS[name].is_cheap or (name == "probar" and bool(is_set_up))

    return [
        name
        for name in QUANTIFIERS.names()
        if (is_cheap(name) or not cheap_only)
        and (name != GROUNDEDNESS or tools.scoring.grounding)
        and not _unmet_need(name, survey, tools, _MOST_LACKING * survey.rows)
    ]


def _unmet_need(name: str, survey: Survey, tools: Toolkit, most_lacking: float) -> str | None:
    for need in QUANTIFIERS[name].needs:
        if survey.lacking(need) > max(0, most_lacking):
            return f"{described(need)}, and the input has none"
        if missing := missing_model(need, tools):
            return missing
    return None


def _why_undefined(name: str, quantifier: Quantifier, belief: Belief) -> str | None:
    count = len(belief.samples)
    if count > (quantifier.most_samples or count):
        raise InputError(f"{name} takes at most {quantifier.most_samples:,} samples; lower `n`")
    if count < quantifier.fewest_samples:
        return f"it needs at least {quantifier.fewest_samples} samples"
    if quantifier.fewest_samples and belief.origin and not belief.origin.is_random:
        greedy = "greedy and beam outputs are not samples, so their agreement means nothing"
        return belief.origin.why_not_random or greedy
    lacking = [need for need in missing_from(belief) if need in quantifier.needs]
    return f"it needs {described(lacking[0])}" if lacking else None


def _checked(quantifier: Quantifier, score: Score, belief: Belief) -> Score:
    if score.value is None:
        return Score(None, score.note or "it gave no value")
    low, high = quantifier.range
    if not math.isfinite(score.value) or not low - 1e-3 <= score.value <= high + 1e-3:
        return Score(None, f"it came out as {score.value}")
    is_lone = len(belief.samples) == 1 and quantifier.fewest_samples
    note = "a single sample shows no disagreement" if is_lone else score.note
    return Score(float(min(max(score.value, low), high)) + 0.0, note)
