"""The settings that say how samples are drawn."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting, settings_of

MAX_SAMPLES = 100_000
THINKING_TOKENS = 4096
UNLIMITED = 10**6
"""The highest `max_tokens`. An endpoint is then sent no limit at all."""

THINKING_SETTINGS = ("thinking", "reasoning_effort", "thinking_tokens", "extra_body")
_SPECIAL = (*THINKING_SETTINGS, "source_language", "target_language", "search")
_HAVE_SETTINGS = {
    *("model", "messages", "prompt", "n", "stream", "max_tokens", "max_completion_tokens"),
    *("temperature", "top_p", "top_k", "seed", "stop", "response_format", "tools", "tool_choice"),
}


@dataclass(frozen=True, kw_only=True)
class Sampling(Settings):
    """How to draw a belief. The default is ancestral: the model's own distribution, uncut.

    Temperature applies first, then `top_k`, `top_p` and `epsilon`, each to what the last left.
    """

    n: int = setting(
        10,
        "The number of samples for each prompt. Of saved samples the first N are used, and plain "
        "text has N lines for each prompt.",
        low=1,
        high=MAX_SAMPLES,
        called="n (samples a prompt)",
        metavar="N",
        certifies=False,
    )
    max_tokens: int = setting(
        64, "The most tokens in one sample, including its end token.", low=1, high=10**6
    )
    temperature: float = setting(
        1.0,
        "The sampling temperature. At 1, samples follow the model's own distribution.",
        low=0,
        high=1000,
    )
    top_k: int | None = setting(None, "Sample only from this many of the likeliest tokens.", low=1)
    top_p: float | None = setting(
        None,
        "Sample only from the likeliest tokens whose probabilities add up to this.",
        low=0,
        high=1,
    )
    epsilon: float | None = setting(
        None, "Sample only from tokens that have at least this probability.", low=0, high=1
    )
    beam: bool = setting(
        False, "Find the n likeliest responses by beam search, instead of sampling."
    )
    length_penalty: float = setting(
        0.0,
        "In beam search, divide a response's log-probability by its length to this power.",
        low=0,
        high=10,
    )
    search: int | None = setting(
        None,
        "Add the greedy response and the N best of a beam search to the candidates.",
        low=1,
        high=64,
        metavar="N",
    )
    stop: tuple[str, ...] = setting((), "End each sample just before this string.")
    seed: int = setting(
        0, "The random seed. The same seed gives the same samples.", certifies=False
    )
    template: str | None = setting(
        None, "A text to wrap each prompt in, where {prompt} and {context} are filled in."
    )
    chat: bool = setting(True, "Use the model's chat template, if it has one.")
    response_format: str | None = setting(
        None, "OpenAI's response_format as JSON text, which is sent to an endpoint."
    )
    thinking: bool | None = setting(
        None, "Switch a reasoning model's thinking on or off. By default the model decides."
    )
    reasoning_effort: str | None = setting(
        None, "How hard a reasoning model thinks, such as none, low or high.", metavar="LEVEL"
    )
    thinking_tokens: int | None = setting(
        None,
        "The tokens that a reasoning model may think for, besides those of its answer. By default "
        "it has 4,096.",
        high=10**6,
    )
    extra_body: str | None = setting(
        None,
        "More fields for each request to an endpoint. A field set to null is left out.",
        metavar="JSON",
    )
    source_language: str | None = setting(
        None,
        "The source language's code, for M2M100, mBART and the non-commercial NLLB.",
        metavar="CODE",
    )
    target_language: str | None = setting(
        None,
        "The target language's code, such as deu_Latn, for M2M100, mBART and NLLB.",
        metavar="CODE",
    )

    def __post_init__(self) -> None:
        for name in ("response_format", "extra_body"):
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = _json_text(name, value)
        super().__post_init__()
        if self.extra_body is not None:
            _check_extra_body(json.loads(self.extra_body))
        if self.thinking is not None and self.reasoning_effort is not None:
            raise InputError("`reasoning_effort` says whether to think; leave out `thinking`")
        if self.top_p == 0:
            checks.refuse("`top_p`", "above 0", self.top_p)
        if "" in self.stop:
            raise InputError("a stop string is empty; it would end every sample at once")
        if self.template is not None and "{prompt}" not in self.template:
            raise InputError("the template has no {prompt}, so the model would never see one")
        if self.beam and self.reshapes:
            raise InputError("beam search takes no temperature, top_k, top_p or epsilon")
        if self.search and not self.is_random:
            raise InputError("`search` adds candidates to samples; leave out `beam` and `greedy`")
        if self.length_penalty and not self.beam:
            raise InputError("`length_penalty` applies to beam search only")

    @property
    def reshapes(self) -> bool:
        """Whether tokens come from another distribution than the model's own."""
        return (self.temperature, self.top_k, self.top_p, self.epsilon) != (1, None, None, None)

    @property
    def is_random(self) -> bool:
        """Whether samples are random. A search's outputs say nothing about the model's doubt."""
        return not self.beam and self.temperature > 0 and self.top_k != 1

    @property
    def thinks(self) -> bool | None:
        """Whether the model is told to think, or None if that is left to the model."""
        return self.thinking if self.reasoning_effort is None else self.reasoning_effort != "none"

    @property
    def room_to_think(self) -> int:
        """The tokens that a model may spend on thinking."""
        return THINKING_TOKENS if self.thinking_tokens is None else self.thinking_tokens

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as they are stored, leaving out rare ones that are not set."""
        return {n: v for n, v in vars(self).items() if v is not None or n not in _SPECIAL}

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some settings changed. An unknown name is an error."""
        return replace(
            self, **checks.fields_among("sampling setting", changes, settings_of(Sampling))
        )


def _json_text(name: str, value: Any) -> str:
    """Return the JSON text of a setting that was given as text, a dict or a pydantic class."""
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        schema = {"name": value.__name__, "schema": value.model_json_schema()}
        value = {"type": "json_schema", "json_schema": schema}
    try:
        text = value if isinstance(value, str) else json.dumps(value)
        json.loads(text)
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"`{name}` must be JSON") from None  # it may hold a key, so is not shown
    return text


def _check_extra_body(fields: object) -> None:
    if not isinstance(fields, dict):
        raise InputError("`extra_body` must be a JSON object")
    for name, value in fields.items():
        if re.search(r"api.?key|secret|password|authorization", name, re.I):
            raise InputError("`extra_body` is stored with the samples, so it must hold no key")
        if name in _HAVE_SETTINGS and (value is not None or name in ("model", "messages")):
            raise InputError(f"Prudent sets {name} itself, so `extra_body` cannot")
