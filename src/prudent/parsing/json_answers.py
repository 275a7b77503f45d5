"""Parsing replies that hold one JSON object or array: bare, fenced or after a lead-in."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.parsing.protocol import Parsed
from prudent.parsing.tally import is_sentence
from prudent.parsing.trimming import asks, is_aside, is_most, request_in
from prudent.text import json_values
from prudent.text.markdown import Fence, fences_in, prose_around

KIND, UNORDERED = "json", "json:unordered"

_ASKS_FOR_JSON = re.compile(
    r"\b(?:return|respond|reply|answer|output|give|provide|extract|format|produce|generate|write"
    r"|convert|create|list|as)\b[^?\n]{0,120}\bjson\b|\bjson(?: only| format| schema|:)",
    re.I,
)
_LABELS = ("json", "jsonc", "json5")
_NEUTRAL_LABELS = ("", "js", "javascript", "text", "txt", "plaintext")
_START = re.compile(
    r"""\{(?=\s*+(?:["'“/]|\}|\w++\s*+:|\Z))|^\{"""
    r"""|\[(?=\s*+(?:[\[\]{"']|(?:-?\d[\d.eE+-]*+|true|false|null)\s*+(?:[,\]]|\Z)|\Z))""",
    re.M,
)
_SURELY_JSON = re.compile(r'[\[\s]*+\{\s*+"[^"\n]*+(?:"\s*+:|"?\s*+\Z)|\[\s*+"[^"\n]*+"\s*+,')
_LEAD_IN = re.compile(r"(?:\A|[\n:：>.!。\ufeff]|\bis)[ \t*`]*\Z")
_WITHIN_CODE = ("(", "=", "[", "=>")
_ENDS_LINE = re.compile(r"[ \t*`.。]*+(?:\r?\n|\Z|</)")
_GOES_ON = re.compile(r"""\s*+(?:[}\]]|,\s*+["{\[])""")
_CITES = re.compile(r"[.。]\s|\b(?:sources?|references?|citations?|see)\b", re.I)
_STEP = re.compile(r'\[(-?\d{1,9})\]|\[("(?:\\.|[^"\\])*+")\]|([^.\[]+)')
_MOST_STARTS = 1_000


class _Found(NamedTuple):
    """JSON in a text. `source` is "" if it is broken, and `prose` None if it is not the reply."""

    source: str
    value: Any
    prose: list[str] | None


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether most of the texts that assert something are JSON, even if it is broken."""
    is_asked = is_asked_for(prompt)
    return is_most([_is_json(text.shown, is_asked) for text in texts if text.answer])


def parse(prompt: Prompt | None, texts: Sequence[Parsed], *, ordered: bool = True) -> list[Parsed]:
    """Make each `answer` canonical JSON. Unless `ordered`, the order of lists does not count."""
    kind, read = KIND if ordered else UNORDERED, cache(partial(_read, ordered=ordered))
    return [replace(t, kind=kind, **read(t.shown if t.answer else "")) for t in texts]


def is_asked_for(prompt: Prompt | None) -> bool:
    return asks(_ASKS_FOR_JSON, request_in(prompt))


def parse_field(prompt: Prompt | None, texts: Sequence[Parsed], *, path: str) -> list[Parsed]:
    """Make each `answer` the field at a path such as `items[0].price`, `a.0` or `["a.b"]`.

    A string is given bare, unless it could be taken for another value. Null is an answer, and a
    missing field is none. `shown` is the whole value.
    """
    read = [_narrowed(text, path) if text.answer else text for text in parse(prompt, texts)]
    are_sentences = is_most([is_sentence(text.answer) for text in read if text.answer])
    kind = "json:sentence" if are_sentences else "json:field"
    return [replace(text, kind=kind) for text in read]


def _find(text: str, is_asked: bool = False) -> _Found | None:
    """Return a text's JSON object or array, or None. Several that differ count as broken."""
    is_bare = text.lstrip().startswith(("{", "["))
    found = _among_words(text, is_asked) if is_bare else None
    if not (found and found.source) and (blocks := fences_in(text)):
        return _in_blocks(text, blocks, is_asked) or found or _among_words(text, is_asked)
    return found if is_bare else _among_words(text, is_asked)


def _is_json(text: str, is_asked: bool) -> bool:
    found = _find(text, is_asked)
    if found is None or found.prose is None:
        return False
    return not is_aside(found.prose, len(text) - sum(map(len, found.prose)), is_asked)


def _read(shown: str, ordered: bool) -> dict[str, Any]:
    found = _find(shown) if shown else None
    if found is None or not found.source:
        return {"answer": "", "fields": {}}
    value = found.value if ordered else json_values.with_sorted_lists(found.value)
    answer, fields = json_values.canonical(value), json_values.flatten(value)
    return {"shown": found.source, "answer": answer, "fields": fields}


def _narrowed(text: Parsed, path: str) -> Parsed:
    whole = json_values.load(text.shown)
    try:
        value = _at(whole, path)
    except (LookupError, ValueError):
        return replace(text, answer="", fields={})
    answer = json_values.canonical(value)
    fields = {path: answer}
    if isinstance(value, str) and value.strip() == value != "" and not _is_value(value):
        answer = json_values.nfc(value)
    return replace(text, answer=answer, fields=fields)


def _at(value: Any, path: str) -> Any:
    if isinstance(value, dict) and path in value and "." not in path:
        return value[path]
    for index, quoted, name in _STEP.findall(path):
        step = json.loads(quoted) if quoted else index or name
        value = value[int(step)] if isinstance(value, list) else json_values.children(value)[step]
    return value


def _is_value(text: str) -> bool:
    try:
        json_values.load(text)
    except ValueError:
        return False
    return True


def _in_blocks(text: str, blocks: list[Fence], is_asked: bool) -> _Found | None:
    held = [block for block in blocks if block.content.lstrip().startswith(("{", "["))]
    held = [block for block in held if block.language in _LABELS] or held
    if not held or len(held) > _MOST_STARTS:
        is_labelled = all(block.language in _LABELS for block in blocks)
        is_scalar = _is_value(blocks[0].content)
        prose = prose_around(text, blocks) if is_labelled and not is_scalar else None
        return _Found("", None, prose) if is_labelled else None
    is_alone = len(held) == len(blocks) or is_asked
    is_reply = is_alone and all(block.language in _LABELS + _NEUTRAL_LABELS for block in held)
    prose = prose_around(text, blocks) if is_reply else None
    sources = [block.content.strip() for block in held]
    try:
        return _only_one([_Found(source, json_values.load(source), prose) for source in sources])
    except ValueError:
        is_meant = is_asked or held[0].language in _LABELS or _SURELY_JSON.match(sources[0])
        return _Found("", None, prose if is_meant else None)


def _among_words(text: str, is_asked: bool) -> _Found | None:
    spans: list[tuple[int, int, Any, bool]] = []
    position = 0
    for _ in range(_MOST_STARTS):
        if not (opening := _START.search(text, position)):
            break
        start = opening.start()
        before = text[max(0, start - 80) : start]
        is_led_in = bool(_LEAD_IN.search(before)) and not before.rstrip().endswith(_WITHIN_CODE)
        is_sure = bool(_SURELY_JSON.match(text, start))
        try:
            value, position = json_values.decode(text, start)
            if (is_led_in or is_sure) and _GOES_ON.match(text, position):
                raise ValueError("it was closed too early")
        except ValueError as error:
            # Nothing is sought further on, where a whole part of the broken value may lie.
            is_unclosed = getattr(error, "pos", 0) >= len(text.rstrip())
            is_meant = is_led_in and (is_sure or is_asked or is_unclosed)
            return _Found("", None, [text[:start], ""] if is_meant else None)
        stands_alone = is_led_in and bool(_ENDS_LINE.match(text, position))
        if is_sure or (stands_alone and not _is_citation(before, value)):
            spans.append((start, position, value, stands_alone or not before.strip()))
    else:
        return None
    if not spans:
        return None
    start, end, _, is_reply = spans[0]
    prose = [text[:start].strip(), text[end:].strip()] if is_reply else None
    return _only_one([_Found(text[start:end], value, prose) for start, end, value, _ in spans])


def _is_citation(before: str, value: Any) -> bool:
    is_numbers = isinstance(value, list) and all(isinstance(n, json_values.Number) for n in value)
    return is_numbers and bool(_CITES.search(before))


def _only_one(found: list[_Found]) -> _Found:
    is_one = len(found) == 1 or len({json_values.canonical(one.value) for one in found}) == 1
    return found[0] if is_one else _Found("", None, None)
