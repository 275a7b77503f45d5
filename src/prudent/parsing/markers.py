"""Finding the result that a reply marks as its answer, and removing markup from it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from prudent.text.sentences import split_at_stops
from prudent.text.units import units_at

_LONGEST = 2000
_MOST_MARKS = 20
_MOST_WORDS_IN_A_RESULT = 2  # a number and its unit, or a name
_TAG = re.compile(r"<(answer|final_answer|solution)>|<\|begin_of_box\|>", re.I)
_TAG_END = re.compile(r"</(?:answer|final_answer|solution)>|<\|end_of_box\|>", re.I)
_BOX = re.compile(r"\\(?:boxed|fbox|framebox) ?(?:\{|(?<= )(?=[\w-]))|\x08oxed\{")
_BETWEEN_BOXES = re.compile(
    r"(?:[\s$,]|\\[()\[\]]|\\q?quad|\\text\{|\}){0,20}(?:(?:and|or)(?:[\s$}]|\\\(|\\q?quad){0,20})?"
    r"(?:\w(?:_\w)? ?= ?)?"
)
_JOINS = re.compile(r"[^.!?\n]{0,20}\b(?:and|or|while)\b[^.!?:\n\d]{0,40}")
_LEADS_ON = re.compile(
    r"\b(?:so|then|thus|therefore|hence|total|sum|altogether|final\w*|answer|result|after|with"
    r"|gives?|makes?|get|leaves?|\w+ing|not|but)\b"
)
_NEXT_PART = re.compile(
    r"^[#* ]{0,9}(?:\(?[b-f]\)|(?:Part|Question|Problem) \(?[b-fB-F2-9]\b)", re.M
)
_NUMBERED_ANSWER = re.compile(r"(?:\?[*\s]{1,9}|^\d\d?[.)] [* ]{0,3})Answer\**:", re.M)
_HASHES = re.compile(r"(?<!#)#### ?([^\n#]{1,80})$", re.M)
_LAST_LABEL = re.compile(r"\nA: ?([^\n]{1,80})\Z")
_BOLD_LINE = re.compile(r"(?:\*\*|__)([^*\n]{1,80})(?:\*\*|__)[.。]?")
_SIGN_OFF = re.compile(
    r"[?!:]$|\b(?:thanks?|hope|luck|help|support|team|regards|note|please|enjoy|sources?)\b", re.I
)
_LABELS = (
    "answer|antwort|ergebnis|réponse|respuesta|resposta|risposta|antwoord|odpowiedź|ответ"
    "|відповідь|cevap|jawaban|jawabannya|đáp án|उत्तर|الإجابة|الجواب"
)
_QUALIFIERS = (
    "finale?|correcte?|correcta|correta|corretta|akhir|النهائية|النهائي|الصحيحة|here|therefore|then"
    r"|to (?:the|this|your) (?:question|problem|puzzle|riddle)"
)
_COPULAS = (
    "is|would be|should be|must be|will be|ist|lautet|est|es|é|è|to|adalah|là|هي|هو|[-—](?= )"
)
_PHRASE = re.compile(
    rf"(?<![^\W_])(?:{_LABELS})(?: (?:{_QUALIFIERS}))?[*_]{{0,3}}"
    rf"(?: ?:| (?:{_COPULAS})(?<!answer to)(?![^\W_])[*_]{{0,3}} ?:?|(?P<heading>(?=\n)))"
    r"|(?:答案|答え|解答|正解|정답|답)\**(?: ?:|(?:应该|应|就)?[是为為は은] ?[:、]?)"
    r"|答:|final result\**:",
    re.I,
)
_HEADING = re.compile(r"[#*_ \W]*(?:final |correct |the )*", re.I)
_NOT_THE_ANSWER = re.compile(
    r"\b(?:(?:if|whether|that|check|verify)(?: the| our| my| this| your)"
    r"|(?:wrong|incorrect|tempting|intuitive|naive|common|previous|long|your|no|an|each))[ *]*$",
    re.I,
)
_REMARK = re.compile(
    r"(?:correct|right|wrong|incorrect|consistent|reasonable|verified|confirmed|indeed correct"
    r"|unique|valid|as follows|below|above|based|given|rounded|in the|in (?:MM|DD)|simple|clear|not"
    r"|complicated|complex|nuanced|unclear|\W?it depends)\b",
    re.I,
)
_SUPPOSES = re.compile(r"\b(?:if|unless|otherwise|would|were|had|suppos\w+|assuming)\b", re.I)
_RETRACTS = re.compile(
    r"\b(?:wrong|incorrect|mistake|error|slip|forgot|wait|actually|oops|correction)\b", re.I
)
_SHAPES = {
    "value": re.compile(r"(?:\w ?= ?)?[-−+(\[$€£¥₹.]{0,3}[\d\\√π]|[a-z] ?[-+*/^]"),
    "letter": re.compile(r"(?i:option )?\(?[A-J]\)?(?:$|[.:] )"),
    "name": re.compile(r"[^\W\d_a-z]|(?:yes|no|true|false)$"),
}
_STYLED = re.compile(
    r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|boldsymbol|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}"
)
_PLAIN_FRACTION = re.compile(r"\\frac ?(?:\{(-?[\d.]+)\}|(\d)) ?(?:\{([\d.]+)\}|(\d))")
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\(?:left|right|displaystyle|[bB]igg?[lr]?)(?![a-z])|(?<!\\)\\[()\[\]!]", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|(?<=\S)~", " "),
        (r"\{([,.])\}", r"\1"),
        (r"\^\{?\\circ\}?|\\degree", "°"),
        (r"\\([$%&#])", r"\1"),
        (r"(?<=\d) ?\\(?:times|cdot) ?(?=10\^)", "×"),
        (r"(?<=[a-z])\^\{([23])\}", r"^\1"),
        (r"\\approx", "≈"),
        (r"(?<![A-Za-z0-9)])\*\*(?=\S)([^*]{1,200})\*\*", r"\1"),
        (r"(?<![\w)*])\*{1,3}(?=[^\s*])|(?<=\S)\*{1,3}(?![\w( *])|(?<! )\*\*(?= )", ""),
        (r"`|^(?:__|\*\* )|__$", ""),
        (r"\s+", " "),
    )
]
_DOLLARS = re.compile(r"(?<!\\)\$\$?(?=\S)((?:\\\$|[^$])+?)(?<![\\ ])\$\$?(?!\d)")
_EMOJI = re.compile(r"(?<=\s)[✅✓✔\U0001f300-\U0001faff]+$|^[✅✓✔] (?=.)")
_QUOTED = re.compile(r"[\"'“‘«「]([^\"“”«»「」]*)[\"'”’»」]")


class Marked(NamedTuple):
    """A marked result. Unless `is_delimited`, `text` may go on after the result."""

    position: int
    text: str
    is_delimited: bool


@lru_cache(maxsize=256)  # each form of answer that is tried asks for the same replies
def marked_result(reply: str) -> Marked | None:
    """Return the last result that the reply marks. A remark after a box does not count."""
    reply = reply.strip()
    delimited = delimited_result(reply)
    if delimited is None and len(_NUMBERED_ANSWER.findall(reply)) > 1:
        # It answers several questions, and the last answer does not stand for them all.
        return None
    for start, phrase in _phrases(reply):
        if delimited is None or (
            start > delimited.position and _overrules(phrase, delimited, reply)
        ):
            return phrase
    if delimited is None and (end := _TAG_END.search(reply)) and not _TAG.search(reply):
        # The prompt opened the tag.
        is_result = end.end() == len(reply) and not re.search(r"\n| $", reply[: end.start()])
        return Marked(end.start(), reply[: end.start()], True) if is_result else None
    line = _last_line(reply)
    if line and delimited and line.position > delimited.position:
        return line if _overrules(line, delimited, reply) else delimited
    return delimited or line


def delimited_result(reply: str) -> Marked | None:
    """Return the last result in a box, in a tag or after GSM8K's hashes."""
    return max(filter(None, [_tagged(reply), _boxed(reply), _after_hashes(reply)]), default=None)


def without_markup(text: str) -> str:
    """Return a text without Markdown, quotation marks and the LaTeX that changes no value."""
    return _without_markup(text[:_LONGEST])


@lru_cache(maxsize=2048)
def _without_markup(text: str) -> str:
    text = re.sub(r"^\s*\$\$?\s(.*)\s\$\$?\W*$", r"\1", text, flags=re.S)
    text = _STYLED.sub(r" \1 ", _STYLED.sub(r" \1 ", _DOLLARS.sub(r"\1", text)))
    for pattern, plain in _SPELLINGS:
        text = pattern.sub(plain, text)
    fraction = _PLAIN_FRACTION.search(text)
    if fraction and not re.search(r"[\\^+]|[a-z)]$", _PLAIN_FRACTION.sub("", text, 1)[:80] + " "):
        before, after = text[: fraction.start()], text[fraction.end() :]
        if not re.match(r"[\w(]", after):
            gap = " " if before[-1:].isdigit() else ""
            text = before + gap + fraction.expand(r"\1\2/\3\4") + after
    text = re.sub(r" (?=[.,]( |$))", "", text).strip(" :")
    text = _EMOJI.sub("", text).strip().rstrip(" .。।,;")
    quoted = _QUOTED.fullmatch(text)
    return quoted[1].strip(" .") if quoted else text


def _overrules(later: Marked, box: Marked, reply: str) -> bool:
    """Return whether a phrase after a box or a tag gives a result, and not a remark about one."""
    between = reply[box.position : later.position][-_LONGEST:]
    sentence = "".join(split_at_stops(between)[-1:])
    if "final" in sentence[-30:].lower():
        return not _SUPPOSES.search(sentence)
    result = without_markup(re.split(r"[.,;!]\s| \(| (?:because|since) ", later.text)[0])
    if _SUPPOSES.search(sentence) or _shape(result) != _shape(without_markup(box.text)):
        return False
    return len(result.split()) <= _MOST_WORDS_IN_A_RESULT or bool(_RETRACTS.search(between))


def _shape(result: str) -> str:
    """Tell a value from an option's letter, a name and other words, by how it starts."""
    return next((name for name, start in _SHAPES.items() if start.match(result)), "words")


def _last_matches(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return list(pattern.finditer(text))[: -_MOST_MARKS - 1 : -1]


def _tagged(reply: str) -> Marked | None:
    for tag in _last_matches(_TAG, reply):
        if end := _TAG_END.search(reply, tag.end()):
            inside = reply[tag.end() : end.start()].strip()
            if inside.strip(".… ") and inside != "and":
                inner = _boxed(inside) or next((found for _, found in _phrases(inside)), None)
                return (inner or Marked(0, inside, True))._replace(position=end.start())
        elif not reply.startswith((" tag", "`"), tag.end()):
            # A closing tag is often the stop string, which a sample does not keep.
            rest = reply[tag.end() :].strip()
            if rest and "\n" not in rest:
                return Marked(tag.end(), rest, False)
    return None


def _boxed(reply: str) -> Marked | None:
    """Return the last box. Boxes side by side, or for the parts of a problem, are one result."""
    parts: list[str] = []
    position = following = 0
    for box in _last_matches(_BOX, reply):
        end = _box_end(reply, box)
        if end is None or not (inside := reply[box.end() : end].strip()):
            continue
        between = reply[end + 1 : following]
        if parts and not (_are_listed(between[:200]) or _NEXT_PART.search(between)):
            break
        position, following = position or end, box.start()
        if inside not in parts:
            parts.insert(0, inside)
    if len(parts) == 1 and (unit := re.match(r"\}[$ ]{0,3}(?:\\\) ?)?(\S+)", reply[position:])):
        word = unit[1].rstrip(".,*")
        known = word not in ("$", "A") and units_at(word, 0, "en")
        if parts[0][-1].isdigit() and known and known[1] == len(word):
            parts[0] += f" {word}"
    return Marked(position, ", ".join(parts), True) if parts else None


def _are_listed(between: str) -> bool:
    """Return whether the words between two boxes list them, and do not lead on to the second."""
    if _BETWEEN_BOXES.fullmatch(between):
        return True
    return bool(_JOINS.fullmatch(between)) and not (
        _LEADS_ON.search(between) or _RETRACTS.search(between)
    )


def _box_end(reply: str, box: re.Match[str]) -> int | None:
    window = reply[box.end() : box.end() + _LONGEST]
    if not box[0].endswith("{"):
        return box.end() + len(re.split(r"[\s$]", window, maxsplit=1)[0])
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", window):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return box.end() + brace.start()
    return None


def _after_hashes(reply: str) -> Marked | None:
    """Return the result after GSM8K's "####", unless that is a Markdown heading."""
    found = _last_matches(_HASHES, reply)
    if not found:
        return None
    last = found[0]
    is_number = re.fullmatch(r"[-$ ]*[\d,./]*\d%? ?", last[1])
    if (is_number and len(found) == 1) or (
        last.end() == len(reply) and not _PHRASE.search(last[1])
    ):
        return Marked(last.end(), last[1], True) if is_number or len(found) == 1 else None
    return None


def _phrases(reply: str) -> Iterator[tuple[int, Marked]]:
    """Yield what follows phrases such as "the answer is", last first, with each phrase's start."""
    for found in _last_matches(_PHRASE, reply):
        before = reply[max(0, found.start() - 40) : found.start()].rpartition("\n")[2]
        is_heading = found["heading"] is not None
        if _NOT_THE_ANSWER.search(before) and not before.lower().endswith("that the "):
            continue
        if is_heading and not _HEADING.fullmatch(before):
            continue
        rest = reply[found.end() : found.end() + _LONGEST]
        rest = re.sub(r"^[*_]{1,3}(?=\s)", "", rest).lstrip()
        display = re.match(r"\\\[.*?\\\]|\$\$.*?\$\$", rest, re.S)
        line, _, below = (display[0].replace("\n", " ") if display else rest).partition("\n")
        if re.match(r"(?:[-*•]|\d+[.)]) ", line) and re.match(r"\s*(?:[-*•]|\d+[.)]) ", below):
            line = rest
        elif line.rstrip("* ").endswith(":") or _is_remark(line):
            continue
        if line.strip("*_.: "):
            yield found.start(), Marked(found.end(), line, False)


def _is_remark(line: str) -> bool:
    """Return whether a line only comments on an answer, as in "so the answer is correct"."""
    return bool(_REMARK.match(line)) and not re.fullmatch(r"right\W*", line)


def _last_line(reply: str) -> Marked | None:
    if label := _LAST_LABEL.search(reply):
        return Marked(label.start(1), label[1], False)
    body, _, line = reply.rpartition("\n")
    bold = _BOLD_LINE.fullmatch(line.strip())
    body = body.rstrip()
    if not bold or not body or body.endswith(",") or _SIGN_OFF.search(bold[1]):
        return None
    is_led_to = body.endswith(":") or bold[1].casefold().rstrip(".") in body.casefold()
    return Marked(len(body), bold[1], False) if is_led_to or re.search(r"\d", bold[1]) else None
