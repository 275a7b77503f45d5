"""What Prudent needs from a language model, and drawing beliefs with one."""

import hashlib
import json
import re
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from prudent.beliefs.belief import Belief, Message, Origin, Prompt, PromptLike, Sample
from prudent.beliefs.messages import FullMessage, rewritten, tools_among
from prudent.beliefs.usage import tokens_in_text
from prudent.core.errors import InputError, ModelError, RowError
from prudent.core.identity import difference
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SLOT = re.compile(r"\{(prompt|context)\}")

LEAST_MASS = 0.01
"""With less probability than this among them, the reply begins with none of the options."""

SAMPLERS = frozenset(("temperature", "top_p", "top_k", "seed", "random_seed", "topP", "topK"))
"""The settings that can make every sample the same."""

# Where providers nest further settings. A schema or a tool may have a field named temperature.
_NESTED_ENDINGS = ("kwargs", "body", "config", "options", "params", "parameters", "fields")
_LONG_PROSE = 40  # tokens; sampled prose of this length hardly ever repeats word for word
_MANY_PROMPTS = 20


class Draw(NamedTuple):
    """A request to a `LanguageModel` for samples `start` to `start + count` of one prompt."""

    prompt: Prompt
    context: str | None
    start: int
    count: int  # type: ignore[assignment]  # hides tuple.count, which no caller wants

    @property
    def tools(self) -> Mapping[str, Any]:
        """The question's `tools`, `tool_choice` and `parallel_tool_calls`, in OpenAI's shape."""
        return {}

    @property
    def question(self) -> tuple[Prompt, str | None]:
        """The key under which the draw's requests and tokens are counted."""
        return self.prompt, self.context


class _ToolDraw(Draw):
    """A draw with tools. It is a subclass so that a `Draw` still unpacks into four values."""

    tools: Mapping[str, Any] = {}


def draw_for(belief: Belief, n: int) -> Draw:
    """Return the draw that brings a belief to `n` samples."""
    have = len(belief.samples)
    draw = Draw(require_prompt(belief), belief.context, have, n - have)
    if tools := tools_among(belief.extra, marked=True):
        draw = _ToolDraw(*draw)
        draw.tools = tools
    return draw


class LanguageModel(Protocol):
    """Anything that draws samples."""

    def origin(self, sampling: Sampling) -> Origin:
        """Return what to record about beliefs that are drawn with these settings."""
        ...

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        """Return the samples for each draw, in order."""
        ...


@runtime_checkable
class ScoringModel(LanguageModel, Protocol):
    """A model that can also say how likely it finds a given text."""

    def score(
        self,
        prompt: PromptLike,
        texts: Sequence[str],
        *,
        context: str | None = None,
        sampling: Sampling | None = None,
    ) -> list[Sample]:
        """Score each text as a finished response to `prompt`, with raw log-probabilities."""
        ...


@runtime_checkable
class WeighingModel(LanguageModel, Protocol):
    """A model that can say how likely a few replies are without drawing any."""

    def weigh_options(
        self, prompts: Sequence[str], options: Sequence[str], sampling: Sampling | None = None
    ) -> "NDArray[np.float64]":
        """Return the chance that each prompt's reply begins with each option: [prompts, options].

        A row is NaN where the model gave no probabilities.
        """
        ...


@runtime_checkable
class OpenModel(LanguageModel, Protocol):
    """A model whose hidden states can be read."""

    def hidden_states(self, belief: Belief) -> "NDArray[np.float64]":
        """Return the middle layer's state at the end of each sample: [samples, width]."""
        ...


class NotTakenError(InputError):
    """The model cannot take a part of this request, which `field` names."""

    def __init__(self, cause: str, field: str = "") -> None:
        super().__init__(cause)
        self.field = field


class NoRoomError(InputError):
    """The model's context leaves only `room` tokens for the response, if any."""

    def __init__(self, cause: str, room: int = 0) -> None:
        super().__init__(cause)
        self.room = room


class UnsupportedError(ModelError):
    """The model refuses a setting that applies to every row, which `field` names."""

    status = 400

    def __init__(self, cause: str, field: str = "") -> None:
        super().__init__(cause)
        self.field = field


class ShortDrawError(RowError):
    """A model gave up on some draw. `drawn` holds the samples that it did get for each."""

    def __init__(self, cause: str, drawn: list[list[Sample]], status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status  # of an endpoint's refusal
        self.drawn = drawn


class IncompleteError(RowError):
    """Some samples could not be drawn. `beliefs` holds all that were, ready to be topped up."""

    def __init__(self, cause: str, beliefs: list[Belief], status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.beliefs = beliefs


def draw_beliefs(
    model: LanguageModel, beliefs: Sequence[Belief], sampling: Sampling
) -> list[Belief]:
    """Bring each belief to `sampling.n` samples, drawing only those that it lacks."""
    draws = {}
    for place, belief in enumerate(beliefs):
        if have := len(belief.samples):
            require_extendable(belief, model.origin(sampling))
        if have < sampling.n:
            draws[place] = draw_for(belief, sampling.n)
    failure = status = None
    try:
        drawn = model.draw(list(draws.values()), sampling) if draws else []
    except ShortDrawError as error:
        drawn, failure, status = error.drawn, str(error), error.status
    origin = model.origin(sampling)  # asked now, as a server's quirks show only in its replies
    results = list(beliefs)
    for (place, draw), samples in zip(draws.items(), drawn, strict=True):
        if len(samples) != draw.count:
            failure = failure or f"{origin.model} gave {len(samples)} of {draw.count} samples"
        belief = beliefs[place]
        earlier = belief.origin.caveats if belief.origin and belief.samples else ()
        caveats = tuple(dict.fromkeys([*earlier, *origin.caveats]))
        belief = replace(belief, samples=(*belief.samples, *samples))
        doubt = getattr(model, "why_not_random", None) if sampling.is_random else None
        own = replace(origin, caveats=caveats, why_not_random=doubt and doubt(belief, sampling))
        results[place] = replace(belief, origin=own)
    if failure:
        raise IncompleteError(failure, results, status)
    results = [b if place in draws else b.first(sampling.n) for place, b in enumerate(results)]
    if sampling.search:
        searched = _with_searches(model, [results[place] for place in draws], sampling)
        for place, belief in zip(draws, searched, strict=True):
            results[place] = belief
    return results


def draw_likeliest(
    model: LanguageModel, beliefs: Sequence[Belief], sampling: Sampling
) -> list[Sample]:
    """Return one greedy reply for each belief's prompt."""
    drawn = draw_at_our_temperature(model, beliefs, sampling.replace(n=1, temperature=0))
    return [belief.samples[0] for belief in drawn]


def draw_at_our_temperature(
    model: LanguageModel, beliefs: Sequence[Belief], sampling: Sampling
) -> list[Belief]:
    """Draw at a temperature that Prudent chose, or with a warning at 1 if the model refuses it."""
    try:
        return draw_beliefs(model, beliefs, sampling)
    except UnsupportedError as error:
        if error.field != "temperature":
            raise
        warn_once(
            "the model takes no temperature, so a random sample is used in place of its greedy "
            "reply"
        )
        return draw_beliefs(model, beliefs, sampling.replace(temperature=1))


def require_prompt(belief: Belief) -> Prompt:
    if belief.prompt is None:
        raise InputError("there is no prompt to sample from")
    turns = [Message("user", belief.prompt)] if isinstance(belief.prompt, str) else belief.prompt
    if not any(turn.content.strip() or isinstance(turn, FullMessage) for turn in turns):
        raise InputError("the prompt is empty; give the model something to answer")
    return belief.prompt


def require_extendable(belief: Belief, origin: Origin) -> None:
    """Refuse to add samples to a belief that was drawn from another distribution."""
    if belief.origin is None:
        raise InputError(
            "this belief has samples that Prudent did not draw, so it cannot be extended; "
            "remove them to draw afresh"
        )
    if changed := difference(_identity(belief.origin), _identity(origin)):
        raise InputError(
            f"this belief was drawn with {changed}, so it cannot be extended; use the same "
            "settings, or remove its samples"
        )


def request_seed(*parts: object) -> int:
    """Hash JSON values into a 31-bit seed.

    Servers give choice i the seed plus i, so seeds that count up would repeat samples.
    """
    return int.from_bytes(hashlib.blake2b(json.dumps(parts).encode()).digest()[:4], "big") >> 1


def without_samplers(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings without any of `SAMPLERS`, also where those are nested."""
    kept = {
        n: without_samplers(v) if _nests(n, v) else v
        for n, v in settings.items()
        if n not in SAMPLERS
    }
    return kept | ({"do_sample": True} if "do_sample" in kept else {})


def is_fixed(settings: Mapping[str, Any]) -> bool:
    """Return whether these settings make a model greedy or give it one seed."""
    greedy = {"temperature": 0, "top_p": 0, "top_k": 1, "do_sample": False}
    return (
        any(settings.get(name) == value for name, value in greedy.items())
        or any(settings.get(name) is not None for name in ("seed", "random_seed"))
        or any(is_fixed(value) for name, value in settings.items() if _nests(name, value))
    )


def are_identical(samples: Sequence[Sample]) -> bool:
    """Return whether there are several samples and all say the same, in their thinking too."""
    said = {(s.text, s.thinking, *(call[:2] for call in s.tool_calls)) for s in samples}
    return len(samples) > 1 and len(said) == 1


class Variation:
    """A record of whether one model's samples have varied so far."""

    def __init__(self) -> None:
        self._has_varied = False
        self._unanimous: set[Hashable] = set()
        self._lock = threading.Lock()

    def observe(self, question: Hashable, samples: Sequence[Sample]) -> None:
        with self._lock:
            if not are_identical(samples):
                self._has_varied |= len(samples) > 1
            # A model that is sure of a tool call repeats it exactly, however often it is asked.
            elif len(self._unanimous) < _MANY_PROMPTS and not samples[0].tool_calls:
                self._unanimous.add(hash(question))

    def why_fixed(self, belief: Belief) -> str | None:
        """Return any evidence that the belief's identical samples are not random."""
        if not self._has_varied and len(self._unanimous) >= _MANY_PROMPTS:
            return f"has never varied on any of {_MANY_PROMPTS} or more prompts"
        text = belief.samples[0].text.strip()
        is_prose = not text.startswith(("{", "[", "<", "```")) and not belief.samples[0].tool_calls
        if is_prose and tokens_in_text(text) >= _LONG_PROSE:
            return "repeated a long text word for word"
        return None


def compose(prompt: Prompt, context: str | None, template: str | None) -> tuple[Message, ...]:
    """Return the chat that the model sees, with context and template in the user's last turn."""
    turns = [Message("user", prompt)] if isinstance(prompt, str) else list(prompt)
    if context or template:
        asked = [place for place, turn in enumerate(turns) if turn.role == "user"]
        if not asked:
            raise InputError("the chat has no user message to take the context or template")
        turns[asked[-1]] = rewritten(turns[asked[-1]], lambda text: _fill(text, context, template))
    return tuple(turns)


def _fill(prompt: str, context: str | None, template: str | None) -> str:
    template = template or "{prompt}"
    if context and "{context}" not in template:
        template = "{context}\n\n" + template
    values = {"prompt": prompt, "context": context or ""}
    # One pass, so that braces in the user's text are never taken for slots.
    return _SLOT.sub(lambda slot: values[slot[1]], template)


def _with_searches(
    model: LanguageModel, beliefs: Sequence[Belief], sampling: Sampling
) -> list[Belief]:
    """Add the outputs of greedy and beam search, and then the samples, to the candidates."""
    bare = [replace(belief, samples=(), origin=None) for belief in beliefs]
    plain = sampling.replace(search=None, temperature=1, top_k=None, top_p=None, epsilon=None)
    searches = [plain.replace(n=1, temperature=0), plain.replace(n=sampling.search, beam=True)]
    found = [draw_beliefs(model, bare, how) for how in searches[: sampling.search]]
    return [
        replace(
            belief,
            candidates=tuple(
                dict.fromkeys(chain(belief.candidates or (), *(b.texts for b in own), belief.texts))
            ),
        )
        for belief, *own in zip(beliefs, *found, strict=True)
    ]


def _identity(origin: Origin) -> dict[str, object]:
    settings = vars(origin.sampling) | {"n": origin.sampling.n if origin.sampling.beam else None}
    return origin.id.to_dict() | settings


def _nests(name: object, value: object) -> bool:
    return isinstance(value, Mapping) and str(name).lower().endswith(_NESTED_ENDINGS)
