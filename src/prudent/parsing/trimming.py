"""Removing what is not part of a reply, and telling a reply's block from the words around it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from prudent.beliefs.belief import Prompt
from prudent.beliefs.thinking import after_thinking, starts_inside_block
from prudent.parsing.protocol import Parsed
from prudent.parsing.question import Question
from prudent.text.tables import alternation, table

_LONGEST_PLAIN_REPLY = 200

_SHORT_PROSE = 200  # characters: a lead-in and a closing remark
_YES_OR_NO = alternation(*(table("answers")["verdicts"][verdict] for verdict in ("yes", "no")))
_VERDICT = re.compile(rf"\W{{0,9}}(?:{_YES_OR_NO})\b\W{{0,2}}[,.!]", re.I)
_RESULT = re.compile(
    r"\\boxed\b|^#### -?\d|<answer>|\banswer(?: is\b|\W{0,3}:)[ *$]*+-?\w", re.I | re.M
)
_WANTS_WORDS = re.compile(
    r"^(?:explain|describe|compare|why|what (?:is|are|does)|(?:is|does|should) \w)[^\n]*+\Z",
    re.I | re.M,
)


def without_thinking(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Remove each reply's thinking. A reply whose thinking never ends asserts nothing."""
    replies = [after_thinking(text.shown) for text in texts]
    opened_by_template = any(
        reply != text.shown and starts_inside_block(text.shown)
        for text, reply in zip(texts, replies, strict=True)
    )
    parsed = []
    for text, reply in zip(texts, replies, strict=True):
        if opened_by_template and reply == text.shown and _breaks_off(text):
            reply = ""
        answer = reply if text.answer == text.shown else after_thinking(text.answer)
        answer = unicodedata.normalize("NFC", answer)
        is_same = (reply, answer) == (text.shown, text.answer)
        parsed.append(text if is_same else replace(text, shown=reply, answer=answer))
    return parsed


def up_to_stop(stop: Sequence[str], prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Cut each reply at its first stop string. Stop strings in the thinking do not count."""
    cut = []
    for text in texts:
        reply = after_thinking(text.shown)
        ends = [end for string in stop if (end := reply.find(string)) >= 0]
        cut.append(_ended(text, reply[: min(ends)]) if ends else text)
    return cut


def own_turns(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Remove the further questions that a model, shown examples, goes on to ask itself."""
    if not any("\n" in text.shown for text in texts):  # reading the question takes time
        return list(texts)
    own_turn = Question.of(prompt).own_turn
    return [t if (own := own_turn(t.shown)) == t.shown else _ended(t, own) for t in texts]


def as_whole(text: Parsed) -> Parsed:
    """Mark a text as complete, for an answer that ended before the limit on tokens."""
    if not text.sample.is_cut_off:
        return text
    return replace(text, sample=replace(text.sample, finish="stop"))


def is_most(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def request_in(prompt: Prompt | None) -> str:
    """Return a prompt's instructions and the user's last turn."""
    if prompt is None or isinstance(prompt, str):
        return prompt or ""
    last = [turn.content for turn in prompt if turn.role == "user"][-1:]
    return "\n".join([*(t.content for t in prompt if t.role in ("system", "developer")), *last])


def asks(pattern: re.Pattern[str], request: str) -> bool:
    """Return whether the request asks for what `pattern` finds, and not for an explanation."""
    return bool(pattern.search(request)) and not _WANTS_WORDS.search(request)


def is_aside(prose: Sequence[str], size: int, is_asked: bool) -> bool:
    """Return whether blocks of `size` characters only illustrate the `prose` around them.

    Replies that share a snippet can still say opposite things, so where the words give a verdict
    or a result, or are most of a reply that nobody asked to be a block, the words are compared.
    """
    if _RESULT.search(prose[-1]):
        return True
    if is_asked:
        return False
    says_more = sum(map(len, prose)) > max(_SHORT_PROSE, size)
    return says_more or bool(_VERDICT.match(prose[0]) or _RESULT.search(prose[0]))


def _ended(text: Parsed, reply: str) -> Parsed:
    return as_whole(replace(text, shown=reply, answer=unicodedata.normalize("NFC", reply)))


def _breaks_off(text: Parsed) -> bool:
    is_long = len(text.shown) > _LONGEST_PLAIN_REPLY
    is_open = text.sample.finish is None and text.shown.rstrip()[-1:].isalpha()
    return text.sample.is_cut_off or (is_long and is_open)
