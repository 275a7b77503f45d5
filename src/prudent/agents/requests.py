"""What the frameworks' modules share when they hand one step of an agent to the gate."""

from collections.abc import Mapping
from typing import Any

from prudent.beliefs.completions import CALL_ITEMS, RESULT_ITEMS, messages_of
from prudent.models.protocol import SAMPLERS, without_samplers

_READABLE = ("message", *CALL_ITEMS, *RESULT_ITEMS)


def random_settings(settings: Mapping[str, Any], temperature: float) -> dict[str, Any]:
    """Return a model's settings, with None for each one that could make every sample the same.

    Some models take no temperature, so none is sent unless the agent or the gate sets one.
    """
    cleared = dict.fromkeys(settings.keys() & SAMPLERS)
    nested = {name: value for name, value in settings.items() if name.startswith("extra_")}
    inner = {n: without_samplers(v) for n, v in nested.items() if isinstance(v, Mapping)}
    is_set = settings.get("temperature") is not None or temperature != 1
    return {**settings, **cleared, **inner} | ({"temperature": temperature} if is_set else {})


def turns_in(request: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return a Responses request as a chat, without items such as a provider's own searches."""
    given = request.get("input")
    if isinstance(given, list):
        given = [item for item in given if "role" in item or item.get("type") in _READABLE]
    return messages_of({"instructions": request.get("instructions"), "input": given})
