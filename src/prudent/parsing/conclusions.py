"""The result in a sentence or a worked solution that does not set it apart."""

import re
from collections.abc import Iterator
from itertools import compress

from prudent.parsing.markers import without_markup
from prudent.parsing.question import Question
from prudent.parsing.results import VERDICT, Result, is_moment, read_result
from prudent.text import analyse
from prudent.text.sentences import sentence_texts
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


def sentences(text: str) -> list[str]:
    return [part for part in sentence_texts(text) if not _CLOSING.match(part)]


def is_worked(reply: str) -> bool:
    return bool(re.search(r"\d ?=|= ?\d|\bStep \d", reply))


def leading_result(line: str, question: Question) -> Result | None:
    """What a phrase starts with, less the explanation after it: 58 in "58, from 2 boxes"."""
    phrase = next(iter(sentences(line)), line) if "\n" not in line else line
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


def stated_result(sentence: str, question: Question) -> Result | None:
    """The one date or number that a sentence gives, where the question asks for one."""
    text = without_markup(sentence)
    if question.wants_date:
        dates = [v for v in question.values_in(text) if v.kind == "date" and is_moment(v)]
        if dates and (_is_one(dates[-2:]) or _STATES.search(text[: dates[-1].span[0]])):
            is_denied = re.search(r"\bnot?\b", text[: dates[-1].span[0]])
            return None if is_denied else _as_result(text, dates[-1], strict=False)
        return None
    if not question.wants_number or _NOT_PLAIN.search(text) or analyse(text).negations:
        return None
    found = _numbers(text, question)
    new = [number for number in found if number.candidates[0] not in question.numbers]
    stated = [number for number in found[-1:] if _STATES.search(text[: number.span[0]])]
    if len(new) > 1 and "=" not in text:
        return None
    return (
        _as_result(text, (stated or new or found)[0]) if _is_one(stated or new or found) else None
    )


def concluded_result(reply: str, question: Question, *, must_say_so: bool) -> Result | None:
    """Of an unmarked reply. With `must_say_so`, a last step is not taken for the conclusion."""
    parts = sentences(reply[-_WINDOW:])
    if not parts:
        return None
    last = parts[-1]
    if _UNDER_WAY.match(last) and (must_say_so or len(parts) == 1):
        return None
    if len(parts) == 1:
        return stated_result(last, question)
    worked = is_worked(reply)
    is_whole = bool(re.search(r"(?:[.!。।*$]|\\[\])])\s*$", reply[-20:]))
    words = set(re.findall(r"[^\W\d]+|=", last.casefold())) - {"is", "are", "was", "the"}
    says_so = _CONCLUDES.match(last) or (len(words) > 1 and words <= question.words)
    if (says_so and is_whole) or (worked and not must_say_so):
        return stated_result(last, question) if is_whole or last[-1].isdigit() else None
    if worked or len(reply.split()) > _MOST_WORDS_AROUND_A_NUMBER:
        return None
    # An answer in the first sentence stands if no other number follows it.
    first = stated_result(parts[0], question)
    later = _numbers(without_markup(" ".join(parts[1:])), question)
    known = question.numbers | {n.candidates[0] for n in _numbers(parts[0], question)}
    return first if all(number.candidates[0] in known for number in later) else None


def correction(after_mark: str, question: Question) -> str | None:
    """The last sentence, if it gives a result after a "wait" or the like."""
    tail = after_mark[-_WINDOW:]
    if not (turn := _SECOND_THOUGHT.search(tail)) or not (parts := sentences(tail[turn.end() :])):
        return None
    result = leading_result(parts[-1], question)
    return parts[-1] if result and not result.is_words else None


def last_number(reply: str, question: Question) -> Result | None:
    """With no regard for what the sentence says of it."""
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
    """The whole, then what stands before each of the first few explanations, longest first."""
    yield text
    for cut in list(_EXPLANATION.finditer(text))[2::-1]:
        is_mark = not cut[0].strip().isalpha() and cut[0] != " ("
        is_one_case = cut[0] in (" for ", " if ") and re.search(r"[,;] (?:and |or )?\W?\d", text)
        if not (is_one_case or (is_mark and _GOES_ON.match(text, cut.end()))):
            yield text[: cut.start()]


def _without_echo(text: str, question: Question) -> str:
    """Canberra, of "The capital of Australia is Canberra"."""
    sides = _COPULA.split(text)
    if len(sides) == 2 and not question.is_polar:
        for echo, rest in (sides, sides[::-1]):
            if set(re.findall(r"\w+", echo.casefold())) - {"the", "of", "s"} <= question.words:
                return rest
    return text
