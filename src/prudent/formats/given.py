"""A reply that a program holds, from any client library, as a sample. Nothing given is changed."""

from collections.abc import Mapping
from typing import Any

from prudent.core import checks
from prudent.core.belief import Sample
from prudent.core.errors import InputError
from prudent.core.replies import as_reply, plain, reasoning_in, reply_fields
from prudent.core.usage import stated_tokens
from prudent.formats.responses import completion_of, finish_of

_EXPECTED = "a string, a message, or what OpenAI's, Anthropic's or LangChain's client gave back"


def reply_in(completion: object) -> Sample:
    """Its first choice, with the text as it is. `extra` has the model's name, if it gives one."""
    if isinstance(completion, Sample):
        return completion
    if isinstance(completion, str):
        return Sample(completion)
    choice = whole = _fields_of(completion)
    if isinstance(whole, Mapping) and isinstance(whole.get("output"), list):
        whole = completion_of({**whole, "output": [*map(plain, whole["output"])]})
    if isinstance(whole, Mapping) and "choices" in whole:
        choices = checks.items("choices", whole["choices"])
        if not choices:
            raise InputError("the completion has no choices")
        choice = plain(choices[0])
        if isinstance(choice, Mapping) and "delta" in choice:
            raise InputError("the completion is one chunk of a stream; give the whole reply")
    if (reply := as_reply(choice)) is None:
        checks.refuse("the reply", _EXPECTED, completion)
    named = {"model": name} if isinstance(name := whole.get("model"), str) and name else {}
    return Sample(**reply_fields(reply), extra=named | reasoning_in(reply))


def tokens_stated(completion: object) -> tuple[int, int] | None:
    """Those that it says were read and written."""
    whole = None if isinstance(completion, str) else _fields_of(completion)
    return stated_tokens(whole.get("usage")) if isinstance(whole, Mapping) else None


def _fields_of(completion: Any) -> Any:
    if not hasattr(completion, "response_metadata"):
        return plain(completion)
    about, more = completion.response_metadata, completion.additional_kwargs  # LangChain's
    calls = [*getattr(completion, "tool_calls", ()), *getattr(completion, "invalid_tool_calls", ())]
    finish = about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason")
    if about.get("object") == "response":
        finish = finish_of(about)
    return {
        "content": completion.content,
        "tool_calls": calls,
        "refusal": more.get("refusal"),
        "reasoning_content": more.get("reasoning_content"),
        "model": about.get("model_name") or about.get("model"),
        "usage": getattr(completion, "usage_metadata", None),
    } | ({"finish_reason": finish.lower()} if isinstance(finish, str) else {})
