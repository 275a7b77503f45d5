"""The check `language`, which finds a translation in the wrong language or script."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import regex

from prudent.review.copies import plain_words
from prudent.review.findings import (
    UNSPACED,
    USUAL_LENGTH,
    WORD,
    Finding,
    Pair,
    Severity,
    Side,
    language_name,
    note_skipped,
    size_of,
)
from prudent.text.language import language_scores
from prudent.text.lexicon import babel_locale
from prudent.text.sentences import is_closed

_MIXED = {"Jpan": "Han Hira Kana", "Kore": "Hang Han", "Hans": "Han", "Hant": "Han"}
_LETTER = regex.compile(r"(?V1)[\p{L}--\p{Common}]")
_LATIN = regex.compile(r"\p{Latin}")
_HAN = regex.compile(r"\p{Han}")
_KANA = regex.compile(r"[\p{Hira}\p{Kana}]")
# A code page holds the characters of one way of writing: ours, another, and what that one is.
_HAN_FORMS = {
    "Hans": ("gb2312", "big5", "traditional Chinese"),
    "Hant": ("cp950", "gb2312", "simplified Chinese"),
    "Jpan": ("cp932", "gb2312", "Chinese"),
}
_FOREIGN_HAN = 0.15  # of its characters

_KIN = (  # too alike to tell apart in one sentence
    *("nb nn", "hr bs sr", "id ms", "zh wuu yue", "ar ary arz", "he hbo", "en pcm", "el grc"),
    *("uz uzs", "lv ltg", "es ext an", "mr gom", "ku sdh"),
)
_FAMILIES = {code: kin.split() for kin in _KIN for code in kin.split()}
_NEIGHBOURS = ("nb nn da sv", "cs sk", "es gl pt ca", "hi mr ne", "hr bs sr sl", "nl af", "bg mk")
_OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*", re.A)  # of a command
_FEWEST_LETTERS, _FEWEST_WORDS = 12, 5
_MOST_READ = 1000  # characters
_LEAD, _LEAD_OF_ROOT = 10.0, 2.0  # in log-likelihood, and more by the root of the length


def language_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    if not pair.is_named or mt.language is None:
        return
    if reason := _wrong_script_reason(src, mt):
        yield mt.finding("language", "critical", mt.whole, reason)
        return
    if babel_locale(mt.language) is None or mt.language not in language_scores("a"):
        return note_skipped("the language check", mt.language)
    # Names and terms that were kept say nothing of the language around them.
    kept = {word for word in WORD.findall(src.prose) if not word.islower()}
    kept = {word for word in kept if not UNSPACED.match(word)}
    spans = [mt.whole, *(span for _, span in pair.sentences if len(pair.sentences) > 1)]
    for span in spans:
        text = WORD.sub(lambda word: "" if word[0] in kept else word[0], mt.at(span))
        if other := _other_language(text, mt.language):
            what = "the translation" if span == mt.whole else mt.quote(span)
            reason = f"{what} reads as {language_name(other)}, not {language_name(mt.language)}"
            yield mt.finding("language", _severity(src, mt.at(span)), span, reason)
            if span == mt.whole:
                return


def _severity(src: Side, text: str) -> Severity:
    """Terms that are kept from the source read as its language, and a sentence of them is rare."""
    kept, words = {*WORD.findall(src.prose.casefold())}, plain_words(text)
    own = "".join(word for word in words if word.casefold() not in kept)
    is_sentence = len(words) >= _FEWEST_WORDS and is_closed(text.rstrip())
    return "critical" if size_of(own) >= _FEWEST_LETTERS or is_sentence else "major"


def _wrong_script_reason(src: Side, mt: Side) -> str | None:
    """Return why the script is wrong, or None. Latin and the source's letters pass."""
    if mt.prose.isascii() or (script := _script(mt.locale)) is None:
        return None
    letters, known = _LETTER.findall(mt.prose), set(src.prose)
    own = _letters_of(mt.language or "", script)
    foreign = [c for c in letters if not (own.match(c) or _LATIN.match(c) or c in known)]
    if len(foreign) >= 2 and 2 * len(foreign) > len(letters):
        return f"the translation is in another script than that of {language_name(mt.language)}"
    if script not in _HAN_FORMS:
        return None
    kana, han = len(_KANA.findall(mt.prose)), _HAN.findall(mt.prose)
    if script == "Jpan" and kana:
        return None
    ours, theirs, name = _HAN_FORMS[script]
    foreign = [c for c in han if not c.encode(ours, "ignore") and c.encode(theirs, "ignore")]
    is_stated = script == "Jpan" or "-" in (mt.locale or "")
    if is_stated and len(foreign) >= max(2 - (script == "Jpan"), _FOREIGN_HAN * len(han)):
        return f"the translation has characters of {name}, such as “{foreign[0]}”"
    return None


@cache
def _script(name: str | None) -> str | None:
    from babel.core import get_global

    if (locale := babel_locale(name)) is None:
        return None
    likely = get_global("likely_subtags").get(locale.language, "").split("_")
    return locale.script or (likely[1] if len(likely) == 3 else None)


@cache
def _letters_of(language: str, usual: str) -> Any:
    """Return a pattern for the letters of all of a language's scripts. Serbian has two."""
    from babel.localedata import locale_identifiers

    named = (name.split("_")[1] for name in locale_identifiers() if name.startswith(f"{language}_"))
    scripts = {usual, *(name for name in named if len(name) == 4)}
    parts = (part for script in scripts for part in _MIXED.get(script, script).split())
    return regex.compile("|".join(rf"\p{{Script={part}}}" for part in parts))


def _other_language(text: str, language: str) -> str | None:
    """Return the language that a text is clearly in, if it is not the expected one."""
    text = " ".join(_OPTION.sub("", text).split())[:_MOST_READ]
    letters = size_of("".join(letter for letter in text if not letter.isdigit()))
    if letters < _FEWEST_LETTERS:
        return None
    scores = language_scores(text)
    own = _FAMILIES.get(language, [language])
    if language == "ja" and letters < 3 * _FEWEST_LETTERS:  # a heading may be all in kanji
        own = ["ja", *_FAMILIES["zh"]]
    best = next(code for code in scores if code in USUAL_LENGTH or code in own)
    lead = scores[best] - max(scores[code] for code in own if code in scores)
    is_close = any({best, language} <= {*codes.split()} for codes in _NEIGHBOURS)
    needed = _LEAD * (1 + is_close) + _LEAD_OF_ROOT * letters**0.5
    return best if lead > needed else None
