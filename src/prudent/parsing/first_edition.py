"""The forms number, choice and json as policies of edition 1 read them. Never change these.

Each gives "" where it finds no answer.
"""

import json
import re
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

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
