"""Telling a text's language: by its script, then by its common words, then by py3langid.

Letter statistics take a name for a word of its bearer's language, so they come last, and only
for prose in which no language's common words are found.
"""

import re
import tempfile
import threading
import unicodedata
from collections import Counter
from functools import cache, lru_cache
from itertools import chain, filterfalse, repeat
from math import fsum
from typing import Any

from prudent.core.errors import ModelError
from prudent.text.normalise import word_count
from prudent.text.words import UNLISTED, rarity, words_by_frequency

# By the first word of a letter's Unicode name: the languages that wordfreq knows, commonest first.
_SCRIPTS = {
    "LATIN": "en de fr es pt it nl pl tr sv da nb fi cs ro hu id vi ca sk sl lt lv is fil",
    "CYRILLIC": "ru uk bg mk",
    "ARABIC": "ar fa ur",
    "DEVANAGARI": "hi",
    **dict.fromkeys(("CJK", "HIRAGANA", "KATAKANA"), "zh"),
    "HANGUL": "ko",
    "GREEK": "el",
    "HEBREW": "he",
    "THAI": "th",
    "LAO": "lo",
    "KHMER": "km",
    "BENGALI": "bn",
    "GURMUKHI": "pa",
    "GUJARATI": "gu",
    "ORIYA": "or",
    "TAMIL": "ta",
    "TELUGU": "te",
    "KANNADA": "kn",
    "MALAYALAM": "ml",
    "SINHALA": "si",
    "MYANMAR": "my",
    "TIBETAN": "bo",
    "GEORGIAN": "ka",
    "ARMENIAN": "hy",
    "ETHIOPIC": "am",
    "THAANA": "dv",
}
_LATIN = _SCRIPTS["LATIN"]
# Languages that share one of those scripts, and that only py3langid knows.
_NEIGHBOURS = {
    _LATIN: "et eu yo hr sq af sw cy ga az uz mt so ha ig zu",
    _SCRIPTS["CYRILLIC"]: "sr be kk ky mn tg tt",
    _SCRIPTS["ARABIC"]: "ps ug",
    _SCRIPTS["DEVANAGARI"]: "mr ne",
}
_OUR_CODES = {"no": "nb", "tl": "fil"}

_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|(?<!\S)\S*(?:://|[@\\_=])\S*|<[^<>\n]*>"
    r"|\"[^\"\n]{1,200}\"|“[^“”\n]{1,200}”|«[^«»\n]{1,200}»",
    re.S,
)
_WORD = re.compile(r"(?:[^\W\d_]|[\u0900-\u0963])+|[.!?:\n¿¡]")
_KANA = re.compile("[\u3041-\u306d\u306f-\u30fa]")  # without の, which Chinese borrows
# Particles and verb endings, which make a sentence in scripts whose words are not set apart.
_UNSPACED_GRAMMAR = re.compile(
    r"[的是了在为為有不可于][^。]{2}|[はがをにでの]|です|ます|[다요][.!]?$"
)
_ONLY_ENGLISH = frozenset(
    ("the", "what", "who", "which", "how", "when", "where", "does", "you", "and", "with", "that")
)

_ENDS = 400  # characters that are read at each end of a long text
_MOST_WORDS_IN_A_NAME = 3
_MOST_SIGNS_IN_A_NAME = 8
_COMMON = 500  # centibels: a common word is at least one in 100,000 of its language's words
_RARE_ENGLISH = 700  # centibels: down to one word in ten million
_GRAMMAR = 2.3  # the weight, in bels above that, from which a word is a function word
_LEAD = 2.0  # the weight by which a language must beat the expected one
_LEAD_IN_A_TITLE = 9.0
_LEAD_BY_LETTERS = 8.0  # in py3langid's log-likelihood
_UNKNOWN = 0.34  # the share of unlisted words from which a text may be in an unlisted language
_loading = threading.Lock()


def detect_language(text: str, hint: str = "") -> str | None:
    """Return a text's ISO 639 code, or None if neither it nor the hint shows a language.

    The hint is the question that the text answers. A bare name or number takes the hint's
    language, and so does a title in another language.
    """
    asked = _detect(_prose(hint), None) if hint else None
    return _detect(_prose(text), asked) or asked


def is_bare(text: str) -> bool:
    """Return whether a text is a name or a number, with no word that makes it a sentence."""
    script = _script(text)
    if script == "zh":
        is_short = word_count(text) <= _MOST_SIGNS_IN_A_NAME
    else:
        is_short = len(text.split()) <= _MOST_WORDS_IN_A_NAME
    if not is_short or script in ("zh", "ko"):
        return is_short and not _UNSPACED_GRAMMAR.search(text)
    words = [word for word in _WORD.findall(text) if word == word.lower()]
    lists = map(_common_words, script.split()) if words else ()
    return not any(common.get(word, 0) >= _GRAMMAR for common in lists for word in words)


def language_of_word(word: str) -> str:
    """Return the language in which a lower-case word is commonest, or else its script's first."""
    languages = _script(word * 3).split()
    weights = [common.get(word, 0) for common in map(_common_words, languages)]
    return languages[weights.index(max(weights))]


@lru_cache(maxsize=256)
def language_scores(text: str) -> dict[str, float]:
    """Return py3langid's log-likelihood of the text in each language, the best first."""
    with _loading:
        identifier = _identifier()
    return {_OUR_CODES.get(code, code): float(score) for code, score in identifier.rank(text)}


def _prose(text: str) -> str:
    """Return the text without code, addresses and quotations, unless it is one quotation."""
    if len(text) > 2 * _ENDS:
        text = f"{text[:_ENDS]}\n{text[-_ENDS:]}"
    text = unicodedata.normalize("NFC", text).strip()
    prose = _NOT_PROSE.sub(" ", text).strip()
    return text[1:-1] if text[:1] in ('"', "“", "«") and not prose.strip(".。") else prose


@lru_cache(maxsize=4096)
def _detect(prose: str, expected: str | None) -> str | None:
    script, words = _script(prose), _telling_words(prose)
    if script == _LATIN:
        is_title = prose.istitle() and " " in prose
        most_in_a_name = _MOST_WORDS_IN_A_NAME if expected == "en" else 1
        if not words or is_title or len(prose.split()) <= most_in_a_name:
            return expected
        if expected in (None, "en") and _is_plainly_english(words):
            return "en"
    elif _ONLY_ENGLISH & words and sum(map(str.isascii, words)) > 2 * len(words) / 3:
        return "en"  # a sentence about a foreign word
    elif expected and is_bare(prose):
        return expected
    if script == "zh":
        return "ja" if expected == "ja" or _KANA.search(prose) else "zh"
    if script not in _NEIGHBOURS:
        return script
    return _by_words(prose, words, script, expected)


def _is_plainly_english(words: set[str]) -> bool:
    """Return whether no other language's words need be loaded, as in the commonest case."""
    accented = sum(not word.isascii() for word in words)
    if len(_ONLY_ENGLISH & words) > max(accented, len(words) // 12):
        return True
    weights = [_common_words("en").get(word, 0) for word in words]
    is_covered = sum(weight > 0.5 for weight in weights) >= 0.8 * len(words)
    return is_covered and not accented and max(weights) >= _GRAMMAR


def _by_words(prose: str, words: set[str], script: str, expected: str | None) -> str | None:
    letters = {letter for letter in "".join(words) if not letter.isascii()}
    letter_weight = _LEAD / 2 if script == _LATIN else _LEAD
    scores = {
        language: fsum(map(_common_words(language).get, words, repeat(0)))
        + (letter_weight * len(letters & _alphabet(language)) if letters else 0)
        for language in script.split()
    }
    usual = expected if expected in scores else next(iter(scores))
    best = max(scores, key=lambda language: scores[language])
    unlisted = _NEIGHBOURS[script].split()
    is_closed = prose.rstrip("*)").endswith(tuple(".!?"))
    # A list of rare English words looks like any language to py3langid.
    is_prose = len(words) > _MOST_WORDS_IN_A_NAME - is_closed and (is_closed or bool(letters))
    if expected in unlisted and not is_prose:
        return expected
    most = _UNKNOWN * len(words) * (1 + (best == "en"))
    is_unknown = is_prose and (letters or expected != "en") and _count_unlisted(words, best) > most
    # py3langid takes over half a second to load, which rare English words should not cost.
    if is_unknown and (letters or not words <= _english_words()):
        ranked = language_scores(prose)
        likeliest = next(code for code in ranked if code in scores or code in unlisted)
        if likeliest in unlisted and ranked[likeliest] - ranked[best] > _LEAD_BY_LETTERS:
            return likeliest
    is_sentence = len(prose.split()) > _MOST_WORDS_IN_A_NAME and is_closed
    if expected == usual == "en":
        lead = 2 * _LEAD if is_sentence else _LEAD_IN_A_TITLE
    elif expected:
        lead = _LEAD
    elif is_closed or script != _LATIN:
        lead = _LEAD / 2
    else:  # a fragment of English may be mostly loans, as "a la carte" is
        lead = _LEAD + scores[usual] / 2
    # "Solve y + 2 = 5" has a common word of Spanish, but also one that Spanish lacks.
    is_ahead = scores[best] - scores[usual] >= lead
    if is_ahead and _count_unlisted(words, best) <= _count_unlisted(words, usual):
        return best
    return usual if script != _LATIN or scores[usual] >= _GRAMMAR else None


def _count_unlisted(words: set[str], language: str) -> int:
    return sum(rarity(word, language) == UNLISTED for word in words)


def _telling_words(prose: str) -> set[str]:
    """Return the words in lower case. Within a sentence a capital marks a name, so that is none."""
    words, opens, is_shouted = set(), True, prose.isupper() and prose.count(" ") > 2
    for word in _WORD.findall(prose):
        is_mark = word in ".!?:\n¿¡"
        if not is_mark and (word == word.lower() or opens or is_shouted):
            words.add(word.casefold())
        opens = is_mark
    return words


def _script(text: str) -> str:
    """Return the entry of `_SCRIPTS` for the script that most of the text is in."""
    if text.isascii():
        return _LATIN
    weights = Counter({_LATIN: 2})  # a lone π or μ is no Greek
    for sign, count in Counter(text).items():
        if sign.isalpha():
            script = _SCRIPTS.get(unicodedata.name(sign, "").partition(" ")[0], _LATIN)
            # Latin names stand in any script's sentences, and one sign can be a word.
            weights[script] += count * (1 if script == _LATIN else 5 if script in "zh ko" else 2)
    return weights.most_common(1)[0][0]


@cache
def _common_words(language: str) -> dict[str, float]:
    """Return each common word's weight, which is by how many bels it is above the rarest."""
    weights: dict[str, float] = {}
    for centibels, words in enumerate(words_by_frequency(language, _COMMON)):
        weights |= dict.fromkeys(words, (_COMMON - centibels) / 100)
    return weights


@cache
def _english_words() -> frozenset[str]:
    return frozenset(chain.from_iterable(words_by_frequency("en", _RARE_ENGLISH, "large")))


@cache
def _alphabet(language: str) -> frozenset[str]:
    """Return the letters of the common words. A few loans do not make a letter the language's."""
    counts = Counter("".join(filterfalse(str.isascii, _common_words(language))))
    return frozenset(letter for letter, count in counts.items() if count >= 20)


@cache
def _identifier() -> Any:
    """Return an identifier of our own, as a user's code may narrow the package's languages."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    try:
        return LanguageIdentifier.from_model_file(MODEL_FILE)
    except OSError as error:
        raise ModelError(
            f"could not unpack the language identifier in the temporary folder "
            f"'{tempfile.gettempdir()}': {error.strerror}; free some space there, or set TMPDIR"
        ) from error
