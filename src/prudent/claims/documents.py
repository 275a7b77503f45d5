"""A context as indexed sentences that know their passage. JSON is read as one statement a field."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from prudent.beliefs.belief import MOST_CHARACTERS, Passage, as_given, passages_in
from prudent.claims.cutting import source_pieces
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, keys_of, terms_of
from prudent.core.errors import InputError
from prudent.text import detect_language
from prudent.text.normalise import words_of
from prudent.text.words import rarity

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = r"\b(mon|tue|wed|thu|fri|sat|sun)(?:s|rs|(?:s|nes|rs|ur)?days?)?\b"
_SPAN = re.compile(
    rf"{_DAY}(?: ?(?:[-–]|to|through|thru|until) ?{_DAY})?"
    r"|\b(weekdays)|\b(weekends?)|\b((?:seven|7) days a week|every ?day|daily)",
    re.I,
)
_CLOSED = re.compile(r"\b(?:closed?s? (?:on|all)|except|not open|is closed|are closed)", re.I)
_OPEN = re.compile(r"\bopens?\b", re.I)
_FEWEST_DAYS = 3

Hours = dict[int, tuple[int, frozenset[str]]]
"""For each day, counted from Monday: the place of the sentence with its times, and those times."""

_BREAK = re.compile(r"\n[ \t\r]*\n\s*")
_NAMING = ("name", "title", "product", "plan", "label")
_SHORT_VALUE = 80
_TELLING = 2.0
_EMPTY: tuple[object, ...] = (None, "", [], {})
_SWITCHES = {"yes": True, "true": True, "no": False, "false": False, "none": False}


class Line(NamedTuple):
    """One sentence or field. `text` is as the context has it, and `statement` is as it is read."""

    passage: int | str
    text: str
    statement: str
    subject: str = ""
    scope: str = ""


class Switch(NamedTuple):
    """A field that is true or false. Its value is None if the field is empty."""

    line: Line
    spellings: tuple[frozenset[str], ...]  # a claim that has all the words of one speaks of it
    value: bool | None


class Documents(NamedTuple):
    """A context that has been read. `source` indexes `lines`, and both are in the same order.

    Attributes:
        whole: Each passage, paragraph, tool result or JSON value, as it was given.
    """

    language: str
    lines: list[Line]
    source: SentenceIndex
    switches: dict[str, list[Switch]]  # under a word of each spelling
    hours: Hours
    whole: tuple[Passage, ...] = ()

    @property
    def has_content(self) -> bool:
        """Whether the context says anything, if only that a field is empty."""
        return bool(self.lines or self.switches)

    def labelled(self, name: str) -> list[tuple[Line, str]]:
        """Return what the text gives after this name as a label, as in "Total: €12"."""
        label = re.compile(
            rf"^\W*{re.escape(name)}(?: \([^()]*\))?\W{{0,2}}:\W*?(\S.*)", re.I | re.M
        )
        lines = (self.lines[place] for place in self.source.near(keys_of(name, self.language)))
        return [(line, said) for line in lines for said in label.findall(line.text)]

    def line_with(self, words: str) -> Line | None:
        """Return a line that has these very words, whatever their case and punctuation."""
        wanted = f" {' '.join(words_of(words))} "
        near = self.source.near(keys_of(words, self.language)) or range(len(self.lines))
        lines = (self.lines[place] for place in near)
        return next((one for one in lines if wanted in f" {' '.join(words_of(one.text))} "), None)


def fits_hours(claim: ClaimTerms, hours: Hours) -> tuple[bool | None, int]:
    """Return whether a claim fits a timetable (None if unrelated), and the deciding sentence."""
    days, times = set(_days(claim.text)), _times(claim)
    if not (hours and days and (times or _OPEN.search(claim.text))) or _CLOSED.search(claim.text):
        return None, 0
    first = min(place for place, _ in hours.values())
    for day in sorted(days):
        place, own = hours.get(day, (first, None))
        if own is None or (len(times) > 1 and not own <= times):
            return False, place
    return True, hours[min(days)][0]


def documents_in(context: str, others: Iterable[Passage] = ()) -> Documents:
    """Read a context, with other texts that count as one, such as the results of tools.

    The last few are remembered, as many answers are often held to one.
    """
    parts = [("", context), *others]
    if sum(len(text) for _, text in parts) > MOST_CHARACTERS:
        raise InputError(f"the context is over the limit of {MOST_CHARACTERS:,} characters")
    return _read(tuple((str(name), str(text), json.dumps(_value_of(text))) for name, text in parts))


def words_in_key(key: str) -> str:
    """Return the words of a field's key, such as "in stock" for "isInStock"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?<!Wi)(?=[A-Z])|[_.-]+", " ", key).lower()
    return re.sub(r"^(?:is|has) ", "", spaced).strip()


def _hours_in(sentences: Sequence[ClaimTerms]) -> Hours:
    """Return the timetable in the sentences, which is empty unless they hold exactly one."""
    hours: Hours = {}
    for place, sentence in enumerate(sentences):
        if len(times := _times(sentence)) == 2 and len(sentence.terms) < 12:
            for day in _days(sentence.text):
                if hours.setdefault(day, (place, times))[1] != times:
                    return {}
    return hours if len(hours) >= _FEWEST_DAYS else {}


def _times(sentence: ClaimTerms) -> frozenset[str]:
    return frozenset(f.key for f in sentence.figures if f.fact.kind == "time")


def _days(text: str) -> Iterator[int]:
    for first, last, weekdays, weekend, always in _SPAN.findall(text):
        if first:
            start, end = (_DAYS.index(day.lower()) for day in (first, last or first))
            yield from ((start + step) % 7 for step in range((end - start) % 7 + 1))
        else:
            yield from range(5 * bool(weekend), 7 if weekend or always else 5 * bool(weekdays))


@lru_cache(maxsize=8)
def _read(parts: tuple[tuple[str, str, str], ...]) -> Documents:
    """Read texts, each given as a name for its passages, the text, and its value as JSON."""
    switches: list[tuple[Line, str, bool | None]] = []
    lines: list[Line] = []
    whole: list[Passage] = []
    value = [json.loads(given) for *_, given in parts]
    for (part, text, _), given in zip(parts, value, strict=True):
        if (passages := passages_in(given)) is not None:
            lines += [line for name, own in passages for line in _prose(part or name, own)]
            whole += [Passage(part or name, own) for name, own in passages]
        elif isinstance(given, dict | list):
            lines += _fields(given, part, (), "", switches)
            whole.append(Passage(part, json.dumps(given, ensure_ascii=False)))
        else:
            lines += _prose(part, text) if part else _paragraphs(text)
            paragraphs = [(part, text)] if part else enumerate(_BREAK.split(text.strip()))
            whole += [Passage(name, own) for name, own in paragraphs if own.strip()]
    spread = " ".join(line.statement for line in lines[:: 1 + len(lines) // 6])
    language = detect_language(spread) or "en"
    sentences: list[ClaimTerms] = [terms_of(line.statement, language, *line[3:]) for line in lines]
    by_word: dict[str, list[Switch]] = {}
    starts = Counter(name.partition(" ")[0] for name in set(_names(value)))
    for line, name, state in switches:
        first, _, rest = name.partition(" ")
        own = rest if rest and starts[first] > 1 else name  # less a prefix that fields share
        switch = Switch(line, _spellings(own, line.scope, language), state)
        for word in {*map(min, switch.spellings)}:
            by_word.setdefault(word, []).append(switch)
    index, hours = SentenceIndex(sentences), _hours_in(sentences)
    return Documents(language, lines, index, by_word, hours, tuple(whole))


def _spellings(name: str, parents: str, language: str) -> tuple[frozenset[str], ...]:
    """Return the ways to name a field. A common word, such as "lot", needs its parent's name."""
    is_vague = parents and " " not in name and rarity(name, language) < _TELLING
    forms = [f"{parents.split()[-1]} {name}"] if is_vague else [name, name.replace(" ", "")]
    return tuple(filter(None, dict.fromkeys(keys_of(form, language) for form in forms)))


def _value_of(context: str) -> Any:
    """Return the passages or the JSON that a context holds, or None if it is plain text."""
    if not isinstance(given := as_given(context), str):
        return given
    with suppress(ValueError, RecursionError):
        return json.loads(given) if given.lstrip().startswith(("{", "[")) else None
    return None


def _paragraphs(text: str) -> Iterator[Line]:
    """Yield the lines of a plain text, whose passages are parted by blank lines."""
    breaks = iter(_BREAK.finditer(text, len(text) - len(text.lstrip())))
    passage, following = 0, next(breaks, None)
    for piece in source_pieces(text):
        while following and following.start() < piece.start:
            passage, following = passage + 1, next(breaks, None)
        shown = piece.statement if piece.is_cell else text[piece.start : piece.end]
        yield Line(passage, shown, piece.standalone, piece.subject, piece.scope)


def _prose(name: int | str, text: str, scope: str = "") -> Iterator[Line]:
    for line in _paragraphs(text):
        yield line._replace(passage=name, scope=line.scope or scope)


def _fields(
    value: Any,
    path: str,
    names: tuple[str, ...],
    subject: str,
    switches: list[tuple[Line, str, bool | None]],
) -> Iterator[Line]:
    """Yield a line for each field of a JSON value, and add its switches to `switches`."""
    name, scope = (names or ("",))[-1], " ".join(names[:-1])
    if isinstance(value, dict) and value:
        own = (value[key] for key in _NAMING if isinstance(value.get(key), str))
        subject = next(own, subject)[:_SHORT_VALUE]
        for key, item in value.items():
            inner = f"{path}.{key}".lstrip(".")
            yield from _fields(item, inner, (*names, words_in_key(key)), subject, switches)
    elif isinstance(value, list) and value:
        if name and isinstance(value[0], dict):
            yield Line(path, f"{path}: {len(value)} items", f"{len(value)} {name}", subject, scope)
        for place, item in enumerate(value):
            yield from _fields(item, f"{path}[{place}]", names, subject, switches)
    elif isinstance(value, str) and len(value) > _SHORT_VALUE:
        yield from _prose(path, value, name)
    else:
        shown = f"{path}: {json.dumps(value, ensure_ascii=False)}"
        state = value if isinstance(value, bool) else _SWITCHES.get(str(value).strip().lower())
        if value is None or (value in _EMPTY and value != 0):
            switches.append((Line(path, shown, "", subject, scope), name, None))
        elif state is None:
            said = re.sub(r"(?<=\d:\d)(?!\d)", "0", str(value))  # as in 17:0
            yield Line(path, shown, f"{name}: {said}".lstrip(": "), subject, scope)
        else:
            line = Line(path, shown, f"There is {'no ' * (not state)}{name}.", subject, scope)
            switches.append((line, name, state))
            yield line


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(words_in_key, value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)
