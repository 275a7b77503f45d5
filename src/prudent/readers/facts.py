"""A sentence's values as the facts on which two answers can differ.

A date is a month, a day and a year, so that an answer which gives only the year still agrees.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prudent.text.dates import Day
from prudent.text.lexicon import WORD
from prudent.text.scanning import read_values
from prudent.text.values import Value, may_agree
from prudent.text.words import CONTENT, rarity

_NEAR = 0.03  # twice the most by which two equal quantities can be apart
_LARGEST = 10**250  # so that it is still a float in any unit
_PRODUCT_NAME = re.compile(r"(?:[A-Z]\w+|version) \Z")


class Fact(NamedTuple):
    """One value, one part of a date, or a range.

    Attributes:
        kind: What it measures, such as "length", or what it is, such as "year" or "email".
        value: A text, or the ends of a range in a base unit.
        written: Those ends before they were converted.
        unit: Its currency, or a rare word after it, which may be a unit that is not known.
        ends: The values of an amount, without their spans.
    """

    kind: str
    value: str | tuple[float, ...]
    written: tuple[float, ...] = ()
    unit: str = ""
    ends: tuple[Value, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.value}{self.unit}"

    @property
    def currencies(self) -> set[str]:
        """The codes of the currencies that a sum of money may be in."""
        return {unit.dimension for end in self.ends for unit in end.units if unit.is_money}

    def equals(self, other: "Fact") -> bool:
        """Return whether the two may be the same. A bare number may have any unit."""
        if not (self.ends and other.ends):
            return self.key == other.key or self.written == other.written != ()
        return len(self.ends) == len(other.ends) and all(map(may_agree, self.ends, other.ends))

    def rivals(self, other: "Fact") -> bool:
        """Return whether one could stand in the other's place."""
        if self.kind == other.kind or self.written == other.written != ():
            return True
        return "number" in (self.kind, other.kind) and bool(self.written and other.written)


class FactIndex:
    """A set of facts in which an equal one is found by its value, without trying them all."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._as_written: dict[object, list[Fact]] = {}
        for fact in facts:
            self._as_written.setdefault(fact.written or fact.value, []).append(fact)
        self._by_size = sorted((f for f in facts if not isinstance(f.value, str)), key=_size)
        self._sizes = [*map(_size, self._by_size)]

    def __contains__(self, fact: Fact) -> bool:
        near = self._as_written.get(fact.written or fact.value, [])
        if not isinstance(fact.value, str):
            slack = _NEAR * max(_size(fact), 20 * (fact.kind == "temperature"))
            low, high = _size(fact) - slack, _size(fact) + slack
            near = near + self._by_size[bisect_left(self._sizes, low) : bisect(self._sizes, high)]
        return any(map(fact.equals, near))


def _size(fact: Fact) -> float:
    return abs(float(fact.value[0]))


def split_facts(sentence: str, language: str) -> Iterator[str | Fact]:
    """Yield a sentence's facts, and the stretches of text between them."""
    done, values = 0, iter(read_values(sentence, language))
    for value in values:
        ends = [value, next(values)] if value.opens_range else [value]
        if facts := _facts(ends, sentence, language):
            before = sentence[done : value.span[0]]
            yield before.removesuffix("between ") if value.opens_range else before
            yield from facts
            done = ends[-1].span[1]
    yield sentence[done:]


def _facts(ends: list[Value], sentence: str, language: str) -> list[Fact]:
    value, meaning = ends[0], ends[0].candidates[0]
    if isinstance(meaning, Day):
        days = [Fact("day", str(meaning.day))] if meaning.day else []
        years = [_year(meaning.year)] if meaning.year else []
        return [Fact("month", str(meaning.month)), *days, *years]
    if value.kind == "rate":
        is_period = value.units[0].dimension == "duration"
        return [Fact("period", str(meaning))] if is_period else []
    if value.kind == "time":
        return [Fact("time", "{}:{:02}".format(*divmod(int(value.number) // 60, 60)))]
    if not value.is_amount:
        return [Fact(value.kind, str(meaning))]
    if any(abs(end.number.numerator) > _LARGEST for end in ends):
        return [Fact("code", str([end.number for end in ends]))]
    return _amounts(ends, sentence, language)


def _amounts(ends: list[Value], sentence: str, language: str) -> list[Fact]:
    value, unit = ends[0], ends[0].unit
    start, end = value.span[0], ends[-1].span[1]
    figure, before = sentence[slice(*value.figure)], sentence[max(start - 12, 0) : start]
    if value.form == "ordinal" and not before.lower().endswith("the "):
        return []
    is_alone = len(sentence) <= end - start + 1
    if value.form == "loose" and not (unit or is_alone):
        word = value.words and value.number == 1 and WORD.match(sentence, end + 1, end + 40)
        if not (word and rarity(word[0].casefold(), language) > CONTENT):
            return []  # "one device" counts, and "one might" does not
    if not unit and re.fullmatch(r"\d+\.\d+0", figure) and _PRODUCT_NAME.search(before):
        return [Fact("number", figure, (float("inf"),))]  # Python 3.10 is not Python 3.1
    # Chinese and Russian write "year" after a year's number, where English means a duration.
    is_year = not unit or (
        not sentence[end - 1].isascii() and any(u.name == "year" for u in value.units)
    )
    if is_year and re.fullmatch(r"1\d{3}|20\d\d", figure):
        return [_year(int(one.number)) for one in ends if one.number >= value.number]
    written = tuple(float(one.number) for one in ends)
    sizes = tuple(float(unit.in_base(one.number)) for one in ends) if unit else written
    # What an amount is for, such as each user or each month, is compared as words and periods.
    per = frozenset(u for u in ends[-1].per if u.dimension not in (u.name, "duration"))
    bare = tuple(one.without_place()._replace(per=per) for one in ends)
    marks = sorted([*(u.name for u in per), *(ends[-1].words if ends[-1].is_rare else ())])
    if unit and unit.is_money:
        return [Fact("money", sizes, written, " ".join([unit.dimension, *marks]), bare)]
    return [Fact(unit.dimension if unit else "number", sizes, written, " ".join(marks), bare)]


def _year(year: int) -> Fact:
    return Fact("year", (float(year),), (float(year),))
