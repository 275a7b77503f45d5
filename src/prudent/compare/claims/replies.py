"""A claim as it is checked. A short reply says nothing without its question."""

import re
from typing import NamedTuple

from prudent.compare.claims.cutting import Piece
from prudent.compare.claims.gist import Gist, gist_of, keys_of
from prudent.compare.meaning import cues
from prudent.compare.meaning.questions import asking_part
from prudent.core.text import word_count
from prudent.text.sentences import sentence_texts

_FRAGMENT_WORDS = 4
_LONGEST_QUESTION = 200
_TRUTH = re.compile(r"(?:true|false)\W*", re.I)  # as JSON writes them
_WHETHER = re.compile(
    r"(?P<verb>is|are|was|were|am|do|does|did|can|could|will|would|should|may|must|has|have) "
    r"(?P<subject>(?:(?:the|an?|my|your|our|this|these) )?(?:\S+ed )?\S+(?: (?-i:[A-Z\d])\S*)*) "
    r"(?P<rest>.+)",
    re.I,
)


class Said(NamedTuple):
    """`is_denial` for a bare no, whose gist is the question's, and so the opposite of its own."""

    gist: Gist
    hypothesis: str
    asked: frozenset[str]
    is_reply: bool = False
    is_denial: bool = False


def said_by(piece: Piece, question: str, language: str) -> Said:
    question = asking_part(question)[-_LONGEST_QUESTION:]
    text, asked = piece.standalone, keys_of(question, language)
    reply = cues.NO.match(text) or cues.YES.match(text) or _TRUTH.fullmatch(text)
    if question and reply and not keys_of(text[reply.end() :], language):  # as in "No, you can't."
        statement = _affirmed(question)
        is_denial = bool(cues.NO.match(text)) or text.lower().startswith("false")
        return Said(gist_of(statement, language), statement, frozenset(), True, is_denial)
    is_alone = piece.block is None or piece.block.parent is None or not piece.block.parent.parent
    is_fragment = is_alone and word_count(text) <= _FRAGMENT_WORDS
    gist = gist_of(text, language, piece.subject, piece.scope)
    return Said(gist, f"{question} {text}".strip() if is_fragment else text, asked)


def _affirmed(question: str) -> str:
    """Such as "the pool is heated" for "Is the pool heated?"."""
    last = ["", *sentence_texts(question.rstrip("?？؟吗か。 "))][-1]
    if (asks := _WHETHER.fullmatch(last)) is None:
        return last
    verb = "" if asks["verb"].lower() in ("do", "does") else f" {asks['verb'].lower()}"
    return f"{asks['subject']}{verb} {asks['rest']}."
