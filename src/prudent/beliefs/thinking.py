"""Removing a model's thinking from its reply. A tag that the reply only mentions is kept."""

import re
from functools import cache

MARKS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
}
"""What opens a thought in a model's own tokens, and what closes it."""
CHANNEL_MARKS = {"<|channel|>analysis": "<|channel|>final<|message|>"}

_NAMES = "think|thinking|thought|thoughts|reasoning|scratchpad|reflection|seed:think|mm:think"
_TAG = re.compile(rf"<({_NAMES})(?: [^<>\n]{{0,200}})?>", re.I)
_OTHER_MARKS = {re.escape(a): re.escape(b) for a, b in MARKS.items() if not _TAG.fullmatch(a)}
_OTHER_BLOCKS = _OTHER_MARKS | {
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>|(?=<\|begin_of_solution\|>)",
    r"<details\b[^<>]{0,200}?type=[\"']reasoning[\"'][^<>]{0,200}>": "</details>",
    r"\AThinking(?:\.\.\.|…)(?=\r?\n)": r"(?:\.\.\.|…) ?done thinking\.",
    r"\AHere is my thought process:": "Here is my response:",
    r"\AHere are my reasoning steps:": r"\[BEGIN FINAL RESPONSE\]",
}
_LONE_END = (
    rf"</(?:{_NAMES})>|{'|'.join(_OTHER_MARKS.values())}"
    r"|\[BEGIN FINAL RESPONSE\]|(?<=\n)\.\.\.done thinking\."
)
_NEXT = re.compile(
    r"(?P<code>```.*?```|`[^`\n]{1,200}`)"
    rf"|(?P<start>{'|'.join([_TAG.pattern, *_OTHER_BLOCKS])})|(?P<end>{_LONE_END})",
    re.I | re.S,
)
_WRAPPER = re.compile(
    r"\A(?:<\|begin_of_solution\|>|<\|START_RESPONSE\|>)"
    r"|(?:<\|end_of_solution\|>|<\|END_RESPONSE\|>|\[END FINAL RESPONSE\])\Z"
)
_WRAPPED = re.compile(r"<(output|response)>(.*)</\1>", re.I | re.S)
_TALKED_ABOUT = re.compile(r" (?:tags?|tokens?|blocks?|elements?|is|and|marks|opens|starts)\b")
_QUOTES = tuple("`\"'“”‘’「」")
_SENTENCE_ENDS = tuple(".!?…。！？>")
# Every mark here holds one of these, and most replies hold none.
_MAY_THINK = re.compile(r"[<\[◁]|think|thought|reasoning|analysis|assistantfinal", re.I)

_CHANNEL = re.compile(r"(?:<\|start\|>assistant)?<\|channel\|>(analysis|commentary|final)")
_CHANNEL_END = re.compile(r"<\|(?:end|return)\|>")
# With special tokens skipped, a channel's name runs into the text around it.
_BARE_ANALYSIS = re.compile(r"(?:assistant)?analysis[A-Z][a-z']{0,20}:? [\w\"]")
_BARE_FINAL = re.compile(r"(?<![ `\"'])assistantfinal|\Aanalysis.*\bassistant ?final", re.S)


def after_thinking(text: str) -> str:
    """Return the text without its thinking, which leaves "" if it is all thinking."""
    if not _MAY_THINK.search(text):
        return text
    trimmed = text.strip()
    reply = _WRAPPER.sub("", _outside_blocks(_final_channel(trimmed)).strip()).strip()
    if reply == trimmed:
        return text
    wrapped = _WRAPPED.fullmatch(reply)
    return wrapped[2].strip() if wrapped else reply


def starts_inside_block(text: str) -> bool:
    """Return whether a text closes a thought before it opens one."""
    if not _MAY_THINK.search(text):
        return False
    first = next((found for found in _NEXT.finditer(text.strip()) if not found["code"]), None)
    return first is not None and first["end"] is not None


def _outside_blocks(text: str) -> str:
    kept: list[str] = []
    kept_from = position = 0
    mentions = 0
    while found := _NEXT.search(text, position):
        position = found.end()
        if found["start"] and _opens_block(text, found, kept_from):
            kept.append(text[kept_from : found.start()])
            end = _end_of(_closing(found[0])).search(text, position)
            if end is None:
                # What came before thinking that never ends is not yet the reply.
                return ""
            kept_from = position = end.end()
        elif found["start"]:
            mentions += 1
        elif found["end"] and mentions:
            mentions -= 1
        elif found["end"] and _ends_block(text, found):
            if kept_from and position == len(text):
                return "".join([*kept, text[kept_from : found.start()]])
            kept, kept_from = [], position
    return "".join([*kept, text[kept_from:]])


def _closing(start: str) -> str:
    if tag := _TAG.fullmatch(start):
        name = tag[1].lower()
        return "</think(?:ing)?>" if name.startswith("think") else f"</{name}>"
    ends = (end for form, end in _OTHER_BLOCKS.items() if re.match(form, f"{start}\n", re.I))
    return next(ends)


@cache
def _end_of(closing: str) -> re.Pattern[str]:
    """Compile a pattern for a closing tag that skips the tag where it is only quoted."""
    return re.compile(rf"(?<![`\"'])(?:{closing})|(?:{closing})(?![`\"'])", re.I)


def _before(text: str, position: int) -> str:
    return text[max(0, position - 40) : position]


def _opens_block(text: str, tag: re.Match[str], last_end: int) -> bool:
    if _TALKED_ABOUT.match(text, tag.end()):
        return False
    before = _before(text, tag.start()).rstrip(" \t")
    if tag.start() == last_end or not before or before.endswith(("\n", *_SENTENCE_ENDS)):
        return True
    is_joined = text[tag.start() - 1].isalnum() and text[tag.start() - 1].isascii()
    return is_joined or text.startswith("\n", tag.end())


def _ends_block(text: str, tag: re.Match[str]) -> bool:
    """Return whether a closing tag with no opening tag ends a thought, or is only mentioned."""
    before, after = _before(text, tag.start()), text[tag.end() : tag.end() + 2]
    if before.endswith(_QUOTES) and after.startswith(_QUOTES):
        return False
    if after.startswith(tuple(".,;)。，、）")):
        return False
    if _TALKED_ABOUT.match(text, tag.end()):
        return False
    if before[-1:].isalpha() and not before[-1].isascii() and after[:1].isalpha():
        return False
    stands_apart = not before.endswith(" ") or before.rstrip(" ").endswith(("\n", *_SENTENCE_ENDS))
    return stands_apart or after == "\n\n"


def _final_channel(text: str) -> str:
    """Return the final channel of gpt-oss's harmony format, or else its tool call."""
    channels = [
        found
        for found in _CHANNEL.finditer(text)
        if not _before(text, found.start()).endswith((" ", *_QUOTES))
    ]
    if channels and "```" not in text[: channels[0].start()]:
        last = channels[-1]
        if last[1] != "final":
            is_call = "to=" in text[last.end() : last.end() + 20]
            return text[last.start() :] if is_call else ""
        return _CHANNEL_END.split(text[last.end() :].split("<|message|>", 1)[-1], maxsplit=1)[0]
    if final := _BARE_FINAL.search(text):
        return text[final.end() :]
    if _BARE_ANALYSIS.match(text):
        call = text.rfind("commentary to=")
        return text[call:] if call >= 0 else ""
    return text
