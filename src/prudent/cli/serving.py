"""`prudent serve`."""

from dataclasses import dataclass, replace

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, flag, given


@dataclass(frozen=True)
class ListeningFlags:
    """Listening"""

    host: str | None = flag("127.0.0.1. Any but loopback needs a key in PRUDENT_API_KEY.")
    port: int | None = flag("8000; 0 takes a free one.")
    no_auth: bool | None = flag("Listen beyond loopback with no key.")
    allow_host: tuple[str, ...] | None = flag("A name it goes by; repeatable.", metavar="NAME")
    allow_origin: tuple[str, ...] | None = flag(
        "A site that may call it; repeatable.", metavar="URL"
    )
    log_prompts: bool | None = flag("Print each prompt and its answer.")


@dataclass(frozen=True)
class RolloutFlags:
    """Rolling out"""

    shadow: bool | None = flag("Never hedge or abstain; only say so in the field prudent.")
    strict: bool | None = flag("Refuse a request that would void the certificate.")
    metric: str | None = flag("For scoring translations; by default the built-in one.")


@dataclass(frozen=True)
class FallbackFlags:
    """Rolling out"""

    fallback_model: str | None = flag("Answers what the policy will not.", metavar="MODEL")
    fallback_base_url: str | None = flag("Its endpoint, if it is not local.", metavar="URL")
    fallback_api_key_env: str | None = flag("The variable with that one's key.", metavar="NAME")


@dataclass(frozen=True)
class LimitFlags:
    """Limits"""

    deadline: float | None = flag("For a request, its wait included (120).", metavar="SECONDS")
    active: int | None = flag("Requests worked on at once (16).")
    queue: int | None = flag("Requests that may wait; more get 429 (64).")
    body_limit: int | None = flag("Of a request (1,000,000).", metavar="BYTES")
    sample_limit: int | None = flag("Samples in a request (128).")
    token_limit: int | None = flag("The highest max_tokens (4096).")


@click.command(cls=GroupedCommand)
def serve(
    listening: ListeningFlags,
    rollout: RolloutFlags,
    falling_back: FallbackFlags,
    limits: LimitFlags,
    answering: flags.AnsweringFlags,
) -> None:
    """Run a policy behind OpenAI's API, with a page to try.

    Example: prudent serve --policy policy.json --port 8000
    """
    from importlib.util import find_spec

    from prudent.cli import settings
    from prudent.core.errors import InputError, MissingExtraError
    from prudent.core.settings.server import ServerSettings
    from prudent.models.loading import ModelSpec
    from prudent.policy.policy import Policy, own_model

    serving, device = ServerSettings(**given(listening, rollout, limits)), answering.common.device
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the server", "serve")
    from prudent.server.listening import bound, listen
    from prudent.server.service import Service

    def for_serving(model: ModelSpec) -> ModelSpec:
        """A caller waits, so an upstream gets fewer retries than in a batch."""
        usual = {"concurrency": serving.active, "retries": 2} if model.base_url else {}
        return replace(model, **{k: v for k, v in usual.items() if k not in given(answering.model)})  # type: ignore[arg-type]

    def source() -> tuple[Policy, ModelSpec]:
        run = settings.answering_from(answering)
        return run["policy"], for_serving(run["model"] or own_model(run["policy"], device))

    fallback = None
    if other := {name.removeprefix("fallback_"): v for name, v in given(falling_back).items()}:
        if "model" not in other:
            raise InputError("a fallback needs --fallback-model")
        fallback = for_serving(ModelSpec(name=other.pop("model"), device=device, **other))
    with bound(serving) as listener:
        service = Service(source, serving, fallback, device)
        listen(
            service, listener, lambda url: messages.say(f"serving on {url}; the API is at {url}/v1")
        )
