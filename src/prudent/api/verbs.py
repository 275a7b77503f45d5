"""The verbs that work on prompts and beliefs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, overload

from prudent.api.arguments import belief_list, policy_with, prepared
from prudent.compare.meaning.clusters import cluster
from prudent.compare.meaning.entailment import Entailment
from prudent.compare.meaning.named import DEFAULT_NLI_MODEL, load_meaning
from prudent.compare.utilities.base import Utility
from prudent.core import checks
from prudent.core.belief import Belief, PromptLike, require_samples
from prudent.core.errors import UndefinedScoreError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.models.base import LanguageModel, draw_beliefs
from prudent.policy.acting import require_quantifiable, run_clarifying, run_policy, score_responses
from prudent.policy.answer import Answer
from prudent.policy.clarifying import DEFAULT_AMBIGUITY_THRESHOLD
from prudent.policy.policy import Policy, quantifiers_of, rule_options, toolkit_for
from prudent.quantifiers import selection
from prudent.quantifiers.named import DEFAULT_QUANTIFIER
from prudent.rules.base import Decision
from prudent.rules.named import apply_rule
from prudent.rules.utilities import UtilityLike


def ask(
    model: LanguageModel,
    question: PromptLike,
    *,
    context: str | None = None,
    policy: Policy | None = None,
    clarify: Callable[[str], str | None] | None = None,
    ambiguity_threshold: float = DEFAULT_AMBIGUITY_THRESHOLD,
    device: str | None = None,
    **settings: Any,
) -> Answer:
    """Sample the model, choose a response, and hedge it or abstain.

    Args:
        question: A string or chat messages.
        clarify: Gets the user's reply to a question asked back, such as `input`. It is called
            once if the model's chance that the question is ambiguous is over the threshold.
        device: Where the NLI model runs.
        **settings: Changes to the policy or its sampling, such as `n=20` or `meaning="lexical"`.
    """
    belief = Belief(question, context=context)
    if clarify is None:
        return answer(belief, model=model, policy=policy, device=device, **settings)
    if not callable(clarify):
        checks.refuse("clarify", "a function that gets the user's reply, such as input", clarify)
    running, _ = policy_with(policy, settings)
    tools = toolkit_for(running, model, device)
    return run_clarifying(running, belief, tools, clarify, ambiguity_threshold)


@overload
def answer(
    beliefs: Belief,
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer: ...
@overload
def answer(
    beliefs: Sequence[Belief],
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> list[Answer]: ...
def answer(
    beliefs: Belief | Sequence[Belief],
    *,
    model: LanguageModel | None = None,
    policy: Policy | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer | list[Answer]:
    """Run a policy on one belief, or on a list of them in shared batches.

    Saved samples are used as they are: the first n, if a policy or `n` is given, else all.
    A belief with no samples is drawn from `model`.
    """
    running, given, tools = prepared(beliefs, policy, settings, model, device)
    selection.select(quantifiers_of(running), selection.survey_of(given, tools), tools)
    answers = run_policy(running, given, tools)
    return answers[0] if isinstance(beliefs, Belief) else answers


@overload
def sample(
    model: LanguageModel,
    prompt: Belief | PromptLike,
    sampling: Sampling | None = None,
    *,
    context: str | None = None,
    **settings: Any,
) -> Belief: ...
@overload
def sample(
    model: LanguageModel,
    prompt: Sequence[Belief] | list[str],
    sampling: Sampling | None = None,
    **settings: Any,
) -> list[Belief]: ...
def sample(
    model: LanguageModel,
    prompt: Belief | PromptLike | Sequence[Belief] | list[str],
    sampling: Sampling | None = None,
    *,
    context: str | None = None,
    **settings: Any,
) -> Belief | list[Belief]:
    """Draw a belief.

    Args:
        prompt: A string, chat messages or a `Belief`; or a list of strings or `Belief`s, to draw
            in shared batches. A belief that has samples keeps them and is topped up to `n`.
        sampling: By default what the (first) belief was drawn with, else `Sampling()`.
        **settings: Changes to it, such as `n=32` or `temperature=0.7`.
    """
    many = isinstance(prompt, list | tuple) and all(isinstance(p, Belief | str) for p in prompt)
    prompts: Any = prompt if many else [prompt]
    if context is not None and any(isinstance(p, Belief) for p in prompts):
        checks.refuse("context", "left out, as a Belief holds its own", context)
    given = [p if isinstance(p, Belief) else Belief(p, context=context) for p in prompts]
    if not isinstance(sampling, Sampling | None):
        checks.refuse("sampling", "a Sampling (give the number of samples as n=...)", sampling)
    if sampling is None:
        sampling = given[0].origin.sampling if given and given[0].origin else Sampling()
    drawn = draw_beliefs(model, given, sampling.replace(**settings))
    return drawn if many else drawn[0]


@overload
def decide(
    beliefs: Belief,
    rule: str = ...,
    *,
    utility: UtilityLike = ...,
    device: str | None = ...,
    **settings: Any,
) -> Decision: ...
@overload
def decide(
    beliefs: Sequence[Belief],
    rule: str = ...,
    *,
    utility: UtilityLike = ...,
    device: str | None = ...,
    **settings: Any,
) -> list[Decision]: ...
def decide(
    beliefs: Belief | Sequence[Belief],
    rule: str = "mbr",
    *,
    utility: UtilityLike = "chrf",
    device: str | None = None,
    **settings: Any,
) -> Decision | list[Decision]:
    """Choose one response for a belief, or for each of a list.

    Args:
        rule: One that `prudent list` shows, such as mbr, map, majority or pruning.
        utility: As `prudent.utility` takes it, or what that returns.
        **settings: Those of `Choosing`, such as `budget=2000`; `diagonal=True`, for a sample to
            vote for itself as in mbrs; `seed`; or others of a `Policy`, such as `meaning`.
    """
    policy = Policy(rule=rule, utility=utility).replace(**settings)
    options = rule_options(policy, toolkit_for(policy, None, device), resamples=True)
    decisions = apply_rule(rule, belief_list(beliefs), options)
    return decisions[0] if isinstance(beliefs, Belief) else decisions


def utility(form: UtilityLike, *, device: str | None = None, **settings: Any) -> Utility:
    """The utility of this name, mixture or function.

    Args:
        form: Such as "chrf", "bertscore", "cosine:MODEL", "0.3*chrf + 0.7*bertscore", or a
            function of a candidate and a sample.
        **settings: `tokenizer` for bleu, `nli_model` for nli, `judge_model` for lm.
    """
    checks.fields_among("setting", settings, ("tokenizer", "nli_model", "judge_model"))
    policy = Policy(utility=form).replace(**settings)
    return rule_options(policy, toolkit_for(policy, None, device)).utility()


def quantify(
    belief: Belief,
    quantifier: str = DEFAULT_QUANTIFIER,
    *,
    response: str | None = None,
    policy: Policy | None = None,
    model: LanguageModel | None = None,
    device: str | None = None,
    **settings: Any,
) -> float:
    """One number for how sure the model is.

    Args:
        quantifier: One that `prudent list` shows; or combined, for a calibrated policy's chance.
        response: The text to judge. By default the belief's own, else the one `ask` would give.
        model: The one that answers, for the quantifiers that need it.
        **settings: Changes to the policy, such as `meaning="lexical"` or `extract="number"`.

    Raises:
        UndefinedScoreError: Such as with too few samples, or outputs of greedy or beam search.
    """
    require_samples(belief)
    running, n = policy_with(policy, settings)
    belief = belief.first(n) if n else belief
    if response is not None:
        belief = replace(belief, response=response)
    tools = toolkit_for(running, model, device)
    if quantifier in selection.SETS:
        checks.refuse("quantifier", "one name", quantifier)
    names = require_quantifiable(running, [quantifier], selection.survey_of([belief], tools), tools)
    [(_, _, scores)] = score_responses(running, [belief], names, tools)
    value, note = scores[quantifier]
    if value is None:
        raise UndefinedScoreError(note)
    if note:
        warn_once(note)
    return value


def clusters(
    belief: Belief,
    *,
    meaning: str = "nli",
    nli_model: str | Entailment = DEFAULT_NLI_MODEL,
    device: str | None = None,
) -> list[int]:
    """Each sample's meaning cluster, numbered from 0 in order of appearance."""
    require_samples(belief)
    return cluster([belief], load_meaning(meaning, nli_model, device))[0]
