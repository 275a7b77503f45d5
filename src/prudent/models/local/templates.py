"""Rendering a chat with a model's template, and tracking where the model's thinking ends."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from jinja2 import TemplateError

from prudent.beliefs.belief import Message, Sample
from prudent.beliefs.messages import media_in
from prudent.beliefs.replies import ToolCall
from prudent.beliefs.thinking import CHANNEL_MARKS, MARKS
from prudent.core.errors import InputError
from prudent.core.settings.sampling import Sampling
from prudent.models.protocol import NotTakenError

# Some templates write today's date, and a seed would then give other samples tomorrow. This is the
# one that Llama 3's falls back on.
_TODAY = date(2024, 7, 26)
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_REPLY = "A reply"

_REMEDY = "; use a model that does"

OPEN = -1
"""Stands in for the length of a thought that has not ended."""

_LONGEST_MARK = 12  # tokens
_CHANNEL_CALL = re.compile(r"to=functions\.([\w.-]+)(?:(?!<\|end\|>).)*?<\|message\|>(.*)", re.S)


def chat_text(
    tokenizer: Any,
    chat: Sequence[Message],
    sampling: Sampling,
    tools: Mapping[str, Any],
    guard: Callable[[str], str],
) -> str:
    """Render a chat. `guard` escapes control tokens in calls and tools, as it did in the turns."""
    turns = [_turn(turn, guard) for turn in chat]
    if any("tool_calls" in turn for turn in turns) and "tool_calls" not in source_of(tokenizer):
        raise NotTakenError("this model's chat template cannot show earlier tool calls", "messages")
    offered = _guarded(tools["tools"], guard) if tools else None
    options = {"add_generation_prompt": True, **_switches(tokenizer, sampling)}
    try:
        text = _rendered(tokenizer, turns, tools=offered, **options)
    except (TemplateError, TypeError) as error:
        raise InputError(f"the model's chat template refuses this chat: {error}") from error
    if offered and text == _rendered(tokenizer, turns, **options):
        raise NotTakenError(f"this model's chat template takes no `tools`{_REMEDY}", "tools")
    return text


def require_taken(
    chat: Sequence[Message], tools: Mapping[str, Any], *, has_template: bool
) -> Mapping[str, Any]:
    """Return the tools to offer, and refuse a request that only a server could fulfil."""
    if media := [kind for turn in chat for kind in media_in(turn)]:
        said = f"a local model reads only text, and the chat has a part of the type {media[0]!r}"
        raise NotTakenError(f"{said}; use an endpoint", "messages")
    choice = tools.get("tool_choice", "auto")
    if not tools or choice == "none":
        return {}
    if not has_template:
        raise NotTakenError(f"a model with no chat template takes no `tools`{_REMEDY}", "tools")
    if choice != "auto":
        said = "a local model cannot be made to call a tool, so `tool_choice` must be auto or none"
        raise NotTakenError(said, "tool_choice")
    return tools


def after_reply(tokenizer: Any) -> str:
    """Return what the template puts after the assistant's turn, or "" if it cannot write one."""
    turns = [{"role": "user", "content": "A question"}, {"role": "assistant", "content": _REPLY}]
    with suppress(TemplateError, TypeError, ValueError):
        return _rendered(tokenizer, turns).partition(_REPLY)[2].strip()
    return ""


def source_of(tokenizer: Any) -> str:
    return str(tokenizer.chat_template or "")


def thinking_switches(tokenizer: Any) -> list[str]:
    source = source_of(tokenizer)
    signs = {"enable_thinking": "enable_thinking", "thinking": " thinking is defined"}
    return [name for name, sign in signs.items() if sign in source]


class Thoughts:
    """Finds thinking in token ids, by the marks that the model's template or vocabulary knows."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        known = source_of(tokenizer) + " ".join(tokenizer.get_added_vocab())
        marks = {start: end for start, end in MARKS.items() if start in known or end in known}
        marks |= CHANNEL_MARKS if "<|channel|>" in known else {}
        self._starts, self._ends = tuple(marks), tuple(marks.values())
        self.marks = (*self._starts, *self._ends)

    def at_start(self, prompt: Sequence[int]) -> int:
        """Return `OPEN` if the prompt ends by opening a thought, and otherwise 0."""
        tail = self.spelled(prompt[-_LONGEST_MARK:]) if self._starts else ""
        return OPEN if tail.rstrip().endswith(self._starts) else 0

    def after(self, ids: Sequence[int], before: int) -> int:
        """Return the thought's length, given its length before the last of `ids`."""
        if not self._starts:
            return 0
        if before == OPEN:
            tail = self.spelled(ids[-_LONGEST_MARK:])
            return len(ids) if any(end in tail for end in self._ends) else OPEN
        if before == 0 and len(ids) <= _LONGEST_MARK:
            head = self.spelled(ids).lstrip()
            return OPEN if head.startswith(self._starts) else len(ids) * head.startswith(self._ends)
        is_gap = before and before == len(ids) - 1 and not self.spelled(ids[-1:]).strip()
        return len(ids) if is_gap else before

    def text(self, ids: Sequence[int]) -> str:
        text = self.spelled(ids)
        for mark in (*self._starts, *self._ends, "<|end|><|start|>assistant", "<|message|>"):
            text = text.replace(mark, "")
        return text.strip()

    def call_in(self, ids: Sequence[int]) -> tuple[ToolCall, ...]:
        """Return the tool call that gpt-oss makes on a channel of its own, if there is one."""
        found = _CHANNEL_CALL.search(self.spelled(ids))
        return (ToolCall(found[1], found[2]),) if found else ()

    def spelled(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))


def with_bare_call(sample: Sample, tools: Mapping[str, Any]) -> Sample:
    """Read a sample as a tool call if it is one in bare JSON, which is how Llama 3 calls."""
    offered = [tool.get("function", {}).get("name") for tool in tools.get("tools", ())]
    with suppress(ValueError, RecursionError):
        call = json.loads(sample.text) if offered and sample.text.lstrip()[:1] == "{" else {}
        if call.get("name") in offered and "parameters" in call:
            arguments = json.dumps(call["parameters"], ensure_ascii=False)
            return replace(sample, tool_calls=(ToolCall(str(call["name"]), arguments),))
    return sample


def _rendered(tokenizer: Any, turns: list[dict[str, Any]], **options: Any) -> str:
    # transformers hands a template no function of ours, so the date is written into its source.
    source = tokenizer.get_chat_template(tools=options.get("tools"))
    dated = _CLOCK.sub(lambda call: json.dumps(_TODAY.strftime(call[2])), source)
    render = partial(tokenizer.apply_chat_template, chat_template=dated, tokenize=False)
    if _REPLY not in render([{"role": "user", "content": _REPLY}]):  # it is written for images
        turns = [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in turns]
    return str(render(turns, **options))


def _switches(tokenizer: Any, sampling: Sampling) -> dict[str, Any]:
    extra = json.loads(sampling.extra_body or "{}")
    switches = extra.pop("chat_template_kwargs", None) or {}
    if extra or not isinstance(switches, dict):
        raise InputError(
            "of `extra_body`, a local model takes only the object chat_template_kwargs"
        )
    if sampling.thinks is None:
        return switches
    source, effort = source_of(tokenizer), sampling.reasoning_effort
    own: dict[str, Any]
    if effort not in (None, "none"):
        own, name = {"reasoning_effort": effort} if "reasoning_effort" in source else {}, "level"
    else:
        own, name = dict.fromkeys(thinking_switches(tokenizer), sampling.thinks), "switch"
    if not own:
        setting = "`thinking`" if effort is None else "`reasoning_effort`"
        raise InputError(f"this model's chat template has no {name} for {setting}; leave it out")
    return own | switches


def _turn(turn: Message, guard: Callable[[str], str]) -> dict[str, Any]:
    """Return a turn as templates take it, with each call's arguments as an object."""
    message = turn._asdict()
    for call in message.get("tool_calls", ()):
        with suppress(ValueError):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    rest = _guarded({name: value for name, value in message.items() if name != "content"}, guard)
    return {**rest, "content": turn.content}


def _guarded(value: Any, guard: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {guard(name): _guarded(item, guard) for name, item in value.items()}
    if isinstance(value, list):
        return [_guarded(item, guard) for item in value]
    return guard(value) if isinstance(value, str) else value
