"""A short result as a number, a day, an expression or words, and which results are the same."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prudent.parsing import maths, units
from prudent.parsing.dates import Day, day_of
from prudent.parsing.numbers import Quantity, quantity
from prudent.parsing.question import Question

_YES = "yes|yep|true|ja|oui|sí|sì|sim|да|evet|tak|是的|是|はい|네|हाँ|نعم"
_NO = "no|nope|false|nein|non|não|nee|нет|hayır|nie|不是|否|いいえ|아니요|नहीं|لا"
VERDICT = re.compile(rf"(?:(?P<yes>{_YES})|{_NO})(?= ?[,.!;:。、—–\n]| - |$)", re.I)
_ASSIGNED = re.compile(r"([^\W\d_]\w{0,15}(?:_\{\w+\})?) ?[=≈] ?([^=,]+(?:,\d+)*)")
_WORKED_OUT = re.compile(r"[-\d .,+*/×÷x()$^=]+[=≈] ?([^=]+)")
_PUNCTUATION = re.compile(r"(?<!\d)[,;:](?!\d)|[,;] |[\"“”«»]|(?<=[^\W\d]{2})-(?=[^\W\d])")
_UNIT = re.compile(r"(?:m|[a-z]{2,})(?:\^[23])?")
_MOST_RIVALS = 100


class Result(NamedTuple):
    """`value` is a `str` for words, which are folded. `latex` is None if it is no mathematics."""

    spelling: str
    value: Quantity | Day | bool | str
    latex: str | None = None
    variable: str | None = None
    unit: frozenset[str] = frozenset()

    @property
    def is_words(self) -> bool:
        return isinstance(self.value, str) and self.latex is None


def read_result(text: str, question: Question) -> Result:
    """Of a text with plain digits and no markup."""
    if verdict := VERDICT.fullmatch(text.rstrip("!")):
        return Result(verdict[0], verdict["yes"] is not None)
    if day := day_of(text, day_first=question.day_first):
        return Result(text, day)
    if question.wants_version and re.fullmatch(r"\d+(?:\.\d+)+", text):
        return Result(text, text)
    if assigned := _ASSIGNED.fullmatch(text):
        right = read_result(assigned[2].strip(), question)
        if not right.is_words or len(assigned[1]) == 1:
            # A letter that the reply chose for itself does not tell two results apart.
            variable = assigned[1] if assigned[1] in question.variables else None
            return right._replace(spelling=text, variable=variable)
    worked_out = _WORKED_OUT.fullmatch(text)
    written = worked_out[1] if worked_out and not re.search(r"\dx|x\^|^x", text) else text
    if number := quantity(written, decimal_comma=question.decimal_comma):
        return Result(written, number, None if number.unit - {"°"} else number.spelling)
    return _expression(text, question) or Result(
        text, text if question.minds_case else folded(text)
    )


def _expression(text: str, question: Question) -> Result | None:
    body, _, word = text.rpartition(" ")
    unit = units.unit_of(word) if re.search(r"[}\d]$|pi$", body) and _UNIT.fullmatch(word) else None
    has_unit = unit and units.is_known(word.partition("^")[0])
    latex = maths.as_latex(body if has_unit else text)
    if latex is None:
        return None
    if "," in latex and not (question.wants_set or re.search(r"^[(\[]|\\\{|=| or | and ", text)):
        latex = f"({latex})"  # Math-Verify takes a bare list for a set
    found = Result(text, latex.replace(" ", ""), latex)
    return found._replace(unit=unit) if unit and has_unit else found


def folded(text: str) -> str:
    """Case, spacing, commas and an English article do not tell two results apart."""
    words = _PUNCTUATION.sub(" ", text.replace("’", "'")).rstrip("!").split()
    has_article = len(words) > 1 and re.fullmatch("[Tt]he|an?|An", words[0]) and len(words[1]) > 1
    if len(words) > 1 and words[0] == "A" and words[1].islower() and len(words[1]) > 2:
        has_article = True
    return " ".join(words[1:] if has_article else words).casefold() or text


def names_of(results: Sequence[Result | None]) -> list[str]:
    """For each, the spelling of the first result of its class; "" for None.

    A result joins the first class with all of which it agrees. So "5" never links "5 GB" to
    "5 TB", and a later result never changes an earlier one's name.
    """
    comparer = maths.Comparer()
    classes: list[list[Result]] = []
    by_value: dict[object, list[Result]] = {}
    names: dict[str, str] = {}
    for result in results:
        if result is None or result.spelling in names:
            continue
        key = (type(result.value), result.value, result.variable, result.unit)
        if key not in by_value:
            rivals = classes[:_MOST_RIVALS]
            members = next((c for c in rivals if all(_agree(result, r, comparer) for r in c)), [])
            if not members:
                classes.append(members)
            members.append(result)
            by_value[key] = members
        names[result.spelling] = by_value[key][0].spelling
    return [names[result.spelling] if result else "" for result in results]


def _agree(one: Result, other: Result, comparer: maths.Comparer) -> bool:
    if one.variable and other.variable and one.variable != other.variable:
        return False
    if one.unit and other.unit and one.unit != other.unit:
        return False
    if isinstance(one.value, Quantity) and isinstance(other.value, Quantity):
        return one.value.agrees_with(other.value)
    if one.value == other.value:
        return True
    return bool(one.latex and other.latex and comparer.equal(other.latex, one.latex))
