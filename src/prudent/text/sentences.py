"""Where sentences start and end, in text that may have inline Markdown.

One pass finds the stops. sentencex then says whether a full stop ends an abbreviation, and sees
only the words on either side of it: on a whole text it takes quadratic time in unclosed
quotation marks, and lets two stray ones hide every sentence end between them.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import sentencex

from prudent.text.language import detect_language
from prudent.text.markdown import Span, trimmed
from prudent.text.tables import table_by_language
from prudent.text.words import RARE, rarity

STOPS = ".!?…。！？।؟۔։።។။"
CLOSERS = "\"')]”“’»«」』）*_"
"""The marks that may follow a stop within its sentence."""

_CLOSER = f"[{re.escape(CLOSERS)}]"
_CITATION = r"(?: ?\[\^?\d{1,3}(?:[,;–-] ?\d{1,3}){0,9}\](?!\())"
_END = re.compile(
    r"「[^「」]{0,300}」|(?P<wide>[。！？।]{1,9}+[\"')”’」』）*_]{0,6})"
    rf"|(?P<stop>[{STOPS}]{{1,9}}+|;(?<=[ά-ώ];)){_CLOSER}{{0,6}}{_CITATION}{{0,9}}(?=\s)"
)
# No sentence of a block ends inside code, a link, brackets or emphasis, so those are passed over.
_END_IN_MARKDOWN = re.compile(
    r"`[^`]{1,300}`|\[[^\[\]]{1,300}\]\([^()\s]{0,500}\)|\([^()]{0,200}(?:[^().!?]\)|(?=[.!?]\)))"
    r"|\*\*[^*]{1,600}[^*.!?。]\*\*|\*\*[^*]{1,600}(?=[.!?。]\*\*)"
    rf"|(?<![\w*])\*[^*\s][^*]{{0,300}}(?=[^*]\*(?![\w*]))|{_END.pattern}"
)
_GAP = re.compile(r"[^\S\n]*+(?:\n[\s>]*+)?")
_LINE = re.compile(r"\S.*")
_BEFORE = re.compile(r"(?P<figure>\d )?(?P<word>[^\s(\[\"“„«*_/—–]*)$")
_AFTER = re.compile(r"[(\[\"“„«*_]{0,3}(?P<word>[^\W_]{0,30})(?P<mark>[.,]?)")
_SHORTENED = re.compile(r"(?:\S*[-.])?[^\W\d]|\S*[^\W\d]\.[^\W\d]{1,2}")  # J, J.-C, Ph.D
_LABELLED = re.compile(r"\w{1,30}(?: \d{4}\b|\.?$)", re.M)  # after a number, as in "3. Mai 1990"
_BULLET = re.compile(r"(?:[•●▪◦·‣–]|\d{1,3}[.)）、]|[a-z]\)|\[[ xX]\])[ \t]+|\d{1,2}、")
_WRAPPED = 55  # a line of this length with no stop was broken to fit a window
_FUNCTION_WORD, _COMMON_WORD = 1.0, 2.0  # as rarities
_language_of = lru_cache(maxsize=16)(detect_language)  # it is asked for at every full stop


def split_sentences(text: str, language: str | None = None) -> list[Span]:
    """Return the sentences of plain text, in which every line break ends one."""
    lines = (trimmed(text, line.span()) for line in _LINE.finditer(text))
    return [sentence for line in lines for sentence in _split(text, line, _END, language)]


def sentence_texts(text: str, language: str | None = None) -> list[str]:
    """Return the strings that `split_sentences` finds."""
    return [text[start:end] for start, end in split_sentences(text, language)]


def split_at_stops(text: str) -> list[str]:
    """Split at line breaks and at every stop, for text in which "B." is a label and no initial."""
    broken = _END.sub(lambda end: f"{end[0]}\n" if end.lastgroup else end[0], text)
    return [part for line in broken.split("\n") if (part := line.strip())]


def sentences_in(text: str, lines: Sequence[Span], language: str | None = None) -> list[Span]:
    """Return the sentences in the lines of one Markdown block, which may have been wrapped."""
    runs = _runs(text, lines)
    return [span for run in runs for span in _split(text, run, _END_IN_MARKDOWN, language)]


def is_closed(text: str) -> bool:
    """Return whether a text ends as a sentence does."""
    return text.rstrip(CLOSERS).endswith(tuple(STOPS))


def _runs(text: str, lines: Sequence[Span]) -> list[Span]:
    """Join the lines that were only wrapped, and leave out bullets that Markdown does not know."""
    runs: list[Span] = []
    before = ""
    for start, end in lines:
        if not (line := text[start:end]):
            continue
        bullet = _BULLET.match(line)
        is_open = bool(before) and before[-1] not in f":：{STOPS}{CLOSERS}"
        is_field = ":" in line[:30] or ":" in before[:30]
        goes_on = line[0].islower() or len(before) >= _WRAPPED
        if is_open and goes_on and not (bullet or is_field):
            runs[-1] = (runs[-1][0], end)
        else:
            runs.append((start + (bullet.end() if bullet else 0), end))
        before = line
    return runs


def _split(text: str, run: Span, ends: re.Pattern[str], language: str | None) -> Iterator[Span]:
    start, end = run
    for mark in ends.finditer(text, start, end):
        gap = _GAP.match(text, mark.end(), end)
        if not mark.lastgroup or gap is None or gap.end() == end:
            continue
        if mark["wide"] or _ends_sentence(text, start, mark, gap.end(), language):
            yield start, mark.end()
            start = gap.end()
    if start < end:
        yield start, end


def _ends_sentence(
    text: str, start: int, stop: re.Match[str], following: int, language: str | None
) -> bool:
    """Return whether a stop ends the sentence that began at `start`."""
    before = _BEFORE.search(text, max(start, stop.start() - 20), stop.start())
    after = _AFTER.match(text, following)
    assert before is not None
    assert after is not None
    word, next_word = before["word"], after["word"]
    goes_on_in_lower_case = text[following].islower() and next_word.islower()
    if stop[0] != "." or not word:
        return not goes_on_in_lower_case or (text[start].islower() and stop[0] in "!?")
    if word.isdigit() and before.start("word") == start and _LABELLED.match(text, following):
        return False
    language = language or _language_of(text) or "en"
    is_shortened = _is_abbreviation(word, next_word, language)
    if goes_on_in_lower_case:  # as it does after most abbreviations, and in careless writing
        is_plain = len(word) > 2 and rarity(word, language) < RARE
        return not is_shortened and (is_plain or text[start].islower())
    if not is_shortened:
        return True
    is_title = word.istitle() and word.isalpha() and len(word) > 1
    leads_on = (is_title or word in _abbreviations(language)) and not before["figure"]
    if leads_on or next_word.isdigit():
        return False
    # What may be an abbreviation ends a sentence if it is a word too, or if no name follows it.
    commonest = _COMMON_WORD if language == "en" else _FUNCTION_WORD
    if len(word) > 1 and word.isalpha() and rarity(word, language) < commonest:
        return True
    commonest = _COMMON_WORD if after["mark"] == "," and len(word) > 1 else _FUNCTION_WORD
    could_open = next_word.istitle() and after["mark"] != "."
    return could_open and rarity(next_word.lower(), language) < commonest


def _is_abbreviation(word: str, next_word: str, language: str) -> bool:
    if word.isdigit():  # German writes an ordinal so, and gives the noun after it a capital
        return language == "de" and len(word) < 3
    if _SHORTENED.fullmatch(word) or word in _abbreviations(language):
        return True
    sample = f"x {word}. {next_word or 'X'} x".encode(errors="replace").decode()
    # Every language borrows such titles as "Dr." and "Prof.".
    lists = {language, "en"} if word.istitle() else {language}
    return any(len(sentencex.segment(own, sample)) == 1 for own in lists)


@cache
def _abbreviations(language: str) -> frozenset[str]:
    return frozenset(table_by_language("abbreviations").get(language, "").split())
