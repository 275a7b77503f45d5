"""Reading a short result as a value, an expression or words, and grouping equal results."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prudent.parsing.question import Question
from prudent.text import maths
from prudent.text.amounts import counted_words
from prudent.text.dates import Day
from prudent.text.numbers import spell
from prudent.text.tables import alternation, table
from prudent.text.units import Units, units_at
from prudent.text.values import Value, compare_values

_YES = alternation(table("answers")["verdicts"]["yes"], "yep")
_NO = alternation(table("answers")["verdicts"]["no"], "nope")
VERDICT = re.compile(rf"(?:(?P<yes>{_YES})|{_NO})(?= ?[,.!;:。、—–\n]| - |$)", re.I)
_ASSIGNED = re.compile(r"([^\W\d_]\w{0,15}(?:_\{\w+\})?) ?[=≈] ?([^=,]+(?:,\d+)*)")
_WORKED_OUT = re.compile(r"[-\d .,+*/×÷x()$^=]+[=≈] ?([^=]+)")
_PUNCTUATION = re.compile(r"(?<!\d)[,;:](?!\d)|[,;] |[\"“”«»]|(?<=[^\W\d]{2})-(?=[^\W\d])")
_BEFORE_A_VALUE = re.compile(
    r"(?:(?:about|approximately|approx\.?|around|roughly|exactly|only|just|a total of|in|on|at|am"
    r"|le|el|um) |[≈~约約+] ?)?(?:\w+day,? )?(?:the )?",
    re.I,
)
# A clause, a formula or a variable, such as the x of "2 x", is not what a number counts.
_NOT_COUNTED = re.compile(
    r"[\d=+*^\\(){}\[\]<>,;:!?|&_√，、²³]|\b(?:is|are|was|were|not|no|or|and|but|if|to|than|because"
    r"|so|we|[b-zα-ω]|pi|sqrt|sin|cos|tan|log|ln|factorial)\b"
)
_MOST_WORDS_COUNTED = 4
_LONGEST_VALUE = 1000
_MOST_RIVALS = 100


class Result(NamedTuple):
    """A short result. For words, `value` is their folded text and `latex` is None."""

    spelling: str
    value: Value | bool | str
    latex: str | None = None
    variable: str | None = None
    unit: Units = ()

    @classmethod
    def of(cls, spelling: str, value: Value) -> "Result":
        """Return the result for a value. A bare number or an angle may equal an expression."""
        is_angle = value.unit is not None and value.unit.dimension == "angle"
        is_bare = is_angle or (value.kind == "number" and not value.words)
        return cls(spelling, value.without_place(), spell(value.number) if is_bare else None)

    @property
    def amount(self) -> Value | None:
        """Its value, if that is a number with or without a unit."""
        return self.value if isinstance(self.value, Value) and self.value.is_amount else None

    @property
    def is_date(self) -> bool:
        return isinstance(self.value, Value) and self.value.kind == "date"

    @property
    def is_words(self) -> bool:
        return isinstance(self.value, str) and self.latex is None


def read_result(text: str, question: Question) -> Result:
    """Return the result that a text is. The text must have plain digits and no markup."""
    if verdict := VERDICT.fullmatch(text.rstrip("!")):
        return Result(verdict[0], verdict["yes"] is not None)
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
    if value := only_value(written, question):
        return Result.of(written, value)
    return _expression(text, question) or Result(
        text, text if question.minds_case else folded(text)
    )


def only_value(text: str, question: Question) -> Value | None:
    """Return the one amount, date or time that a text is, such as "about 12 jars a month"."""
    text = text[_BEFORE_A_VALUE.match(text).end() :]  # type: ignore[union-attr]
    values = question.values_in(text) if len(text) < _LONGEST_VALUE else []
    if len(values) != 1 or (value := values[0]).span[0] or value.form == "ordinal":
        return None
    rest = text[value.span[1] :]
    if not value.is_amount:
        return value if is_moment(value) and not rest.strip(". ") else None
    if len(rest.split()) > _MOST_WORDS_COUNTED or _NOT_COUNTED.search(rest):
        return None
    words = counted_words(rest, question.language)
    if words and value.form == "loose" and not value.words:
        return None
    return value._replace(words=value.words | words)


def is_moment(value: Value) -> bool:
    """Return whether a value is a time, or a date that is more than a month's name."""
    day = value.candidates[0]
    return value.kind == "time" or (isinstance(day, Day) and bool(day.day or day.year))


def folded(text: str) -> str:
    """Return a text without the case, spacing, commas and article that change no result."""
    words = _PUNCTUATION.sub(" ", text.replace("’", "'")).rstrip("!").split()
    if len(words) > 1 and len(noun := words[1]) > 1:
        is_capital_article = words[0] == "A" and noun.islower() and len(noun) > 2
        if is_capital_article or words[0] in ("The", "the", "a", "an", "An"):
            del words[0]
    return " ".join(words).casefold() or text


def names_of(results: Sequence[Result | None]) -> list[str]:
    """Return for each result the spelling of the first one in its class, and "" for None.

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


def _expression(text: str, question: Question) -> Result | None:
    body, _, word = text.rpartition(" ")
    may_be_unit = re.search(r"[}\d]$|pi$", body) and (len(word) > 1 or word == "m")
    unit, end = (may_be_unit and units_at(word, 0, question.language)) or ((), 0)
    has_unit = unit and end == len(word)
    latex = maths.as_latex(body if has_unit else text)
    if latex is None:
        return None
    if "," in latex and not (question.wants_set or re.search(r"^[(\[]|\\\{|=| or | and ", text)):
        latex = f"({latex})"  # Math-Verify takes a bare list for a set
    found = Result(text, latex.replace(" ", ""), latex)
    return found._replace(unit=unit) if has_unit else found


def _agree(one: Result, other: Result, comparer: maths.Comparer) -> bool:
    if one.variable and other.variable and one.variable != other.variable:
        return False
    if one.unit and other.unit and one.unit != other.unit:
        return False
    if isinstance(one.value, Value) and isinstance(other.value, Value):
        found = compare_values(one.value, other.value)
        return found == "same" if one.is_date else found != "different"
    if one.value == other.value:
        return True
    return bool(one.latex and other.latex and comparer.equal(other.latex, one.latex))
