"""Converting a belief to the JSON object that is stored, and back."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

from prudent.beliefs.belief import Belief, Origin, Sample, as_given
from prudent.beliefs.completions import said_in
from prudent.beliefs.replies import as_reply, other_fields, reply_fields, tool_calls_in
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.formats.columns import is_texts
from prudent.formats.documents import require_known_version

FORMAT_VERSION = 1
MAX_NESTING = 64

ROW_FIELDS = ("id", "prompt", "context", "references", "candidates", "response", "correct")
_SAMPLE_FIELDS = tuple(field.name for field in fields(Sample) if field.name != "extra")
_SHARED_NAMES = ("tool_calls", "thinking")
_CALL_KEYS = {"function", "custom", "arguments", "input"}
_ORIGIN_FIELDS = tuple(field.name for field in fields(Origin))


def belief_from_row(row: Mapping[str, Any], default_id: int | None = None) -> Belief:
    rest = dict(row)
    origin = None
    if (version := rest.pop("format_version", None)) is not None:
        require_known_version("belief", version, FORMAT_VERSION)
        origin = _origin_from(rest.pop("origin", None))
    known = {name: rest.pop(name, None) for name in ROW_FIELDS}
    if known["id"] is None:
        known["id"] = default_id
    stored = rest.pop("samples", None)
    has_response = known["response"] is not None or "claims" in rest
    is_grounded = known["context"] is not None and has_response
    is_empty = stored is None and known["prompt"] is None and known["candidates"] is None
    if is_empty and not is_grounded:
        raise InputError(
            "a row needs a 'prompt' or 'samples'; its fields are "
            f"{', '.join(row)[:200] or 'none'}; name yours with --column prompt=NAME"
        )
    samples = [
        _sample_from(position, sample)
        for position, sample in enumerate(() if stored is None else checks.items("samples", stored))
    ]
    return Belief(samples=samples, origin=origin, extra=storable_fields(rest), **known)


def belief_to_row(belief: Belief) -> dict[str, Any]:
    row = {name: getattr(belief, name) for name in ROW_FIELDS} | question_fields(belief)
    row["samples"] = [_sample_to(sample) for sample in belief.samples]
    if origin := belief.origin:
        row["origin"] = _without_nulls(vars(origin) | {"sampling": origin.sampling.to_dict()})
    row["extra"] = dict(belief.extra) or None
    return _without_nulls(row) | {"format_version": FORMAT_VERSION}


def question_fields(belief: Belief) -> dict[str, Any]:
    """Return the belief's prompt and context as stored, leaving out what it lacks."""
    prompt = belief.prompt
    turns = [turn._asdict() for turn in prompt] if isinstance(prompt, tuple) else prompt
    return _without_nulls({"prompt": turns, "context": as_given(belief.context)})


def reply_fields_of(reply: Sample) -> dict[str, Any]:
    """Return the fields that hold a row's own reply: its text, and all else that is known of it."""
    stored = _sample_to(reply)
    return {
        "response": said_in(reply),
        "reply": {"text": stored} if isinstance(stored, str) else stored,
    }


def logged_reply(belief: Belief) -> Sample | None:
    """Return the whole reply of a row that came from a log, or None for any other row."""
    if isinstance(stored := belief.extra.get("reply"), dict):
        with suppress(InputError):  # the user's own field may have that name
            if said_in(reply := _sample(stored)) == belief.response:
                return reply
    return None


def _sample_from(position: int, stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    try:
        return _sample(stored)
    except InputError as error:
        raise InputError(f"samples[{position}]: {error}") from error


def _sample(stored: dict[str, Any]) -> Sample:
    rest = dict(stored)
    if stored.get("text") is None and not stored.get("refusal") and as_reply(stored):
        read = {name: value for name, value in reply_fields(stored).items() if value}
        rest = {"text": ""} | other_fields(stored) | read
    known = {name: rest.pop(name, None) for name in _SAMPLE_FIELDS if name not in _SHARED_NAMES}
    # Others use these names for a count or a flag, which passes through.
    if rest.get("thinking") and isinstance(rest["thinking"], str):
        with suppress(InputError):
            known["thinking"] = checks.text("thinking", rest["thinking"])
            del rest["thinking"]
    if rest.get("tool_calls") and _have_arguments(rest["tool_calls"]):
        with suppress(InputError):
            known["tool_calls"] = tool_calls_in(rest["tool_calls"])
            del rest["tool_calls"]
    tokens = known["tokens"]
    if tokens is not None and not is_texts(tokens):
        rest["tokens"], known["tokens"] = tokens, None  # others use the name for ids, or a count
    if known["text"] is None and known["refusal"] is not None:
        known["text"] = ""
    return Sample(**known, extra=storable_fields(rest))


def _have_arguments(calls: object) -> bool:
    """Return whether these are whole tool calls, and not a log of their names."""
    return isinstance(calls, tuple) or (
        isinstance(calls, list)
        and all(isinstance(call, dict) and _CALL_KEYS & call.keys() for call in calls)
    )


def _sample_to(sample: Sample) -> str | dict[str, Any]:
    stored = {name: getattr(sample, name) for name in _SAMPLE_FIELDS}
    stored["tool_calls"] = [call.for_openai() for call in sample.tool_calls] or None
    stored["thinking"] = sample.thinking or None
    stored = _without_nulls(stored | {"extra": dict(sample.extra) or None})
    return stored if len(stored) > 1 else sample.text


def _origin_from(stored: object) -> Origin | None:
    if stored is None:
        return None
    known = checks.fields_among("origin field", stored, _ORIGIN_FIELDS)
    settings = known.pop("sampling", None)
    if not isinstance(settings, Mapping):
        checks.refuse("origin.sampling", "an object", settings)
    model = checks.text("origin.model", known.pop("model", None))
    return Origin(model, Sampling().replace(**settings), **known)


def storable_fields(unknown: dict[str, Any]) -> dict[str, Any]:
    """Return the unknown fields, with those stored under `extra` unless a name would clash."""
    nested = unknown.get("extra")
    if isinstance(nested, dict) and nested.keys().isdisjoint(unknown.keys() - {"extra"}):
        unknown = nested | {name: value for name, value in unknown.items() if name != "extra"}
    return {name: _storable(value, MAX_NESTING) for name, value in unknown.items()}


def _storable(value: Any, levels: int) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        warn_once("one of your own fields holds NaN or infinity, which is written to JSON as null")
        return None
    if not isinstance(value, dict | list):
        return value
    if not levels:
        raise InputError(f"a field is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, list):
        return [item if type(item) is str else _storable(item, levels - 1) for item in value]
    return {name: _storable(item, levels - 1) for name, item in value.items()}


def _without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
