"""Every parser by name, with the two simple ones: a user's pattern, and sentences."""

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pkgutil import resolve_name

from prudent.core.checks import Registry
from prudent.core.errors import InputError
from prudent.parsing.protocol import Parsed, Parser, Sentence, Steps
from prudent.text import analyse
from prudent.text.sentences import CLOSERS, sentences_in

_PATTERN_SECONDS = 1

_OPINION = re.compile(
    r"(?:in my (?:opinion|view)|personally|i (?:hope|like|love|prefer|recommend|suggest|feel)"
    r"|let me know|sure\W*$|thanks?\b|私見|我觉得|希望)",
    re.I,
)
_PRONOUN = re.compile(r"(He|She|It|They)\b(?!')|(His|Her|Its|Their)\b|(他们|彼女|[他她它彼])")
_SUBJECT = re.compile(
    r"((?:[A-Z][\w.'-]* (?:(?:of|the|van|de|von) )*){0,4}[A-Z][\w'-]+)(?:,| \(| [a-z])"
    r"|([^，、。是は]{2,12})[是は]"
)
_NO_SUBJECT = re.compile(
    r"(?:In|On|At|After|Before|During|However|This|That|These|There|The|Yes|No)$"
)


@lru_cache(maxsize=256)
def parsers_for(extract: str | tuple[str, ...] | None) -> tuple[Parser, ...]:
    """Return the parsers that the setting `extract` names."""
    forms = [extract] if isinstance(extract, str) else extract or ()
    return tuple(map(_parser, forms))


def stopping_at(stop: tuple[str, ...]) -> Parser:
    """Return a parser that cuts each reply at its first stop string."""
    return Steps("", (partial(resolve_name("prudent.parsing.trimming:up_to_stop"), stop),))


def _pattern_finder(source: str) -> Callable[[str], str]:
    """Return a function that gives a pattern's last match in a text, or its first group."""
    import regex

    try:
        pattern = regex.compile(source)
    except regex.error as error:
        raise InputError(f"the pattern to extract is not valid: {error}") from error

    def last_match(text: str) -> str:
        try:
            matches = list(pattern.finditer(text, timeout=_PATTERN_SECONDS))
        except TimeoutError:
            raise InputError("the pattern to extract takes too long; simplify it") from None
        return str(matches[-1][min(1, pattern.groups)] or "") if matches else ""

    return last_match


def _sentences_of(text: str) -> list[Sentence]:
    """Return a text's sentences. Questions, headings, lead-ins and opinions make no claim."""
    found, subject = [], None
    blocks = analyse(text).blocks.walk()
    for kind, (start, end) in ((b.kind, s) for b in blocks for s in sentences_in(text, b.lines)):
        sentence = text[start:end]
        if kind != "paragraph" or not _is_claim(sentence):
            found.append(Sentence(start, end, None))
            continue
        if pronoun := _PRONOUN.match(sentence):
            owner = f"{subject}'s" if pronoun[2] else subject
            sentence = f"{owner}{sentence[pronoun.end() :]}" if subject else sentence
        elif (named := _SUBJECT.match(sentence)) and not _NO_SUBJECT.match(named[1] or ""):
            subject = named[1] or named[2]
        found.append(Sentence(start, end, sentence))
    return found


def _is_claim(sentence: str) -> bool:
    bare = sentence.rstrip(CLOSERS)
    is_layout = bare.endswith((":", "：", "?", "？", "؟", "か。"))
    return not is_layout and any(map(str.isalnum, bare)) and not _OPINION.match(bare)


def _each(signature: str, read: Callable[[Parsed], Parsed]) -> Parser:
    return Steps(signature, (lambda _, texts: [*map(read, texts)],))


def _regex(pattern: str) -> Parser:
    find = _pattern_finder(pattern)
    return _each(f"regex:{pattern}", lambda t: replace(t, answer=find(t.answer), kind="extract"))


def _in_sentences(text: Parsed) -> Parsed:
    return replace(text, claims=tuple(_sentences_of(text.shown)))


def _lazy_parser(name: str, *arguments: str) -> Parser:
    """Build a parser from a module that is imported only now, as its patterns compile slowly."""
    parser: Parser = resolve_name(f"prudent.parsing.{name}")(*arguments)
    return parser


def _form(name: str) -> Callable[[], Parser]:
    return lambda: _lazy_parser("auto:form", name)


def _step(signature: str, name: str) -> Callable[[], Parser]:
    return lambda: Steps(signature, (resolve_name(f"prudent.parsing.{name}"),))


# Each is called with what follows the colon in its form, if anything does.
PARSERS: Registry[Callable[..., Parser]] = Registry(
    "parser",
    "prudent.parsers",
    {
        "auto": lambda: _lazy_parser("auto:Auto"),
        "none": lambda: Steps("none", ()),
        "tool-calls": _form("tool-calls"),
        "json": lambda path="": _lazy_parser("auto:json_form", path),
        "json-unordered": _form("json-unordered"),
        "code": _form("code"),
        "choice": _form("choice"),
        "final": _form("final"),
        "number": _form("number"),
        "label": _form("label"),
        "text": _form("text"),
        "regex": _regex,
        "thinking": _step("thinking", "trimming:without_thinking"),
        "refusals": _step("refusals", "refusals:set_refusals_aside"),
        "sentences": lambda: _each("sentences", _in_sentences),
    },
    wrap=lambda plugin: plugin if callable(plugin) else lambda: plugin,
)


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
