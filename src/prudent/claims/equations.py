"""The results that a reply derives by writing out true equations, such as "12 × 8 = 96"."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from prudent.claims.terms import ClaimTerms, terms_of

_SIGN = re.compile(r"([-+*/()=×÷−]|(?<![^\W\d])x(?![^\W\d]))")
_SPELLINGS = {"×": "*", "x": "*", "÷": "/", "−": "-"}
_OPERATIONS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
# What words such as "half", "twice", "a week" and "percent" stand for.
_CONSTANTS = (0.25, 0.5, 1, 2, 3, 4, 7, 10, 12, 24, 30, 52, 60, 100, 365, 1000)
_LONGEST_EXPRESSION = 30  # numbers and signs


class _Number(NamedTuple):
    value: float
    is_money: bool


def results_in(reply: str, sources: Iterable[ClaimTerms], language: str) -> set[float]:
    """Return the numbers that true equations in the reply derive from the sources' figures."""
    stated = {value for sentence in sources for value in _readings_of(sentence)}
    derived: set[float] = set()
    tokens = [*_tokens(reply, language)]
    for place, token in enumerate(tokens[:-1]):
        if token == "=" and isinstance(outcome := tokens[place + 1], _Number):
            before = tokens[max(0, place - _LONGEST_EXPRESSION) : place]
            operands = _operands_giving(outcome.value, before)
            if operands and all(_is_known(number, stated, derived) for number in operands):
                derived.add(outcome.value)
    return derived


def ends_in(results: set[float], text: str, language: str) -> bool:
    """Return whether the last number of the text is one of these results, or its percentage."""
    numbers = [token.value for token in _tokens(text, language) if isinstance(token, _Number)]
    return bool(numbers) and _is_among(numbers[-1], results | {100 * value for value in results})


def _readings_of(sentence: ClaimTerms) -> Iterator[float]:
    """Yield the ways to write a sentence's figures: 20% as 20, 0.2, 1.2, 120, 0.8 or 80."""
    if "/" in sentence.text:  # a fraction's two parts
        yield from (t.value for t in _tokens(sentence.text, "en") if isinstance(t, _Number))
    for figure in sentence.figures:
        for value in figure.fact.written:
            percents = (value, 100 + value, 100 - value) if figure.fact.kind == "share" else ()
            yield from (value, *percents, *(percent / 100 for percent in percents))


def _is_known(number: _Number, stated: set[float], derived: set[float]) -> bool:
    is_constant = not number.is_money and number.value in _CONSTANTS
    return is_constant or _is_among(number.value, stated | derived)


def _is_among(value: float, others: Iterable[float]) -> bool:
    return any(math.isclose(value, other) for other in others)


def _tokens(text: str, language: str) -> Iterator[_Number | str]:
    """Yield numbers and signs. A sign before a word, as in "km/hour", is no operator."""
    for line in text.splitlines():
        parts = _SIGN.split(line)
        for sign, part in zip(["\n", *parts[1::2]], parts[::2], strict=True):
            if not (sign in "/-" and part[:1].isalpha()):
                yield _SPELLINGS.get(sign, sign)
            for figure in terms_of(part, language).figures if re.search(r"\d", part) else ():
                kind, _, written, *_ = figure.fact
                scale = 100 if kind == "share" else 1
                yield from (_Number(value / scale, kind == "money") for value in written)


def _operands_giving(outcome: float, before: list[_Number | str]) -> list[_Number]:
    """Return the numbers of the longest expression that ends here and has this value."""
    for start in range(len(before) - 2):
        tail = before[start:]
        written = " ".join(t if isinstance(t, str) else repr(t.value) for t in tail)
        with suppress(SyntaxError, ValueError, ArithmeticError):
            tree = ast.parse(written, mode="eval").body
            if isinstance(tree, ast.BinOp) and abs(_value_of(tree) - outcome) <= 0.01:
                return [token for token in tail if isinstance(token, _Number)]
    return []


def _value_of(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return node.value
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATIONS:
        return _OPERATIONS[type(node.op)](_value_of(node.left), _value_of(node.right))
    raise ValueError("not arithmetic")
