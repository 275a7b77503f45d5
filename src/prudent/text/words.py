"""The words of a text, with their stems and rarities. Nothing here needs a segmenter."""

import gzip
import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc\u3005\u3400-\u9fff\uac00-\ud7a3"
"""Thai, Japanese and Chinese; and Korean, which joins particles to its words."""
LETTER = (
    rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff])"
)
UNSPACED_SCRIPTS = (
    r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
)
"""Every script that writes no spaces, as a class of characters for the `regex` package."""

CONTENT = 1.3
"""The rarity from which a word carries content: "get" is below it, and "need" above."""
RARE = 3
UNLISTED = 4.0
"""The rarity of a word that is too rare for wordfreq's list, or of no known language."""

_STEMMERS = {
    "en": "english",
    "de": "german",
    "fr": "french",
    "es": "spanish",
    "pt": "portuguese",
    "it": "italian",
    "nl": "dutch",
    "ru": "russian",
    "sv": "swedish",
    "da": "danish",
    "nb": "norwegian",
    "fi": "finnish",
    "ro": "romanian",
    "hu": "hungarian",
    "tr": "turkish",
    "ar": "arabic",
    "hi": "hindi",
}
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_LONGEST_WORD = 40


@cache
def word_pattern() -> Any:
    """Return the pattern of a word in any script. Without spaces, each character is a word."""
    import regex  # it is slow to import

    first, later = (
        rf"[[{letters}]--[{UNSPACED_SCRIPTS}]]"
        for letters in (r"\p{L}\p{N}", r"\p{L}\p{M}\p{N}\u200c\u200d")
    )
    return regex.compile(rf"(?V1)[{UNSPACED_SCRIPTS}]|{first}{later}*")


def rarity(word: str, language: str) -> float:
    """Return 0 for a word as common as "and", and 1 more for each tenfold fall in frequency."""
    return _rarities(language).get(word, UNLISTED)


@lru_cache(maxsize=65536)
def stem(word: str, language: str) -> str:
    """Return a lower-case word's Snowball stem, without accents."""
    if language == "ar":
        word = word.removesuffix("ا")  # the accusative, which follows a negation
    if language in _STEMMERS and len(word) < _LONGEST_WORD:
        import snowballstemmer

        word = snowballstemmer.stemmer(_STEMMERS[language]).stemWord(word)  # each holds state
    return unaccented(word)


def unaccented(word: str) -> str:
    """Return a word without the accents on its Latin letters."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word)))


def words_by_frequency(
    language: str, centibels: int | None = None, size: str = "small"
) -> Iterator[list[str]]:
    """Yield wordfreq's lists of words, each a centibel rarer than the last, up to `centibels`.

    The file is read directly, since importing wordfreq takes longer than answering a question,
    and its own look-up needs MeCab for Japanese and Korean.
    """
    import msgpack

    package = find_spec("wordfreq")
    assert package is not None
    path = Path(str(package.origin)).with_name("data") / f"{size}_{language}.msgpack.gz"
    if path.exists():
        with gzip.open(path) as file:
            lists = msgpack.Unpacker(file, read_size=16384)
            lists.read_array_header()
            lists.skip()  # the format's name and version
            yield from islice(lists, centibels)


@cache
def _rarities(language: str) -> dict[str, float]:
    rarities: dict[str, float] = {}
    for centibels, words in enumerate(words_by_frequency(language)):
        rarities |= dict.fromkeys(words, min(max(centibels / 100 - 2, 0), UNLISTED))
    return rarities
