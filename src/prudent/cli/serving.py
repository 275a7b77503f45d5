"""`prudent serve`."""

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
    [Flag("Fallback", "fallback_model", Setting(None, "Answers what the policy will not."))],
    declared("Fallback", ModelSpec, "base_url", "api_key_env", prefix="fallback_"),
    flags.ANSWERING,
)
def serve(**settings: Any) -> None:
    """Run a policy behind OpenAI's API, with a page to try.

    Example: prudent serve --policy policy.json --port 8000
    """
    from prudent.api.serving import served_models

    serving = taken_for(ServerSettings, settings)
    if not all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client"))):
        raise MissingExtraError("the server", "serve")
    from prudent.server import listening

    source, fallback = served_models(serving, **settings)
    said = "serving on {0}; the API is at {0}/v1"
    listening.serve(source, serving, fallback, lambda url: messages.say(said.format(url)))
