"""Several texts and the passage that they are read against, as one input of our reader.

The passage attends only to itself, and each text attends to the passage and to itself. So the
passage is encoded once, and a text's score does not depend on the texts beside it.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prudent.text.markdown import Span

if TYPE_CHECKING:
    from prudent.models.onnx.tokenizer import Tokenizer

MOST_PASSAGE_TOKENS, MOST_TEXT_TOKENS = 448, 160
FIRST_TUNED_LAYER = 4
"""The layer at which the marks enter. Those below it stay as they are."""
FEATURES = 16
"""The room for a text's exact features, which join the network's own in its last layer."""

_PROMPT_CHARACTERS = 300
_OPENING = 320  # characters

Integers = NDArray[np.int64]


class Mark(IntEnum):
    """What the text layer tells the reader about a token. The first five name the question.

    It learns all five, but is asked only about support and refusals. On the others, smaller
    models and rules measured as well or better.
    """

    SUPPORT, SAME_ANSWER, REFUSAL, FACT, AMBIGUITY = range(5)
    NONE = 5
    KNOWN_WORD = 6
    NEW_WORD = 7
    NEW_NAME = 8
    STATED_FIGURE = 9
    USERS_FIGURE = 10
    DERIVED_FIGURE = 11
    NEW_FIGURE = 12


class Text(NamedTuple):
    """A claim, an answer or a reply, with marks on its characters and any exact features."""

    text: str
    marks: Sequence[tuple[Span, Mark]] = ()
    features: Sequence[float] = ()


class Reading(NamedTuple):
    """One question about each of several texts, which share a passage."""

    question: Mark
    passage: str
    texts: Sequence[Text]


class Packed(NamedTuple):
    """A reading as tokens.

    Attributes:
        places: Each token's position, as if its text alone followed the passage.
        owners: The number of the text that each token belongs to, or -1 for the passage.
        spans: The characters of each token in its own text.
        features: The exact features of the texts: [texts, FEATURES].
    """

    ids: Integers
    marks: Integers
    places: Integers
    owners: Integers
    spans: Integers
    features: NDArray[np.float32]

    @property
    def mask(self) -> NDArray[np.float32]:
        """What is added to the attention scores, to hide the other texts: [tokens, tokens]."""
        is_visible = (self.owners[:, None] == self.owners) | (self.owners < 0)
        return np.where(is_visible, np.float32(0), np.float32(-1e4))


def pack(reading: Reading, tokenizer: "Tokenizer") -> Packed:
    [passage] = tokenizer.encodings([reading.passage], MOST_PASSAGE_TOKENS)
    encodings = tokenizer.encodings([own.text for own in reading.texts], MOST_TEXT_TOKENS)
    start = len(passage)
    places, marks = [np.arange(start)], [np.full(start, Mark.NONE)]
    features = np.zeros((len(encodings), FEATURES), np.float32)
    for row, text, encoding in zip(features, reading.texts, encodings, strict=True):
        # A text's first token gives its verdict, and stands before the passage as in a plain pair.
        places.append(np.array([0, *range(start, start + len(encoding) - 1)]))
        own, ends = np.full(len(encoding), Mark.NONE), np.array(encoding.offsets)[:, 1]
        for (first, last), mark in text.marks:
            own[(first < ends) & (ends <= last)] = mark
        own[0] = reading.question
        marks.append(own)
        row[: len(text.features)] = text.features
    every = [passage, *encodings]
    return Packed(
        np.concatenate([encoding.ids for encoding in every]),
        np.concatenate(marks),
        np.concatenate(places),
        np.repeat(np.arange(-1, len(encodings)), [*map(len, every)]),
        np.concatenate([encoding.offsets for encoding in every]),
        features,
    )


def refusal_reading(prompt: str, replies: Sequence[str]) -> Reading:
    """Ask whether each reply declines. Its opening tells."""
    texts = [Text(" ".join(reply[: 2 * _OPENING].split())[:_OPENING]) for reply in replies]
    return Reading(Mark.REFUSAL, prompt[-_PROMPT_CHARACTERS:], texts)
