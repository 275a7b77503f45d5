"""The checks `empty` and `copy`, and whether a text has anything to translate."""

import re
from collections.abc import Iterator

from prudent.core.text import is_copy
from prudent.review.findings import Finding, Pair
from prudent.review.locales import WORD, size_of
from prudent.text import detect_language
from prudent.text.words import RARE, rarity

_CODE = re.compile(
    r"(?<!\S)(?:(?:[A-Za-z]:|~|\.{1,2})?[/\\][\w./\\-]+|--?[a-z][\w-]*|[#@]\w+"
    r"|[\w-]+(?:(?:\.[a-z0-9]|_[A-Za-z0-9])[\w-]*)+|(?:Ctrl|Alt|Shift|Cmd)\+\S+)",
    re.A,
)
_USAGE = re.compile(r"(?<![\w-])--[a-z]|\[[-<:]|[ (|]-[a-zA-Z]\b|>[]\[|]|[=@]<")
_COMMAND = re.compile(r"[a-z][\w.-]*(?: [a-z][\w-]*){0,2} [-(\[<]")
_WORDS_IN_A_ROW = re.compile(r"(?: [A-Za-z]{2,30}){3}")
_LONGEST_NAME = 4  # words
_AT_HOME = 0.85  # how much rarer, in bels, a name or a loan may be abroad


def empty_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    has_words = any(map(str.isalnum, mt.prose)) or not any(map(str.isalpha, src.prose))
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
        is_sure = len(words) > 2
        said = "the source is copied, not translated"
        yield mt.finding("copy", "critical" if is_sure else "major", mt.whole, said)


def _has_other_capitals(words: list[str], theirs: list[str]) -> bool:
    pairs = [*zip(words, theirs, strict=False)][len(words) > 2 :]  # but for a sentence's first
    return any(a.islower() and b[0].isupper() for a, b in pairs)


def is_usage(text: str) -> bool:
    """Whether it shows how a command is typed."""
    return bool(_USAGE.search(text))


def is_command(text: str) -> bool:
    """Whether that is all it does."""
    return bool(_COMMAND.match(text)) and is_usage(text) and not _WORDS_IN_A_ROW.search(text)


def needs_translating(pair: Pair) -> bool:
    """Numbers, codes, units and names do not. A name is about as common abroad as at home."""
    text = _CODE.sub(" ", pair.src.prose)
    if is_command(pair.src.text):
        return False
    found = [word for word in WORD.finditer(text) if not _is_code(word[0])]
    words = [w[0] for w in found if not (len(w[0]) <= 2 and _follows_value(pair, text, w.start()))]
    if not words or len(words) > _LONGEST_NAME:
        return bool(words)
    home = pair.src.language if pair.is_named else detect_language(text)
    abroad = pair.mt.language if pair.is_named else None
    foreign = [word for word in words if not _travels(word, home or "en", abroad)]
    is_title = all(word[0].isupper() for word in words)
    return len(foreign) > (len(found) - 1) // 2 if is_title else bool(foreign)


def _is_code(word: str) -> bool:
    return any(map(str.isdigit, word)) or (any(map(str.isupper, word[1:])) and not word.isupper())


def _follows_value(pair: Pair, text: str, start: int) -> bool:
    before = text[:start].rstrip()
    return before[-1:] in tuple("0123456789°/") or (not before and pair.src.prose[:1] == " ")


def _travels(word: str, home: str, abroad: str | None) -> bool:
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
