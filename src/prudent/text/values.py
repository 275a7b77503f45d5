"""A value in a text, and whether two values are the same."""

from fractions import Fraction
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from prudent.text.dates import Day
from prudent.text.numbers import Form
from prudent.text.units import Unit, Units

Comparison: TypeAlias = Literal["same", "different", "unknown"]

_ROUNDING = Fraction(15, 1000)  # of a quantity that is converted from one system to another


class Value(NamedTuple):
    """A number, quantity, sum of money, date, time, address or identifier in a text.

    Attributes:
        span: Its start and end, with its sign and its unit.
        kind: number, quantity, money, date, weekday, time, rate, email, link, phone or code.
        candidates: What it may mean, the likeliest first. "1.200" has two candidates until a
            language settles it. A time is in seconds since midnight, and an identifier is a text.
        units: What its unit may be, if that is a known one. A rate has the unit after "per".
        per: The units of the rates that follow it, such as the month of "$5 a month".
        words: The words after a number that say what it counts, or name a unit that is not known.
        is_rare: Whether the first of `words` is rare, and so more likely a unit than a noun.
        figure: The span of the number alone, with its scale.
        scale: The million of "5 million", by which the candidates are multiplied already.
        opens_range: Whether this value and the next are the ends of a range, and share a unit.
    """

    span: tuple[int, int]
    kind: str
    candidates: tuple[Fraction | Day | str, ...]
    units: Units = ()
    per: frozenset[Unit] = frozenset()
    words: frozenset[str] = frozenset()
    is_rare: bool = False
    figure: tuple[int, int] = (0, 0)
    form: Form = "digits"
    scale: int = 1
    opens_range: bool = False

    @property
    def unit(self) -> Unit | None:
        return self.units[0] if self.units else None

    @property
    def is_amount(self) -> bool:
        """Whether it is a number, with or without a unit."""
        return self.kind in ("number", "quantity", "money")

    @property
    def numbers(self) -> list[Fraction]:
        """The candidates of an amount, a time or a weekday."""
        return [candidate for candidate in self.candidates if isinstance(candidate, Fraction)]

    @property
    def number(self) -> Fraction:
        return self.numbers[0]

    def without_place(self) -> "Value":
        """Return the value without its spans, so that it equals the same one in another text."""
        return self._replace(span=(0, 0), figure=(0, 0))


def compare_values(one: Value, other: Value) -> Comparison:
    """Return whether two values are the same, once their units are converted.

    It is unknown where one leaves out what the other gives, such as a unit or a year, where one
    may be the other rounded, and where only some of their candidates are the same.
    """
    if one.kind != other.kind and not (one.is_amount and other.is_amount):
        return "different"
    details = [_compare_sets(one.per, other.per), _compare_sets(one.words, other.words)]
    if bool(one.units) != bool(other.units) and (other if one.units else one).words:
        return "different"  # a known unit against one that is not known
    if one.candidates == other.candidates and one.units == other.units:
        details.append("same")
    else:
        readings = product(
            one.candidates, one.units or [None], other.candidates, other.units or [None]
        )
        found = {_compare_readings(*reading) for reading in readings}
        details.append(found.pop() if len(found) == 1 else "unknown")
    return "different" if "different" in details else "unknown" if "unknown" in details else "same"


def may_agree(one: Value, other: Value) -> bool:
    """Return whether two values may be the same, where common words after them may be synonyms.

    This is for callers that also compare the words, so that "5 staff" can be "5 workers".
    """
    are_other_units = one.is_rare and other.is_rare and one.words.isdisjoint(other.words)
    if bool(one.units) == bool(other.units) and not are_other_units:
        one = one._replace(words=other.words)
    return compare_values(one, other) != "different"


def _compare_sets(one: frozenset[object], other: frozenset[object]) -> Comparison:
    return "same" if one == other else "unknown" if one < other or other < one else "different"


def _compare_readings(a: object, unit: Unit | None, b: object, other: Unit | None) -> Comparison:
    if isinstance(a, Day) and isinstance(b, Day) and a != b:
        fits = all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))
        return "unknown" if fits else "different"
    if not (isinstance(a, Fraction) and isinstance(b, Fraction)):
        return "same" if a == b else "different"
    if unit and other:
        if unit.dimension != other.dimension:
            return "different"
        is_rounded = unit.system != other.system and a != b
        a, b = unit.in_base(a), other.in_base(b)
        slack = _ROUNDING * max(abs(a), abs(b), Fraction(20 * (unit.dimension == "temperature")))
        if a != b and is_rounded and abs(a - b) <= slack:
            return "unknown"
    elif known := unit or other:
        bare, measured = (b, a) if unit else (a, b)
        is_share = known.dimension == "share" and known.in_base(measured) / 100 == bare != int(bare)
        return "unknown" if a == b or is_share else "different"
    if a == b:
        return "same"
    # 0.333333 may stand for 1/3, as in Math-Verify, and 0.33 does not.
    is_endless = [bool(pow(10, 200, number.denominator)) for number in (a, b)]
    is_near = abs(a - b) * 10**6 <= min(5 * abs(a), Fraction(1000))
    return "unknown" if is_near and sum(is_endless) == 1 else "different"
