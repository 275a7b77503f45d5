"""Reading one amount: a number with its sign, and its unit or the words that it counts."""

import re
from fractions import Fraction
from functools import lru_cache

from prudent.text.dates import moment_openings
from prudent.text.lexicon import WORD, base_language, fold, word_class
from prudent.text.numbers import HAN, Numeral, numeral_at, opens_number, scales
from prudent.text.tables import table
from prudent.text.units import Units, rate_openings, units_at, units_before
from prudent.text.values import Value
from prudent.text.words import RARE, rarity, stem

_ORDINAL_END = re.compile(r"(?:st|nd|rd|th|er|re|ème|º|ª)\b")
_GAP = re.compile(r"-| {0,3}(?:de |d['’])?")
_ABBREVIATION = re.compile(r"\b\w{1,4}\. \Z")
_HYPHEN_SIGN = re.compile(r"(?<![0-9a-zA-Z\u00c0-\u0dff)\]%°/-])-(?:\*\*|\{)?\Z")
_COUNTED = re.compile(r"[ -]?(?:([\u3400-\u9fff가-힣]|[ァ-ー]{1,12})|(?<=[ -]))")
_QUARTER = re.compile(r" quarter(?= of an? )", re.I)
_YEAR = re.compile(r"\b(?:1\d{3}|20\d\d)\Z")
_ENGLISH_ENDING = re.compile(r"(?<=..)(?:ie?s|y)$|(?<=[sxh])es$|(?<=..[^s])e?s?$")
_MOST_WORDS_COUNTED = 2
_FUNCTION_WORD = 0.9  # as a rarity
_LONGEST_WORD = 120


def amount_at(text: str, start: int, done: int, locale: str | None) -> Value | None:
    """Return the amount whose number starts at `start`. What is before `done` is another's."""
    language = base_language(locale)
    first, is_negative, units = _before(text, start, done, language)
    if (numeral := numeral_at(text, start, locale, is_money=bool(units))) is None:
        return None
    end, words = numeral.end, list[str]()
    if numeral.form == "digits" and (ending := _ORDINAL_END.match(text, end)):
        end = ending.end()
    elif numeral.form != "ordinal":
        after, counted, unit_end = _after(text, numeral, language)
        if not units:
            units, words, end = after, counted, unit_end
        elif after and after[0].is_money:  # as in "$5 CAD" and "£5 pounds"
            units, end = units if units[0] in after else after, unit_end
    if below := word_class("below_zero").match(text, end + 1):
        is_negative, end = True, below[1]
    is_joined = text[end - 1].isdigit() and text[end : end + 1].isascii() and WORD.match(text, end)
    if not units and (is_joined or _is_pronoun(text, start, numeral, language)):
        return None
    return Value(
        (first, end),
        "money" if units and units[0].is_money else "quantity" if units else "number",
        tuple(-number for number in numeral.candidates) if is_negative else numeral.candidates,
        units,
        words=frozenset(_stem(word, language) for word in words),
        is_rare=_may_be_a_unit(words, language),
        figure=(start, numeral.end),
        form="words" if numeral.form == "loose" and units else numeral.form,
        scale=numeral.scale,
    )


def amount_after_article(text: str, start: int, end: int) -> Value | None:
    """Return the amount of "a million" or "an hour". "A second" and "a day pass" have none."""
    if quarter := _QUARTER.match(text, end):
        return Value(
            (start, quarter.end()),
            "number",
            (Fraction(1, 4),),
            figure=(start, quarter.end()),
            form="words",
        )
    word = _word_after(text, end)
    if not (word and _may_follow_article(word[0].lower())):
        return None
    if not (found := units_at(text, word[1], "en")):
        value = amount_at(text, word[1], word[1], "en")
        return value and value._replace(span=(start, value.span[1]))
    units, last = found
    if (noun := _word_after(text, last)) and not is_function_word(noun[0], "en"):
        return None
    return Value(
        (start, last), "quantity", (Fraction(1),), units, figure=(start, end), form="loose"
    )


def counted_words(phrase: str, language: str | None) -> frozenset[str]:
    """Return the stems of the words in a phrase such as "large jars in all", less the filling."""
    language, spaced = base_language(language), f" {phrase}"
    starts = (found.start() for found in re.finditer("[ -]", spaced))
    words = (word[0] for start in starts if (word := _word_after(spaced, start)))
    return frozenset(
        _stem(word, language) for word in words if not is_function_word(word, language)
    )


def is_function_word(word: str, language: str) -> bool:
    """Return whether a word after a number only joins or fills, like the "of" of "5 of them"."""
    if fold(word) in word_class("function_words").table:
        return True
    return (
        language != "en"
        and bool(WORD.match(word))
        and rarity(word.lower(), language) < _FUNCTION_WORD
    )


@lru_cache(maxsize=1 << 16)
def opens_value(word: str, language: str) -> bool:
    """Return whether a number, a date or a rate may start with this word."""
    folded = fold(word)
    is_listed = folded in moment_openings(language) or folded in rate_openings(language)
    is_article = language == "en" and folded in ("a", "an")
    return is_listed or is_article or (len(word) < _LONGEST_WORD and opens_number(word, language))


def _before(text: str, start: int, done: int, language: str) -> tuple[int, bool, Units]:
    """Return where an amount starts, whether it is negative, and the unit before its number."""
    first = _sign_before(text, start, done)
    is_hyphenated = first == start and text[start - 1 : start] == "-"  # as in CHF-5
    found = units_before(text, first - is_hyphenated, language)
    if not found or found[1] < done:
        return first, first < start, ()
    outer = _sign_before(text, found[1], done)
    return outer, first < start or is_hyphenated or outer < found[1], found[0]


def _sign_before(text: str, start: int, done: int) -> int:
    """Return where a minus sign or a word for it starts, or `start` if there is none.

    A hyphen after a word, a number or a bracket joins or subtracts, as does "9 minus 2".
    """
    if sign := _HYPHEN_SIGN.search(text, max(start - 3, done), start):
        return sign.start()
    before = fold(text[max(start - 16, 0) : start]).removesuffix(" ")
    words = tuple(word_class("minus").table)
    if not before.endswith(words):
        return start
    word = next(word for word in words if before.endswith(word))
    rest = before.removesuffix(word)
    if WORD.match(word):
        previous = rest.split()[-1] if rest.endswith(" ") and rest.strip() else ""
        is_operator = previous in word_class("before_no_minus").table or re.search(
            r"[\d)]$", previous
        )
        if is_operator or rest[-1:].isalpha():
            return start
    return max(start - (text[start - 1] == " ") - len(word), done)


def _after(text: str, numeral: Numeral, language: str) -> tuple[Units, list[str], int]:
    """Return a number's known unit, the other words that it counts, and where the unit ends."""
    end = numeral.end
    is_cut = (
        language != "en"
        and numeral.scale > 1
        and _ABBREVIATION.search(text, max(end - 6, 0), end + 2)
    )
    start = _GAP.match(text, end + bool(is_cut)).end()  # type: ignore[union-attr]
    if found := units_at(text, start, language):
        is_letter = found[1] == start + 1 and text[start].isascii() and text[start].isalpha()
        is_coins = start == end and 1 <= numeral.candidates[0] < 100  # and not 1080p or 0.9c
        may_have_letter = numeral.form in ("digits", "fraction")
        if not is_letter or (may_have_letter and (is_coins or not found[0][0].is_money)):
            return found[0], [], found[1]
    words: list[str] = []
    place, is_year = end, _YEAR.search(text, max(end - 4, 0), end)
    while len(words) < _MOST_WORDS_COUNTED and (following := _word_after(text, place)):
        word, start = following
        if words and not is_year and len(word) > 3 and (found := units_at(text, start, language)):
            return found[0], words, found[1]  # as in "5 working days"
        is_aside = words and (word.endswith(("ly", "ing", "ed")) or not WORD.match(word))
        is_name = is_year and word.istitle() and language != "de"
        if is_aside or is_name or is_function_word(word, language) or opens_value(word, language):
            break
        words.append(word)
        place = start + len(word)
    return (), words, end


def _may_be_a_unit(words: list[str], language: str) -> bool:
    """A rare word may be one, unless it is a name before a noun, as in "2 Tulsa deputies"."""
    if not (words and WORD.match(words[0])) or (words[1:] and words[0].istitle()):
        return False
    return rarity(words[0].lower(), language) >= RARE


def _word_after(text: str, end: int) -> tuple[str, int] | None:
    """Return the next word and its start. Of a script without spaces, it is one character."""
    if not (found := _COUNTED.match(text, end)):
        return None
    if found[1]:
        filler = word_class("function_words").match(text, found.start(1))
        return text[found.start(1) : filler[1] if filler else found.end()], found.start(1)
    word = WORD.match(text, found.end(), found.end() + _LONGEST_WORD)
    return word and (word[0], word.start())


def _stem(word: str, language: str) -> str:
    """Return a counted word's stem. A short symbol such as mSv keeps its case."""
    if len(word) <= 4 and not word[1:].islower():
        return word
    word = table("units")["qualifiers"].get(word, word).lower()
    # For English, loading the stemmer would take longer than all the rest.
    return _ENGLISH_ENDING.sub("", word) if language == "en" else stem(word, language)


def _is_pronoun(text: str, start: int, numeral: Numeral, language: str) -> bool:
    """Return whether a lone word for 1 is an article or a pronoun, and not a number."""
    is_one = numeral.form == "loose" and numeral.candidates[0] == 1 and text[start] not in HAN
    if not is_one or len(text) <= numeral.end - start + 2:
        return False
    before = "".join(fold(text[max(start - 8, 0) : start]).split()[-1:])
    is_determined = before in word_class("determiners").table
    return language != "en" or is_determined or text.startswith(" of ", numeral.end)


@lru_cache(maxsize=1 << 14)
def _may_follow_article(word: str) -> bool:
    found = len(word) > 2 and word != "second" and units_at(word, 0, "en")
    return found[0][0].dimension == "duration" if found else word in scales("en").table
