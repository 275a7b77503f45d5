"""Taking an answer out of a response: a number, a choice, a JSON field or a pattern.

Each gives "" where it finds none.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

from prudent.core.errors import InputError

_NUMBER = re.compile(
    r"(?:(?<![\w)])[-−])?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?"
)
_MARKED_NUMBER = re.compile(r"(?:####|\\boxed\{|answer(?: is|:))[\s:*$€£]*", re.I)
_CHOICES = (
    re.compile(r"(?i:answer|option|choice)(?: is)?[\s:*(\[]+([A-J])(?![\w'’])"),
    re.compile(r"^\W*([A-J])(?:[.):\]*]|\s*$)"),
    re.compile(r"^\W*([a-j])\W*$"),
    re.compile(r"\(([A-J])\)"),
)
_MOST_JSON_STARTS = 100
_PATTERN_SECONDS = 1


def final_number(text: str) -> str:
    """The number after the last "answer is", else the last number, written one way."""
    marked = [n for mark in _MARKED_NUMBER.finditer(text) if (n := _NUMBER.match(text, mark.end()))]
    numbers = [found[0] for found in marked] or _NUMBER.findall(text)
    if not numbers:
        return ""
    written = f"{Decimal(numbers[-1].replace(',', '').replace('−', '-')):f}"
    written = written.rstrip("0").removesuffix(".") if "." in written else written
    return "0" if written == "-0" else written


def final_choice(text: str) -> str:
    letters = next((found for pattern in _CHOICES if (found := pattern.findall(text))), [""])
    return str(letters[-1]).upper()


def json_field(path: list[str], text: str) -> str:
    """From the first object that has it, whatever prose or code fence surrounds that."""
    for brace in islice(re.finditer(r"\{", text), _MOST_JSON_STARTS):
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            value: Any = json.JSONDecoder().raw_decode(text, brace.start())[0]
            for step in path:
                value = value[int(step) if isinstance(value, list) else step]
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            if value is None or isinstance(value, str):
                return value or ""
            return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return ""


def pattern_finder(source: str) -> Callable[[str], str]:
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
