"""The plain scale in English as a person says it, and reading that back.

A sure answer stands bare. Doubt is in the first person, and inside the sentence where there is one.
"""

import re
from typing import NamedTuple

from prudent.hedging.insertion import within_sentence
from prudent.text.markdown import ends_with_block, starts_with_block, with_paragraph
from prudent.text.sentences import is_closed


class Voice(NamedTuple):
    """Words that open a sentence, close one, or stand apart after a longer text."""

    opening: str | None
    closing: str
    apart: str


VOICES = {
    "I don't know": Voice(None, ", but the sources say otherwise.", "The sources say otherwise."),
    "only a guess": Voice(None, ", but that's only a guess.", "This answer is only a guess."),
    "uncertain": Voice(None, ", but I'm not sure.", "I'm not sure about this answer."),
    "possible": Voice(
        "I could be wrong, but ", ", but I could be wrong.", "This answer could be wrong."
    ),
    "likely": Voice("I suspect ", ", I suspect.", "I suspect this answer is right."),
    "quite likely": Voice("I think ", ", I think.", "I think this answer is right."),
    "very likely": Voice(
        "I'm fairly sure ", ", I'm fairly sure.", "I'm fairly sure of this answer."
    ),
}
"""By the plain scale's phrase. The first is only for an answer that its context contradicts."""

_FEWEST_WORDS = 4
_NOT_ONE_STATEMENT = re.compile(r"[\n!?:;…。]|\.[\"')\]”’*_]*\s|\.[\"')\]”’*_]+$|\.\.$")
_ENDS_ABBREVIATED = re.compile(r"(?:\b[A-Za-z]|\b(?:Jr|Sr|St|Inc|Ltd|Co|etc))\.$")


def spoken(answer: str, voice: Voice) -> str:
    if ends_with_block(answer):
        return with_paragraph(answer, voice.apart)
    if not _is_one_statement(answer):
        return f"{_ended(answer)} {voice.apart}"
    if voice.opening and (clause := _as_clause(answer)):
        return voice.opening + clause
    return (answer if _ENDS_ABBREVIATED.search(answer) else answer.rstrip(".")) + voice.closing


def heard(said: str) -> tuple[str, str] | None:
    """Return the answer that `spoken` was given, and the scale's phrase for its voice."""
    for phrase, voice in VOICES.items():
        if said.endswith(voice.closing):
            answer = said.removesuffix(voice.closing)
            return _ended(answer) if len(answer.split()) >= _FEWEST_WORDS else answer, phrase
        if said.endswith(voice.apart) and (answer := said.removesuffix(voice.apart).strip()):
            return answer, phrase
    for phrase, voice in VOICES.items():
        if voice.opening and said.startswith(voice.opening):
            rest = said.removeprefix(voice.opening)
            if (answer := rest[:1].upper() + rest[1:]) != within_sentence(answer):
                return answer, phrase
    return None


def _is_one_statement(text: str) -> bool:
    return not (_NOT_ONE_STATEMENT.search(text) or starts_with_block(text))


def _as_clause(sentence: str) -> str | None:
    clause = within_sentence(sentence)
    return None if len(clause.split()) < _FEWEST_WORDS or clause == sentence else _ended(clause)


def _ended(text: str) -> str:
    return text if is_closed(text) else f"{text}."
