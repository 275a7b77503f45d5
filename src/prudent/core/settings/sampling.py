"""The settings that say how samples are drawn. Knows no model."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError

MAX_SAMPLES = 100_000


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How to draw a belief. The default is ancestral: the model's own distribution, uncut.

    Temperature applies first, then `top_k`, `top_p` and `epsilon`, each to what the last left.

    Attributes:
        n: Samples a prompt; with `beam`, also the beam's width.
        max_tokens: The most tokens in a sample, the end token included.
        temperature: 0 is greedy decoding.
        top_k: Keep the k likeliest tokens.
        top_p: Keep the fewest likeliest tokens that hold this much mass (nucleus sampling).
        epsilon: Keep tokens at least this likely, and always the likeliest.
        beam: Search for the `n` best responses instead of sampling.
        length_penalty: Beam search ranks by log-probability / length ** this. 0 seeks the mode.
        stop: A sample ends before the first of these strings.
        seed: With the prompt and a sample's position, fixes that sample.
        template: Wraps the prompt; `{prompt}` and `{context}` are filled in.
        chat: Use the model's chat template, if it has one.
        response_format: For an endpoint: OpenAI's field of that name, as JSON text.
    """

    n: int = 10
    max_tokens: int = 64
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float | None = None
    epsilon: float | None = None
    beam: bool = False
    length_penalty: float = 0.0
    stop: tuple[str, ...] = ()
    seed: int = 0
    template: str | None = None
    chat: bool = True
    response_format: str | None = None

    def __post_init__(self) -> None:
        checked = {
            "n": checks.whole("n (samples a prompt)", self.n, 1, MAX_SAMPLES),
            "max_tokens": checks.whole("max_tokens", self.max_tokens, 1, 1_000_000),
            "temperature": checks.number("temperature", self.temperature, 0, 1000),
            "beam": checks.flag("beam", self.beam),
            "length_penalty": checks.number("length_penalty", self.length_penalty, 0, 10),
            "stop": checks.texts("stop", self.stop),
            "seed": checks.whole("seed", self.seed, 0),
            "chat": checks.flag("chat", self.chat),
        }
        if self.top_k is not None:
            checked["top_k"] = checks.whole("top_k", self.top_k, 1)
        for name in ("top_p", "epsilon"):
            if (value := getattr(self, name)) is not None:
                checked[name] = checks.number(name, value, 0, 1)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_together()

    def _check_together(self) -> None:
        if self.response_format is not None:
            try:
                json.loads(checks.text("response_format", self.response_format))
            except json.JSONDecodeError:
                checks.refuse("response_format", "JSON", self.response_format)
        if self.top_p == 0:
            checks.refuse("top_p", "above 0", self.top_p)
        if "" in self.stop:
            raise InputError("a stop string is empty; it would end every sample at once")
        if self.template is not None and "{prompt}" not in checks.text("template", self.template):
            raise InputError("the template has no {prompt}, so the model would never see one")
        if self.beam and self.reshapes:
            raise InputError("beam search takes no temperature, top_k, top_p or epsilon")
        if self.length_penalty and not self.beam:
            raise InputError("length_penalty applies to beam search only")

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
        return replace(self, **checks.fields_among("sampling setting", changes, SETTINGS))


SETTINGS = tuple(field.name for field in fields(Sampling))
