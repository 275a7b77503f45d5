"""Turning the arguments that the verbs share into a pipeline, and into the rows that it runs on.

A function that takes `settings` removes those that it uses, so that the rest can be checked.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from prudent.beliefs.belief import Belief, Origin
from prudent.beliefs.messages import TOOL_FIELDS, tool_fields
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.notes import warn_once
from prudent.core.scope import current_scope
from prudent.core.segment import language_pair
from prudent.core.settings.base import taken
from prudent.core.settings.defaults import (
    CLAIM_DEFAULTS,
    DEFAULT_MODEL,
    TASK_DEFAULTS,
    TRANSLATION_CHOICE,
    TRANSLATION_DEFAULTS,
    WITHOUT_BLEU,
)
from prudent.core.settings.files import Input
from prudent.formats.documents import require_writable
from prudent.formats.files import beliefs_from, beliefs_in
from prudent.models.loading import ModelSource, own_model, searches
from prudent.models.protocol import LanguageModel, require_prompt
from prudent.policy.cascade import second_policy, stage_of
from prudent.policy.check import sample_limit
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy, default_policy, model_of
from prudent.quantifiers.selection import require_known
from prudent.rules.registry import RULE_SETTINGS, RULES, reads, why_unread
from prudent.rules.utilities import options_of

FileName: TypeAlias = str | os.PathLike[str]
ModelLike: TypeAlias = LanguageModel | FileName | Any
"""Also None, a client, a LangChain model or a function."""
PolicyLike: TypeAlias = Policy | FileName | None


def pipeline_for(
    task: str,
    settings: Mapping[str, Any],
    policy: PolicyLike = None,
    model: ModelLike = None,
    device: str | None = None,
    origin: Origin | None = None,
    replied_as: str | None = None,
) -> Pipeline:
    """Return the pipeline for a policy, or for the task's default one, with these settings.

    Given an `origin`, the defaults are the model and the sampling that drew it.
    """
    changes = dict(settings)
    options = taken(ModelSpec, changes)
    model = model_from(model, changes.pop("model_name", None), options, replied_as)
    if not isinstance(judge := changes.get("judge_model"), str | os.PathLike | ModelSpec | None):
        changes["judge_model"] = own_model(judge)
    then, then_model = changes.pop("then", None), changes.pop("then_model", None)
    then_options = taken(ModelSpec, changes, "then_")
    start = loaded_policy(policy)
    if start is None:
        start = Policy(sampling=origin.sampling) if origin else default_policy(task)
        start = start.replace(**CLAIM_DEFAULTS) if changes.get("claims") else start
        start = start.replace(**_translation_choice(start, changes))
    elif not isinstance(start, Policy):
        checks.refuse("policy", "a Policy, such as Policy.load(path)", policy)
    if hasattr(model, "is_own_program"):
        start = start.replace(template=None) if policy is None and origin is None else start
        if "max_tokens" in changes:
            current_scope().unused("a function or a LangChain model keeps its own `max_tokens`")
    if task == "check" and changes.get("n") == 0:
        if "signals" in changes:
            start = start.replace(signals=changes.pop("signals"))
        changes |= sample_limit(start, changes.pop("n"))
    first_n = changes.get("n", None if policy is None else start.sampling.n)
    if task == "quantify":  # which draws nothing
        changes.pop("n", None)
    if changes.pop("greedy", False):
        if "temperature" in changes:
            raise InputError("`greedy` is temperature 0; give one or the other")
        changes = {"n": 1, "temperature": 0} | changes
    if endpoint := taken(ModelSpec, changes, "judge_"):
        name = changes.get("judge_model", start.scoring.judge_model)
        if not isinstance(name, str) or "base_url" not in endpoint:
            raise InputError("a judge at an endpoint needs `judge_model` and `judge_base_url`")
        changes["judge_model"] = ModelSpec(name=name, **endpoint)
    running = start.replace(**changes)
    for name in changes:
        if name in RULE_SETTINGS and not reads(running.rule, name):
            current_scope().unused(why_unread(running.rule, name))
    if "vote_threshold" in changes and not running.early_stop:
        current_scope().unused("`vote_threshold` applies to `early_stop`")
    source = _model(model, options, origin.id if origin else model_of(running), device)
    second = _second_stage(running, then, then_model, then_options, device)
    return Pipeline(running, source, device=device, first_n=first_n, then=second)


def pipeline_for_deciding(settings: dict[str, Any], device: str | None) -> Pipeline:
    """Return the pipeline for `decide`, and warn of each setting that its rule does not read."""
    pipeline = pipeline_for("decide", settings, device=device)
    policy = pipeline.policy
    read = {"rule", "choosing", "n", "seed", "extract", "precision", *RULE_SETTINGS}
    read |= {*RULES[policy.rule].reads}
    read |= options_of(policy.utility, policy.choosing.coarse)
    read |= {"judge_base_url", "judge_api_key_env"} if "judge_model" in read else set()
    for name in settings:
        if name not in read:
            warn_once(f"deciding by {policy.rule} does not read `{name}`")
    return replace(pipeline, policy=policy.replace(early_stop=False))


def loaded_policy(policy: PolicyLike) -> Policy | None:
    return Policy.load(policy) if isinstance(policy, str | os.PathLike) else policy


def writable_path(output: FileName | None, *inputs: Any, ours: bytes | None) -> Path | None:
    """Return `output` as a path, after checking that writing to it would lose nothing."""
    path = None if output is None else Path(output)
    require_writable(path, *inputs, ours=ours)
    return path


def model_from(
    given: ModelLike, name: str | None, options: dict[str, Any], replied_as: str | None = None
) -> ModelLike:
    """Return a model's name as it is, or wrap an object as a model, which uses up `options`."""
    if isinstance(given, str | os.PathLike | None):
        if name is not None:
            raise InputError("`model_name` goes with a client, and the model is not one")
        return given
    model = own_model(given, name, dict(options), replied_as)
    options.clear()
    return model


def for_translation(settings: dict[str, Any], model: ModelSource | None) -> dict[str, Any]:
    """Return the settings with those that suit translations, if `lp` is among them.

    Any way of sampling that the user chose stays as it is.
    """
    chosen = {name: value for name, value in settings.items() if name != "lp"}
    if (lp := settings.get("lp")) is None:
        return chosen
    checks.text("`lp`", lp)
    if not searches(model):
        warn_once("`lp` sets an epsilon and a beam search, which this model lacks, so it is unused")
        return chosen
    if chosen.keys() & {"beam", "greedy", "temperature", "top_k", "top_p"}:
        warn_once("`lp` has no effect here: it only picks sampling settings, and you gave your own")
        return chosen
    return TRANSLATION_DEFAULTS | chosen


def question_for(
    prompt: Any,
    context: Any,
    metadata: Mapping[str, Any] | None,
    settings: dict[str, Any],
    *,
    may_draw: bool = True,
) -> Belief:
    """Return the belief to draw for a prompt, with any tools that `settings` offers."""
    if not isinstance(metadata, Mapping | None):
        checks.refuse("`metadata`", 'a mapping, such as {"topic": "billing"}', metadata)
    tools = tool_fields(*(settings.pop(name, None) for name in TOOL_FIELDS))
    belief = Belief(prompt, context=context, extra={**(metadata or {}), **tools})
    if may_draw or not belief.context:
        require_prompt(belief)
    return belief


def with_tools(beliefs: list[Belief], settings: dict[str, Any]) -> list[Belief]:
    """Return the beliefs, each with any tools that `settings` offers."""
    tools = tool_fields(*(settings.pop(name, None) for name in TOOL_FIELDS))
    return [replace(b, extra={**b.extra, **tools}) for b in beliefs] if tools else beliefs


def input_for(path: FileName, settings: dict[str, Any], lines_are: Any = None) -> Input:
    """Return how to read a file. Lines of plain text are prompts, unless there is a source."""
    own = taken(Input, settings)
    if (response := settings.pop("response", None)) is not None:
        own["columns"] = {**own.get("columns", {}), "response": response}
    lines_are = lines_are or ("samples" if "source" in own else "prompts")
    n = settings.get("n") or None  # only `check` takes 0, and the policy refuses it elsewhere
    return Input(path=os.fspath(path), lines_are=lines_are, n=n, **own)


def beliefs_for(given: object, settings: dict[str, Any], lines_are: Any = None) -> list[Belief]:
    """Return the beliefs in a file, a frame or a list."""
    if isinstance(given, str | os.PathLike):
        return list(beliefs_in(input_for(given, settings, lines_are)))
    return rows_for(given, settings)


def rows_for(given: object, settings: dict[str, Any]) -> list[Belief]:
    """Return the beliefs in a frame or a list."""
    columns = dict(settings.pop("columns", None) or {})
    if (response := settings.pop("response", None)) not in (None, "response"):
        columns["response"] = response
    return beliefs_from(given, columns)


def names_for(task: str, quantifiers: str | Sequence[str]) -> tuple[str, ...]:
    names = checks.texts(
        "quantifiers", [quantifiers] if isinstance(quantifiers, str) else quantifiers
    )
    require_known(names)
    return names or tuple(TASK_DEFAULTS[task]["quantifiers"])


def _translation_choice(usual: Policy, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the utility that suits `lp`, where plain MBR would otherwise use chrF."""
    is_usual = (changes.get("rule", usual.rule), usual.utility) == ("mbr", "chrf")
    is_open = is_usual and "utility" not in changes
    if not (is_open and isinstance(lp := changes.get("lp"), str)):
        return {}
    target = (language_pair(lp) or "").partition("-")[2]
    return TRANSLATION_CHOICE if target and target not in WITHOUT_BLEU else {}


def _second_stage(
    policy: Policy, saved: object, model: ModelLike, options: dict[str, Any], device: str | None
) -> ModelSource | list[Belief] | None:
    if saved is None and model is None and not options:
        return None
    if (stage := stage_of(policy)) is None:
        raise InputError("`then` and its kin apply to a `policy` from `prudent calibrate --then`")
    if saved is None:
        return _model(model, options, model_of(second_policy(policy, stage)), device)
    if model is not None or options:
        raise InputError("the second stage has saved beliefs or a model; give only one")
    return beliefs_for(saved, {}, "samples")


def _model(
    given: ModelLike, options: dict[str, Any], known: ModelId | None, device: str | None
) -> ModelSource | None:
    """Return the model that the arguments name, or None if they name none.

    A `known` model is loaded as it was before, apart from the options.
    """
    if not isinstance(given, str | os.PathLike | None):
        return own_model(given, None, options)
    name = os.fspath(given) if given is not None else known.name if known else None
    if "base_url" in options and name is None:
        raise InputError("`base_url` needs `model`, the endpoint's name for it")
    if given is None and not options:
        return None
    if (
        known
        and name == known.name
        and "base_url" not in options
        and not (given and known.endpoint)
    ):
        return replace(ModelSpec.of(known, device=device), **options)
    return ModelSpec(name=DEFAULT_MODEL if name is None else name, device=device, **options)
