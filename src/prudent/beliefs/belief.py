"""A model's belief about one prompt: its samples, its context, and how they were drawn."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from prudent.beliefs.messages import FullMessage, messages_in, without_carried
from prudent.beliefs.messages import Message as Message
from prudent.beliefs.replies import (
    OPAQUE_FIELDS,
    ToolCall,
    as_reply,
    other_fields,
    own_object_in,
    reply_fields,
    tool_calls_in,
)
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelId
from prudent.core.notebook import Bar, html
from prudent.core.settings.sampling import MAX_SAMPLES, Sampling
from prudent.core.stats import digest
from prudent.text.normalise import normalise

ContextLike: TypeAlias = str | Mapping[str, Any] | list[Any] | tuple[Any, ...]

MOST_CHARACTERS = 5_000_000

_TEXT_KEYS = ("text", "page_content", "content", "passage", "chunk", "snippet", "body")
_EXPECTED = "a text, a list of passages, or JSON"

# Servers round, so a certain token can come back a hair above log 1.
_HIGHEST_LOGPROB = 1e-3

Prompt: TypeAlias = str | tuple[Message, ...]
PromptLike: TypeAlias = str | Sequence[Message | Mapping[str, Any]]


@dataclass(frozen=True)
class Sample:
    """One response. Logs are natural.

    Attributes:
        text: As decoded, without the end token or stop string.
        logprob: Of the whole sequence; the sum of `token_logprobs` unless given.
        token_logprobs: One a token; from a local model, the end token's too.
        token_entropies: Of the model's whole next-token distribution at each step.
        tokens: Each token's share of the text; "" for the end token.
        token_ids: In the model's vocabulary.
        logprob_kind: "raw" is before temperature and cuts, "processed" after; None if unknown.
        finish: "stop" if the response ended, "length" if it hit the token limit, "unfinished"
            if it broke off and the server gave no reason.
        refusal: The model's words, if it refused to answer.
        tool_calls: The tools that it called; they may be given in OpenAI's or Anthropic's shape.
        thinking: Reasoning that came apart from the text.
        caveat: What a reader should know, such as why a server's log-probabilities were dropped.
        extra: Stored fields that Prudent does not know.
    """

    text: str
    _: KW_ONLY
    logprob: float | None = None
    token_logprobs: tuple[float, ...] | None = None
    token_entropies: tuple[float, ...] | None = None
    tokens: tuple[str, ...] | None = None
    token_ids: tuple[int, ...] | None = None
    logprob_kind: str | None = None
    finish: str | None = None
    refusal: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    thinking: str | None = None
    caveat: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        checks.text("text", self.text)
        for name in ("finish", "refusal", "thinking", "caveat"):
            if (value := getattr(self, name)) is not None:
                checks.text(name, value)
        if self.tool_calls != ():
            object.__setattr__(self, "tool_calls", tool_calls_in(self.tool_calls or ()))
        if self.logprob_kind is not None:
            checks.one_of("logprob_kind", self.logprob_kind, ("raw", "processed"))
        if self.tokens is not None:
            object.__setattr__(self, "tokens", checks.texts("tokens", self.tokens))
        if self.token_ids is not None:
            object.__setattr__(self, "token_ids", checks.items("token_ids", self.token_ids))
        for name, high in (("token_logprobs", _HIGHEST_LOGPROB), ("token_entropies", math.inf)):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, _numbers(name, values, high))
        if self.logprob is not None:
            logprob = checks.number("logprob", self.logprob, high=_HIGHEST_LOGPROB)
            object.__setattr__(self, "logprob", logprob)
        elif self.token_logprobs:
            object.__setattr__(self, "logprob", min(0.0, math.fsum(self.token_logprobs)))

    @property
    def is_cut_off(self) -> bool:
        ended_to_call = self.finish == "tool_calls" and bool(self.tool_calls)
        return self.finish not in (None, "stop") and not ended_to_call

    @property
    def is_silent(self) -> bool:
        """Whether the sample asserts nothing, being a refusal or a blank with no tool call."""
        return self.refusal is not None or not (self.tool_calls or self.text.strip())

    @property
    def reasoning_fields(self) -> dict[str, Any]:
        """The fields that this reply's message must have when a tool loop sends it back."""
        fields = {name: self.extra[name] for name in OPAQUE_FIELDS if self.extra.get(name)}
        name = self.extra.get("thinking_field", "reasoning_content")
        return fields | ({name: self.thinking} if self.thinking else {})


@dataclass(frozen=True)
class TypedSample(Sample):
    """A response that came as the user's own Pydantic object. Its text is the object's JSON."""

    value: Any = field(default=None, kw_only=True, compare=False, repr=False)

    @classmethod
    def of(cls, value: Any) -> Self:
        """Leave out the defaults that the model did not write, as its other samples lack them."""
        dump = partial(value.model_dump_json, by_alias=True)
        try:
            unedited = dump(exclude_defaults=True) == dump(
                exclude_defaults=True, exclude_unset=True
            )
            return cls(dump(exclude_unset=unedited), value=value)
        except ValueError as error:
            raise InputError(f"the {type(value).__name__} cannot be written as JSON") from error


class _ClientObject(Protocol):
    """A message or a choice from the openai or anthropic package."""

    def model_dump(self) -> dict[str, Any]: ...


SampleLike: TypeAlias = str | Sample | Mapping[str, Any] | _ClientObject


@dataclass(frozen=True)
class Origin:
    """The model and settings that drew a belief, which suffice to draw it again or extend it.

    Attributes:
        revision: Of a local model: its hub commit, or a fingerprint of its folder.
        endpoint: Of a remote model: its base URL.
        caveats: Where the samples may depart from `sampling`, such as a server's own cuts.
        why_not_random: Why the samples may not be random though `sampling` is, such as a function
            that never varies. Their agreement then gives no confidence.
    """

    model: str
    sampling: Sampling
    _: KW_ONLY
    revision: str | None = None
    dtype: str | None = None
    endpoint: str | None = None
    caveats: tuple[str, ...] = ()
    why_not_random: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "caveats", checks.texts("caveats", self.caveats))
        if self.why_not_random is not None:
            checks.text("why_not_random", self.why_not_random)

    @property
    def is_random(self) -> bool:
        """Whether the samples are random draws, so that their agreement means something."""
        return self.sampling.is_random and self.why_not_random is None

    @property
    def id(self) -> ModelId:
        """The identity of the model that drew the belief."""
        return ModelId(self.model, self.revision, self.dtype, self.endpoint)


@dataclass(frozen=True, init=False)
class Belief:
    """A prompt and the responses sampled for it, in order and with duplicates kept.

    Attributes:
        prompt: A string or chat messages; None when only samples are at hand.
        samples: Given as strings, `Sample`s, or OpenAI's or Anthropic's messages; empty until
            drawn.
        id: The user's name for the row.
        context: What the model reads with the prompt, and answers are held against. It may be
            given as a text, a list of passages or JSON.
        references: Gold answers. No rule or quantifier looks at them.
        candidates: If given, rules choose among these while the samples vote.
        response: If given, quantifiers judge this text instead of a chosen one.
        correct: Whether `response` is right.
        origin: How the samples were drawn, if Prudent drew them.
        extra: Stored fields that Prudent does not know; they pass through.
    """

    prompt: Prompt | None
    samples: tuple[Sample, ...]
    id: str | int | None
    context: str | None
    references: tuple[str, ...] | None
    candidates: tuple[str, ...] | None
    response: str | None
    correct: bool | None
    origin: Origin | None
    extra: Mapping[str, Any] = field(hash=False)

    def __init__(
        self,
        prompt: PromptLike | None = None,
        samples: Iterable[SampleLike] = (),
        *,
        id: str | int | None = None,
        context: ContextLike | None = None,
        references: Iterable[str] | None = None,
        candidates: Iterable[str] | None = None,
        response: str | None = None,
        correct: bool | None = None,
        origin: Origin | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(id, bool) or not isinstance(id, str | int | None):
            checks.refuse("id", "a string or a whole number", id)
        vars(self).update(
            prompt=None if prompt is None else _prompt(prompt),
            samples=_samples(samples),
            id=id,
            context=None if context is None else context_from(context),
            references=None if references is None else checks.texts("references", references),
            candidates=None if candidates is None else checks.texts("candidates", candidates),
            response=None if response is None else checks.text("response", response),
            correct=None if correct is None else checks.flag("correct", correct),
            origin=origin,
            extra=dict(extra or {}),
        )

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The samples' texts."""
        return tuple(sample.text for sample in self.samples)

    @property
    def question(self) -> str:
        """The prompt as one string. For a chat, this is the user's last turn."""
        if self.prompt is None or isinstance(self.prompt, str):
            return self.prompt or ""
        return next((turn.content for turn in reversed(self.prompt) if turn.role == "user"), "")

    def _repr_html_(self) -> str:
        counts = Counter(self.texts).most_common()
        rows = [(Bar(count / len(self.texts)), text) for text, count in counts]
        return html(self.question, ("Share", "Sample"), rows)

    def first(self, n: int) -> Self:
        """Return the belief with only its first `n` samples. Having fewer is an error."""
        if checks.whole("n (samples a prompt)", n, 1) > len(self.samples):
            raise InputError(
                f"{n} samples were asked for and the belief has {len(self.samples)}; lower n"
            )
        origin = self.origin and replace(self.origin, sampling=self.origin.sampling.replace(n=n))
        return replace(self, samples=self.samples[:n], origin=origin)


def require_samples(belief: Belief) -> None:
    if not isinstance(belief, Belief):
        checks.refuse("belief", "a Belief, such as Belief(prompt, samples)", belief)
    if not belief.samples:
        held = ", or hold the response against its context with -q groundedness"
        has_both = belief.context is not None and belief.response is not None
        raise InputError(
            f"there are no samples; draw some first with `prudent sample`{held * has_both}"
        )


def belief_list(given: object) -> list[Belief]:
    expected = "a Belief or a list of them"
    beliefs = [given] if isinstance(given, Belief) else checks.items("beliefs", given, expected)
    if not all(isinstance(belief, Belief) for belief in beliefs):
        checks.refuse("beliefs", expected, given)
    return list(beliefs)


def question_of(belief: Belief) -> str:
    """Return a digest that is equal for the same question, whatever its case or punctuation."""
    turns = map(without_carried, belief.prompt if isinstance(belief.prompt, tuple) else ())
    # The same words about another image, or after another tool call, are another question.
    beyond = [json.dumps(turn._asdict()) for turn in turns if isinstance(turn, FullMessage)]
    if (asked := normalise(conversation_of(belief))) or beyond:
        return digest(asked, " ".join((belief.context or "").split()), *beyond)
    return digest(str(belief.id)) if belief.id is not None else digest(*belief.texts, "", "")


def conversation_of(belief: Belief) -> str:
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        return "\n".join(f"{turn.role}: {turn.content}" for turn in belief.prompt)
    return belief.question


class Passage(NamedTuple):
    """One passage of a context. `name` is the passage's id, or else its index."""

    name: int | str
    text: str


class Context(str):
    """A context as the text that the model reads. `given` is the list or JSON that it came from."""

    given: Any

    def __new__(cls, given: Any) -> Self:
        passages = passages_in(given)
        text = "\n\n".join(p.text for p in passages) if passages is not None else _as_json(given)
        made = super().__new__(cls, checks.text("context", text, MOST_CHARACTERS))
        made.given = given
        return made

    def __getnewargs__(self) -> tuple[Any]:
        return (self.given,)


def context_from(value: object) -> str:
    if isinstance(value, Context):
        return value
    if isinstance(value, str):
        return checks.text("context", value, MOST_CHARACTERS)
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, Mapping | list | tuple):
        checks.refuse("context", _EXPECTED, value)
    plain = dict(value) if isinstance(value, Mapping) else [*map(_document_as_json, value)]
    return Context(json.loads(_as_json(plain)))


def as_given(context: str | None) -> Any:
    return context.given if isinstance(context, Context) else context


def passages_in(given: object) -> list[Passage] | None:
    """Return the passages in a list of texts or documents, or None for any other value."""
    if not isinstance(given, list):
        return None
    passages = [_passage(place, item) for place, item in enumerate(given)]
    return None if None in passages else [passage for passage in passages if passage]


def has_sources(belief: Belief) -> bool:
    return belief.context is not None or bool(tool_results(belief))


def tool_results(belief: Belief) -> list[Passage]:
    return turns_of(belief, "tool", "function")


def turns_of(belief: Belief, *roles: str) -> list[Passage]:
    """Return the texts of the turns in these roles, each named by its place in the chat."""
    prompt = belief.prompt or ()
    turns = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    return [
        Passage(f"messages[{place}]", turn.content)
        for place, turn in enumerate(turns)
        if turn.role in roles and turn.content.strip()
    ]


def _passage(place: int, item: object) -> Passage | None:
    if isinstance(item, str):
        return Passage(place, item)
    if not isinstance(item, dict):
        return None
    text = next((item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str)), None)
    if text is None:
        return None
    name, title = item.get("id"), item.get("title")
    titled = f"{title}\n{text}" if title and isinstance(title, str) else text
    return Passage(name if isinstance(name, str | int) else place, titled)


def _document_as_json(item: Any) -> Any:
    """Return a LangChain document as JSON, and any other item unchanged."""
    if isinstance(text := getattr(item, "page_content", None), str):
        return {"id": item.id, "text": text} if getattr(item, "id", None) else text
    return item


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        checks.refuse("context", _EXPECTED, value)


def _numbers(name: str, value: object, high: float) -> tuple[float, ...]:
    values = checks.items(name, value, "a list of numbers")
    # A corpus holds millions of these, so plain valid floats skip the full check.
    if all(type(item) is float and -math.inf < item < high for item in values):
        return values
    return tuple(checks.number(f"each of {name}", item, high=high) for item in values)


def _samples(value: object) -> tuple[Sample, ...]:
    samples = checks.items("samples", value)
    if len(samples) > MAX_SAMPLES:
        raise InputError(f"a belief holds at most {MAX_SAMPLES:,} samples, not {len(samples):,}")
    return tuple(
        _text_sample(sample) if isinstance(sample, str) else _sample(position, sample)
        for position, sample in enumerate(samples)
    )


def _sample(position: int, value: object) -> Sample:
    if isinstance(value, Sample):
        return value
    if own_object_in(value) is value is not None:
        return TypedSample.of(value)
    if (reply := as_reply(value)) is None:
        checks.refuse(f"samples[{position}]", "a string or a sample with a text", value)
    try:
        return Sample(**reply_fields(reply), extra=other_fields(reply))
    except InputError as error:
        raise InputError(f"samples[{position}]: {error}") from error


def _text_sample(text: str) -> Sample:
    """Return `Sample(text)` several times as fast, by leaving other fields at class defaults."""
    sample = object.__new__(Sample)
    vars(sample).update(text=checks.text("a sample", text), extra={})
    return sample


def _prompt(value: object) -> Prompt:
    if isinstance(value, str):
        return checks.text("prompt", value)
    return messages_in("prompt", value)
