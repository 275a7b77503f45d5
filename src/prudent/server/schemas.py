"""The bodies that the routes take. None has a field that names something to load or call."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_CHARACTERS = 20_000

Body = dict[str, Any]
Text = Annotated[str, Field(max_length=MOST_CHARACTERS)]
Name = Annotated[str, Field(max_length=200)]
LogProbability = Annotated[float, Field(le=0)]
Parser = Literal[
    "auto", "none", "tool-calls", "json", "json-unordered", "code", "choice", "final", "number",
    "label", "text", "thinking", "refusals",
]  # fmt: skip
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Context = str | list[Any] | dict[str, Any]

_CONTEXT = "What the answer should rest on: a text, a list of passages, or JSON."
_EXTRAS = "n, claims, samples, threshold, reuse, deadline and context."


class _Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)


class _Open(BaseModel):
    """A body whose further fields are looked at one by one, so that each is refused by name."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, strict=True)


class Part(_Open):
    type: Name
    text: str | None = None


class Turn(_Open):
    role: Name
    content: str | list[Part] | None = None


class StreamOptions(_Closed):
    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class ResponseFormat(_Closed):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: dict[str, Any] | None = None


class Extras(_Closed):
    n: int | None = Field(None, ge=0, description="The most samples, in place of the policy's.")
    claims: bool = Field(False, description="A long answer, hedged claim by claim.")
    samples: bool = Field(
        False, description="List each alternative's samples, each field's rivals and each claim."
    )
    threshold: float | None = Field(
        None, ge=0, le=1, description="In place of the policy's; 0 is none."
    )
    reuse: Name | None = Field(None, description="A recent samples_id, so that none is drawn.")
    deadline: float | None = Field(None, gt=0, description="Seconds; at most the server's.")
    context: Context | None = Field(None, description=_CONTEXT)


class Asking(_Open):
    """What the routes that sample have in common."""

    model: Name | None = Field(None, description="Never loaded. Another name voids a certificate.")
    temperature: float | None = Field(None, ge=0, le=2, description="0 words the greedy answer.")
    top_p: float | None = Field(None, gt=0, le=1)
    tools: list[dict[str, Any]] | None = Field(None, description="Functions the model may call.")
    tool_choice: Literal["auto", "none", "required"] | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    context: Context | None = Field(None, description=_CONTEXT)
    prudent: Extras = Field(Extras(), description=_EXTRAS)  # type: ignore[call-arg]


class Conversation(Asking):
    messages: list[Turn] = Field(min_length=1, description="Every turn; content is text or parts.")
    max_tokens: int | None = Field(None, ge=1, description="Of each sample.")
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: Name | Annotated[list[Name], Field(max_length=16)] | None = None
    seed: int | None = None
    response_format: ResponseFormat | None = Field(None, description="Needs an upstream.")
    reasoning_effort: Effort | None = None


class Chat(Conversation):
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class Forwarded(_Open):
    """A request that is passed through. Every other field goes to the upstream unread."""

    model: str | None = Field(None, description="The upstream's name; prudent is the served one.")
    context: Any = Field(None, description="A text or a list of passages. All else is sent on.")
    prudent: Extras = Field(Extras(), description=_EXTRAS)  # type: ignore[call-arg]


class Checking(Conversation):
    completion: Text | dict[str, Any] = Field(
        description="The reply to score: its text, its message, or all that the API gave back."
    )


class Labelling(_Closed):
    id: Name = Field(description="The verdict's reply_id.")
    correct: bool
    offered: bool = Field(
        False, description="True only if the id came from /v1/labels/next. Feedback never counts."
    )


class TextFormat(_Open):
    type: Literal["text", "json_object", "json_schema"]


class TextOptions(_Closed):
    format: TextFormat | None = None
    verbosity: Name | None = None


class Reasoning(_Open):
    effort: Effort | None = None


class Responding(Asking):
    input: str | list[dict[str, Any]] = Field(description="A text, or messages, calls and results.")
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1, description="Of each sample.")
    text: TextOptions | None = Field(None, description="Its format may ask for JSON.")
    reasoning: Reasoning | None = None
    previous_response_id: Name | None = Field(None, description="A recent one, to go on from.")
    store: bool | None = Field(None, description="False keeps it out of the server's memory.")
    include: list[Name] | None = None
    truncation: Literal["auto", "disabled"] | None = Field(None, description="Nothing is cut.")
    stream: bool | None = None
    stream_options: StreamOptions | None = None


class Drawn(_Closed):
    text: Text
    logprob: LogProbability | None = None
    token_logprobs: list[LogProbability] | None = None


class Said(_Open):
    role: Literal["assistant"]
    content: Text | list[dict[str, Any]] | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Samples(_Closed):
    samples: list[Text | Drawn | Said] = Field(
        min_length=1, description="Texts, {text, logprob}, or an assistant's messages."
    )
    prompt: Text | None = None
    context: Context | None = Field(None, description=_CONTEXT)


class Deciding(_Samples):
    candidates: list[Text] | None = Field(None, description="To choose among; else the samples.")
    rule: Name = Field("mbr", description="Any that needs no model of its own.")
    utility: Name = Field("chrf", description="chrf, chrf++, bleu, rouge-*, exact or the policy's.")
    n: int | None = Field(None, ge=1, description="Read only so many of the samples.")
    extract: Parser | None = Field(None, description="The parser that reads each sample.")


class Quantifying(_Samples):
    response: Text | None = Field(None, description="To judge; else the policy's choice.")
    quantifiers: list[Name] = Field(["consensus"], min_length=1, max_length=50)
    meaning: Literal["lexical"] | None = Field(None, description="In place of the policy's.")
    extract: Parser | None = Field(None, description="A parser in place of the policy's.")


class Translation(_Closed):
    src: Text
    mt: Text
    ref: Text | None = None


class Translations(_Closed):
    segments: list[Translation] = Field(min_length=1, max_length=256, description="{src, mt, ref}")
    lp: str | None = Field(None, pattern=r"^[A-Za-z_-]{2,20}$", description="Such as ro-en.")
    coverage: float = Field(0.9, gt=0, lt=1)
    below: float | None = Field(None, description="Also give the chance of being under this.")
