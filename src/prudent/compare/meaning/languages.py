"""A text's language, and its words' stems and rarities. Nothing here needs a segmenter."""

import re
import unicodedata
from functools import cache, lru_cache

UNSPACED = "\u0e00-\u0e7f\u3041-\u30fa\u30fc\u3005\u3400-\u9fff\uac00-\ud7a3"
"""Thai, Japanese and Chinese; and Korean, which joins particles to its words."""
LETTER = (
    rf"(?:[^\W_{UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff])"
)

CONTENT = 1.3
"""The rarity from which a word carries content: "get" is below it, and "need" above."""
RARE = 3

_SCRIPTS = {
    "ja": "\u3041-\u30ff",
    "ko": "\uac00-\ud7a3",
    "zh": "\u3400-\u9fff",
    "th": "\u0e00-\u0e7f",
    "hi": "\u0900-\u097f",
    "bn": "\u0980-\u09ff",
    "ta": "\u0b80-\u0bff",
    "he": "\u05d0-\u05ea",
    "el": "\u0370-\u03ff",
    "ar fa ur": "\u0620-\u06d3",
    "ru uk bg": "\u0400-\u04ff",
}
_LATIN = "en de fr es pt it nl pl tr sv da nb fi cs ro hu id vi"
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
_ONLY_ENGLISH = frozenset(["the", "what", "who", "which", "how", "when", "where", "does", "you"])
_WORD = re.compile(f"{LETTER}+")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_CHARACTERS_READ = 600
_COMMON_CENTIBELS = 480
_HEAD_START = 1.5
_LONGEST_WORD = 40
_UNLISTED_RARITY = 4.0


def language_of(text: str) -> str:
    """By its script, then by its common words. English, unless another is clearly likelier."""
    text = text[:_CHARACTERS_READ].lower()
    words = _WORD.findall(text)
    candidates = _LATIN
    if not text.isascii():
        latin = sum(word[0] < "\u0250" and word[0].isalpha() for word in words)
        for languages, script in _SCRIPTS.items():
            if len(re.findall(f"[{script}]", text)) > (latin if languages == "ja" else 2 * latin):
                candidates = languages
                break
    first, *others = candidates.split()
    if not others or (first == "en" and _is_plainly_english(words)):
        return first

    def likelihood(language: str) -> float:
        common = _common_words(language)
        return sum(common.get(word, 0) for word in set(words)) + _HEAD_START * (language == first)

    return max((first, *others), key=likelihood)


def _is_plainly_english(words: list[str]) -> bool:
    """So that no other language's words need be loaded. A name may have accents."""
    accented = sum(not word.isascii() for word in words)
    return len(_ONLY_ENGLISH.intersection(words)) > accented


def rarity(word: str, language: str) -> float:
    """0 for a word as common as "and", and 1 more for each tenfold fall in frequency, up to 4."""
    return _rarities(language).get(word, _UNLISTED_RARITY)


@lru_cache(maxsize=65536)
def stem(word: str, language: str) -> str:
    if language == "ar":
        word = word.removesuffix("ا")  # the accusative, which follows a negation
    if language in _STEMMERS and len(word) < _LONGEST_WORD:
        import snowballstemmer

        word = snowballstemmer.stemmer(_STEMMERS[language]).stemWord(word)  # each holds state
    return unaccented(word)


def unaccented(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word)))


@cache
def _rarities(language: str) -> dict[str, float]:
    return {
        word: min(max(centibels / 100 - 2, 0), _UNLISTED_RARITY)
        for centibels, words in enumerate(_by_frequency(language))
        for word in words
    }


@cache
def _common_words(language: str) -> dict[str, float]:
    """By how many bels each is above the rarest of them. Lone letters are common everywhere."""
    return {
        word: (_COMMON_CENTIBELS - centibels) / 100
        for centibels, words in enumerate(_by_frequency(language)[:_COMMON_CENTIBELS])
        for word in words
        if len(word) > 1 and not word.isdigit()
    }


def _by_frequency(language: str) -> list[list[str]]:
    """Each list is a centibel rarer than the last. wordfreq's own look-up would need MeCab."""
    import wordfreq

    path = wordfreq.available_languages("small").get(language)
    return wordfreq.read_cBpack(path) if path else []
