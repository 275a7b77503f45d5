"""Turning the flags of `serve` into its models and its way of working."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from prudent.api.arguments import FileName, pipeline_for
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import taken
from prudent.core.settings.server import ServerSettings
from prudent.policy.lengths import without_default_instruction
from prudent.policy.pipeline import Pipeline
from prudent.policy.policy import Policy, certifies_replies

# Each of these changes the request or the reply, so naming one asks Prudent to write the answer.
_ASK_TO_CHOOSE = {
    *("hedge", "scale", "drop_below", "rule", "utility", "template", "stop", "chat"),
    *("response_format", "thinking", "reasoning_effort", "extra_body"),
}


def served_models(
    serving: ServerSettings,
    policy: FileName | None = None,
    model: str | None = None,
    device: str | None = None,
    fallback_model: str | None = None,
    **settings: Any,
) -> tuple[Callable[[], Pipeline], ModelSpec | None, bool]:
    """Return what reads the pipeline afresh, the fallback model, and whether to pass through."""
    named = {name for name, value in settings.items() if (name, value) != ("template", "{prompt}")}
    checks_replies = policy is None or certifies_replies(Policy.load(policy))
    passes_through = "base_url" in named and checks_replies and not named & _ASK_TO_CHOOSE
    if policy is None and "scale" not in named:
        settings.setdefault("hedge", "none")
    # A caller waits, so an upstream gets fewer retries than in a batch.
    upstream = {"concurrency": serving.active, "retries": 2, "timeout": serving.deadline}
    patience = {name: settings.get(name, usual) for name, usual in upstream.items()}
    fallback, endpoint = None, taken(ModelSpec, settings, "fallback_")
    if fallback_model is not None:
        endpoint |= patience if "base_url" in endpoint else {}
        fallback = ModelSpec(name=fallback_model, device=device, **endpoint)
    elif endpoint:
        raise InputError("a fallback needs `fallback_model`")
    settings |= patience if "base_url" in settings else {}
    if "then_base_url" in settings:
        settings |= {f"then_{name}": value for name, value in patience.items()}

    def source() -> Pipeline:
        task = "check" if passes_through else "answer"
        pipeline = pipeline_for(task, settings, policy, model, device).with_model()
        if policy is not None and certifies_replies(pipeline.policy) != checks_replies:
            raise InputError("the policy is now of another kind, so start the server again")
        if "template" in settings:
            return pipeline
        return replace(pipeline, policy=without_default_instruction(pipeline.policy))

    return source, fallback, passes_through
