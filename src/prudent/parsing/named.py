"""Every parser, by name."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from prudent.core.belief import Prompt
from prudent.core.errors import InputError
from prudent.core.registry import Registry
from prudent.formats.completions import after_thinking
from prudent.parsing.base import Parsed, Parser
from prudent.parsing.parsers import final_choice, final_number, json_field, pattern_finder
from prudent.parsing.sentences import sentences_of


@dataclass(frozen=True)
class _Each:
    """A parser that reads each text on its own."""

    signature: str
    read: Callable[[Parsed], Parsed]

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        return [self.read(text) for text in texts]


def _extracting(form: str, find: Callable[[str], str]) -> Parser:
    kind = form.partition(":")[0]
    return _Each(form, lambda text: replace(text, answer=find(text.answer), kind=kind))


def _json(path: str = "") -> Parser:
    steps = path.split(".") if path else []
    return _extracting(f"json:{path}" if path else "json", partial(json_field, steps))


def _without_thinking(text: Parsed) -> Parsed:
    return replace(text, shown=after_thinking(text.shown), answer=after_thinking(text.answer))


def _in_sentences(text: Parsed) -> Parsed:
    return replace(text, claims=tuple(sentences_of(text.shown)))


# Each is called with what follows the colon in its form, if anything does.
PARSERS: Registry[Callable[..., Parser]] = Registry(
    "parser",
    "prudent.parsers",
    {
        "thinking": lambda: _Each("thinking", _without_thinking),
        "number": lambda: _extracting("number", final_number),
        "choice": lambda: _extracting("choice", final_choice),
        "json": _json,
        "regex": lambda pattern: _extracting(f"regex:{pattern}", pattern_finder(pattern)),
        "sentences": lambda: _Each("sentences", _in_sentences),
    },
    wrap=lambda plugin: plugin if callable(plugin) else lambda: plugin,
)


@lru_cache(maxsize=256)
def parsers_for(extract: str | tuple[str, ...] | None) -> tuple[Parser, ...]:
    return tuple(map(_parser, [extract] if isinstance(extract, str) else extract or ()))


def _parser(form: str) -> Parser:
    name, _, argument = form.partition(":")
    build, arguments = PARSERS[name], [argument] if argument else []
    try:
        inspect.signature(build).bind(*arguments)
    except TypeError:
        takes = "takes nothing" if argument else "needs more"
        raise InputError(f"in `extract`, the parser {name} {takes} after a colon") from None
    return build(*arguments)
