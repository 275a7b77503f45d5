"""The checks `empty`, `copy` and `repetition`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from prudent.review.findings import UNSPACED, WORD, Finding, Pair, Span, size_of
from prudent.text import detect_language
from prudent.text.normalise import is_copy
from prudent.text.words import RARE, rarity

_CODE = re.compile(
    r"(?<!\S)(?:(?:[A-Za-z]:|~|\.{1,2})?[/\\][\w./\\-]+|--?[a-z][\w-]*|[#@]\w+"
    r"|[\w-]+(?:(?:\.[a-z0-9]|_[A-Za-z0-9])[\w-]*)+"
    r"|(?:Ctrl|Alt|Shift|Cmd|Meta|Super)\+\S+(?: [A-Z][a-z]+\b)?|(?::\w+:)?`[^`]+`)",
    re.A,
)
_USAGE = re.compile(r"(?<![\w-])--[a-z]|\[[-<:]|[ (|]-[a-zA-Z]\b|>[]\[|]|[=@]<")
_COMMAND = re.compile(r"[a-z][\w.-]*(?: [a-z][\w-]*){0,2} [-(\[<]")
_WORDS_IN_A_ROW = re.compile(r"(?: [A-Za-z]{2,30}){3}")
_PUNCTUATION = "\"'.,:;!?()…“”„«»‘’"
_LONGEST_NAME = 4  # words
_AT_HOME = 0.85  # how much rarer, in bels, a name or a loan may be abroad

_RECENT = 6  # earlier places of a word, from which a loop's period is sought
_PHRASE = 14  # letters, from which twice in a row is a loop
_SPELLED_LOOP = re.compile(r"([^\W\d]{2,12}?)\1{3,}|([^\W\d])\2{11,}")


class _Loop(NamedTuple):
    times: int
    unit: Span
    span: Span


def empty_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    has_words = any(map(str.isalnum, mt.prose)) or not any(map(str.isalpha, src.prose))
    has_words |= mt.text.startswith("<") and "<" not in src.text  # a word in brackets
    if src.text and not mt.text:
        yield src.finding("empty", "critical", src.whole, "there is no translation")
    elif not has_words and size_of(src.prose) > 3:  # "of" may well become "/"
        yield mt.finding("empty", "critical", mt.whole, "the translation has no words")


def copy_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    is_adapted = pair.is_named and src.language == mt.language  # such as en-US to en-GB
    if not is_adapted and is_copy(src.prose, mt.prose) and needs_translating(pair):
        words = WORD.findall(src.prose)
        if len(words) <= _LONGEST_NAME and _has_other_capitals(words, WORD.findall(mt.prose)):
            return  # as German gives a loan
        plain = plain_words(src.prose)
        is_name = all(word[0].isupper() for word in plain)
        is_sure = len(plain) > 2 and not is_name and plain == plain_words(mt.prose)
        reason = "the source is copied, not translated"
        yield mt.finding("copy", "critical" if is_sure else "major", mt.whole, reason)


def repetition_findings(pair: Pair) -> Iterator[Finding]:
    mt = pair.mt
    if (loop := max(_loops(mt.prose), key=_extent, default=None)) is None:
        return
    allowed = max((found.times for found in _loops(pair.src.prose, lenient=True)), default=1)
    if loop.times > (1 if allowed == 1 else 2 * allowed):
        is_sure = loop.times > 3 or (loop.times - 1) ** 2 * size_of(mt.at(loop.unit)) >= 2 * _PHRASE
        reason = f"{mt.quote(loop.unit)} comes {loop.times} times in a row"
        yield mt.finding("repetition", "critical" if is_sure else "major", loop.span, reason)


def needs_translating(pair: Pair) -> bool:
    """Return whether the source has more than numbers, codes, units and names."""
    text = _CODE.sub(" ", pair.src.prose)
    if is_command(pair.src.text):
        return False
    found = [word for word in WORD.finditer(text) if not _is_code(word[0])]
    words = [w[0] for w in found if not (len(w[0]) <= 2 and _follows_value(pair, text, w.start()))]
    if not words or len(words) > _LONGEST_NAME:
        return bool(words)
    home = pair.src.language if pair.is_named else detect_language(text)
    abroad = pair.mt.language if pair.is_named else None
    foreign = [word for word in words if not _is_used_abroad(word, home or "en", abroad)]
    is_title = all(word[0].isupper() for word in words)
    return len(foreign) > (len(found) - 1) // 2 if is_title else bool(foreign)


def plain_words(text: str) -> list[str]:
    """Return the words that stand as in a sentence, and not in code or a pattern for dates."""
    tokens = (token.strip(_PUNCTUATION) for token in _CODE.sub(" ", text).split())
    words = (w for t in tokens if UNSPACED.search(t) or WORD.fullmatch(t) for w in WORD.findall(t))
    return [w for w in words if not (w.isascii() and (len({*w}) == 1 or _is_code(w)))]


def is_usage(text: str) -> bool:
    """Return whether a text shows how a command is typed."""
    return bool(_USAGE.search(text))


def is_command(text: str) -> bool:
    """Return whether a text is only the usage line of a command."""
    return bool(_COMMAND.match(text)) and is_usage(text) and not _WORDS_IN_A_ROW.search(text)


def _has_other_capitals(words: list[str], theirs: list[str]) -> bool:
    pairs = [*zip(words, theirs, strict=False)][len(words) > 2 :]  # but for a sentence's first
    return any(a.islower() and b[0].isupper() for a, b in pairs)


def _is_code(word: str) -> bool:
    return any(map(str.isdigit, word)) or (any(map(str.isupper, word[1:])) and not word.isupper())


def _follows_value(pair: Pair, text: str, start: int) -> bool:
    before = text[:start].rstrip()
    return before[-1:] in tuple("0123456789°/") or (not before and pair.src.prose[:1] == " ")


def _is_used_abroad(word: str, home: str, abroad: str | None) -> bool:
    """Return whether a word is a name or a loan, which is about as common in both languages."""
    folded = word.casefold()
    here = rarity(folded, home)
    if not word.isascii() and not word[0].isupper():
        return False
    if word[0].isupper() and (here > RARE + 0.8 or (word.isupper() and len(word) <= 4 < here + 2)):
        return True
    # A name keeps its spelling in German, even where the target has another script.
    others = {abroad, "en" if home == "de" else "de"} if word[0].isupper() else {abroad}
    return here < 4 and any(
        rarity(folded, other) < min(here + _AT_HOME, 4) for other in others if other
    )


def _extent(loop: _Loop) -> tuple[int, int]:
    return loop.span[1] - loop.span[0], loop.times


def _loops(text: str, *, lenient: bool = False) -> Iterator[_Loop]:
    """Yield the repetitions. Words that each equal the one `period` before them form a loop."""
    found = list(WORD.finditer(text))
    places: dict[str, list[int]] = {}
    runs: dict[int, int] = {}
    for place, word in enumerate(found):
        folded = word[0].casefold()
        earlier = places.setdefault(folded, [])
        going = [period for period in runs if found[place - period][0].casefold() == folded]
        periods = {*going[: 2 * _RECENT], *(place - before for before in earlier[-_RECENT:])}
        runs = {period: runs.get(period, 0) + 1 for period in sorted(periods)}
        earlier.append(place)
        for period, run in runs.items():
            if run % period == 0:
                first, times = place - run - period + 1, run // period + 1
                unit = found[first].start(), found[first + period - 1].end()
                is_any_word = lenient and not word[0].isdigit()
                if is_any_word or _is_loop(text[unit[0] : unit[1]], period, times):
                    yield _Loop(times, unit, (unit[0], word.end()))
    for spelled in _SPELLED_LOOP.finditer(text):
        start, size = spelled.start(), len(spelled[1] or spelled[2])
        yield _Loop(len(spelled[0]) // size, (start, start + size), spelled.span())


def _is_loop(unit: str, words: int, times: int) -> bool:
    if not any(map(str.isalpha, unit)):
        return times > 5
    if len(unit) < 2 * words and unit.isascii():  # single letters, as in a spelling
        return times > 7
    return times > (6 if len(unit) == 1 else 2) or (words > 1 and size_of(unit) >= _PHRASE)
