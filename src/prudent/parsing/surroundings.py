"""Whether a block of JSON or code is the reply, or only illustrates the words around it."""

import re
from collections.abc import Sequence

from prudent.core.belief import Prompt

_SHORT_PROSE = 200  # characters: a lead-in and a closing remark
_VERDICT = re.compile(r"\W{0,9}(?:yes|no|true|false|ja|nein|oui|non|sí|да|нет)\b\W{0,2}[,.!]", re.I)
_RESULT = re.compile(
    r"\\boxed\b|^#### -?\d|<answer>|\banswer(?: is\b|\W{0,3}:)[ *$]*+-?\w", re.I | re.M
)
_WANTS_WORDS = re.compile(
    r"^(?:explain|describe|compare|why|what (?:is|are|does)|(?:is|does|should) \w)[^\n]*+\Z",
    re.I | re.M,
)


def is_most(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def request_in(prompt: Prompt | None) -> str:
    """The instructions and the user's last turn."""
    if prompt is None or isinstance(prompt, str):
        return prompt or ""
    last = [turn.content for turn in prompt if turn.role == "user"][-1:]
    return "\n".join([*(t.content for t in prompt if t.role in ("system", "developer")), *last])


def asks(pattern: re.Pattern[str], request: str) -> bool:
    """Whether the request asks for what `pattern` finds, and not for an explanation of it."""
    return bool(pattern.search(request)) and not _WANTS_WORDS.search(request)


def is_aside(prose: Sequence[str], size: int, is_asked: bool) -> bool:
    """`prose` stands before, between and after blocks that have `size` characters in all.

    Replies that share a snippet can still say opposite things, so where the words give a verdict
    or a result, or are most of a reply that nobody asked to be a block, the words are compared.
    """
    if _RESULT.search(prose[-1]):
        return True
    if is_asked:
        return False
    says_more = sum(map(len, prose)) > max(_SHORT_PROSE, size)
    return says_more or bool(_VERDICT.match(prose[0]) or _RESULT.search(prose[0]))
