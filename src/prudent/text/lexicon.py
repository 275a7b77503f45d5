"""Looking up a language's words for values, in the CLDR and in this package's own tables."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Generic, TypeVar

from prudent.text.tables import table
from prudent.text.words import UNSPACED

if TYPE_CHECKING:
    from babel import Locale

Meaning = TypeVar("Meaning")

_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
WORD = re.compile(rf"(?:[^\W\d_¼-¾⅐-⅞²³¹⁰-⁹{UNSPACED}]++|[{_MARKS}]++)++")
"""A run of letters in a script that sets its words apart."""

_ALIASES = {"no": "nb", "tl": "fil", "cmn": "zh", "arb": "ar", "pes": "fa", "npi": "ne"}
_ALIASES |= {"jp": "ja", "cz": "cs", "cn": "zh", "ua": "uk"}  # countries, as people write them
_FOLDS = str.maketrans("İ-ёЁ\u0901µ\u00a0\u202f’", "i ее\u0902μ  '")
_LONGEST_PHRASE = 40


class Phrases(Generic[Meaning]):
    """A table of phrases, which finds the longest one that stands at a place in a text.

    Case and hyphens do not count. With `inflects`, a long phrase may have a short ending.
    """

    def __init__(self, table: Mapping[str, Meaning], *, inflects: bool = False) -> None:
        self.table = {
            spelling: meaning
            for phrase, meaning in table.items()
            for spelling in (fold(phrase), fold(phrase).replace("\u093c", ""))  # an optional dot
        }
        self._inflects = inflects
        self._lengths: dict[str, list[int]] = {}
        for opening, length in sorted({(key[:2], len(key)) for key in self.table}, reverse=True):
            self._lengths.setdefault(opening, []).append(length)

    def match(self, text: str, start: int) -> tuple[Meaning, int] | None:
        """Return the meaning and the end of the phrase that starts at `start`."""
        window = fold(text[start : start + _LONGEST_PHRASE])
        for length in (*self._lengths.get(window[:2], ()), 1):
            if length <= len(window) and (key := window[:length]) in self.table:
                end = start + length
                rest = WORD.match(text, end, end + 4) if WORD.match(key[-1]) else None
                if rest and self._inflects and _is_ending(rest[0], length):
                    return self.table[key], rest.end()
                if not rest and not (key[-1].isdigit() and text[end : end + 1].isdigit()):
                    return self.table[key], end
        return None


def _is_ending(letters: str, stem_length: int) -> bool:
    is_short = stem_length > 3 and len(letters) <= min(stem_length // 2, 3)
    return is_short or not any(map(str.isalpha, letters))  # such as a Hindi vowel sign


def fold(text: str) -> str:
    """Return a text of the same length in lower case, with spaces for hyphens."""
    return text.replace("-", " ").lower() if text.isascii() else text.translate(_FOLDS).lower()


def entries(listed: str) -> list[str]:
    """Return the entries of a list in a table, where "_" stands for a space."""
    return [entry.replace("_", " ") for entry in listed.split()]


@cache
def word_class(name: str) -> Phrases[bool]:
    """Return one of the lists in `numbers.toml`."""
    return Phrases(dict.fromkeys(entries(table("numbers")[name]), True))


@lru_cache(maxsize=1024)
def language_code(name: str) -> str:
    """Return the usual code of a language, given one such as "de", "deu" or "ger"."""
    if len(name) == 3 or name in ("iw", "in"):
        from babel.core import get_global

        name = get_global("language_aliases").get(name, name).partition("_")[0]
    return _ALIASES.get(name, name)


@lru_cache(maxsize=1024)
def babel_locale(name: str | None) -> "Locale | None":
    """Return the locale for a name such as "de-ch". An unknown region gives the language's own."""
    from babel import Locale, UnknownLocaleError

    language, *rest = re.split("[-_]", name or "")
    for parts in ([language_code(language), *rest], [language_code(language)]):
        try:
            return Locale.parse("_".join(parts))
        except (UnknownLocaleError, ValueError):
            continue
    return None


@lru_cache(maxsize=1024)
def base_language(name: str | None) -> str:
    """Return the language whose words are read for a locale's name: English if none is given."""
    return language_code(re.split("[-_]", name)[0].lower()) if name else "en"
