"""The placeholders, ICU messages, tags and addresses in a text."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from prudent.review.findings import Span

CATEGORIES = ("zero", "one", "two", "few", "many", "other")

_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")


class Argument(NamedTuple):
    """`is_usual` says that it shows when each choice around it takes its branch `other`."""

    name: str
    kind: str
    span: Span
    branches: tuple[str, ...]
    is_usual: bool


class Message(NamedTuple):
    """`usual` are the spans of words that show in the branches `other`; `words` are all."""

    arguments: list[Argument]
    usual: list[Span]
    words: list[Span]


def has_choices(text: str) -> bool:
    return "{" in text and bool(_CHOICE.search(text))


@lru_cache(maxsize=64)
def parsed(text: str) -> Message | str:
    """Or why it does not parse."""
    from pyicumessageformat import Parser

    tokens: list[dict[str, str]] = []
    try:
        tree = Parser({"include_indices": True}).parse(text, tokens)
    except SyntaxError as error:
        return (error.msg or "it ends too early").replace('"<EOF>"', "the end")
    message = Message([], [], [])
    _collect(tree, message.arguments, is_usual=True)
    at, selector = 0, "other"
    opened: list[str] = []
    for token in tokens:
        start = text.find(token["text"], at)
        at = start + len(token["text"])
        if token["type"] == "selector":
            selector = token["text"]
        elif token["type"] == "text":
            message.words.append((start, at))
            message.usual.extend([(start, at)] * all(name == "other" for name in opened))
        elif token["type"] == "syntax" and token["text"] == "{":
            opened.append(selector)
            selector = "other"
        elif token["type"] == "syntax" and token["text"] == "}":
            del opened[-1:]
    return message


def _collect(tree: list[Any], found: list[Argument], *, is_usual: bool) -> None:
    for node in tree:
        if isinstance(node, dict):
            branches = node.get("options", {})
            kind = "" if node.get("hash") else node.get("type", "")
            span = node["start"], node["end"]
            found.append(Argument(node["name"], kind, span, tuple(branches), is_usual))
            for selector, branch in branches.items():
                _collect(branch, found, is_usual=is_usual and selector == "other")


_FORMS = {
    "tag": r"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]{0,60}|\d{1,3})"
    r"(?P<attributes>\s(?:[^<>\"']|\"[^\"]{0,2000}\"|'[^']{0,2000}'){0,500}?)?(?P<void>/)?>",
    "address": r"(?:https?://|ftp://|(?<![\w.])www\.)[!#-&*-;=?-Z_a-z~{}]{1,2000}"
    r"(?<![.,;:!?*])|(?<![A-Za-z0-9_.+-])[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}"
    r"@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,6}",
    "entity": r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});|%%|\\[ntr]",
    "named": r"\{\{\{?[^{}]{1,120}\}\}\}?|\{%[^{}]{1,200}%\}|<%[^<>]{1,200}%>|\[\[[\w.]{1,60}\]\]"
    r"|[$#%@]?\{\s?(?:[$\w][\w.\[\]-]{0,80}(?:\s?[,:!][^{}]{0,60})?|:[^{}]{1,20})?\s?\}"
    r"|%\(\w{1,60}\)[-+#0]?\d{0,3}(?:\.\d{1,2})?[a-zA-Z]|%<\w{1,60}>[\d.]{0,5}[a-z]|%#@\w{1,60}@"
    r"|(?<!\d)%[A-Za-z][A-Za-z0-9_]{2,60}%|\$t\([^()]{1,80}\)|\$\(\w{1,60}\)"
    r"|(?<![A-Za-z0-9_])(?:__[^\W_]\w{0,60}?__|\$[A-Za-z_][A-Za-z0-9_]{1,60}\$?)"
    r"|(?<![^\s(\"'“„«\u3000-\u9fff]):[a-z][a-z_]{1,40}(?![a-z:])",
    "printf": r"(?:(?<!\d)|(?=%[\d$.]{0,6}[sd@](?![a-zà-ÿ])))%(?:(?P<position>\d{1,2})\$)?"
    r"[-+#0']{0,2}(?:\d{1,3}|\*)?(?:\.(?:\d{1,2}|\*))?(?:hh?|ll?|z)?(?P<type>[sdiufxXegcrvq@])"
    r"(?![a-zà-ÿ]{3})",
    "numbered": r"(?<!\d)%L?[1-9](?![\d$]|[.,]\d)",
}
_MARK = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _FORMS.items()))
_MAY_HAVE_MARKS = re.compile(r"[<{%$@&\\]|__|\[\[|:[/a-z]|www\.")
_ATTRIBUTE = re.compile(r"""([\w:-]{1,60})\s?=\s?("[^"]*"|'[^']*'|[^\s"']+)""")
_TRANSLATED_ATTRIBUTES = ("alt", "title", "placeholder", "label", "aria-label", "value", "lang")


class Mark(NamedTuple):
    """Marks with the same `key` stand for the same thing. A tag's begins with its name."""

    kind: str
    key: str
    span: Span


@lru_cache(maxsize=64)
def marks_in(text: str) -> tuple[Mark, ...]:
    """Of printf's, each has the place of the argument that it takes."""
    if not _MAY_HAVE_MARKS.search(text):
        return ()
    marks, taken = [], 0
    for found in _MARK.finditer(text):
        kind, key = found.lastgroup or "", "".join(found[0].split())
        if kind == "printf":
            taken += not found["position"]
            key = f"{found['position'] or taken}:{found['type'].replace('i', 'd')}"
            kind = "positional" if found["position"] else kind
        elif kind == "tag":
            kind, key = _tag(found)
        elif kind == "address":
            key = html.unescape(key).rstrip("/")
        marks.append(Mark(kind, key, found.span()))
    return tuple(marks)


def _tag(found: re.Match[str]) -> tuple[str, str]:
    name = found["name"].lower()
    if found["closes"]:
        return "closing", f"{name} /"
    attributes = sorted(
        (attribute.lower(), re.sub(r"%\d\$", "%", value.strip("\"'")))
        for attribute, value in _ATTRIBUTE.findall(found["attributes"] or "")
        if attribute.lower() not in _TRANSLATED_ATTRIBUTES
    )
    return "void" if found["void"] else "opening", f"{name} {attributes}"


def prose_of(text: str) -> str:
    """As long as the text. Of a message with choices, only the usual wording is left."""
    text = usual_wording(text)
    return blanked(text, (mark.span for mark in marks_in(text)))


def usual_wording(text: str) -> str:
    message = parsed(text) if has_choices(text) else ""
    return text if isinstance(message, str) else only(text, message.usual)


def readable(text: str) -> str:
    """As its reader will see it, for an encoder: no tags, and one branch of each choice."""
    message = parsed(text) if has_choices(text) else ""
    if not isinstance(message, str):
        shown = [a.span for a in message.arguments if a.is_usual and not a.branches]
        text = "".join(text[start:end] for start, end in sorted([*message.usual, *shown]))
    tags = [mark.span for mark in marks_in(text) if mark.kind in ("opening", "closing", "void")]
    if not tags:
        return text
    return re.sub(r" (?=[.,;:!?])", "", " ".join(blanked(text, tags).split())) or text


def located(piece: str, text: str) -> Span:
    """Where a piece of what is `readable` stands in the text; all of it, if that is unclear."""
    if (start := text.find(piece)) >= 0:
        return start, start + len(piece)
    words = re.findall(r"\w+", piece)
    found = re.search(r"\W*".join(words), prose_of(text)) if words else None
    return found.span() if found else (0, len(text))


def blanked(text: str, spans: Iterable[Span]) -> str:
    """The spans are in order, and apart."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], " " * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def only(text: str, spans: Iterable[Span]) -> str:
    ends = [0, *(end for span in spans for end in span), len(text)]
    return blanked(text, zip(ends[::2], ends[1::2], strict=True))
