"""The result in a sentence or a worked solution that does not set it apart."""

import re
from collections.abc import Iterator

from prudent.parsing.dates import dates_in
from prudent.parsing.markers import without_markup
from prudent.parsing.numbers import Mention, mentions, words_as_digits
from prudent.parsing.question import Question
from prudent.parsing.results import VERDICT, Result, read_result
from prudent.text import analyse
from prudent.text.sentences import sentence_texts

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
        dates = list(dates_in(text, day_first=question.day_first))
        is_one = len({date.day for date in dates[-2:]}) == 1
        if dates and (is_one or _STATES.search(text[: dates[-1].start])):
            start, end, day = dates[-1]
            return None if re.search(r"\bnot?\b", text[:start]) else Result(text[start:end], day)
        return None
    if not question.wants_number or _NOT_PLAIN.search(text) or analyse(text).negations:
        return None
    text, found = _numbers(text, question)
    new = [number for number in found if number.quantity.spelling not in question.numbers]
    stated = [number for number in found[-1:] if _STATES.search(text[: number.start])]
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
    _, later = _numbers(without_markup(" ".join(parts[1:])), question)
    known = question.numbers | {n.quantity.spelling for n in _numbers(parts[0], question)[1]}
    return first if all(number.quantity.spelling in known for number in later) else None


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
    text, found = _numbers(without_markup(next(lines, reply)[-_WINDOW:]), question)
    return _as_result(text, found[-1], strict=False) if found else None


def _numbers(text: str, question: Question) -> tuple[str, list[Mention]]:
    """Words count only where there are no figures, and "one" is mostly no number."""
    if not re.search(r"\d", text) and not re.search(r"\bone of\b|\b(?:no|the|this) one\b", text):
        text = words_as_digits(text)
    return text, list(mentions(text, decimal_comma=question.decimal_comma))


def _is_one(found: list[Mention]) -> bool:
    return len({number.quantity for number in found}) == 1


def _as_result(text: str, number: Mention, *, strict: bool = True) -> Result | None:
    in_expression = _PART_OF_MORE.match(text, number.end) or re.search(
        r"(?:[{^√/+*×]|\d ?[-–:]|sqrt\(|\bx) ?$", text[: number.start]
    )
    if strict and in_expression:
        return None
    latex = None if number.quantity.unit else number.quantity.spelling
    return Result(text[number.start : number.end], number.quantity, latex)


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
