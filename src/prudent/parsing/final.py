"""Parsing each reply into its final result, so that replies which end alike agree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.parsing.markers import Marked, marked_result, without_markup
from prudent.parsing.protocol import Parsed
from prudent.parsing.question import Question, last_turn, plain_text
from prudent.parsing.results import VERDICT, Result, folded, is_moment, names_of, read_result
from prudent.text import analyse, detect_language
from prudent.text.negation import negations_in
from prudent.text.normalise import word_count, words_of
from prudent.text.numbers import spell
from prudent.text.sentences import is_closed, sentence_texts
from prudent.text.values import Value

_EXPLANATION = re.compile(
    r"(?<!\d),|,(?!\d)|;| \(| [—–] | - (?=[a-z]{2})|—"
    r"| (?:because|since|as|which|when|if|for|from|after|with|weil|car|porque) |因为|です|입니다",
    re.I,
)
_REASON = re.compile(r"(?:,| -| [—–]|—) ?(?:because|since|as|which|who|not|so)\b| because | \(")
_GOES_ON = re.compile(r"\W*(?:(?:or|and|but|to|unless)\b|[-$\d])", re.I)
_LEAD_IN = re.compile(
    r"(?:(?:so|thus|therefore|hence|well),? |i (?:think|believe) )?"
    r"(?:(?:it|that|this)(?: is| was| would be|['’]s) |we get |(?:es|das) (?:sind|ist) |c'est )?"
    r"(?:(?:therefore|thus|simply|clearly|indeed|probably|definitely|actually),? )?",
    re.I,
)
_COPULA = re.compile(r" (?:is|are|was|were|equals|ist|est|es) ")
_CONCLUDES = re.compile(
    r"\W*(?:(?:so|thus|therefore|hence|in total|altogether|in all|finally|that means|this means"
    r"|also|somit|daher|donc|por lo tanto|portanto|quindi"
    r"|итак|значит)\b|所以|因此|したがって|よって)",
    re.I,
)
_UNDER_WAY = re.compile(
    r"\W*(?:first|step|let|next|then|now|we (?:need|start|have)|to find)\b", re.I
)
_NOT_PLAIN = re.compile(
    r"\b(?:than|least|most|up to|over|under|between|or|if|unless|but|however)\b|[<>?]", re.I
)
_STATES = re.compile(
    r"(?:[=≈:]|\b(?:is|are|was|were|be|equals|get|gives))(?: about| approx\w*)? ?$"
)
_PART_OF_MORE = re.compile(r"[\\^√π+*/×(_{}]|[a-z]\b|:\d|[-–] ?\d| [-+*/×x] ")
_BOLD = re.compile(r"\*\*([^*\n]{1,60})\*\*")
_CLOSING = re.compile(r"\W*(?:i hope|hope th|let me know|feel free)|[\W_]*$", re.I)
_SECOND_THOUGHT = re.compile(r"(?:[.!?]\s+(?:Wait|Actually|Correction|Oops|Sorry)|\? No)\b[,.:!]?")
_WINDOW = 1500
_MOST_WORDS_AROUND_A_NUMBER = 50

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
    """How sure it is that a reply's result can be matched exactly."""

    PLAIN = auto()  # marked, or the whole reply, and fit to be matched exactly
    INFERRED = auto()  # taken from a sentence
    LOOSE = auto()  # words that another reply may put differently


class _Ending(NamedTuple):
    """The result that a reply ends on, if it has one."""

    result: Result | None
    basis: _Basis = _Basis.LOOSE


def fits(prompt: Prompt | None, texts: Sequence[Parsed]) -> bool:
    """Return whether most of the texts that assert something have a result to match exactly."""
    asserting = [text for text in texts if text.answer.strip()]
    bases = [ending.basis for ending in _endings(_question(prompt, texts), asserting)]
    whole = [
        basis
        for basis, text in zip(bases, asserting, strict=True)
        if basis is not _Basis.LOOSE or not text.sample.is_cut_off
    ]
    plain, inferred = whole.count(_Basis.PLAIN), whole.count(_Basis.INFERRED)
    return 2 * plain > len(whole) or plain + inferred >= _LEAST_SHARE_INFERRED * len(whole) > 0


def final_answers(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` the first spelling of its result, or "" if it reaches none."""
    question = asked = _question(prompt, texts)
    results = [ending.result for ending in _endings(question, texts)]
    # Where most results are numbers or days, the question asked for one, whatever its words.
    found = [result for result in results if result]
    if not question.wants_number and 2 * sum(bool(r.amount) for r in found) > len(found):
        question = question._replace(wants_number=True, wants_date=False)
    elif not question.wants_date and 2 * sum(r.is_date for r in found) > len(found):
        question = question._replace(wants_date=True)
    if question != asked and any(result and result.is_words for result in results):
        results = [ending.result for ending in _endings(question, texts)]
    kind = "text" if _are_names(results) else "final"
    return _renamed(question, texts, names_of(results), kind)


def numbers(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Make each `answer` its marked or last number, with a unit only if that tells two apart."""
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


def _number(text: Parsed, question: Question) -> Result | None:
    reply, is_cut_off = _reply(text, question)
    mark = _complete_mark(reply, is_cut_off, question)
    result = _ending(reply, is_cut_off, mark, question, False).result
    if result and (result.amount or result.latex):
        return result
    in_mark = _last_number(mark.text, question) if mark else None
    return in_mark or (None if is_cut_off else _last_number(reply, question))


def _bare_name(result: Result) -> str:
    if not (amount := result.amount):
        return result.spelling
    is_fraction = amount.form == "fraction"
    is_percentage = amount.unit and amount.unit.name == "percent"
    return (str(amount.number) if is_fraction else spell(amount.number)) + "%" * bool(is_percentage)


def _question(prompt: Prompt | None, texts: Sequence[Parsed]) -> Question:
    """Return the question, set to read numbers in the language of its first answer."""
    first = next((text.answer for text in texts if text.answer), "")
    language = detect_language(first, hint=last_turn(prompt))
    return Question.of(prompt)._replace(language=language or "en")


def _are_names(results: Sequence[Result | None]) -> bool:
    """Return whether the results are names of different lengths, as "Ada King" and "King" are."""
    found = [result for result in results if result]
    words = dict.fromkeys(frozenset(words_of(r.spelling)) for r in found if "," not in r.spelling)
    short = [name for name in words if 0 < len(name) <= _MOST_WORDS_IN_A_RESULT][:_MOST_NAMES]
    return all(r.is_words for r in found) and any(a < b for a in short for b in short)


def _renamed(
    question: Question, texts: Sequence[Parsed], names: list[str], kind: str
) -> list[Parsed]:
    return [
        replace(text, shown=question.own_turn(text.shown), answer=name, kind=kind)
        for text, name in zip(texts, names, strict=True)
    ]


def _reply(text: Parsed, question: Question) -> tuple[str, bool]:
    """Return a text's own turn, and whether the limit on tokens cut that turn off."""
    whole = plain_text(text.answer).replace("\r\n", "\n").strip()
    whole = whole if question.is_polar else _GREETING.sub("", whole)
    reply = question.own_turn(whole)
    return reply, text.sample.is_cut_off and reply == whole


def _endings(question: Question, texts: Sequence[Parsed]) -> list[_Ending]:
    replies = [_reply(text, question) for text in texts]
    marks = {reply: _complete_mark(*reply, question) for reply in dict.fromkeys(replies)}
    marked = sum(marks[reply] is not None for reply in replies)
    others_mark = 2 * marked >= sum(bool(reply) for reply, _ in replies)
    return [_ending(*reply, marks[reply], question, others_mark) for reply in replies]


@lru_cache(maxsize=256)  # samples repeat, and `fits` has read them before they are parsed
def _ending(
    reply: str, is_cut_off: bool, mark: Marked | None, question: Question, others_mark: bool
) -> _Ending:
    if mark:
        return _marked(mark, reply, question)
    return _unmarked(reply, is_cut_off, question, others_mark)


def _complete_mark(reply: str, is_cut_off: bool, question: Question) -> Marked | None:
    """Return the marked result, unless the limit on tokens may have left 12 of 125."""
    mark = marked_result(reply)
    if mark and (corrected := _correction(reply[mark.position :], question)):
        mark = Marked(reply.rfind(corrected), corrected, False)
    runs_to_the_end = (
        mark and reply.endswith(mark.text) and not re.search(r"[.,;]\s|\D\.$", mark.text)
    )
    return None if is_cut_off and runs_to_the_end else mark


def _marked(mark: Marked, reply: str, question: Question) -> _Ending:
    if len(mark.text) > _LONGEST_RESULT:
        return _Ending(Result(mark.text, folded(mark.text)))
    if mark.is_delimited:
        text = without_markup(mark.text)
        result = read_result(text, question) if text else None
        if result and result.is_words and "\n" not in mark.text:
            leading = _leading_result(mark.text, question)
            result = leading if leading and not leading.is_words else result
    else:
        result = _leading_result(mark.text, question)
    if result and isinstance(result.value, bool) and not mark.is_delimited:
        # "Yes, within 30 days" and "Yes, within 14 days" are two answers.
        has_detail = set(re.findall(r"\d+", mark.text)) - question.words
        is_plain = question.wants_verdict or not has_detail
        return _Ending(result, _Basis.PLAIN if is_plain else _Basis.LOOSE)
    if result is None or not result.is_words:
        return _Ending(result, _Basis.PLAIN if result else _Basis.LOOSE)
    sentence = next(iter(_sentences(mark.text)), "")
    is_short = word_count(result.spelling) <= _MOST_WORDS_IN_A_RESULT
    if (stated := _stated_result(sentence, question)) and "\n" not in mark.text:
        return _Ending(stated, _Basis.PLAIN)
    if mark.is_delimited:
        is_grid = not re.search(r"[^\W\d]{3}", result.spelling)
        is_short = is_grid or word_count(result.spelling) <= _MOST_WORDS_IN_A_BOX
    elif word_count(reply[mark.position :][:_LONGEST_RESULT]) > _MOST_WORDS_AFTER_A_MARK:
        is_short = False
    return _Ending(result, _Basis.PLAIN if is_short else _Basis.LOOSE)


def _unmarked(reply: str, is_cut_off: bool, question: Question, others_mark: bool) -> _Ending:
    opening = without_markup(reply[:_LONGEST_RESULT])
    verdict = VERDICT.match(opening) or VERDICT.match(reply)
    if verdict and (question.is_polar or question.wants_verdict or verdict[0] == opening):
        basis = _Basis.PLAIN if _is_only_verdict(reply, question) else _Basis.LOOSE
        return _Ending(read_result(verdict[0], question), basis)
    if is_cut_off or not opening:
        return _Ending(None)
    is_brief = len(reply) < _LONGEST_RESULT and word_count(reply) <= _MOST_WORDS_IN_A_BARE_ANSWER
    is_bare = is_brief and len(_sentences(reply)) <= 1 and not _UNFINISHED.search(reply)
    bare = _leading_result(reply, question) if is_bare else None
    if bare and not bare.is_words and _has_rival(bare, opening, question):
        bare = None
    if bare and not bare.is_words and (others_mark or _is_all_of(bare, opening, question)):
        return _Ending(bare, _Basis.PLAIN)
    if result := _concluded_result(reply, question, must_say_so=others_mark):
        return _Ending(result, _Basis.PLAIN if _is_worked(reply) else _Basis.INFERRED)
    if bare or (others_mark and not is_bare):
        return _Ending(bare)
    return _Ending(Result(reply, folded(reply)))


def _has_rival(result: Result, reply: str, question: Question) -> bool:
    """Return whether a number follows that neither the question nor arithmetic explains."""
    rest = reply.partition(result.spelling)[2]
    is_new = set(re.findall(r"\d+", rest)) - question.words
    return bool(is_new) and not re.search(r"\d ?[-+*/×=] ?\d", rest)


def _is_all_of(result: Result, reply: str, question: Question) -> bool:
    """Return whether a result is all that a reply says, and is no title that looks like a count."""
    if (amount := result.amount) and bool(amount.unit) + len(amount.per) + len(amount.words) > 1:
        return question.wants_number
    if isinstance(result.value, str):
        return question.wants_number or bool(re.search(r"[\\^=]", reply))
    return reply.endswith(result.spelling) or question.wants_number


def _is_only_verdict(reply: str, question: Question) -> bool:
    """Return whether a reply adds no detail on which two replies of "Yes" could differ."""
    if question.wants_verdict:
        return True
    new = set(re.findall(r"\w+", reply.casefold())[1:]) - question.words
    has_detail = any(len(word) > 4 or not word.isalpha() for word in new)
    return not has_detail and len(new) <= _MOST_NEW_WORDS_IN_A_VERDICT


def _sentences(text: str) -> list[str]:
    """Return the sentences of a text, without closing courtesies."""
    return [part for part in sentence_texts(text) if not _CLOSING.match(part)]


def _is_worked(reply: str) -> bool:
    return bool(re.search(r"\d ?=|= ?\d|\bStep \d", reply))


def _leading_result(line: str, question: Question) -> Result | None:
    """Return the result that a phrase starts with, such as 58 in "58, from 2 boxes"."""
    phrase = next(iter(_sentences(line)), line) if "\n" not in line else line
    # Outside LaTeX, "6!" is far more often a cheer than a factorial.
    text = without_markup(
        re.sub(r"!\W*$", "", phrase) if not re.search(r"[$\\]", phrase) else phrase
    )
    text = without_markup(_LEAD_IN.sub("", text, count=1)) or text
    if verdict := VERDICT.match(text):
        return read_result(verdict[0], question)
    if not text:
        return None
    for head in _heads(text):
        if not (result := read_result(without_markup(head), question)).is_words:
            return result
    if (bold := _BOLD.match(phrase)) and not _GOES_ON.match(phrase, bold.end()):
        text = without_markup(bold[1])
    text = without_markup(_without_echo(_REASON.split(text, maxsplit=1)[0], question))
    return read_result(text, question) if text else None


def _stated_result(sentence: str, question: Question) -> Result | None:
    """Return the one date or number in a sentence, if the question asks for one."""
    text = without_markup(sentence)
    if question.wants_date:
        dates = [v for v in question.values_in(text) if v.kind == "date" and is_moment(v)]
        if dates and (_is_one(dates[-2:]) or _STATES.search(text[: dates[-1].span[0]])):
            before = text[: dates[-1].span[0]].removeprefix("No, ")
            is_denied = negations_in(before, question.language)
            return None if is_denied else _as_result(text, dates[-1], strict=False)
        return None
    if not question.wants_number or _NOT_PLAIN.search(text) or analyse(text).negations:
        return None
    found = _numbers(text, question)
    new = [number for number in found if number.candidates[0] not in question.numbers]
    stated = [number for number in found[-1:] if _STATES.search(text[: number.span[0]])]
    if len(new) > 1 and "=" not in text:
        return None
    chosen = stated or new or found
    return _as_result(text, chosen[0]) if _is_one(chosen) else None


def _concluded_result(reply: str, question: Question, *, must_say_so: bool) -> Result | None:
    """Return an unmarked reply's result. With `must_say_so`, a last step is not one."""
    parts = _sentences(reply[-_WINDOW:])
    if not parts:
        return None
    last = parts[-1]
    if _UNDER_WAY.match(last) and (must_say_so or len(parts) == 1):
        return None
    if len(parts) == 1:
        return _stated_result(last, question)
    worked = _is_worked(reply)
    is_whole = is_closed(reply) or reply.endswith(("*", "$", r"\]", r"\)"))
    words = set(re.findall(r"[^\W\d]+|=", last.casefold())) - {"is", "are", "was", "the"}
    says_so = _CONCLUDES.match(last) or (len(words) > 1 and words <= question.words)
    if (says_so and is_whole) or (worked and not must_say_so):
        return _stated_result(last, question) if is_whole or last[-1].isdigit() else None
    if worked or len(reply.split()) > _MOST_WORDS_AROUND_A_NUMBER:
        return None
    # An answer in the first sentence stands if no other number follows it.
    first = _stated_result(parts[0], question)
    later = _numbers(without_markup(" ".join(parts[1:])), question)
    known = question.numbers | {n.candidates[0] for n in _numbers(parts[0], question)}
    return first if all(number.candidates[0] in known for number in later) else None


def _correction(after_mark: str, question: Question) -> str | None:
    """Return the last sentence, if it gives a result after a word such as "wait"."""
    tail = after_mark[-_WINDOW:]
    if not (turn := _SECOND_THOUGHT.search(tail)) or not (parts := _sentences(tail[turn.end() :])):
        return None
    result = _leading_result(parts[-1], question)
    return parts[-1] if result and not result.is_words else None


def _last_number(reply: str, question: Question) -> Result | None:
    """Return the last amount in a reply, whatever its sentence says about it."""
    lines = (line for line in reversed(reply.splitlines()) if re.search(r"\d", line))
    text = without_markup(next(lines, reply)[-_WINDOW:])
    found = [value for value in _numbers(text, question) if value.is_amount]
    return _as_result(text, found[-1], strict=False) if found else None


def _numbers(text: str, question: Question) -> list[Value]:
    """Return the amounts, dates and times. Those in words count only where none is in figures."""
    found = [v for v in question.values_in(text) if v.is_amount or is_moment(v)]
    in_figures = [value for value in found if value.form in ("digits", "fraction")]
    is_counted = [
        v.form == "words" or (v.form == "loose" and text[v.span[0]] in "OoAa") for v in found
    ]
    return in_figures or [*compress(found, is_counted)]


def _is_one(found: list[Value]) -> bool:
    return len({(value.candidates, value.units, value.per) for value in found}) == 1


def _as_result(text: str, value: Value, *, strict: bool = True) -> Result | None:
    start, end = value.span
    in_expression = _PART_OF_MORE.match(text, end) or re.search(
        r"(?:[{^√/+*×]|\d ?[-–:]|sqrt\(|\bx) ?$", text[:start]
    )
    if strict and (in_expression or value.kind == "date"):
        return None
    # The words that it counts are part of its name, as they may be all that tells it from another.
    counted = re.match(rf"(?:[ -]?[^\W\d]+){{0,{len(value.words)}}}", text[end : end + 60])
    has_words = counted and not (value.unit or value.per)
    return Result.of(text[start:end] + (counted[0] if counted and has_words else ""), value)


def _heads(text: str) -> Iterator[str]:
    """Yield the text, and then what stands before each of its first explanations, longest first."""
    yield text
    for cut in list(_EXPLANATION.finditer(text))[2::-1]:
        is_mark = not cut[0].strip().isalpha() and cut[0] != " ("
        is_one_case = cut[0] in (" for ", " if ") and re.search(r"[,;] (?:and |or )?\W?\d", text)
        if not (is_one_case or (is_mark and _GOES_ON.match(text, cut.end()))):
            yield text[: cut.start()]


def _without_echo(text: str, question: Question) -> str:
    """Remove the question's words, leaving "Rome" of "The capital of Italy is Rome"."""
    sides = _COPULA.split(text)
    if len(sides) == 2 and not question.is_polar:
        for echo, rest in (sides, sides[::-1]):
            if set(re.findall(r"\w+", echo.casefold())) - {"the", "of", "s"} <= question.words:
                return rest
    return text
