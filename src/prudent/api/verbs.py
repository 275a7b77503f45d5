"""The verbs that work on prompts, replies and beliefs."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

from prudent.api.arguments import (
    FileName,
    ModelLike,
    PolicyLike,
    for_translation,
    model_from,
    pipeline_for,
    pipeline_for_deciding,
    question_for,
    rows_for,
    with_tools,
)
from prudent.beliefs.belief import Belief, ContextLike, Message, PromptLike, Sample, require_samples
from prudent.beliefs.completions import id_of, reply_in, reply_to_sample_again
from prudent.beliefs.replies import own_object_in
from prudent.core import checks
from prudent.core.errors import InputError, UndefinedScoreError
from prudent.core.identity import ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.settings.base import taken, taken_for
from prudent.core.settings.defaults import DEFAULT_NLI_MODEL, DEFAULT_QUANTIFIER
from prudent.core.settings.files import Budget
from prudent.core.settings.sampling import Sampling
from prudent.formats.files import is_frame
from prudent.formats.registry import FORMATS
from prudent.jobs.budget import answer_all, meter_for
from prudent.models.loading import kept_to, model_for
from prudent.parsing.registry import PARSERS
from prudent.policy import check as checking
from prudent.policy.answer import Answer
from prudent.policy.clarify import answer_after_asking
from prudent.policy.lengths import for_storing, note_cuts
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy, certifies_replies
from prudent.policy.recording import logged, require_log, traced
from prudent.policy.signals import REVIEW
from prudent.quantifiers.registry import GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.selection import SETS
from prudent.readers.nli import Entailment
from prudent.report.frames import Results
from prudent.rules.protocol import Decision
from prudent.rules.registry import RULES
from prudent.rules.utilities import UTILITIES, UtilityLike
from prudent.utilities.protocol import Utility


def ask(
    model: ModelLike,
    question: PromptLike,
    *,
    context: ContextLike | None = None,
    metadata: Mapping[str, Any] | None = None,
    policy: PolicyLike = None,
    clarify: Callable[[str], str | None] | None = None,
    ambiguity_threshold: float | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer:
    """Sample the model, choose a response, and hedge it or abstain.

    Args:
        model: A name, a client with its `model_name`, a LangChain model, a function, or one from
            `load_model`; None for the policy's, or else the default one.
        question: A string or chat messages.
        metadata: The question's own fields, for a policy that was calibrated `by` one.
        clarify: Gets the user's reply to a question asked back, such as `input`. It is called
            once if the question's ambiguity is over the threshold: by default the policy's, or 0.5.
        device: Where the NLI model runs.
        **settings: Changes to the policy or its sampling, such as `n=20` or `meaning="lexical"`;
            or the request's `tools` and `tool_choice`.
    """
    belief = question_for(question, context, metadata, settings)
    budget = taken_for(Budget, settings)
    if ambiguity_threshold is not None:
        settings["ambiguity_threshold"] = ambiguity_threshold
    pipeline = pipeline_for("answer", settings, policy, model, device).with_model()
    pipeline.tools().generator()  # now, as a spinner would hide a download
    if not (clarify is None or callable(clarify)):
        checks.refuse("clarify", "a function that gets the user's reply, such as input", clarify)
    with (meter := meter_for(budget)).running():
        if clarify is None:
            current_scope().advanced(f"Drawing and comparing {pipeline.policy.sampling.n} samples")
            return _typed(pipeline.answer([belief])[0], settings)
        found = answer_after_asking(pipeline, belief, clarify)
    return _typed(replace(found, usage=meter.usage), settings)


@overload
def answer(beliefs: Belief, **settings: Any) -> Answer: ...
@overload
def answer(beliefs: Sequence[Belief], **settings: Any) -> list[Answer]: ...
def answer(
    beliefs: Belief | Sequence[Belief],
    *,
    model: ModelLike = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Answer | list[Answer]:
    """Run a policy on one belief, or on a list, frame or dataset of them.

    Saved samples are used as they are: the first n, if a policy or `n` is given, else all.
    A belief with no samples is drawn from `model`. A cascade's second stage takes its saved
    beliefs as `then`, or its model as `then_model`. Of several rows, one whose requests fail,
    or that `request_budget` or `token_budget` does not reach, has an `error`.
    """
    return _answer_rows("answer", beliefs, settings, policy, model, device)


@overload
def hedge(beliefs: Belief, style: str | None = None, **settings: Any) -> Answer: ...
@overload
def hedge(beliefs: Sequence[Belief], style: str | None = None, **settings: Any) -> list[Answer]: ...
def hedge(
    beliefs: Belief | Sequence[Belief],
    style: str | None = None,
    *,
    model: ModelLike = None,
    policy: PolicyLike = None,
    device: str | None = None,
    **settings: Any,
) -> Answer | list[Answer]:
    """Word the confidence in each belief's `response`, or else in the one that the rule chooses.

    Args:
        style: natural (the default), rivals, postfix, numerical, interweave or none.
        model: To draw missing samples with, and to rewrite for interweave.
        **settings: Changes to the policy, such as `scale="ipcc"` or `claims=True`.
    """
    changes = settings | ({} if style is None else {"hedge": style})
    return _answer_rows("hedge", beliefs, changes, policy, model, device)


@overload
def sample(
    model: ModelLike,
    prompt: Belief | PromptLike,
    sampling: Sampling | None = None,
    *,
    context: str | None = None,
    **settings: Any,
) -> Belief: ...
@overload
def sample(
    model: ModelLike,
    prompt: Sequence[Belief] | list[str],
    sampling: Sampling | None = None,
    **settings: Any,
) -> list[Belief]: ...
def sample(
    model: ModelLike,
    prompt: Belief | PromptLike | Sequence[Belief] | list[str],
    sampling: Sampling | None = None,
    *,
    context: str | None = None,
    **settings: Any,
) -> Belief | list[Belief]:
    """Draw samples from a model for a prompt, and return them as a belief.

    Args:
        prompt: A string, chat messages or a `Belief`; or a frame, or a list of strings or
            `Belief`s, to draw in shared batches. A belief that has samples is topped up to `n`.
        sampling: By default what the (first) belief was drawn with, else `Sampling()`.
        **settings: Changes to it, such as `n=32` or `temperature=0.7`; or `lp`, such as
            "en-de", for those that suit translations.
    """
    if is_frame(prompt):
        prompt = rows_for(prompt, settings)
    if isinstance(model, str | os.PathLike):
        model = model_for(ModelSpec(name=os.fspath(model), **taken(ModelSpec, settings)))
    drawer: Any = model_from(model, settings.pop("model_name", None), taken(ModelSpec, settings))
    many = isinstance(prompt, list | tuple) and all(isinstance(p, Belief | str) for p in prompt)
    prompts: Any = prompt if many else [prompt]
    if context is not None and any(isinstance(p, Belief) for p in prompts):
        checks.refuse("context", "left out, as a Belief holds its own", context)
    given = [p if isinstance(p, Belief) else Belief(p, context=context) for p in prompts]
    given = with_tools(given, settings)
    drew = next((belief.origin.id for belief in given if belief.origin and belief.samples), None)
    drawer = model_for(kept_to(drawer, drew))
    if not isinstance(sampling, Sampling | None):
        checks.refuse("sampling", "a Sampling (give the number of samples as n=...)", sampling)
    if sampling is None:
        origin = given[0].origin if given else None
        sampling = origin.sampling if origin else for_storing(Sampling(), drawer)
    settings = for_translation(settings, drawer)
    drawn = Pipeline(Policy(sampling=sampling.replace(**settings)), drawer).sample(given)
    if "max_tokens" not in settings:
        note_cuts(drawn, sampling)
    return Results(drawn) if many else drawn[0]


@overload
def decide(beliefs: Belief, rule: str = ..., **settings: Any) -> Decision: ...
@overload
def decide(beliefs: Sequence[Belief], rule: str = ..., **settings: Any) -> list[Decision]: ...
def decide(
    beliefs: Belief | Sequence[Belief],
    rule: str = "mbr",
    *,
    utility: UtilityLike | None = None,
    device: str | None = None,
    **settings: Any,
) -> Decision | list[Decision]:
    """Choose one response for a belief, or for each of a list.

    Args:
        rule: One that `prudent list` shows, such as mbr, map, majority or pruning.
        utility: As `prudent.utility` takes it, or what that returns. By default chrF; with `lp`,
            MBR takes the mean of chrF and BLEU, if the target language spaces its words.
        **settings: Those of `Choosing`, such as `budget=2000`; `diagonal=True`, for a sample to
            vote for itself as in mbrs; `seed`; `n`; `extract`; or the `meaning` or model that the
            rule reads. Any other setting of a `Policy` gets a warning.
    """
    if isinstance(beliefs, list | tuple) and any(isinstance(row, str) for row in beliefs):
        checks.refuse("beliefs", "a Belief or a list of them, as in Belief(prompt, texts)", beliefs)
    rows = rows_for(beliefs, settings)
    is_usual = utility is None or (utility == "chrf" and rule != "mbr")
    given = {"rule": rule, **({} if is_usual else {"utility": utility}), **settings}
    decisions = pipeline_for_deciding(given, device).decide(rows)
    return decisions[0] if isinstance(beliefs, Belief) else Results(decisions)


def utility(form: UtilityLike, *, device: str | None = None, **settings: Any) -> Utility:
    """Return the utility for a name, a mixture or a function.

    Args:
        form: Such as "chrf", "bertscore", "cosine:MODEL", "0.3*chrf + 0.7*bertscore", or a
            function of a candidate and a sample.
        **settings: `tokenizer` for bleu, `nli_model` for nli, `judge_model` for lm; `precision`.
    """
    checks.fields_among("setting", settings, ("tokenizer", "nli_model", "judge_model", "precision"))
    return Pipeline(Policy(utility=form).replace(**settings), device=device).options().utility()


def quantify(
    belief: Belief,
    quantifier: str = DEFAULT_QUANTIFIER,
    *,
    response: str | None = None,
    policy: PolicyLike = None,
    model: ModelLike = None,
    device: str | None = None,
    **settings: Any,
) -> float:
    """Return one number for how sure the model is.

    Args:
        quantifier: One that `prudent list` shows; or combined, for a calibrated policy's chance.
        response: The text to judge. By default the belief's own, else the one `ask` would give.
        model: The one that answers, for the quantifiers that need it.
        **settings: Changes to the policy, such as `meaning="lexical"` or `extract="number"`.

    Raises:
        UndefinedScoreError: Such as with too few samples, or outputs of greedy or beam search.
    """
    if quantifier != GROUNDEDNESS or not isinstance(belief, Belief):
        require_samples(belief)
    if quantifier in SETS:
        checks.refuse("quantifier", "one name", quantifier)
    judged = belief if response is None else replace(belief, response=response)
    pipeline = pipeline_for("quantify", settings, policy, model, device)
    value, note = pipeline.quantify([judged], [quantifier])[0].scores[quantifier]
    if value is None:
        raise UndefinedScoreError(note)
    if note:
        warn_once(note)
    return value


def clusters(
    belief: Belief,
    *,
    meaning: str | Callable[[str, str, str], bool] = Policy.meaning,
    nli_model: str | Entailment = DEFAULT_NLI_MODEL,
    device: str | None = None,
) -> list[int]:
    """Return each sample's meaning cluster, numbered from 0 in order of appearance."""
    require_samples(belief)
    policy = Policy(meaning=meaning, nli_model=nli_model)
    return Pipeline(policy, device=device).tools().clusters([belief])[0]


def check(
    client: ModelLike = None,
    messages: Any = None,
    completion: Any = None,
    *,
    model: str | None = None,
    context: ContextLike | None = None,
    system: Any = None,
    metadata: Mapping[str, Any] | None = None,
    policy: PolicyLike = None,
    log: FileName | None = None,
    reply_id: str | None = None,
    device: str | None = None,
    **settings: Any,
) -> Answer:
    """Give a verdict on a reply that you already have. The reply stays as it is.

    Signals are taken until the verdict is settled: first the reply's log-probabilities, its schema
    and its documents; then one request for the model's review; then fresh samples, up to `n`.

    A function is called for the review and once for each sample, and so repeats whatever it does.
    Never give one that sends, pays or writes. To check an agent, check one step of it: give its
    client or chat model, the messages of that step, the model's reply, and `tools`.

    LangChain's tools and message histories are never run, even inside a function, and neither are
    tools that the provider runs itself. Each of these raises an `InputError`.

    Args:
        client: What gave the reply: a client, a LangChain model or chain, a function, or a model.
            With None, no request is sent.
        messages: What it was asked: a string, chat messages, or a chain's variables.
        completion: The reply: a string, a message, the whole of what the client gave back, or a
            Pydantic object, which the answer's `value` then holds.
        model: The client's name for the model; by default the one that the completion names.
        context: The documents that the reply should rest on. The samples are drawn with them too.
        system: A system prompt that was sent apart from the messages.
        log: A file to append the request, the reply and the verdict to. Only you can read it.
        reply_id: The reply's name in the log. By default it is the completion's id, or a new one.
        **settings: The request's `tools`, `tool_choice` and `response_format`; or changes to the
            policy, such as `threshold=0.6`, or `n=0` to draw no sample.
    """
    if completion is None:
        raise InputError(
            "there is no reply to check; call check(client, messages, reply), with None as the "
            "client if there is no model"
        )
    may_draw = client is not None and settings.get("n") != 0
    reply = reply_to_sample_again(completion) if may_draw else reply_in(completion)
    path, own = require_log(log), own_object_in(completion)
    reply_id = id_of(completion) if reply_id is None else checks.text("`reply_id`", reply_id)
    cut: list[str] = []
    if hasattr(client, "invoke"):
        from prudent.models.adapters.langchain import prepare_for_check

        client, messages, cut = prepare_for_check(client, messages)
    if system is not None:
        turns = question_for(messages, None, None, {}).prompt or ()
        asked = [Message("user", turns)] if isinstance(turns, str) else turns
        messages = [{"role": "system", "content": system}, *asked]
    belief = question_for(messages, context, metadata, settings, may_draw=client is not None)
    budget = taken_for(Budget, settings)
    if "max_completion_tokens" in settings:  # as in the request that gave the reply
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if model is not None:
        settings["model_name"] = model
    replied_as = reply.extra.get("model")
    pipeline = pipeline_for("check", settings, policy, client, device, replied_as=replied_as)
    if pipeline.policy.model or not checking.goes_by_signals(pipeline.policy):
        pipeline = pipeline.with_model()
    pipeline = pipeline if own is None else _for_objects(pipeline, type(own))
    lacks_tools = reply.tool_calls and may_draw and not belief.extra.get("tools")
    if lacks_tools and not hasattr(pipeline.model, "is_own_program"):
        raise InputError("the reply calls a tool; give the request's `tools`, or no sample could")
    is_hedged = settings.get("hedge", "none") != "none"
    with traced(reply_id) as record, meter_for(budget).running():
        answer = checking.check(pipeline, belief, reply, hedged=is_hedged)
        answer = _without_later_steps(answer, reply, cut) if cut else answer
        record(answer := logged(answer, reply, pipeline.policy, reply_id, path), pipeline.policy)
    return _typed(answer, settings) if own is None else replace(answer, _typed=own)


def parts() -> dict[str, Any]:
    """Return the quantifiers, rules and other parts that are installed, as JSON types."""
    from prudent.judges.correctness import JUDGES  # the judges are slow to import

    described = {
        name: {
            "direction": (found := QUANTIFIERS[name]).direction,
            "range": [edge if math.isfinite(edge) else None for edge in found.range],
            "needs": found.needs,
            "cost": found.cost,
            "cheap": found.is_cheap,
        }
        for name in QUANTIFIERS.names()
    }
    named = {"rules": RULES, "utilities": UTILITIES, "parsers": PARSERS, "formats": FORMATS}
    others = {kind: registry.names() for kind, registry in named.items()}  # type: ignore[attr-defined]
    others |= {"judges": [*JUDGES], "rule_settings": {n: RULES[n].reads for n in RULES.names()}}
    return {"quantifiers": described, "default": DEFAULT_QUANTIFIER, **others}


def _answer_rows(
    task: str, given: Any, settings: dict[str, Any], *shared: Any
) -> Answer | list[Answer]:
    beliefs, budget = with_tools(rows_for(given, settings), settings), taken_for(Budget, settings)
    pipeline, keeps = pipeline_for(task, settings, *shared), task == "hedge"
    if not isinstance(given, Belief):
        answers = answer_all(pipeline, beliefs, budget, keep_responses=keeps)
        return Results(_typed(answer, settings) for answer in answers)
    with meter_for(budget).running():
        return _typed(pipeline.answer(beliefs, keep_responses=keeps)[0], settings)


def _for_objects(pipeline: Pipeline, kind: type) -> Pipeline:
    """Return the pipeline whose samples come in the form of the user's Pydantic class."""
    policy = pipeline.policy
    if pipeline.model is None or (policy.calibration and not certifies_replies(policy)):
        return pipeline
    if not hasattr(pipeline.model, "is_own_program"):
        return pipeline.changed(response_format=policy.sampling.response_format or kind)
    if policy.calibration:
        return pipeline
    # A program that returns such objects could not say whether a reply is true or false.
    kept = [name for name in policy.signals if name != REVIEW or policy.scoring.judge_model]
    return pipeline.changed(signals=kept)


def _typed(answer: Answer, settings: Mapping[str, Any]) -> Answer:
    """Give the answer's `value` the Pydantic class that was asked for, if one was."""
    wanted = settings.get("response_format")
    return replace(answer, _typed=wanted) if isinstance(wanted, type) else answer


def _without_later_steps(answer: Answer, reply: Sample, steps: list[str]) -> Answer:
    left_out = f"the steps after or beside the model ({', '.join(steps)}) were not run again"
    samples = answer.belief.samples
    if samples and not reply.tool_calls and all(sample.tool_calls for sample in samples):
        raise InputError(
            f"{left_out}, and the model itself replies with a tool call; give that message as the "
            "reply, in place of the chain's result"
        )
    note = f"{left_out}, so the reply was compared with the model's own words"
    return replace(answer, notes=(*answer.notes, note))
