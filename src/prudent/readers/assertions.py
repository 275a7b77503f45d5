"""Whether a reply asserts something, so that a hedge phrase can go on it.

Each kind of reply that asserts nothing has a logistic regression over the words and the shape of
the request and the reply. One more tells an agent's report of an action from a written text.
`benchmarks.fit.assertions` fits the weights, and must run again when a feature changes.
"""

import json
import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache, partial
from importlib.resources import files
from itertools import groupby, islice, pairwise, repeat

from prudent.text.normalise import UNSPACED_LETTERS

SMALL_TALK, REFUSAL, WRITTEN_TEXT, LABEL = "small talk", "refusal", "written text", "label"
REPORT = "report of an action"

# Each Korean syllable counts as a word, which parts a stem from its endings.
_SYLLABLES = f"{UNSPACED_LETTERS}\uac00-\ud7a3"
_LETTER = rf"[^\W_{_SYLLABLES}]|[\u0900-\u0963]"  # `\w` leaves out the vowel signs of Hindi.
_TOKEN = re.compile(rf"[{_SYLLABLES}]|(?:{_LETTER})+|[^\s*]|\n")
_SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？\n])")
_LIST_MARKS = frozenset(",/|;、،\n()[]\"'-")
# A hedge on a greeting or a letter does more harm than a missing one on a fact.
_LOG_ODDS_TO_SPARE = -0.5
_LOG_ODDS_BEYOND_DOUBT = 3.0
_MOST_LABELS_READ = 3
_CHARACTERS_AT_EACH_END = 400
_MOST_TOKENS_IN_LABEL = 10

Tokens = tuple[str, ...]
Features = list[tuple[set[str], float]]
"""Groups of features, each with the value that all of its features take."""


def is_assertion(
    reply: str, question: str = "", system: str = "", samples: Iterable[str] = ()
) -> bool:
    """Return False for small talk, a refusal, a text written on request, or a label.

    `question` is the user's last turn, `system` is the system prompt, and `samples` are other
    replies to the same request.
    """
    odds = partial(_log_odds, reply=reply, question=question, system=system)
    if odds(SMALL_TALK) > _LOG_ODDS_TO_SPARE or odds(REFUSAL) > 0:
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


def is_refusal(reply: str, *, beyond_doubt: bool = False) -> bool:
    """Return whether the reply is a refusal. `beyond_doubt` asks for much stronger evidence."""
    return _log_odds(REFUSAL, reply) > (_LOG_ODDS_BEYOND_DOUBT if beyond_doubt else 0)


def _log_odds(kind: str, reply: str, question: str = "", system: str = "") -> float:
    """Return the score of the part of the reply that is least like this kind."""
    weights, asked, told = _weights()[kind], tokens_of(question), tokens_of(system)
    parts = parts_to_read(kind, reply)
    scores = (_score(weights, FEATURES[kind](tokens_of(part), asked, told)) for part in parts)
    return min(scores, default=-math.inf)


def _score(weights: dict[str, float], features: Features) -> float:
    return sum(value * sum(map(weights.get, names, repeat(0))) for names, value in features)


def parts_to_read(kind: str, reply: str) -> list[str]:
    """Return the parts of a reply that must all be of a kind, or none if it cannot be.

    Small talk is read by sentence, so that one fact among courtesies keeps its hedge.
    """
    if kind == SMALL_TALK and len(reply) > _CHARACTERS_AT_EACH_END:
        return []
    if kind == SMALL_TALK:
        return [sentence for sentence in _SENTENCE_END.split(reply) if sentence.strip()]
    return [] if kind == LABEL and len(tokens_of(reply)) > _MOST_TOKENS_IN_LABEL else [reply]


def _small_talk_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        _shape(said, asked),
        ({f"question size {_size(asked)}", f"{_mark(said)} after {_mark(asked)}"}, 0.3),
        _scaled(_terms("reply", said[:40])),
        _scaled(_terms("question", asked[-12:]), 0.7),
    ]


def _refusal_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        ({"bias", f"reply size {_size(said)}"}, 0.5),
        _scaled(_terms("reply", said[:48]), 1.3),
        _scaled(_terms("opening", said[:10]), 0.7),
    ]


def _written_text_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        _shape(said, asked),
        (_layout(said), 0.5),
        _scaled(_terms("reply", said[:16] + said[16:][-8:]), 0.9),
        *_request(asked, told),
    ]


def _report_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    verb = _terms("request", asked[:4]), 0.1
    return [(_layout(said), 0.5), verb, *_refusal_features(said, asked, told)]


def _label_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    listed = {
        f"in question {_listing(said, asked)} {_mark(asked)}",
        f"in system {_listing(said, told)}",
    }
    return [
        _shape(said, asked),
        (listed, 0.5),
        _scaled(_terms("reply", said), 0.7),
        *_request(asked, told),
        # An instruction reads the same in the system prompt and in the user's turn.
        (_terms("either", asked[:16]) | _terms("either", told[:24]), 0.1),
    ]


FEATURES = {
    SMALL_TALK: _small_talk_features,
    REFUSAL: _refusal_features,
    WRITTEN_TEXT: _written_text_features,
    LABEL: _label_features,
    REPORT: _report_features,
}


def _shape(said: Tokens, asked: Tokens) -> tuple[set[str], float]:
    return {
        "bias",
        f"reply size {_size(said)}",
        f"reply has digits {any(map(str.isdigit, said))}",
        f"reply lines {min(said.count(chr(10)), 2)}",
        f"reply ends in {_mark(said)}",
        f"question ends in {_mark(asked)}",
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
        f"letter {greets} {is_signed and _mark(said) not in ('.', '。')} {signs_off}",
    }


def _size(tokens: Tokens) -> int:
    return min(len(tokens).bit_length(), 6)


def _request(asked: Tokens, told: Tokens) -> Features:
    """An instruction stands at either end of a request, around the text that it is about."""
    return [
        (_terms("request", asked[:24] + asked[24:][-16:]), 0.15),
        (_terms("opening", asked[:6]), 0.15),
        _scaled(_terms("system", told[:40] + told[40:][-24:]), 1.5),
    ]


def _scaled(names: set[str], weight: float = 1) -> tuple[set[str], float]:
    return names, weight / math.sqrt(len(names) + 4)


def _terms(group: str, tokens: Tokens) -> set[str]:
    """Return the words and pairs of words, and the letters that begin and end each word."""
    stems = ["0" if token.isdigit() else token[:7] for token in tokens]
    terms = {*stems, *map(" ".join, pairwise(["^", *stems]))}
    for token in tokens:
        if len(token) > 3:
            terms.update((f"{token[:4]}~", f"~{token[-3:]}"))
    return {f"{group} {term}" for term in terms}


def _listing(said: Tokens, request: Tokens) -> str:
    """Describe how a short reply stands in the request, by the marks of a list around it."""
    words = [place for place, token in enumerate(said) if token[0].isalnum()] or [0]
    core, most = said[words[0] : words[-1] + 1], -1
    for start in range(len(request)):
        if request[start : (end := start + len(core))] == core:
            beside = request[max(start - 1, 0) : start] + request[end : end + 1]
            is_near_list = not _LIST_MARKS.isdisjoint(request[max(start - 5, 0) : end + 5])
            most = max(most, is_near_list + sum(mark in _LIST_MARKS for mark in beside))
    return f"{most} {''.join(core).isdigit()}"


def _mark(tokens: Tokens) -> str:
    """Return the punctuation that the text ends in, if any."""
    return tokens[-1] if tokens and not tokens[-1][0].isalnum() else ""


@lru_cache(maxsize=32)
def tokens_of(text: str) -> Tokens:
    """Return the folded words and marks at both ends of the text, without Arabic vowel signs."""
    if len(text) > 2 * _CHARACTERS_AT_EACH_END:
        text = f"{text[:_CHARACTERS_AT_EACH_END]} {text[-_CHARACTERS_AT_EACH_END:]}"
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return tuple(_TOKEN.findall(re.sub("[\u064b-\u0652]", "", folded).strip()))


@cache
def _weights() -> dict[str, dict[str, float]]:
    return dict(json.loads((files(__package__) / "assertions.json").read_bytes()))
