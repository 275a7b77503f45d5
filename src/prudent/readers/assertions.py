"""Whether a reply asserts something, so that a hedge phrase can go on it.

Small talk, labels and written texts each have a logistic regression over the words and the shape of
the request and the reply. One more tells an agent's report of an action from a written text.
`benchmarks.fit.assertions` fits the weights, and must run again when a feature changes.
"""

import math
import re
from collections.abc import Iterable
from functools import partial
from itertools import groupby, islice

from prudent.readers.ngrams import (
    CHARACTERS_AT_EACH_END,
    Features,
    Tokens,
    last_mark,
    listing,
    scaled,
    score,
    size_of,
    terms,
    tokens_of,
    weights_of,
)
from prudent.readers.wording import is_refusal

SMALL_TALK, WRITTEN_TEXT, LABEL = "small talk", "written text", "label"
REPORT = "report of an action"

_SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？\n])")
# A hedge on a greeting or a letter does more harm than a missing one on a fact.
_LOG_ODDS_TO_SPARE = -0.5
_MOST_LABELS_READ = 3
_MOST_TOKENS_IN_LABEL = 10


def is_assertion(
    reply: str, question: str = "", system: str = "", samples: Iterable[str] = ()
) -> bool:
    """Return False for small talk, a refusal, a text written on request, or a label.

    `question` is the user's last turn, `system` is the system prompt, and `samples` are other
    replies to the same request.
    """
    odds = partial(_log_odds, reply=reply, question=question, system=system)
    if odds(SMALL_TALK) > _LOG_ODDS_TO_SPARE or is_refusal(reply):
        return False
    if is_label(reply, question, system, samples):
        return False
    # An agent that is asked to write a message may send it, and then only reports that it did.
    return odds(WRITTEN_TEXT) <= _LOG_ODDS_TO_SPARE or odds(REPORT) > 0


def is_label(reply: str, question: str, system: str, samples: Iterable[str] = ()) -> bool:
    """Return whether the reply is a label. A few short samples help to tell what was asked for."""
    if not parts_to_read(LABEL, reply):
        return False
    distinct = islice(dict.fromkeys([reply, *samples]), _MOST_LABELS_READ)
    short = [text for text in distinct if text == reply or (text and parts_to_read(LABEL, text))]
    total = sum(_log_odds(LABEL, text, question, system) for text in short)
    return total / len(short) > _LOG_ODDS_TO_SPARE


def _log_odds(kind: str, reply: str, question: str = "", system: str = "") -> float:
    """Return the score of the part of the reply that is least like this kind."""
    weights, asked, told = weights_of("assertions")[kind], tokens_of(question), tokens_of(system)
    parts = parts_to_read(kind, reply)
    scores = (score(weights, FEATURES[kind](tokens_of(part), asked, told)) for part in parts)
    return min(scores, default=-math.inf)


def parts_to_read(kind: str, reply: str) -> list[str]:
    """Return the parts of a reply that must all be of a kind, or none if it cannot be.

    Small talk is read by sentence, so that one fact among courtesies keeps its hedge.
    """
    if kind == SMALL_TALK and len(reply) > CHARACTERS_AT_EACH_END:
        return []
    if kind == SMALL_TALK:
        return [sentence for sentence in _SENTENCE_END.split(reply) if sentence.strip()]
    return [] if kind == LABEL and len(tokens_of(reply)) > _MOST_TOKENS_IN_LABEL else [reply]


def _small_talk_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        _shape(said, asked),
        ({f"question size {size_of(asked)}", f"{last_mark(said)} after {last_mark(asked)}"}, 0.3),
        scaled(terms("reply", said[:40])),
        scaled(terms("question", asked[-12:]), 0.7),
    ]


def _written_text_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        _shape(said, asked),
        (_layout(said), 0.5),
        scaled(terms("reply", said[:16] + said[16:][-8:]), 0.9),
        *_request(asked, told),
    ]


def _report_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        (_layout(said) | {"bias", f"reply size {size_of(said)}"}, 0.5),
        (terms("request", asked[:4]), 0.1),
        scaled(terms("reply", said[:48]), 1.3),
        scaled(terms("opening", said[:10]), 0.7),
    ]


def _label_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    listed = {
        f"in question {listing(said, asked)} {last_mark(asked)}",
        f"in system {listing(said, told)}",
    }
    return [
        _shape(said, asked),
        (listed, 0.5),
        scaled(terms("reply", said), 0.7),
        *_request(asked, told),
        # An instruction reads the same in the system prompt and in the user's turn.
        (terms("either", asked[:16]) | terms("either", told[:24]), 0.1),
    ]


FEATURES = {
    SMALL_TALK: _small_talk_features,
    WRITTEN_TEXT: _written_text_features,
    LABEL: _label_features,
    REPORT: _report_features,
}


def _shape(said: Tokens, asked: Tokens) -> tuple[set[str], float]:
    return {
        "bias",
        f"reply size {size_of(said)}",
        f"reply has digits {any(map(str.isdigit, said))}",
        f"reply lines {min(said.count(chr(10)), 2)}",
        f"reply ends in {last_mark(said)}",
        f"question ends in {last_mark(asked)}",
    }, 0.3


def _layout(said: Tokens) -> set[str]:
    """Describe the lines of a letter: a salutation near the top, and a sign-off above a name."""
    lines = [tuple(line) for is_break, line in groupby(said, "\n".__eq__) if not is_break]
    greets = any(len(line) < 8 and line[-1] == "," for line in lines[:-1][:3])
    is_signed = len(lines) > 2 and len(lines[-1]) < 6 and lines[-1][0] not in "-•0123456789"
    signs_off = any(len(line) < 6 and line[-1] == "," for line in lines[1:-1][-3:])
    return {
        f"greets {greets}",
        f"signs off {signs_off}",
        f"letter {greets} {is_signed and last_mark(said) not in ('.', '。')} {signs_off}",
    }


def _request(asked: Tokens, told: Tokens) -> Features:
    """An instruction stands at either end of a request, around the text that it is about."""
    return [
        (terms("request", asked[:24] + asked[24:][-16:]), 0.15),
        (terms("opening", asked[:6]), 0.15),
        scaled(terms("system", told[:40] + told[40:][-24:]), 1.5),
    ]
