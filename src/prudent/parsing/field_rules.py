"""The user's rules for single fields of JSON, or single arguments of a tool call.

A rule names a field by its path, such as `total` or `refund.amount`, and covers all that lies
within it. List positions may be left out, and `*` stands for any one key.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from prudent.beliefs.belief import Prompt
from prudent.parsing.protocol import Parsed, Steps
from prudent.text import json_values

Fields = Mapping[str, Mapping[str, Any]]

_POSITIONS = r"(?:\[\d+\])*"


def covers(rule: str, path: str) -> bool:
    return bool(_pattern(rule).match(path))


def without_ignored(value: Any, ignored: Collection[str], path: str = "") -> Any:
    """Return a JSON value without the fields that the rules in `ignored` cover."""
    if not ignored or not isinstance(value, dict | list):
        return value
    kept = {}
    for step, item in json_values.children(value).items():
        below = json_values.path_to(path, step)
        if not any(covers(rule, below) for rule in ignored):
            kept[step] = without_ignored(item, ignored, below)
    return kept if isinstance(value, dict) else list(kept.values())


def arguments_to_compare(text: Parsed, ignored: Collection[str]) -> dict[str, list[Any]]:
    """Return each tool's calls without the ignored arguments. The choice of tool always counts."""
    from prudent.parsing.tool_calls import arguments_by_tool

    return {
        name: [without_ignored(call, ignored, json_values.path_to("", name)) for call in calls]
        for name, calls in arguments_by_tool(text).items()
    }


def ignoring(ignored: Collection[str]) -> Steps:
    """Return a parser that takes fields out of what is compared, but not out of what is shown."""
    return Steps("", (partial(_without_fields, ignored=ignored),))


def strict_fields(
    thresholds: Mapping[str, float], fields: Fields | None
) -> list[tuple[str, float | None]]:
    """Return the rule and the confidence of each field that has a threshold of its own."""
    return [
        (rule, field["confidence"])
        for rule in thresholds
        for path, field in (fields or {}).items()
        if covers(rule, path)
    ]


def why_field_fails(thresholds: Mapping[str, float], fields: Fields | None) -> str | None:
    """Return why a field falls short of its own threshold, or None. The reply is not quoted."""
    for rule, confidence in strict_fields(thresholds, fields):
        if confidence is None:
            return f"the field '{rule}' has a threshold of its own, and no confidence"
        if confidence < thresholds[rule]:
            return (
                f"the field '{rule}' has a confidence of {confidence:.3g}, which is below its own "
                f"threshold of {thresholds[rule]:.3g}"
            )
    return None


def notes_on_unused(
    thresholds: Mapping[str, float], fields: Fields | None, own: Parsed
) -> list[str]:
    """Return a note for each threshold that covers no field, unless it is for another tool."""
    unused = [rule for rule in thresholds if not any(covers(rule, path) for path in fields or ())]
    if unused and own.kind == "tool-calls":
        called = {path.partition("[")[0] for path in fields or ()}
        is_argument = {rule: any(covers(f"*.{rule}", p) for p in fields or ()) for rule in unused}
        unused = [r for r in unused if is_argument[r] or re.split(r"[.\[]", r)[0] in called]
    return [f"the reply has no field '{rule}', so its threshold was not applied" for rule in unused]


@lru_cache(maxsize=256)
def _pattern(rule: str) -> re.Pattern[str]:
    written = re.escape(json_values.nfc(rule)).replace(r"\*", r"[^.\[]+")
    steps = re.sub(r"(?=\\\.|\\\[\")", lambda _: _POSITIONS, written)
    return re.compile(rf"{_POSITIONS}\.?{steps}(?![^.\[])")


def _without_fields(
    prompt: Prompt | None, texts: Sequence[Parsed], ignored: Collection[str]
) -> list[Parsed]:
    def answer_of(text: Parsed) -> str:
        if text.answer and text.kind == "tool-calls":
            by_tool = arguments_to_compare(text, ignored).items()
            written = (f"{n}({json_values.canonical(c)})" for n, calls in by_tool for c in calls)
            return "\n".join(sorted(written))
        if text.answer and text.kind in ("json", "json:unordered"):
            value = without_ignored(json_values.load(text.shown), ignored)
            is_ordered = text.kind == "json"
            return json_values.canonical(
                value if is_ordered else json_values.with_sorted_lists(value)
            )
        return text.answer

    return [replace(text, answer=answer_of(text)) for text in texts]
