"""Replies that call tools, in a message's own field or written out as local models do."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prudent.core.belief import Prompt
from prudent.core.replies import ToolCall
from prudent.core.stats.split import digest
from prudent.parsing import code, values
from prudent.parsing.base import Parsed
from prudent.parsing.call_notations import MAX_CALLS, has_bare_calls, has_tagged_call, written_calls
from prudent.parsing.question import last_turn

KIND = "tool-calls"

_NAME = re.compile(r"[^(\n]{1,256}")
_ABOUT_CODE = re.compile(r"```|\b(?:python|repr)\b", re.I)
_ABOUT_TOOLS = re.compile(r"\btools?\b|\bfunction[ _-]call", re.I)


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether any text calls a tool. One is enough, as replies in words stay its rivals.

    A Python list of calls with no tag around it is code if the user's turn is about code.
    """
    turn = last_turn(prompt)
    is_code = (code.is_asked_for(turn) or _ABOUT_CODE.search(turn)) and not _ABOUT_TOOLS.search(
        turn
    )
    return any(calls_tools(text, untagged=not is_code) for text in texts)


def calls_tools(text: Parsed, *, untagged: bool = True) -> bool:
    """Return whether the reply tries to call a tool, even if the call is broken."""
    if text.sample.refusal is not None:
        return False
    if text.sample.tool_calls or has_tagged_call(text.shown):
        return True
    return untagged and has_bare_calls(text.shown, text.sample.is_cut_off)


def parse(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """A reply in words stays as it is, a rival answer. A message's own calls are shown as JSON."""
    known: dict[object, dict[str, Any]] = {}

    def read(text: Parsed) -> Parsed:
        key = text.shown, text.sample.is_cut_off, *(call[:2] for call in text.sample.tool_calls)
        if key not in known:
            known[key] = _read(text)
        return replace(text, **known[key])

    return [read(text) if calls_tools(text) else text for text in texts]


def openai_calls(text: Parsed) -> list[dict[str, Any]]:
    """As the model wrote them; [] if one is broken. A call that has no id is given one."""
    calls = _calls(text) if arguments_by_tool(text) else []
    return [
        call._replace(id=call.id or f"call_{digest(str(i), *call[:2])}").for_openai()
        for i, call in enumerate(calls)
    ]


def arguments_by_tool(text: Parsed) -> dict[str, list[Any]]:
    """The parsed arguments of each tool's calls, in their order; {} if one is broken."""
    by_tool: dict[str, list[Any]] = {}
    try:
        for call in _calls(text):
            arguments = values.load(call.arguments)
            if not (_NAME.fullmatch(call.name) and isinstance(arguments, dict)):
                return {}
            by_tool.setdefault(values.nfc(call.name), []).append(arguments)
    except ValueError:
        return {}
    return by_tool


def _read(text: Parsed) -> dict[str, Any]:
    by_tool = {
        name: sorted(calls, key=values.canonical)
        for name, calls in sorted(arguments_by_tool(text).items())
    }
    answer = "\n".join(
        f"{name}({values.canonical(call)})" for name, calls in by_tool.items() for call in calls
    )
    fields, shown = values.flatten(by_tool) if by_tool else {}, text.shown
    if by_tool and text.sample.tool_calls:
        calls = [{"name": c.name, "arguments": values.load(c.arguments)} for c in _calls(text)]
        shown = values.written(calls)
    # "I don't know, so I will look it up" beside a call declines nothing.
    return {"shown": shown, "answer": answer, "kind": KIND, "fields": fields, "refusal": None}


def _calls(text: Parsed) -> list[ToolCall]:
    """Raises `ValueError` if they cannot be told. A reply that was cut off may lack some."""
    if text.sample.is_cut_off or text.sample.refusal is not None:
        raise ValueError("the reply is not whole")
    calls = list(text.sample.tool_calls) or written_calls(text.shown)
    if len(calls) > MAX_CALLS:
        raise ValueError("too many calls")
    return [call._replace(arguments=call.arguments.strip() or "{}") for call in calls]
