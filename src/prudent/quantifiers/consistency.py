"""Quantifiers that need no model: how alike the samples' words, syntax and answers are."""

import re
from collections.abc import Sequence

import numpy as np

from prudent.compare.meaning.clusters import assertions
from prudent.compare.utilities.base import row_blocks
from prudent.core.belief import Belief
from prudent.core.text import UNSPACED_LETTERS, normalise, number_distinct
from prudent.quantifiers.base import Values
from prudent.quantifiers.toolkit import Toolkit

_TOKEN = re.compile(rf"[{UNSPACED_LETTERS}]|[^\W{UNSPACED_LETTERS}]+|[^\w\s]")
_CLOSED_CLASSES = {
    "determiner": "a an the this that these those some any each every no",
    "pronoun": "i you he she it we they me him her us them my your his its our their there",
    "question": "who whom whose what which when where why how",
    "auxiliary": "am is are was were be been being do does did has have had",
    "modal": "can could may might must shall should will would",
    "preposition": "of in on at to by for from with about as into over under after before between",
    "conjunction": "and or but if because although while so than",
    "negation": "not never",
}
_CLASS_OF = {word: name for name, words in _CLOSED_CLASSES.items() for word in words.split()}
_ENDINGS = ("ing", "ed", "ly")


def self_consistency(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The response's share of the vote (Wang and others 2023). A blank gets no votes."""
    values = []
    answers = tools.answers_in(beliefs, responses)
    for belief, answer in zip(tools.narrowed(beliefs), answers, strict=True):
        votes, own = [*map(normalise, assertions(belief))], normalise(answer)
        values.append(votes.count(own) / len(votes) if own else 0.0)
    return values


def lexical(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The mean ROUGE-L between two samples (Fomicheva and others 2020)."""
    return [_mean_likeness(belief.texts) for belief in tools.narrowed(beliefs)]


def syntactic(beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit) -> Values:
    """The same, with each word replaced by its class."""
    return [_mean_likeness([*map(skeleton, belief.texts)]) for belief in beliefs]


def skeleton(text: str) -> str:
    """Word classes as far as they can be told with no tagger: by English word lists and shape."""
    return " ".join(map(_word_class, _TOKEN.findall(text)))


def _word_class(token: str) -> str:
    if token.lower() in _CLASS_OF:
        return _CLASS_OF[token.lower()]
    if not token[0].isalpha():
        return "number" if token[0].isdigit() else f"mark{ord(token[0])}"
    if token[0].isupper():
        return "name"
    return next((end for end in _ENDINGS if len(token) > 4 and token.endswith(end)), "word")


def _mean_likeness(texts: Sequence[str]) -> float:
    from prudent.compare.utilities.lexical import RougeL  # which imports numba

    distinct, places = number_distinct(text.strip() for text in texts)
    counts = np.bincount(places).astype(np.float64)
    total, start = 0.0, 0
    for block in row_blocks(RougeL(), distinct, distinct, None):
        np.fill_diagonal(block[:, start:], 1)  # equal strings are alike, blank ones too
        total += np.einsum("i,ij,j", counts[start : start + len(block)], block, counts)
        start += len(block)
    return (total - len(texts)) / (len(texts) * (len(texts) - 1))
