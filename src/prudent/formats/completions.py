"""An OpenAI-style completion as samples, keeping only log-probabilities that can be trusted."""

import codecs
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from prudent.core.belief import Sample
from prudent.core.errors import InputError
from prudent.core.replies import UNFINISHED, reasoning_in, reply_fields
from prudent.core.usage import stated_tokens

_MISSING_LOGPROB = -9999
_LONGEST_END_TOKEN = 32  # bytes


class FailedChoiceError(InputError):
    """The provider broke off within a reply that has the status of a good one."""


def server_of(reply: Mapping[str, Any]) -> str | None:
    """Which server sent this, as far as its own extra fields give it away."""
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
    """One sample for each choice. Raises `InputError` if `reply` is not a completion.

    Args:
        opens_thought: The model's template does, so a reply cut off with no tag is all thought.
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
    """Of a completion. Where the thought is hidden, it shows as tokens spent on no text."""
    from prudent.core.thinking import after_thinking

    usage = reply.get("usage") or {}
    if (stated := stated_tokens(usage)) and stated[1] > usage.get("completion_tokens", stated[1]):
        return True
    details = usage.get("completion_tokens_details")
    if isinstance(details, Mapping) and details.get("reasoning_tokens"):
        return True
    for read in map(reply_fields, _one_of_each(reply)):
        is_spent = read["finish"] == "length" and not (read["text"] or read["tool_calls"])
        if read["thinking"] or is_spent or after_thinking(read["text"]) != read["text"]:
            return True
    return False


def closes_unopened_thought(reply: Mapping[str, Any]) -> bool:
    from prudent.core.thinking import after_thinking, starts_inside_block

    texts = (reply_fields(choice)["text"] for choice in _one_of_each(reply))
    return any(starts_inside_block(text) and after_thinking(text) != text for text in texts)


def _one_of_each(reply: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
    """Its choices, less those that say the same as another."""
    said = ("message", "text", "finish_reason")
    return {repr([*map(choice.get, said)]): choice for choice in reply["choices"]}.values()


def tokens_in(reply: Mapping[str, Any]) -> int:
    """How many tokens the reply has log-probabilities for."""
    return sum(len(_entries(choice)) for choice in reply["choices"])


def first_token_chances(reply: Mapping[str, Any]) -> dict[str, float] | None:
    """The likeliest first tokens with their probabilities; None if the server listed none."""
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


def _sample(
    choice: Mapping[str, Any],
    stop: Sequence[str],
    server: str | None,
    kind: str | None,
    counted: int | None,
    opens_thought: bool,
) -> Sample:
    from prudent.core.thinking import after_thinking  # whose patterns take time to compile

    read = reply_fields(choice)
    if "text" not in choice and "message" not in choice and not read["refusal"]:
        raise KeyError("message")
    content, finish = read.pop("text"), read.pop("finish")
    text = after_thinking(content)
    if opens_thought and finish == "length" and text == content and not read["thinking"]:
        text = ""
    if cuts := [found for string in stop if (found := text.find(string)) >= 0]:
        text, finish = text[: min(cuts)], "stop"
    sample = Sample(text, finish=finish, **read, extra=reasoning_in(choice))
    entries = _entries(choice)
    if not entries or sample.refusal:
        return sample
    says_more = bool(sample.thinking or sample.tool_calls)
    if flaw := _flaw(entries, text, server, counted, says_more):
        return replace(sample, caveat=f"log-probabilities dropped: {flaw}")
    spelled = b"".join(piece for piece, _ in entries)
    lacks_end = sample.finish == "stop" and bool(entries[-1][0]) and spelled == _bytes(text)
    return replace(
        sample,
        token_logprobs=tuple(logprob for _, logprob in entries),
        tokens=_pieces(entries, text),
        logprob_kind=kind,
        caveat="log-probabilities leave out the end token" if lacks_end else None,
    )


def _pieces(entries: list[tuple[bytes, Any]], text: str) -> tuple[str, ...]:
    """Each token's share of the text. A character that spans several goes to the last of them."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    pieces = [decoder.decode(piece) for piece, _ in entries]
    if "".join(pieces).strip() != text.strip():  # the end token, spelled out
        pieces[-1] = ""
    return tuple(pieces)


def _entries(choice: Mapping[str, Any]) -> list[tuple[bytes, Any]]:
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


def _flaw(
    entries: list[tuple[bytes, Any]],
    text: str,
    server: str | None,
    counted: int | None,
    says_more: bool,
) -> str | None:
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
