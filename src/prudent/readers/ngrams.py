"""Logistic regressions over a text's words and letters: their features, weights and scores."""

import json
import math
import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise, repeat

from prudent.text.normalise import UNSPACED_LETTERS

CHARACTERS_AT_EACH_END = 400

# Each Korean syllable counts as a word, which parts a stem from its endings.
_SYLLABLES = f"{UNSPACED_LETTERS}\uac00-\ud7a3"
_LETTER = rf"[^\W_{_SYLLABLES}]|[\u0900-\u0963]"  # `\w` leaves out the vowel signs of Hindi.
_TOKEN = re.compile(rf"[{_SYLLABLES}]|(?:{_LETTER})+|[^\s*]|\n")
_LIST_MARKS = frozenset(",/|;、،\n()[]\"'-")

Tokens = tuple[str, ...]
Features = list[tuple[set[str], float]]
"""Groups of features, each with the value that all of its features take."""


def score(weights: dict[str, float], features: Features) -> float:
    return sum(value * sum(map(weights.get, names, repeat(0))) for names, value in features)


def size_of(tokens: Tokens) -> int:
    return min(len(tokens).bit_length(), 6)


def scaled(names: set[str], weight: float = 1) -> tuple[set[str], float]:
    return names, weight / math.sqrt(len(names) + 4)


def terms(group: str, tokens: Tokens) -> set[str]:
    """Return the words and pairs of words, and the letters that begin and end each word."""
    stems = ["0" if token.isdigit() else token[:7] for token in tokens]
    found = {*stems, *map(" ".join, pairwise(["^", *stems]))}
    for token in tokens:
        if len(token) > 3:
            found.update((f"{token[:4]}~", f"~{token[-3:]}"))
    return {f"{group} {term}" for term in found}


def listing(said: Tokens, request: Tokens) -> str:
    """Describe how a short reply stands in the request, by the marks of a list around it."""
    words = [place for place, token in enumerate(said) if token[0].isalnum()] or [0]
    core, most = said[words[0] : words[-1] + 1], -1
    for start in range(len(request)):
        if request[start : (end := start + len(core))] == core:
            beside = request[max(start - 1, 0) : start] + request[end : end + 1]
            is_near_list = not _LIST_MARKS.isdisjoint(request[max(start - 5, 0) : end + 5])
            most = max(most, is_near_list + sum(mark in _LIST_MARKS for mark in beside))
    return f"{most} {''.join(core).isdigit()}"


def last_mark(tokens: Tokens) -> str:
    """Return the punctuation that the text ends in, if any."""
    return tokens[-1] if tokens and not tokens[-1][0].isalnum() else ""


@lru_cache(maxsize=32)
def tokens_of(text: str) -> Tokens:
    """Return the folded words and marks at both ends of the text, without Arabic vowel signs."""
    if len(text) > 2 * CHARACTERS_AT_EACH_END:
        text = f"{text[:CHARACTERS_AT_EACH_END]} {text[-CHARACTERS_AT_EACH_END:]}"
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return tuple(_TOKEN.findall(re.sub("[\u064b-\u0652]", "", folded).strip()))


@cache
def weights_of(name: str) -> dict[str, dict[str, float]]:
    """Return the weights of each regression in one of this package's JSON files."""
    return dict(json.loads((files(__package__) / f"{name}.json").read_bytes()))
