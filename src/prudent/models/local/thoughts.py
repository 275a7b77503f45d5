"""Where, among a response's ids, its thinking ends and its answer begins."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from prudent.core.belief import Sample
from prudent.core.replies import ToolCall
from prudent.core.thinking import CHANNEL_MARKS, MARKS
from prudent.models.local.templates import source_of

OPEN = -1
"""In place of the number of tokens that a thought took: it has not ended."""

_LONGEST_MARK = 12  # tokens
_CHANNEL_CALL = re.compile(r"to=functions\.([\w.-]+)(?:(?!<\|end\|>).)*?<\|message\|>(.*)", re.S)


class Thoughts:
    """Only the marks that this model's template or vocabulary knows are looked for."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        known = source_of(tokenizer) + " ".join(tokenizer.get_added_vocab())
        marks = {start: end for start, end in MARKS.items() if start in known or end in known}
        marks |= CHANNEL_MARKS if "<|channel|>" in known else {}
        self._starts, self._ends = tuple(marks), tuple(marks.values())

    def at_start(self, prompt: Sequence[int]) -> int:
        """Some templates open the thought themselves."""
        tail = self._spelled(prompt[-_LONGEST_MARK:]) if self._starts else ""
        return OPEN if tail.rstrip().endswith(self._starts) else 0

    def after(self, ids: Sequence[int], before: int) -> int:
        """The thought's length, given what it was before the last of `ids`."""
        if not self._starts:
            return 0
        if before == OPEN:
            tail = self._spelled(ids[-_LONGEST_MARK:])
            return len(ids) if any(end in tail for end in self._ends) else OPEN
        if before == 0 and len(ids) <= _LONGEST_MARK:
            head = self._spelled(ids).lstrip()
            return OPEN if head.startswith(self._starts) else len(ids) * head.startswith(self._ends)
        is_gap = before and before == len(ids) - 1 and not self._spelled(ids[-1:]).strip()
        return len(ids) if is_gap else before

    def text(self, ids: Sequence[int]) -> str:
        text = self._spelled(ids)
        for mark in (*self._starts, *self._ends, "<|end|><|start|>assistant", "<|message|>"):
            text = text.replace(mark, "")
        return text.strip()

    def call_in(self, ids: Sequence[int]) -> tuple[ToolCall, ...]:
        """gpt-oss calls a tool on a channel of its own, and then opens no final one."""
        found = _CHANNEL_CALL.search(self._spelled(ids))
        return (ToolCall(found[1], found[2]),) if found else ()

    def _spelled(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))


def with_bare_call(sample: Sample, tools: Mapping[str, Any]) -> Sample:
    """Llama 3 calls a tool by JSON with no mark before it."""
    offered = [tool.get("function", {}).get("name") for tool in tools.get("tools", ())]
    with suppress(ValueError, RecursionError):
        call = json.loads(sample.text) if offered and sample.text.lstrip()[:1] == "{" else {}
        if call.get("name") in offered and "parameters" in call:
            arguments = json.dumps(call["parameters"], ensure_ascii=False)
            return replace(sample, tool_calls=(ToolCall(str(call["name"]), arguments),))
    return sample
