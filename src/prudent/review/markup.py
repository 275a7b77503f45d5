"""Finding the placeholders, ICU messages, tags and addresses in a text."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from prudent.review.findings import Span

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
FILLED = ("named", "printf", "positional", "numbered")
"""The kinds of marks in whose place a program puts a value."""

_CHOICE = re.compile(r"\{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,")

_FORMS = {
    "phrase": r"\{(?P<starts>\d{1,3}|[biu_^]{1,5})>|<(?P<ends>\d{1,3}|[biu_^]{1,5})\}",
    "tag": r"<(?P<closes>/)?(?P<name>[A-Za-z][\w:.-]{0,60}|\d{1,3})"
    r"(?P<attributes>\s(?:[^<>\"']|\"[^\"]{0,2000}\"|'[^']{0,2000}'){0,500}?)?(?P<void>/)?>",
    "address": r"(?:https?://|ftp://|(?<![\w.])www\.)[!#-&*-;=?-Z_a-z~{}]{1,2000}"
    r"(?<![.,;:!?*])|(?<![A-Za-z0-9_.+-])[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}"
    r"@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){1,6}",
    "entity": r"&(?:[a-zA-Z]{2,8}|#\d{1,7}|#x[0-9a-fA-F]{1,6});|%%|\\[ntr]",
    "named": r"\{\{\{?[^{}]{1,120}\}\}\}?|\{%[^{}]{1,200}%\}|<%[^<>]{1,200}%>|\[\[[\w.]{1,60}\]\]"
    r"|[$#%@]?\{\s?(?:[$\w][\w.\[\]-]{0,80}(?:\s?[,:!][^{}]{0,60})?|:[^{}]{1,20})?\s?\}"
    r"|%\(\w{1,60}\)[-+#0]?\d{0,3}(?:\.\d{1,2})?[a-zA-Z]|%<(?!PRI)\w{1,60}>[\d.]{0,5}[a-z]|%#@\w{1,60}@"
    r"|(?<!\d)%(?:[A-Za-z][A-Za-z0-9_]{2,60}%|L?n(?![a-zà-ÿ]))|\$t\([^()]{1,80}\)|\$\(\w{1,60}\)"
    r"|(?<![A-Za-z0-9_])(?:__[^\W_]\w{0,60}?__|\$[A-Za-z_][A-Za-z0-9_]{1,60}\$?)"
    r"|(?<![^\s(\"'“„«\u3000-\u9fff]):[a-z][a-z_]{1,40}(?![a-z:])",
    "printf": r"(?:(?<!\d)|(?=%[\d$.]{0,6}[sd@](?![a-zà-ÿ])))%(?![1-9]x)"
    r"(?:(?P<position>\d{1,2})\$)?[-+#0'I]{0,2}(?:\d{1,3}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh?|ll?|z)?"
    r"(?P<type>[sdiufxXegcrvq@]|<PRI\w{2,9}>)(?![a-zà-ÿ]{3})",
    "numbered": r"(?<!\d)%L?[1-9](?![\d$]|[.,]\d)",
    "date": r"(?<!\d)%[-_0^]?[EO]?[aAbBCDFGHIjklmMpPRSTUVwWyYzZ](?![A-Za-z])",
}
# In a text that is known to be a format string, a word may follow a placeholder with no space.
_PRINTF = (
    r"%(?:(?P<position>\d{1,2})\$)?[-+#0'I]{0,3}(?:\d{1,3}|\*(?:\d\$)?)?"
    r"(?:\.(?:\d{1,4}|\*(?:\d\$)?))?(?:hh?|ll?|[zjtL])?(?P<type>[sdiuofxXegcprvq@]|<PRI\w{2,9}>)"
)
_MARK, _MARK_IN_FORMAT = (
    re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in forms.items()))
    for forms in (_FORMS, _FORMS | {"printf": _PRINTF})
)
_SAME_TYPES = str.maketrans("iXegr", "dxffs")
_MAY_HAVE_MARKS = re.compile(r"[<{%$@&\\]|__|\[\[|:[/a-z]|www\.")
_ATTRIBUTE = re.compile(r"""([\w:-]{1,60})\s?=\s?("[^"]*"|'[^']*'|[^\s"']+)""")
_TRANSLATED_ATTRIBUTES = ("alt", "title", "placeholder", "label", "aria-label", "value", "lang")


class Argument(NamedTuple):
    """An argument of an ICU message. It `is_usual` if it shows in the branches `other`."""

    name: str
    kind: str
    span: Span
    branches: tuple[str, ...]
    is_usual: bool


class Message(NamedTuple):
    """An ICU message. `words` are its spans of text, and `usual` those in the branches `other`."""

    arguments: list[Argument]
    usual: list[Span]
    words: list[Span]


class Mark(NamedTuple):
    """A piece of markup. Equal keys mean the same thing, and a tag's key starts with its name."""

    kind: str
    key: str
    span: Span


def has_choices(text: str) -> bool:
    return "{" in text and bool(_CHOICE.search(text))


@lru_cache(maxsize=64)
def parsed(text: str) -> Message | str:
    """Return a text's ICU message, or the reason why it does not parse."""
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


@lru_cache(maxsize=64)
def marks_in(text: str, *, is_format: bool = False) -> tuple[Mark, ...]:
    """Return a text's marks. The key of a printf placeholder has the place of its argument."""
    if not _MAY_HAVE_MARKS.search(text):
        return ()
    marks, taken, unnamed = [], 0, 0
    for found in (_MARK_IN_FORMAT if is_format else _MARK).finditer(text):
        kind, key = found.lastgroup or "", "".join(found[0].split())
        if kind == "printf":
            taken += 0 if found["position"] else 1 + key.count("*")
            key = f"{found['position'] or taken}:{found['type'].translate(_SAME_TYPES)}"
            kind = "positional" if found["position"] else kind
        elif key.startswith(("{}", "{:")):  # Python numbers these in turn
            key, unnamed = f"{{{unnamed}{key[1:]}", unnamed + 1
        elif kind == "phrase":
            kind = "opening" if found["starts"] else "closing"
            key = f"{{{found['starts'] or found['ends']} {kind}"
        elif kind == "tag":
            kind, key = _tag(found)
        elif kind == "address":
            key = html.unescape(key).rstrip("/")
        marks.append(Mark(kind, key, found.span()))
    return tuple(marks)


def prose_of(text: str) -> str:
    """Return a text with spaces in place of its markup, and of every branch but `other`."""
    message = parsed(text) if has_choices(text) else ""
    text = text if isinstance(message, str) else blanked_outside(text, message.usual)
    return _blanked(text, (mark.span for mark in marks_in(text)))


def readable(text: str) -> str:
    """Return a text as its reader will see it, with no tags and one branch of each choice."""
    message = parsed(text) if has_choices(text) else ""
    if not isinstance(message, str):
        shown = [a.span for a in message.arguments if a.is_usual and not a.branches]
        text = "".join(text[start:end] for start, end in sorted([*message.usual, *shown]))
    tags = [mark.span for mark in marks_in(text) if mark.kind in ("opening", "closing", "void")]
    if not tags:
        return text
    return re.sub(r" (?=[.,;:!?])", "", " ".join(_blanked(text, tags).split())) or text


def located(piece: str, text: str) -> Span:
    """Return where a piece of a text's `readable` form stands, or the whole span if unclear."""
    if (start := text.find(piece)) >= 0:
        return start, start + len(piece)
    words = re.findall(r"\w+", piece)
    found = re.search(r"\W*".join(words), prose_of(text)) if words else None
    return found.span() if found else (0, len(text))


def blanked_outside(text: str, spans: Iterable[Span]) -> str:
    """Return a text with spaces in place of everything but the spans."""
    ends = [0, *(end for span in spans for end in span), len(text)]
    return _blanked(text, zip(ends[::2], ends[1::2], strict=True))


def _collect(tree: list[Any], found: list[Argument], *, is_usual: bool) -> None:
    for node in tree:
        if isinstance(node, dict):
            branches = node.get("options", {})
            kind = "" if node.get("hash") else node.get("type", "")
            span = node["start"], node["end"]
            found.append(Argument(node["name"], kind, span, tuple(branches), is_usual))
            for selector, branch in branches.items():
                _collect(branch, found, is_usual=is_usual and selector == "other")


def _tag(found: re.Match[str]) -> tuple[str, str]:
    name = found["name"].lower()
    if found["closes"]:
        return "closing", f"{name} /"
    # A translator may number the placeholders in a link, but not change what a code stands for.
    attributes = sorted(
        (attribute.lower(), (value if attribute == "code" else _unnumbered(value)).strip("\"'"))
        for attribute, value in _ATTRIBUTE.findall(found["attributes"] or "")
        if attribute.lower() not in _TRANSLATED_ATTRIBUTES
    )
    return "void" if found["void"] else "opening", f"{name} {attributes}"


def _unnumbered(text: str) -> str:
    return re.sub(r"%\d\$", "%", text)


def _blanked(text: str, spans: Iterable[Span]) -> str:
    """Return a text with spaces in place of the spans, which are in order and do not overlap."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], " " * (end - start)]
        done = end
    return "".join(pieces) + text[done:]
