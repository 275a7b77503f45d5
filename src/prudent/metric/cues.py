"""What a small encoder's mean vector hides of a translation: its length, loops and lost numbers.

A stored metric's weights depend on these, in this order. A change needs a new format version.
"""

import math
import re
from collections.abc import Sequence

from prudent.text import words_of

CUE_COUNT = 14

_NUMBER = re.compile(r"\d+")


def cues_of(source: str, translation: str) -> list[float]:
    source_words, words = words_of(source), words_of(translation)
    source_length, length = math.log1p(len(source)), math.log1p(len(translation))
    source_trigrams, trigrams = (set(_runs(text.casefold(), 3)) for text in (source, translation))
    unmatched_numbers = set(_NUMBER.findall(source)) ^ set(_NUMBER.findall(translation))
    return [
        source_length,
        length,
        length - source_length,
        abs(length - source_length),
        math.log1p(len(words)) - math.log1p(len(source_words)),
        len(translation) / 100,
        _repeated(tuple(words), 1),
        _repeated(tuple(words), 2),
        _repeated(tuple(source_words), 1),
        _repeated(translation, 4),
        _repeated(source, 4),
        len({*words} & {*source_words}) / max(1, len({*words})),
        len(trigrams & source_trigrams) / max(1, len(trigrams | source_trigrams)),
        min(3, len(unmatched_numbers)),
    ]


def _runs(items: Sequence[str], size: int) -> list[Sequence[str]]:
    return [items[start : start + size] for start in range(len(items) - size + 1)]


def _repeated(items: Sequence[str], size: int) -> float:
    runs = _runs(items, size)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
