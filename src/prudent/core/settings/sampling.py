"""The settings that say how samples are drawn. Knows no model."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting, settings_of

MAX_SAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class Sampling(Settings):
    """How to draw a belief. The default is ancestral: the model's own distribution, uncut.

    Temperature applies first, then `top_k`, `top_p` and `epsilon`, each to what the last left.
    """

    n: int = setting(
        10,
        "Samples a prompt; of saved ones the first N, and of plain text N lines each.",
        low=1,
        high=MAX_SAMPLES,
        called="n (samples a prompt)",
        metavar="N",
        certifies=False,
    )
    max_tokens: int = setting(64, "The most tokens in a sample, with its end.", low=1, high=10**6)
    temperature: float = setting(1.0, "1 is the model's own distribution.", low=0, high=1000)
    top_k: int | None = setting(None, "Keep the k likeliest tokens.", low=1)
    top_p: float | None = setting(None, "Keep the likeliest that hold this mass.", low=0, high=1)
    epsilon: float | None = setting(None, "Keep tokens at least this likely.", low=0, high=1)
    beam: bool = setting(False, "Search for the n best responses, in place of sampling.")
    length_penalty: float = setting(0.0, "Beams rank by logprob / length ** this.", low=0, high=10)
    stop: tuple[str, ...] = setting((), "A sample ends before the first of these strings.")
    seed: int = setting(0, "The same seed gives the same samples.", certifies=False)
    template: str | None = setting(None, "Wraps the prompt: {prompt} and {context} are filled in.")
    chat: bool = setting(True, "Use the model's chat template, if it has one.")
    response_format: str | None = setting(None, "For an endpoint: OpenAI's field, as JSON text.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.response_format is not None:
            try:
                json.loads(self.response_format)
            except json.JSONDecodeError:
                checks.refuse("response_format", "JSON", self.response_format)
        if self.top_p == 0:
            checks.refuse("`top_p`", "above 0", self.top_p)
        if "" in self.stop:
            raise InputError("a stop string is empty; it would end every sample at once")
        if self.template is not None and "{prompt}" not in self.template:
            raise InputError("the template has no {prompt}, so the model would never see one")
        if self.beam and self.reshapes:
            raise InputError("beam search takes no temperature, top_k, top_p or epsilon")
        if self.length_penalty and not self.beam:
            raise InputError("`length_penalty` applies to beam search only")

    @property
    def reshapes(self) -> bool:
        """Whether tokens come from another distribution than the model's own."""
        return (self.temperature, self.top_k, self.top_p, self.epsilon) != (1, None, None, None)

    @property
    def is_random(self) -> bool:
        """False for searches, whose outputs say nothing about how much the model wavers."""
        return not self.beam and self.temperature > 0 and self.top_k != 1

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed. An unknown name is an error."""
        return replace(
            self, **checks.fields_among("sampling setting", changes, settings_of(Sampling))
        )
