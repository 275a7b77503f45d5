"""The words with which a text denies something, from the one table in `data/negation.toml`."""

import re
from functools import cache, lru_cache
from typing import Any

from prudent.text.language import language_of_word
from prudent.text.markdown import Span
from prudent.text.tables import alternation, table, table_by_language
from prudent.text.words import CONTENT, UNLISTED, UNSPACED, rarity

_UNSPACED = re.compile(f"[{UNSPACED}]")
_UNSPACED_LANGUAGES = ("zh", "ja", "ko", "th")


def negations_in(text: str, language: str | None, *, excluding: bool = False) -> list[Span]:
    """Return the words that deny something, as "not" does, though not in "not only".

    With `excluding`, words such as "without" and "nor" count too. A text of no known language is
    read as English, and words in a script without spaces are found in a text of any language.
    """
    languages = [language or "en"]
    if language not in _UNSPACED_LANGUAGES and _UNSPACED.search(text):
        languages += _UNSPACED_LANGUAGES
    kinds = ("denies", "excludes") if excluding else ("denies",)
    spans = [span for own in languages for span in find(text, own, kinds, unless=("idioms",))]
    return sorted(spans)


@lru_cache(maxsize=16384)
def is_negation(word: str) -> bool:
    """Return whether a lower-case word denies something in the language where it is commonest."""
    is_english = word.isascii() and rarity(word, "en") < CONTENT
    language = "en" if is_english else language_of_word(word)
    return any(
        (0, len(word)) in negations_in(word, own, excluding=True) for own in {language, "en"}
    )


def rules_out(before: str = "", after: str = "") -> bool:
    """Return whether the words around a term rule it out, as "rather than" and "is wrong" do."""
    leads, follows = _ruling_out()
    return bool(leads.search(before) or follows.match(after))


def without_idioms(text: str, language: str) -> str:
    """Return the text without phrases such as "not only", if its language has spaces."""
    if is_marked(language, "unspaced"):
        return text
    return str(_pattern(language, ("idioms",)).sub(" ", text))


def find(
    text: str,
    language: str,
    kinds: tuple[str, ...],
    within: Span | None = None,
    unless: tuple[str, ...] = (),
) -> list[Span]:
    """Return the words of the table's `kinds`, except where they start in a phrase of `unless`."""
    start, end = within or (0, len(text))
    spans = [
        found.span()
        for found in _pattern(language, kinds).finditer(text, start, end)
        if (rest := found.groupdict().get("rest")) is None
        or rarity(rest.casefold(), language) < UNLISTED
    ]
    if not (spans and unless):
        return spans
    phrases = _pattern(language, unless).finditer(text, start, end)
    covered = {place for phrase in phrases for place in range(*phrase.span())}
    return [span for span in spans if span[0] not in covered]


def is_marked(language: str | None, mark: str) -> bool:
    """Return whether the table has an entry such as `loose` or `denies` for the language."""
    return mark in table_by_language("negation").get(language or "", ())


@cache
def _ruling_out() -> tuple[re.Pattern[str], re.Pattern[str]]:
    phrases = {place: alternation(listed) for place, listed in table("negation")["any"].items()}
    return re.compile(rf"(?:{phrases['leads']})\Z"), re.compile(phrases["follows"])


@cache
def _pattern(language: str, kinds: tuple[str, ...]) -> Any:
    import regex  # its \w takes in the vowel signs of Indic scripts

    lists = table_by_language("negation").get(language, {})
    either = alternation(*(lists.get(kind, "") for kind in kinds)).replace(" ", r"\s") or "(?!)"
    return regex.compile(either if "unspaced" in lists else rf"\b(?:{either})\b", regex.I)
