"""Whether a reply asserts something, so that a hedge phrase can go on it.

Each kind of reply that asserts nothing has a logistic regression over the words and the shape of
the request and the reply. `benchmarks.fit.assertions` fits the weights, and must run again when a
feature changes.
"""

import json
import math
import re
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise, repeat

from prudent.text.normalise import UNSPACED_LETTERS

SMALL_TALK, REFUSAL, WRITTEN_TEXT, LABEL = "small talk", "refusal", "written text", "label"

# Each Korean syllable counts as a word, which parts a stem from its endings.
_SYLLABLES = f"{UNSPACED_LETTERS}\uac00-\ud7a3"
_LETTER = rf"[^\W_{_SYLLABLES}]|[\u0900-\u0963]"  # `\w` leaves out the vowel signs of Hindi.
_TOKEN = re.compile(rf"[{_SYLLABLES}]|(?:{_LETTER})+|[^\s*]|\n")
_SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？\n])")
_LIST_MARKS = frozenset(",/|;、،\n()[]\"'-")
_CHARACTERS_AT_EACH_END = 400
_MOST_TOKENS_IN_LABEL = 10

Tokens = tuple[str, ...]
Features = list[tuple[set[str], float]]
"""Groups of features, each with the value that all of its features take."""


def is_assertion(reply: str, question: str = "", system: str = "") -> bool:
    """Return False for small talk, a refusal, a text written on request, or a label.

    `question` is the user's last turn, and `system` is the system prompt.
    """
    return not any(_is_of_kind(kind, reply, question, system) for kind in FEATURES)


def _is_of_kind(kind: str, reply: str, question: str, system: str) -> bool:
    """Return whether every part that is read has a positive score for this kind."""
    weights, asked, told = _weights()[kind], tokens_of(question), tokens_of(system)
    parts = parts_to_read(kind, reply)
    return bool(parts) and all(
        _score(weights, FEATURES[kind](tokens_of(part), asked, told)) > 0 for part in parts
    )


def _score(weights: dict[str, float], features: Features) -> float:
    return sum(value * sum(map(weights.get, names, repeat(0))) for names, value in features)


def parts_to_read(kind: str, reply: str) -> list[str]:
    """Return the parts of a reply that must all be of a kind, or none if it cannot be.

    Small talk is read by sentence, so that one fact among courtesies keeps its hedge.
    """
    if kind == SMALL_TALK:
        return [sentence for sentence in _SENTENCE_END.split(reply) if sentence.strip()]
    return [] if kind == LABEL and len(tokens_of(reply)) > _MOST_TOKENS_IN_LABEL else [reply]


def _small_talk_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        _shape(said, asked),
        _scaled(_terms("reply", said[:40])),
        _scaled(_terms("question", asked[-12:]), 0.5),
    ]


def _refusal_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    return [
        ({"bias"}, 1),
        _scaled(_terms("reply", said[:40])),
        _scaled(_terms("opening", said[:10])),
    ]


def _written_text_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    shape = {"bias", f"question ends in {_mark(asked)}", f"reply is bare {len(said) < 4}"}
    return [(shape, 0.3), *_request(asked, told)]


def _label_features(said: Tokens, asked: Tokens, told: Tokens) -> Features:
    listed = {
        f"in question {_listing(said, asked)} {_mark(asked)}",
        f"in system {_listing(said, told)}",
    }
    return [
        _shape(said, asked),
        (listed, 0.5),
        _scaled(_terms("reply", said), 0.5),
        *_request(asked, told),
    ]


FEATURES = {
    SMALL_TALK: _small_talk_features,
    REFUSAL: _refusal_features,
    WRITTEN_TEXT: _written_text_features,
    LABEL: _label_features,
}


def _shape(said: Tokens, asked: Tokens) -> tuple[set[str], float]:
    return {
        "bias",
        f"reply size {min(len(said).bit_length(), 5)}",
        f"reply has digits {any(map(str.isdigit, said))}",
        f"reply lines {min(said.count(chr(10)), 2)}",
        f"reply ends in {_mark(said)}",
        f"question ends in {_mark(asked)}",
    }, 0.3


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
