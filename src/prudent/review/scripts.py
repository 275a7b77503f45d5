"""A translation in another script than its locale's, which shows in a text of any length."""

from functools import cache
from typing import Any

import regex

from prudent.review.findings import Side
from prudent.review.locales import language_name
from prudent.text.lexicon import babel_locale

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


def why_foreign(src: Side, mt: Side) -> str | None:
    """Letters that the source has too say nothing, and Latin is at home everywhere."""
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
    """In any script that the language is written in, as Serbian is in two."""
    from babel.localedata import locale_identifiers

    named = (name.split("_")[1] for name in locale_identifiers() if name.startswith(f"{language}_"))
    scripts = {usual, *(name for name in named if len(name) == 4)}
    parts = (part for script in scripts for part in _MIXED.get(script, script).split())
    return regex.compile("|".join(rf"\p{{Script={part}}}" for part in parts))
