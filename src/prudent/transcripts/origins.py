"""Telling where each argument of a tool call comes from."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from prudent.text import analyse, json_values
from prudent.text.dates import Day
from prudent.text.values import Value
from prudent.text.words import UNSPACED, unaccented
from prudent.transcripts.steps import Transcript, json_in, word_pattern
from prudent.transcripts.sums import Amount, sum_giving

Source: TypeAlias = Literal["user", "tool", "system", "sum", "own", "nowhere"]

_SOURCES: dict[str, Source] = {"user": "user", "tool": "tool", "function": "tool"}
_SOURCES |= {"system": "system", "developer": "system"}
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,11})(?:\.\d{1,6})?")
_ID_KEY = re.compile(r"(?:(?:^|[._])(?i:id)|(?<=[a-z])I[dD])s?(?:\[\d+\])?$")
_LONGEST_AMOUNT_AS_TEXT = 6
_MOST_WORDS_IN_A_NAME = 5
_MOST_TURNS_SUMMED = 6
_LARGEST_NUMBERING = 20  # in prose, a bare number up to this counts or numbers things
_LARGEST_AMOUNT = 1e12
_DAY = 86400


class Origin(NamedTuple):
    """Where one value among a call's arguments comes from.

    Attributes:
        path: The argument's name, such as `amount` or `items[0].id`.
        source: `user`, `tool` or `system` if such a turn states the value, and `sum` if it follows
            by arithmetic from stated amounts or dates. `own` is for what no source is expected to
            state: a flag, 0 or 1, a plain word, or prose that has no unstated address or code.
            Anything else comes from `nowhere`.
        turn: The place of the turn that states the value, if one does.
        detail: The expression of a `sum`, or the part of a text that comes from `nowhere`.
    """

    path: str
    value: Any
    source: Source
    turn: int | None = None
    detail: str | None = None

    @property
    def is_numeric_id(self) -> bool:
        """Whether the value is a number that names something, and so cannot be worked out."""
        is_long_text = isinstance(self.value, str) and len(self.value) > _LONGEST_AMOUNT_AS_TEXT
        return str(self.value).isdecimal() and (is_long_text or bool(_ID_KEY.search(self.path)))


class _Statement:
    """What one turn states. Each part is read on first use."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _leaves(self) -> list[tuple[str, Any]]:
        value = json_in(self._text)
        return [("", self._text)] if value is None else [*_keyed_leaves(value)]

    @cached_property
    def text(self) -> str:
        """The turn's text, with the escapes of JSON undone."""
        return "\n".join(f"{key}; {leaf}" if key else str(leaf) for key, leaf in self._leaves)

    @cached_property
    def words(self) -> str:
        return words_of(self.text)

    @cached_property
    def values(self) -> tuple[Value, ...]:
        texts = (leaf if isinstance(leaf, str) else "" for _, leaf in self._leaves)
        keys = dict.fromkeys(key for key, _ in self._leaves)
        return analyse("\n;".join(filter(None, (*texts, *keys)))).values

    @cached_property
    def amounts(self) -> list[Amount]:
        found = [Amount(key, abs(float(leaf))) for key, leaf in self._leaves if _is_number(leaf)]
        for value in self.values:
            if value.is_amount:
                is_share = value.unit and value.unit.dimension == "share"
                name = "share" if is_share else "money" if value.kind == "money" else ""
                sizes = (abs(n) for n in value.numbers if abs(n) < _LARGEST_AMOUNT)
                found += [Amount(name, float(size)) for size in sizes]
        return found

    def states(self, value: Value) -> bool:
        alike = (other for other in self.values if other.kind == value.kind)
        return any(_covers(a, b) for o in alike for a in o.candidates for b in value.candidates)


_statement = lru_cache(maxsize=256)(_Statement)  # many runs share a system prompt or a result


def origins_of(
    arguments: Mapping[str, Any],
    transcript: Transcript,
    *,
    before: int | None = None,
    tools: Sequence[Mapping[str, Any]] = (),
) -> list[Origin]:
    """Return the origin of each string, number and flag in a call's arguments.

    What the agent said itself is never a source, nor is an error that only repeats what it passed.

    Args:
        before: The place of the turn that makes the call. By default it follows the transcript.
        tools: The tools' schemas, whose enumerations and defaults count as the system's words.
    """
    said = [
        _Said(_SOURCES[turn.role], place, _statement(turn.content))
        for place, turn in enumerate(transcript.turns[:before])
        if turn.role in _SOURCES
    ]
    said += [_Said("system", None, _statement(json.dumps(tools)))] if tools else []
    said.sort(key=lambda one: (("user", "tool", "system").index(one.source), -(one.turn or 0)))
    passed = {
        step.result_turn: [leaf for _, leaf in _keyed_leaves(step.arguments)]
        for step in transcript.steps
        if step.outcome in ("failed", "empty") and step.arguments
    }
    found = []
    for path, value in leaves_of(arguments):
        usable = [one for one in said if value not in passed.get(one.turn, ())]
        origin = Origin(path, value, *_origin(value, usable))
        is_chance = origin.source == "sum" and origin.is_numeric_id
        found.append(Origin(path, value, "nowhere") if is_chance else origin)
    return found


def leaves_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each string, number, flag and null in a JSON value, with its path."""
    if not isinstance(value, dict | list):
        yield path, value
    for step, item in json_values.children(value).items():
        yield from leaves_of(item, json_values.path_to(path, step))


class _Said(NamedTuple):
    source: Source
    turn: int | None
    statement: _Statement


_Found: TypeAlias = tuple[Source, int | None, str | None]


def _origin(value: Any, said: Sequence[_Said]) -> _Found:
    if value is None or isinstance(value, bool):
        return "own", None, None
    text = str(value).strip()
    if _is_number(value) or _NUMBER.fullmatch(text):
        return _origin_of_number(float(value), said)
    if not (words := words_of(text)).strip():
        return "own", None, None
    parts = analyse(text).values
    # An address must match exactly, since its words may also be the end of a longer one.
    is_address = len(parts) == 1 and parts[0].kind == "email" and parts[0].span == (0, len(text))
    for one in said:
        if words in one.statement.words and (not is_address or one.statement.states(parts[0])):
            return one.source, one.turn, None
    is_one_token = text.isascii() and " " not in text
    if is_address or (is_one_token and any(part.kind == "code" for part in parts)):
        return "nowhere", None, None  # its pieces may each be stated, and name nothing together
    is_prose = not is_one_token and len(_WORD.findall(text)) > _MOST_WORDS_IN_A_NAME + 2 * len(
        parts
    )
    return _origin_of_parts(text, parts, said, is_prose=is_prose)


def _origin_of_number(number: float, said: Sequence[_Said]) -> _Found:
    for one in said:
        is_stated = any(amount.number == abs(number) for amount in one.statement.amounts)
        # A long whole number may be part of a code, as in "order A-1041".
        if is_stated or (number >= 1000 and f" {number:.15g} " in one.statement.words):
            return one.source, one.turn, None
    if number in (0, 1):
        return "own", None, None
    for seconds in _durations_asked(said):
        if number in (seconds, seconds / 60, seconds / 3600, seconds / _DAY):
            return "sum", None, "a stated duration in another unit"
    asked = [a for one in said if one.source == "user" for a in one.statement.amounts]
    others = [found for s in said if s.source != "user" and (found := s.statement.amounts)]
    others = others[:_MOST_TURNS_SUMMED]
    for amounts in ([], *others, [amount for found in others for amount in found]):
        if expression := sum_giving(number, [*asked, *amounts]):
            return "sum", None, expression
    return "nowhere", None, None


def _origin_of_parts(
    text: str, parts: Sequence[Value], said: Sequence[_Said], *, is_prose: bool
) -> _Found:
    """Return the origin of a text that no turn holds whole: that of its least founded part."""
    found: list[_Found] = []
    rest = text
    for part in parts:
        start, end = part.span
        rest = f"{rest[:start]}{' ' * (end - start)}{rest[end:]}"
        is_end_of_day = part.kind == "time" and part.number in (0, _DAY - 1, _DAY - 60)
        is_numbering = is_prose and part.kind == "number" and part.number <= _LARGEST_NUMBERING
        if part.kind != "rate" and part.form == "digits" and not (is_end_of_day or is_numbering):
            found.append(_origin_of_part(part, text[start:end], said))
    names = [] if is_prose else [word for word in _WORD.findall(rest) if word[1:]]
    for name in names:
        holder = next((one for one in said if words_of(name) in one.statement.words), None)
        if holder:
            found.append((holder.source, holder.turn, None))
        elif name[0].isupper() and (" " not in text or text.istitle()):
            found.append(("nowhere", None, name))
        else:
            found.append(("own", None, None))
    found += [("own", None, None)] * (is_prose or not found)
    order = ("nowhere", "own", "sum", "system", "tool", "user")
    source, turn, detail = min(found, key=lambda one: order.index(one[0]))
    return source, turn, None if detail == text else detail


def _origin_of_part(part: Value, written: str, said: Sequence[_Said]) -> _Found:
    if part.is_amount and abs(part.number) < _LARGEST_AMOUNT:
        source, turn, detail = _origin_of_number(float(part.number), said)
        return source, turn, written if source == "nowhere" else detail
    words = words_of(written)
    for one in said:
        if words in one.statement.words or one.statement.states(part):
            return one.source, one.turn, None
    if expression := _moment_worked_out(part, said):
        return "sum", None, expression
    return "nowhere", None, written


def _moment_worked_out(part: Value, said: Sequence[_Said]) -> str | None:
    """Return how a date or a time follows from a stated one and from what the user asked for."""
    asked = [one.statement for one in said if one.source == "user"]
    values = [value for statement in asked for value in statement.values]
    lengths = {sign * seconds for seconds in _durations_asked(said) for sign in (1, -1)}
    stated = [value for one in said for value in one.statement.values if value.kind == part.kind]
    if part.kind == "time":
        gaps = (float(part.number - start.number) for start in stated)
        return next(
            (f"a stated time {gap / 60:+g} minutes" for gap in gaps if gap in lengths), None
        )
    if not (wanted := _date_of(part)):
        return None
    offsets = {round(length / _DAY) for length in lengths}
    for name, offset in (("next_day", 1), ("previous_day", -1)):
        offsets |= {offset for one in asked if word_pattern(name).search(one.text)}
    if any(value.kind == "weekday" and value.number == wanted.weekday() for value in values):
        offsets |= {*range(-7, 15)}
    starts = filter(None, map(_date_of, stated))
    gaps_in_days = ((start, (wanted - start).days) for start in starts)
    return next((f"{start} {gap:+} days" for start, gap in gaps_in_days if gap in offsets), None)


def _durations_asked(said: Sequence[_Said]) -> Iterator[float]:
    """Yield the lengths of time that the user names, in seconds."""
    for value in (value for one in said if one.source == "user" for value in one.statement.values):
        is_duration = value.is_amount and value.unit and value.unit.dimension == "duration"
        if is_duration and value.unit and abs(value.number) < _LARGEST_AMOUNT:
            yield float(value.unit.in_base(value.number))


def _date_of(value: Value) -> date | None:
    day = value.candidates[0]
    with suppress(ValueError):
        if isinstance(day, Day) and day.year and day.day:
            return date(day.year, day.month, day.day)
    return None


def _covers(stated: object, wanted: object) -> bool:
    """Return whether two values are equal, where a date need not state its year."""
    if isinstance(stated, Day) and isinstance(wanted, Day):
        years = {stated.year, wanted.year} - {None}
        return stated[1:] == wanted[1:] and len(years) <= 1
    return stated == wanted


def _is_number(value: object) -> bool:
    if isinstance(value, bool):
        return False
    return isinstance(value, int | float) and abs(value) < _LARGEST_AMOUNT


def words_of(text: str) -> str:
    """Return a text's words between spaces, so that a search in it matches only whole words."""
    return f" {' '.join(_WORD.findall(unaccented(text.casefold())))} "


def _keyed_leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each leaf of a JSON value with its nearest key, and each other key with no text."""
    waiting = [("", value)]
    while waiting:
        key, item = waiting.pop()
        if isinstance(item, dict):
            waiting += reversed(item.items())
        elif isinstance(item, list):
            waiting += [(key, one) for one in reversed(item)]
        yield key, "" if isinstance(item, dict | list) else item
