"""`prudent serve`."""

from functools import partial
from importlib.util import find_spec
from typing import Any

from prudent.cli import flags, messages
from prudent.cli.command import Flag, command
from prudent.cli.command import flags as declared
from prudent.core.errors import MissingExtraError
from prudent.core.identity import ModelSpec
from prudent.core.settings.base import Setting, taken_for
from prudent.core.settings.server import ServerSettings


@command(
    declared("Serving", ServerSettings),
    [
        Flag(
            "Fallback",
            "fallback_model",
            Setting(None, "The model that answers the requests on which the policy abstains."),
        )
    ],
    declared("Fallback", ModelSpec, "base_url", "api_key_env", prefix="fallback_"),
    flags.ANSWERING,
    flags.THEN,
    common="model base_url threshold policy n hedge host port shadow fallback_model",
)
def serve(**settings: Any) -> None:
    """Add a confidence to replies, behind OpenAI's API.

    Example: prudent serve -m llama --base-url http://localhost:8080/v1 --threshold 0.6
    """
    from prudent.api.serving import served_models

    serving = taken_for(ServerSettings, settings)
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the server", "serve")
    from prudent.server import listening
    from prudent.server.service import Service

    source, fallback, passes = served_models(serving, **settings)

    def started(url: str) -> None:
        replies = "passing the upstream's replies through" if passes else "choosing among samples"
        messages.say(f"serving on {url}; {replies}; the API is at {url}/v1")

    service = partial(Service, source, serving, fallback, passes_through=passes)
    listening.serve(service, serving, started)
