"""Judging the result of a worked solution, which is read as the vote reads it."""

import re

from prudent.compare.judges import polarity
from prudent.parsing.markers import delimited_result, marked_result, without_markup
from prudent.parsing.question import Question
from prudent.parsing.results import names_of, read_result

_LONGEST = 300
_MATHS = re.compile(r"[\\√π]|\d(?:,| and| or) -?\d")
_FORMULA_IN_WORDS = re.compile(r"[^\d$\\]*(?:\$([^$]+)\$|\\\((.+?)\\\))[^\d$\\]*")
_ZERO = re.compile(r"(?:0(?:\.0+)?|zero)\.?", re.I)
_NONE = r"none|nothing|nil|nobody|no one|keine[rs]?|aucune?|ningun[oa]|nenhuma?|nessun[oa]"
_IS_NONE = re.compile(rf"\W*(?:{_NONE})(?: at all)?\W*", re.I)
_SAYS_NONE = re.compile(rf"\b(?:{_NONE})\b(?! of\b)|(?:\bnot|n['’]t)(?: \w+)? any\b", re.I)


def result_of(text: str) -> str:
    """Return the last result that a solution marks, or the whole text if it has no box or tag."""
    text = text.strip()
    mark = marked_result(text) if delimited_result(text) else None
    return mark.text if mark else text


def is_same_mathematics(gold: str, response: str) -> bool | None:
    """Compare an expression or a list with the gold answer. None leaves it to other rules."""
    if max(len(gold), len(response)) > _LONGEST or not _MATHS.search(response):
        return None
    if formula := _FORMULA_IN_WORDS.fullmatch(response):
        response = formula[1] or formula[2]
    question = Question.of(None)._replace(wants_set=bool(re.search(r" (?:and|or) ", gold)))
    meant, said = (read_result(without_markup(text), question) for text in (gold, response))
    if not (meant.latex and said.latex and isinstance(said.value, str)) or "=" in said.latex:
        return None
    if len(set(names_of([meant, said]))) == 1:
        return True
    # An expression that is not equal to a number does not give it, though it may hold its digits.
    return None if isinstance(meant.value, str) else False


def gives_zero(question: str, gold: str, response: str) -> bool:
    """Return whether one answer is the count 0 and the other says the same in words."""
    if _ZERO.fullmatch(response):
        return bool(_IS_NONE.fullmatch(gold))
    if not _ZERO.fullmatch(gold) or re.search(r"\d|\b(?:but|except|only|other)\b", response):
        return False
    if polarity.DECLINES.search(polarity.folded(response)):
        return False
    asked = {word.removesuffix("s") for word in Question.of(question).words if len(word) > 3}
    after_no = re.findall(r"\b(?:no|without) (\w+)(?: (\w+))?", response.casefold())
    is_denied = any(word.removesuffix("s") in asked for words in after_no for word in words)
    return is_denied or bool(_SAYS_NONE.search(response))
