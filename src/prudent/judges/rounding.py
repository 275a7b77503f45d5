"""Measurements that a response gives to more or fewer places than its gold answer does."""

import re
from fractions import Fraction

from prudent.judges.matching import values_in
from prudent.text.values import Value, may_agree

_MOST_ERROR = Fraction(1, 100)
_MOST_VALUES = 20
_DECIMALS = re.compile(r"[.,](\d+)$")


def as_rounded_in(gold: str, response: str, language: str) -> str | None:
    """Return the response with the gold answer's digits for each figure that only rounding parts.

    It is None if there is no such figure. Money is exact, and so is a whole number with no unit.
    """
    (gold, due), (response, found) = values_in(gold, language), values_in(response, language)
    meant, said = ([v for v in own[:_MOST_VALUES] if _is_measured(v)] for own in (due, found))
    respelt = response
    for own in reversed(said):
        if any(own.number == other.number for other in meant):
            continue
        for other in meant:
            written = gold[slice(*other.figure)]
            if _are_roundings(own, response[slice(*own.figure)], other, written):
                respelt = respelt[: own.figure[0]] + written + respelt[own.figure[1] :]
                break
    return None if respelt == response else respelt


def _is_measured(value: Value) -> bool:
    is_plain = value.form == "digits" and value.scale == 1 and len(value.candidates) == 1
    return value.kind in ("number", "quantity") and is_plain


def _are_roundings(one: Value, written: str, other: Value, other_written: str) -> bool:
    if one.units and other.units and one.units != other.units:
        return False
    fewer, more = sorted(map(_places, (one, other), (written, other_written)))
    if fewer == more or not (fewer or one.units or other.units):
        return False
    gap = abs(one.number - other.number)
    is_near = 2 * gap * 10**fewer <= 1 and gap <= _MOST_ERROR * abs(other.number)
    return is_near and may_agree(one._replace(candidates=other.candidates), other)


def _places(value: Value, written: str) -> int:
    """Return the number of decimal places. The three digits of "1,200" are none."""
    digits = found[1] if (found := _DECIMALS.search(written)) else ""
    is_grouped = len(digits) == 3 and value.number.denominator == 1
    return 0 if is_grouped else len(digits)
