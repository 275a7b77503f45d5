"""How far the samples back a response, by what each adds to the question. It needs no model."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from prudent.compare.meaning.guard import clash
from prudent.compare.meaning.overlap import Verdict, coverage, verdict, weight_of
from prudent.compare.meaning.statements import Statement, statement_of
from prudent.core.text import normalise, word_count

_PHRASE, _SENTENCE = 2, 8  # words in the median answer
_WORDING_OF_PHRASES, _WORDING_OF_SENTENCES = 0.7, 0.1
_VERDICT = 0.5


class Votes(NamedTuple):
    """One row. "" asserts nothing, whether it is a sample's answer or the response's."""

    question: str
    answers: Sequence[str]
    response: str


def backing(rows: Sequence[Votes]) -> list[float]:
    """From 0 to 1: the mean over samples of equal wording, equal meaning and shared content.

    Wording counts most among phrases, where a model that is sure repeats itself exactly.
    """
    return [*map(_backing, rows)]


def _backing(row: Votes) -> float:
    said = Counter(answer for answer in row.answers if answer.strip())
    if not (said and row.response.strip()):
        return 0.0
    length = median(map(word_count, said.elements()))
    progress = min(max((length - _PHRASE) / (_SENTENCE - _PHRASE), 0), 1)
    wording = _WORDING_OF_PHRASES + progress * (_WORDING_OF_SENTENCES - _WORDING_OF_PHRASES)
    own = statement_of(row.question, row.response)
    total = 0.0
    for answer, count in said.items():
        if normalise(answer) == normalise(row.response):
            total += count
        else:
            total += count * (1 - wording) * _support(own, statement_of(row.question, answer))
    return total / len(row.answers)


def _support(own: Statement, other: Statement) -> float:
    if clash(own, other):
        return 0.0
    is_same = verdict(own, other) is Verdict.SAME
    shared = [coverage(a, b) if weight_of(a) else is_same for a, b in ((own, other), (other, own))]
    return _VERDICT * is_same + (1 - _VERDICT) * sum(shared) / 2
