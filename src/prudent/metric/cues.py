"""What a small encoder's mean vector hides of a translation: its length, loops and lost numbers.

A stored metric's weights depend on these, in this order. A change needs a new format version.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from prudent.core.segment import Segment
from prudent.core.stats import Scores
from prudent.text.normalise import words_of

CUE_COUNT = 14
REFERENCE_CUE_COUNT = 5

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


def reference_cues_of(translations: Sequence[str], references: Sequence[str]) -> Scores:
    """[translations, references, cues]. MQM counts errors, so a difference counts by length."""
    from prudent.utilities.lexical import ChrF

    chrf = ChrF().matrix(translations, references) / 100
    length = np.array([len(text) + 1 for text in translations])[:, None] / 100
    due = np.array([len(text) + 1 for text in references]) / 100
    cues = (chrf, (1 - chrf) * length, np.log(length / due), np.abs(length - due), due)
    return np.stack(np.broadcast_arrays(*cues), -1)


def cue_table(segments: Sequence[Segment], *, reference: bool) -> Scores:
    """[segments, cues]; with `reference`, those of each one's reference come last."""
    rows = np.array([cues_of(segment.src, segment.mt) for segment in segments])
    if not reference:
        return rows
    return np.hstack([rows, [reference_cues_of([s.mt], [s.ref or ""])[0, 0] for s in segments]])


def _runs(items: Sequence[str], size: int) -> list[Sequence[str]]:
    return [items[start : start + size] for start in range(len(items) - size + 1)]


def _repeated(items: Sequence[str], size: int) -> float:
    runs = _runs(items, size)
    return 1 - len(set(runs)) / len(runs) if runs else 0.0
