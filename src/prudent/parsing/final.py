"""Reading each reply into its final result, so that replies which end alike agree."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from prudent.core.belief import Prompt
from prudent.core.text import word_count, words_of
from prudent.parsing import conclusions
from prudent.parsing.base import Parsed
from prudent.parsing.markers import Marked, marked_result, without_markup
from prudent.parsing.question import Question, last_turn, plain_text
from prudent.parsing.results import VERDICT, Result, folded, names_of, read_result
from prudent.text import detect_language
from prudent.text.numbers import spell

_MOST_WORDS_IN_A_RESULT = 4
_MOST_WORDS_IN_A_BOX = 12
_MOST_WORDS_IN_A_BARE_ANSWER = 12
_MOST_WORDS_AFTER_A_MARK = 30
_MOST_NAMES = 100
_LONGEST_RESULT = 1000
# A reply that cannot be read agrees with none, so inferred results must leave few such replies.
_LEAST_SHARE_INFERRED = 0.8
_MOST_NEW_WORDS_IN_A_VERDICT = 3
_GREETING = re.compile(
    r"\A(?:sure|of course|certainly|absolutely|okay|(?:good|great) question)[!.,]\s+(?=\S)", re.I
)
_UNFINISHED = re.compile(
    r"^\W*(?:first|step \d|let['’]?s|let (?:me|us)|we (?:need|start)|to (?:find|solve))\b"
    r"|(?:[=+*/,:(]| -|\b(?:is|the|to|of|and|so|then|we|get))\s*$|\\boxed|<answer>",
    re.I,
)


class _Basis(Enum):
    PLAIN = auto()  # marked, or the whole reply, and fit to be matched exactly
    INFERRED = auto()  # taken from a sentence
    LOOSE = auto()  # words that another reply may put differently


class _Reading(NamedTuple):
    result: Result | None
    basis: _Basis = _Basis.LOOSE


def final_answers(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Each `answer` becomes the first spelling of its result; "" if it reaches none."""
    question = asked = _question(prompt, texts)
    results = [reading.result for reading in _readings(question, texts)]
    # Where most results are numbers or days, the question asked for one, whatever its words.
    found = [result for result in results if result]
    if not question.wants_number and 2 * sum(bool(r.amount) for r in found) > len(found):
        question = question._replace(wants_number=True, wants_date=False)
    elif not question.wants_date and 2 * sum(r.is_date for r in found) > len(found):
        question = question._replace(wants_date=True)
    if question != asked and any(result and result.is_words for result in results):
        results = [reading.result for reading in _readings(question, texts)]
    kind = "text" if _are_names(results) else "final"
    return _renamed(question, texts, names_of(results), kind)


def _question(prompt: Prompt | None, texts: Sequence[Parsed]) -> Question:
    """Return the question, set to read numbers in the language of its first answer."""
    first = next((text.answer for text in texts if text.answer), "")
    language = detect_language(first, hint=last_turn(prompt))
    return Question.of(prompt)._replace(language=language or "en")


def _are_names(results: Sequence[Result | None]) -> bool:
    """Such as "Ada King" beside "King". Then they are compared by meaning, as any words are."""
    found = [result for result in results if result]
    words = dict.fromkeys(frozenset(words_of(r.spelling)) for r in found if "," not in r.spelling)
    short = [name for name in words if 0 < len(name) <= _MOST_WORDS_IN_A_RESULT][:_MOST_NAMES]
    return all(r.is_words for r in found) and any(a < b for a in short for b in short)


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Whether most of the texts that assert something have a result to match exactly."""
    asserting = [text for text in texts if text.answer.strip()]
    bases = [reading.basis for reading in _readings(_question(prompt, texts), asserting)]
    whole = [
        basis
        for basis, text in zip(bases, asserting, strict=True)
        if basis is not _Basis.LOOSE or not text.sample.is_cut_off
    ]
    plain, inferred = whole.count(_Basis.PLAIN), whole.count(_Basis.INFERRED)
    return 2 * plain > len(whole) or plain + inferred >= _LEAST_SHARE_INFERRED * len(whole) > 0


def numbers(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """The marked number, else the last. It is named with its unit only to tell it from another."""
    question = _question(prompt, texts)._replace(wants_number=True, wants_date=False)
    results = [_number(text, question._replace(wants_version=False)) for text in texts]
    first_spellings = names_of(results)
    names: dict[str, str] = {}
    taken: set[str] = set()
    for result, spelling in zip(results, first_spellings, strict=True):
        if result and spelling not in names:
            bare = _bare_name(result)
            names[spelling] = spelling if bare in taken else bare
            taken.add(bare)
    return _renamed(question, texts, [names.get(name, "") for name in first_spellings], "number")


def _bare_name(result: Result) -> str:
    if not (amount := result.amount):
        return result.spelling
    is_fraction = amount.form == "fraction"
    is_percentage = amount.unit and amount.unit.name == "percent"
    return (str(amount.number) if is_fraction else spell(amount.number)) + "%" * bool(is_percentage)


def _renamed(
    question: Question, texts: Sequence[Parsed], names: list[str], kind: str
) -> list[Parsed]:
    return [
        replace(text, shown=question.own_turn(text.shown), answer=name, kind=kind)
        for text, name in zip(texts, names, strict=True)
    ]


def _reply(text: Parsed, question: Question) -> tuple[str, bool]:
    """Its own turn, and whether the limit on tokens fell within that."""
    whole = plain_text(text.answer).replace("\r\n", "\n").strip()
    whole = whole if question.is_polar else _GREETING.sub("", whole)
    reply = question.own_turn(whole)
    return reply, text.sample.is_cut_off and reply == whole


def _readings(question: Question, texts: Sequence[Parsed]) -> list[_Reading]:
    replies = [_reply(text, question) for text in texts]
    marks = {reply: _complete_mark(*reply, question) for reply in dict.fromkeys(replies)}
    marked = sum(marks[reply] is not None for reply in replies)
    others_mark = 2 * marked >= sum(bool(reply) for reply, _ in replies)
    readings = {
        reply: _marked(mark, reply[0], question)
        if mark
        else _unmarked(*reply, question, others_mark)
        for reply, mark in marks.items()
    }
    return [readings[reply] for reply in replies]


def _complete_mark(reply: str, is_cut_off: bool, question: Question) -> Marked | None:
    """None if the limit on tokens fell within it, and may have left 12 of 125."""
    mark = marked_result(reply)
    if mark and (corrected := conclusions.correction(reply[mark.position :], question)):
        mark = Marked(reply.rfind(corrected), corrected, False)
    runs_to_the_end = (
        mark and reply.endswith(mark.text) and not re.search(r"[.,;]\s|\D\.$", mark.text)
    )
    return None if is_cut_off and runs_to_the_end else mark


def _marked(mark: Marked, reply: str, question: Question) -> _Reading:
    if len(mark.text) > _LONGEST_RESULT:
        return _Reading(Result(mark.text, folded(mark.text)))
    if mark.is_delimited:
        text = without_markup(mark.text)
        result = read_result(text, question) if text else None
        if result and result.is_words and "\n" not in mark.text:
            leading = conclusions.leading_result(mark.text, question)
            result = leading if leading and not leading.is_words else result
    else:
        result = conclusions.leading_result(mark.text, question)
    if result and isinstance(result.value, bool) and not mark.is_delimited:
        # "Yes, within 30 days" and "Yes, within 14 days" are two answers.
        has_detail = set(re.findall(r"\d+", mark.text)) - question.words
        is_plain = question.wants_verdict or not has_detail
        return _Reading(result, _Basis.PLAIN if is_plain else _Basis.LOOSE)
    if result is None or not result.is_words:
        return _Reading(result, _Basis.PLAIN if result else _Basis.LOOSE)
    sentence = next(iter(conclusions.sentences(mark.text)), "")
    is_short = word_count(result.spelling) <= _MOST_WORDS_IN_A_RESULT
    if (stated := conclusions.stated_result(sentence, question)) and "\n" not in mark.text:
        return _Reading(stated, _Basis.PLAIN)
    if mark.is_delimited:
        is_grid = not re.search(r"[^\W\d]{3}", result.spelling)
        is_short = is_grid or word_count(result.spelling) <= _MOST_WORDS_IN_A_BOX
    elif word_count(reply[mark.position :][:_LONGEST_RESULT]) > _MOST_WORDS_AFTER_A_MARK:
        is_short = False
    return _Reading(result, _Basis.PLAIN if is_short else _Basis.LOOSE)


def _unmarked(reply: str, is_cut_off: bool, question: Question, others_mark: bool) -> _Reading:
    opening = without_markup(reply[:_LONGEST_RESULT])
    verdict = VERDICT.match(opening) or VERDICT.match(reply)
    if verdict and (question.is_polar or question.wants_verdict or verdict[0] == opening):
        basis = _Basis.PLAIN if _is_only_verdict(reply, question) else _Basis.LOOSE
        return _Reading(read_result(verdict[0], question), basis)
    if is_cut_off or not opening:
        return _Reading(None)
    is_brief = len(reply) < _LONGEST_RESULT and word_count(reply) <= _MOST_WORDS_IN_A_BARE_ANSWER
    is_bare = is_brief and len(conclusions.sentences(reply)) <= 1 and not _UNFINISHED.search(reply)
    bare = conclusions.leading_result(reply, question) if is_bare else None
    if bare and not bare.is_words and _has_rival(bare, opening, question):
        bare = None
    if bare and not bare.is_words and (others_mark or _is_all_of(bare, opening, question)):
        return _Reading(bare, _Basis.PLAIN)
    if result := conclusions.concluded_result(reply, question, must_say_so=others_mark):
        return _Reading(result, _Basis.PLAIN if conclusions.is_worked(reply) else _Basis.INFERRED)
    if bare or (others_mark and not is_bare):
        return _Reading(bare)
    return _Reading(Result(reply, folded(reply)))


def _has_rival(result: Result, reply: str, question: Question) -> bool:
    """Whether the reply goes on to a number that neither the question nor arithmetic explains."""
    rest = reply.partition(result.spelling)[2]
    is_new = set(re.findall(r"\d+", rest)) - question.words
    return bool(is_new) and not re.search(r"\d ?[-+*/×=] ?\d", rest)


def _is_all_of(result: Result, reply: str, question: Question) -> bool:
    """Whether nothing that could differ is left out, and no title passes for a count."""
    if (amount := result.amount) and bool(amount.unit) + len(amount.per) + len(amount.words) > 1:
        return question.wants_number
    if isinstance(result.value, str):
        return question.wants_number or bool(re.search(r"[\\^=]", reply))
    return reply.endswith(result.spelling) or question.wants_number


def _is_only_verdict(reply: str, question: Question) -> bool:
    """Whether it adds no detail on which two replies of "Yes" could differ."""
    if question.wants_verdict:
        return True
    new = set(re.findall(r"\w+", reply.casefold())[1:]) - question.words
    has_detail = any(len(word) > 4 or not word.isalpha() for word in new)
    return not has_detail and len(new) <= _MOST_NEW_WORDS_IN_A_VERDICT


def _number(text: Parsed, question: Question) -> Result | None:
    reply, is_cut_off = _reply(text, question)
    mark = _complete_mark(reply, is_cut_off, question)
    reading = (
        _marked(mark, reply, question) if mark else _unmarked(reply, is_cut_off, question, False)
    )
    result = reading.result
    if result and (result.amount or result.latex):
        return result
    in_mark = conclusions.last_number(mark.text, question) if mark else None
    return in_mark or (None if is_cut_off else conclusions.last_number(reply, question))
