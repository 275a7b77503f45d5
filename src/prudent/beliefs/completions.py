"""Reading a completion from any API or client library as samples."""

import codecs
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Sample, TypedSample
from prudent.beliefs.replies import (
    UNFINISHED,
    as_reply,
    own_object_in,
    plain,
    reasoning_in,
    reply_fields,
    stop_position,
    without_commentary,
)
from prudent.beliefs.usage import stated_tokens
from prudent.core import checks
from prudent.core.errors import InputError

_FINISHES = {"max_output_tokens": "length", "content_filter": "content_filter"}
_MISSING_LOGPROB = -9999
_LONGEST_END_TOKEN = 32  # bytes
_EXPECTED = "a string, a message, or what OpenAI's, Anthropic's or LangChain's client gave back"

# These show that the provider ran a tool: fields of a reply, and types of its parts.
_TRACES_OF_TOOLS = (
    *("citations", "search_results", "executed_tools", "server_tool_use", "tool_outputs"),
    "grounding_metadata",
)
_PROVIDER_TOOL_TYPE = re.compile(
    r"url_citation|(mcp|server_tool)_\w+|(\w+_search|code_interpreter|image_generation)_call"
)
# These items of the Responses API call a tool that the caller runs, and give its result.
CALL_ITEMS = (
    *("function_call", "custom_tool_call", "apply_patch_call"),
    *("shell_call", "local_shell_call", "computer_call"),
)
RESULT_ITEMS = tuple(f"{kind}_output" for kind in CALL_ITEMS)
_ITEMS_WITHOUT_TOOLS = ("message", "reasoning", "compaction", *CALL_ITEMS)
# These hold the caller's or the model's own data, in which any name may occur.
_NOT_SEARCHED = (
    *("input", "args", "parsed", "parsed_output", "metadata", "tools", "text"),
    "logprobs",  # which are many, and never show a tool
)


class FailedChoiceError(InputError):
    """The provider failed partway through a reply whose HTTP status was a success."""


def server_of(reply: Mapping[str, Any]) -> str | None:
    """Name the server that sent a completion, if its extra fields give that away."""
    choice = reply["choices"][0]
    if reply.get("system_fingerprint") == "fp_ollama":
        return "ollama"
    if "timings" in reply:
        return "llama-server"
    if "matched_stop" in choice:
        return "sglang"
    return "vllm" if "stop_reason" in choice else None


def samples_of(
    reply: Any,
    stop: Sequence[str] = (),
    temperature: float | None = None,
    *,
    opens_thought: bool = False,
) -> list[Sample]:
    """Return a sample for each choice. Raise `InputError` if `reply` is not a completion.

    With `opens_thought`, the model's template opens a thought, so a reply that was cut off before
    any closing tag is all thinking.
    """
    try:
        choices = sorted(reply["choices"], key=lambda choice: choice.get("index") or 0)
        for choice in choices:
            if choice.get("finish_reason") == "error" or choice.get("error"):
                cause = choice.get("error") or "no reason given"
                cause = cause.get("message", cause) if isinstance(cause, Mapping) else cause
                raise FailedChoiceError(f"the provider failed: {str(cause)[:200]}")
        server = server_of(reply)
        opens_thought = opens_thought or closes_unopened_thought(reply)
        kind = "raw" if server else None
        if server == "sglang" and temperature != 1:
            kind = "processed"
        counted = (reply.get("usage") or {}).get("completion_tokens") if len(choices) == 1 else None
        if any(choice.get("finish_reason") for choice in choices):  # so it tells when one ends
            choices = [
                {**one, "finish_reason": one.get("finish_reason") or UNFINISHED} for one in choices
            ]
        samples = [_sample(c, stop, server, kind, counted, opens_thought) for c in choices]
        if isinstance(named := reply.get("model"), str) and named:  # a certificate is bound to it
            return [replace(sample, extra={"model": named, **sample.extra}) for sample in samples]
        return samples
    except FailedChoiceError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"the reply is not a completion ({type(error).__name__}: {error})"
        ) from error


def shows_thinking(reply: Mapping[str, Any]) -> bool:
    """Return whether a completion shows thinking, if only as tokens spent on no text."""
    from prudent.beliefs.thinking import after_thinking

    usage = reply.get("usage") or {}
    if (stated := stated_tokens(usage)) and stated[1] > usage.get("completion_tokens", stated[1]):
        return True
    details = usage.get("completion_tokens_details")
    if isinstance(details, Mapping) and details.get("reasoning_tokens"):
        return True
    for read in map(reply_fields, _distinct_choices(reply)):
        is_spent = read["finish"] == "length" and not (read["text"] or read["tool_calls"])
        if read["thinking"] or is_spent or after_thinking(read["text"]) != read["text"]:
            return True
    return False


def closes_unopened_thought(reply: Mapping[str, Any]) -> bool:
    from prudent.beliefs.thinking import after_thinking, starts_inside_block

    texts = (reply_fields(choice)["text"] for choice in _distinct_choices(reply))
    return any(starts_inside_block(text) and after_thinking(text) != text for text in texts)


def tokens_in(reply: Mapping[str, Any]) -> int:
    """Count the tokens for which a completion has log-probabilities."""
    return sum(len(_token_logprobs(choice)) for choice in reply["choices"])


def first_token_chances(reply: Mapping[str, Any]) -> dict[str, float] | None:
    """Return the likeliest first tokens with their probabilities, or None if none are listed."""
    try:
        logprobs = reply["choices"][0].get("logprobs") or {}
        if logprobs.get("top_logprobs"):
            listed = list((logprobs["top_logprobs"][0] or {}).items())
        else:
            first: Any = next(iter(logprobs.get("content") or ()), {})
            listed = [(top["token"], top["logprob"]) for top in first.get("top_logprobs") or ()]
        return {token: math.exp(min(logprob, 0)) for token, logprob in listed} or None
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError(f"the reply's top_logprobs cannot be read ({error!r})") from error


def reply_in(completion: object, *, with_logprobs: bool = True) -> Sample:
    """Return a completion's first choice, with its text unchanged and its model in `extra`."""
    if isinstance(completion, Sample):
        return completion
    if isinstance(completion, str):
        return Sample(completion)
    if (own := own_object_in(completion)) is completion is not None:
        return TypedSample.of(own)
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
    sample = Sample(**reply_fields(reply), extra=named | reasoning_in(reply))
    if with_logprobs and reply.get("logprobs"):
        with suppress(InputError):  # a reply is still a reply if these cannot be read
            [read] = samples_of({**whole, "choices": [{"message": reply, **reply}]})
            return replace(sample, token_logprobs=read.token_logprobs)
    return sample


def written_calls(reply: Sample) -> str:
    """Write a reply's tool calls as text, the way that a local model would."""
    calls = ({"name": call.name, "arguments": call.arguments} for call in reply.tool_calls)
    return "".join(f"<tool_call>{json.dumps(c, ensure_ascii=False)}</tool_call>" for c in calls)


def said_in(reply: Sample) -> str:
    """Return all that a reply says as one text: its words and calls, or else its refusal."""
    return reply.text + written_calls(reply) or reply.refusal or ""


def id_of(completion: object) -> str | None:
    """Return the id that the provider gave a completion, if it has one."""
    if own_object_in(completion) is completion:
        return None
    is_mapping = isinstance(completion, Mapping)
    found = completion.get("id") if is_mapping else getattr(completion, "id", None)  # type: ignore[attr-defined]
    return found if isinstance(found, str) and found else None


def reply_to_sample_again(completion: object) -> Sample:
    """Return a completion's reply, and refuse it if asking again would repeat a provider's tool."""
    reply = reply_in(completion)
    if not isinstance(reply, TypedSample) and (tool := tool_run_for(completion)):
        raise InputError(
            f"the reply shows that the provider runs a tool itself ({tool[:60]}), and it would run "
            "again for every sample; give the reply's text, a model that runs no tools, and what "
            "the tool found as `context`"
        )
    return reply


def tool_run_for(reply: object, depth: int = 6) -> str | None:
    """Name a tool that the provider ran itself while it wrote this reply, or return None."""
    value = plain(reply)
    if isinstance(value, Mapping):
        kind, items = str(value.get("type")), value.get("output")
        if _PROVIDER_TOOL_TYPE.fullmatch(kind):
            return kind
        for item in map(plain, items) if isinstance(items, list) else ():
            if isinstance(item, Mapping) and item.get("type") not in _ITEMS_WITHOUT_TOOLS:
                return str(item.get("type"))
        # A text part cites the caller's own documents too, and a count of uses may be zero.
        for name in () if kind == "text" else _TRACES_OF_TOOLS:
            trace = value.get(name)
            if any(trace.values()) if isinstance(trace, Mapping) else trace:
                return name
        value = [inner for name, inner in value.items() if name not in _NOT_SEARCHED]
    within = value if isinstance(value, list) and depth else ()
    return next(filter(None, (tool_run_for(inner, depth - 1) for inner in within)), None)


def tokens_stated(completion: object) -> tuple[int, int] | None:
    """Return the tokens read and written according to a completion, if it states them."""
    is_bare = isinstance(completion, str) or own_object_in(completion) is completion
    whole = None if is_bare else _fields_of(completion)
    return stated_tokens(whole.get("usage")) if isinstance(whole, Mapping) else None


def messages_of(body: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Convert a Responses request's `instructions` and `input` to chat messages."""
    turns: list[dict[str, Any]] = []
    if instructions := body.get("instructions"):
        turns.append({"role": "system", "content": instructions})
    given = body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    for place, item in enumerate(checks.items("input", items, "a string or a list of items")):
        if not isinstance(item, Mapping):
            checks.refuse(f"input[{place}]", "an object", item)
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "message":
            turns.append({"role": item.get("role"), "content": _content(item.get("content"))})
        elif kind in CALL_ITEMS:
            if not turns or turns[-1]["role"] != "assistant":
                turns.append({"role": "assistant", "content": None})
            turns[-1].setdefault("tool_calls", []).append(_call(item))
        elif kind in RESULT_ITEMS:
            result = {"tool_call_id": item.get("call_id"), "content": _result(item)}
            turns.append({"role": "tool", **result})
        elif kind != "reasoning":
            raise InputError(
                f"input[{place}] is of type {kind!r}, and only messages, function calls and their "
                "outputs are read"
            )
    return turns


def completion_of(response: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a finished reply of the Responses API to a chat completion with one choice."""
    items = checks.items("output", response.get("output"))
    if not all(isinstance(item, Mapping) for item in items):
        checks.refuse("output", "a list of objects", items)
    said = without_commentary([item for item in items if item.get("type") == "message"])
    parts = [part for item in said for part in checks.items("content", item.get("content"))]
    calls = [_call(item) for item in items if item.get("type") in CALL_ITEMS]
    message = {"role": "assistant", "content": parts, "tool_calls": calls}
    choice: dict[str, Any] = {"message": message, "finish_reason": finish_of(response)}
    listed = [part.get("logprobs") for part in parts if isinstance(part, Mapping)]
    if listed and all(isinstance(entries, list) for entries in listed):
        choice["logprobs"] = {"content": [entry for entries in listed for entry in entries or ()]}
    return {"model": response.get("model"), "choices": [choice]}


def finish_of(response: Mapping[str, Any]) -> str:
    """Return a response's finish reason. One that failed or is still running is refused."""
    status, details = response.get("status") or "completed", response.get("incomplete_details")
    if status not in ("completed", "incomplete"):
        error = response.get("error")
        cause = f": {str(error.get('message'))[:200]}" if isinstance(error, Mapping) else ""
        raise InputError(f"the response holds no finished reply, as its status is {status}{cause}")
    reason = details.get("reason") if isinstance(details, Mapping) else None
    return _FINISHES.get(str(reason), "length" if status == "incomplete" else "stop")


def _call(item: Mapping[str, Any]) -> dict[str, Any]:
    function = {"name": item.get("name"), "arguments": item.get("arguments")}
    if item["type"] != "function_call":
        given = {
            key: item[key] for key in ("input", "operation", "action", "actions") if key in item
        }
        arguments = json.dumps(given, ensure_ascii=False, default=plain)
        function = {"name": item.get("name", item["type"]), "arguments": arguments}
    return {"id": item.get("call_id"), "type": "function", "function": function}


def _result(item: Mapping[str, Any]) -> Any:
    output = item.get("output")
    if item["type"] == "shell_call_output":
        return json.dumps(output, ensure_ascii=False, default=plain)
    if item["type"] == "computer_call_output" and isinstance(output, Mapping):
        return _content([{**output, "type": "input_image"}])
    return _content(item.get("status", "") if output is None else output)


def _content(content: Any) -> Any:
    return [*map(_part, content)] if isinstance(content, list) else content


def _part(part: Any) -> Any:
    kind = part.get("type") if isinstance(part, Mapping) else None
    if kind in ("input_text", "output_text"):
        return {"type": "text", "text": part.get("text")}
    if kind == "input_image" and part.get("file_id"):
        return {"type": "file", "file": {"file_id": part["file_id"]}}
    if kind == "input_image" and part.get("image_url"):
        detail = {"detail": part["detail"]} if part.get("detail") else {}
        return {"type": "image_url", "image_url": {"url": part["image_url"], **detail}}
    return part


def _distinct_choices(reply: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
    """Return a completion's choices without duplicates."""
    said = ("message", "text", "finish_reason")
    return {repr([*map(choice.get, said)]): choice for choice in reply["choices"]}.values()


def _sample(
    choice: Mapping[str, Any],
    stop: Sequence[str],
    server: str | None,
    kind: str | None,
    counted: int | None,
    opens_thought: bool,
) -> Sample:
    from prudent.beliefs.thinking import after_thinking  # whose patterns take time to compile

    read = reply_fields(choice)
    if "text" not in choice and "message" not in choice and not read["refusal"]:
        raise KeyError("message")
    content, finish = read.pop("text"), read.pop("finish")
    text = after_thinking(content)
    if opens_thought and finish == "length" and text == content and not read["thinking"]:
        text = ""
    if (cut := stop_position(text, stop)) is not None:
        text, finish = text[:cut], "stop"
    sample = Sample(text, finish=finish, **read, extra=reasoning_in(choice))
    entries = _token_logprobs(choice)
    if not entries or sample.refusal:
        return sample
    says_more = bool(sample.thinking or sample.tool_calls)
    if flaw := _why_unreliable(entries, text, server, counted, says_more):
        return replace(sample, caveat=f"log-probabilities dropped: {flaw}")
    spelled = b"".join(piece for piece, _ in entries)
    lacks_end = sample.finish == "stop" and bool(entries[-1][0]) and spelled == _bytes(text)
    return replace(
        sample,
        token_logprobs=tuple(logprob for _, logprob in entries),
        tokens=_token_texts(entries, text),
        logprob_kind=kind,
        caveat="log-probabilities leave out the end token" if lacks_end else None,
    )


def _token_texts(entries: list[tuple[bytes, Any]], text: str) -> tuple[str, ...]:
    """Return each token's text. A character that spans several tokens goes to the last."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    pieces = [decoder.decode(piece) for piece, _ in entries]
    if "".join(pieces).strip() != text.strip():  # the end token, spelled out
        pieces[-1] = ""
    return tuple(pieces)


def _token_logprobs(choice: Mapping[str, Any]) -> list[tuple[bytes, Any]]:
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("tokens"):
        pairs = zip(logprobs["tokens"], logprobs["token_logprobs"], strict=True)
        return [(_bytes(token), logprob) for token, logprob in pairs]
    return [
        (
            _bytes(entry["token"]) if entry.get("bytes") is None else bytes(list(entry["bytes"])),
            entry["logprob"],
        )
        for entry in logprobs.get("content") or ()
    ]


def _why_unreliable(
    entries: list[tuple[bytes, Any]],
    text: str,
    server: str | None,
    counted: int | None,
    says_more: bool,
) -> str | None:
    """Return why these log-probabilities cannot be trusted, or None if they can."""
    if not all(isinstance(p, int | float) and _MISSING_LOGPROB < p < 1e-3 for _, p in entries):
        return "the server had none for some token"
    spelled, meant = b"".join(piece for piece, _ in entries).strip(), _bytes(text).strip()
    # What may follow the text is one end token, spelled out.
    most_left_over = 0 if says_more else min(len(entries[-1][0]), _LONGEST_END_TOKEN)
    if not spelled.startswith(meant) or len(spelled[len(meant) :].strip()) > most_left_over:
        return "they are for other tokens than the text's, such as thinking"
    if server in ("llama-server", "ollama") and not meant.isascii() and counted != len(entries):
        return "this server loses those of characters that span several tokens"
    return None


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _fields_of(completion: Any) -> Any:
    """Return a client library's completion, or a LangChain message, as a dict."""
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
        "logprobs": about.get("logprobs"),
        "usage": getattr(completion, "usage_metadata", None),
    } | ({"finish_reason": finish.lower()} if isinstance(finish, str) else {})
