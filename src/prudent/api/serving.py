"""What a server runs."""

from collections.abc import Callable
from typing import Any

from prudent.api.arguments import FileName, pipeline_for
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import taken
from prudent.core.settings.server import ServerSettings
from prudent.policy.pipeline import Pipeline


def served_models(
    serving: ServerSettings,
    policy: FileName | None = None,
    model: str | None = None,
    device: str | None = None,
    fallback_model: str | None = None,
    **settings: Any,
) -> tuple[Callable[[], Pipeline], ModelSpec | None]:
    """What reads the policy afresh and gives its pipeline; and the fallback, if there is one."""
    # A caller waits, so an upstream gets fewer retries than in a batch.
    upstream = {"concurrency": serving.active, "retries": 2}
    patience = {name: settings.get(name, usual) for name, usual in upstream.items()}
    fallback, endpoint = None, taken(ModelSpec, settings, "fallback_")
    if fallback_model is not None:
        endpoint |= patience if "base_url" in endpoint else {}
        fallback = ModelSpec(name=fallback_model, device=device, **endpoint)
    elif endpoint:
        raise InputError("a fallback needs `fallback_model`")
    settings |= patience if "base_url" in settings else {}
    return lambda: pipeline_for("answer", settings, policy, model, device).with_model(), fallback
