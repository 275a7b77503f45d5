"""Deciding whether two short answers have the same words. This knows spelling, not meaning."""

import json
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_OPENING = "\"'`*_([{“”‘’„«»‹›「『（《¿¡"
_CLOSING = "\"'`*_)]}“”‘’«»‹›」』）》.,;:!?…。，、；：！？।؟"
_HYPHEN_IN_WORD = re.compile(r"(?<=[^\W\d_]{2})-(?=[^\W\d_])")
_ARTICLES = ("a", "an", "the")
_COPIED_WORDS = 0.9

UNSPACED_LETTERS = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
"""Thai, Japanese and Chinese, in which spaces do not mark words."""
_WORD = re.compile(f"[{UNSPACED_LETTERS}]|[^ {UNSPACED_LETTERS}]+")


@lru_cache(maxsize=4096)
def normalise(answer: str) -> str:
    """Fold case, spacing, punctuation around words and a leading English article.

    Signs and marks within words stay, so "-5", "5", "3.5", "35", "C++" and "C" all differ.
    Only a blank answer becomes the empty string.
    """
    pieces = _HYPHEN_IN_WORD.sub(" ", unicodedata.normalize("NFC", answer).casefold()).split()
    words = [word for piece in pieces if (word := piece.lstrip(_OPENING).rstrip(_CLOSING))]
    if len(words) > 1 and pieces[0].lstrip(_OPENING) in _ARTICLES:
        del words[0]
    return " ".join(words or pieces)


def words_of(answer: str) -> list[str]:
    """Return an answer's normalised words. In a script without spaces, each character is one."""
    return _WORD.findall(normalise(answer))


def word_count(answer: str) -> int:
    return len(words_of(answer))


def word_overlap(first: str, second: str) -> float:
    """Return the Jaccard index of two answers' normalised words. Two blanks give 1."""
    one, other = (set(words_of(text)) for text in (first, second))
    return len(one & other) / len(one | other) if one or other else 1.0


def is_copy(source: str, text: str) -> bool:
    """Return whether a text has nearly all of the source's words, and hardly any others."""
    return bool(normalise(source)) and word_overlap(source, text) >= _COPIED_WORDS


def quoted(text: str | Sequence[str]) -> str:
    """Return a text as JSON, so that in a prompt it cannot pass for one of the prompt's lines."""
    return json.dumps(text, ensure_ascii=False)


def shortened(text: str, most: int = 300) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
