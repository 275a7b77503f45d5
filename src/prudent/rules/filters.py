"""Candidates that should never be chosen. They are still samples, and still vote."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.text import is_copy

_PLACEHOLDER = re.compile(
    r"\{\{[^{}]{1,80}\}\}|\$?\{[\w.:,!#-]{0,80}\}|%(?:\d+\$|\(\w+\))?[\d.]*[sdif@](?![^\W\d_])"
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]*)(?:\s[^<>]{0,500})?(/?)>")


def breaks_markup(source: str, text: str) -> bool:
    """Whether its placeholders or tags are not the source's, or its tags no longer nest."""

    def marks(of: str) -> Counter[object]:
        return Counter([*_PLACEHOLDER.findall(of), *(tag[:2] for tag in _TAG.findall(of))])

    return marks(text) != marks(source) or (_nests(source) and not _nests(text))


def _nests(text: str) -> bool:
    tags = [(closes, name) for closes, name, _ in _TAG.findall(text)]
    paired = {name for closes, name in tags if closes}
    opened: list[str] = []
    for closes, name in tags:
        if closes and opened[-1:] != [name]:
            return False
        if closes:
            opened.pop()
        elif name in paired:
            opened.append(name)
    return not opened


def _cut_off(belief: Belief) -> Callable[[str], bool]:
    whole = {sample.text for sample in belief.samples if not sample.is_cut_off}
    return (set(belief.texts) - whole).__contains__


def _against_source(test: Callable[[str, str], bool]) -> Callable[[Belief], Callable[[str], bool]]:
    def for_belief(belief: Belief) -> Callable[[str], bool]:
        if belief.prompt is None:
            raise InputError("the filters copy and markup need the source; give it with --source")
        return lambda text: test(belief.question, text)

    return for_belief


FILTERS: dict[str, Callable[[Belief], Callable[[str], bool]]] = {
    "cut-off": _cut_off,
    "empty": lambda _: lambda text: not text.strip(),
    "copy": _against_source(is_copy),
    "markup": _against_source(breaks_markup),
}


def dropped_texts(belief: Belief, candidates: Sequence[str], filters: Sequence[str]) -> set[str]:
    tests = [FILTERS[name](belief) for name in filters]
    return (
        {text for text in set(candidates) if any(test(text) for test in tests)} if tests else set()
    )
