"""Every parser, by name."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pkgutil import resolve_name

from prudent.core.errors import InputError
from prudent.core.registry import Registry
from prudent.parsing.base import Parsed, Parser, Steps
from prudent.parsing.patterns import pattern_finder
from prudent.parsing.sentences import sentences_of


def _each(signature: str, read: Callable[[Parsed], Parsed]) -> Parser:
    return Steps(signature, (lambda _, texts: [*map(read, texts)],))


def _extracting(form: str, find: Callable[[str], str]) -> Parser:
    return _each(form, lambda text: replace(text, answer=find(text.answer), kind="extract"))


def _in_sentences(text: Parsed) -> Parsed:
    return replace(text, claims=tuple(sentences_of(text.shown)))


def _made(name: str, *arguments: str) -> Parser:
    """Imported only now, as their patterns take time to compile."""
    parser: Parser = resolve_name(f"prudent.parsing.{name}")(*arguments)
    return parser


def _form(name: str) -> Callable[[], Parser]:
    return lambda: _made("auto:form", name)


def _json(path: str = "") -> Parser:
    return _made("auto:json_form", path)


def _step(signature: str, name: str) -> Callable[[], Parser]:
    return lambda: Steps(signature, (resolve_name(f"prudent.parsing.{name}"),))


# Each is called with what follows the colon in its form, if anything does.
PARSERS: Registry[Callable[..., Parser]] = Registry(
    "parser",
    "prudent.parsers",
    {
        "auto": lambda: _made("auto:Auto"),
        "none": lambda: Steps("none", ()),
        "tool-calls": _form("tool-calls"),
        "json": _json,
        "json-unordered": _form("json-unordered"),
        "code": _form("code"),
        "choice": _form("choice"),
        "final": _form("final"),
        "number": _form("number"),
        "label": _form("label"),
        "text": _form("text"),
        "regex": lambda pattern: _extracting(f"regex:{pattern}", pattern_finder(pattern)),
        "thinking": _step("thinking", "trimming:without_thinking"),
        "refusals": _step("refusals", "refusals:set_refusals_aside"),
        "sentences": lambda: _each("sentences", _in_sentences),
    },
    wrap=lambda plugin: plugin if callable(plugin) else lambda: plugin,
)


@lru_cache(maxsize=256)
def parsers_for(extract: str | tuple[str, ...] | None) -> tuple[Parser, ...]:
    forms = [extract] if isinstance(extract, str) else extract or ()
    return tuple(map(_parser, forms))


def stopping_at(stop: tuple[str, ...]) -> Parser:
    return Steps("", (partial(resolve_name("prudent.parsing.trimming:up_to_stop"), stop),))


def _parser(form: str) -> Parser:
    name, _, argument = form.partition(":")
    build = PARSERS[name]
    arguments = [argument] if argument else []
    try:
        inspect.signature(build).bind(*arguments)
    except TypeError:
        takes = "takes nothing" if argument else "needs more"
        raise InputError(f"in `extract`, the parser {name} {takes} after a colon") from None
    return build(*arguments)
