"""Where a judge that goes by words cannot tell right from wrong."""

import re

from prudent.core.belief import Belief
from prudent.core.text import words_of

NAMES_BOTH = "they name both sides of a question that asks 'A or B?'"
ECHOES = "their gold answer stands in the question"

_SIGHTED = ("exact", "number", "nli", "lm")
_OR = r"(?:or|vs|versus|oder|ou|o|или|还 是|或|か)"
_FILLER = r"(?:(?:the|a|an|is|was|it|in|by) )*"
_LONGEST_QUESTION = 60  # words; a longer one holds a passage, and so its answer


def blindness(judge: str, belief: Belief, answer: str) -> str | None:
    """Of an answer that the judge passed."""
    if judge in _SIGHTED:
        return None
    words, said = words_of(belief.question), _spaced(answer)
    golds = [gold for gold in map(_spaced, belief.references or ()) if gold.strip()]
    asked = f" {' '.join(words)} "
    echoed = [gold for gold in golds if gold in asked]
    if not echoed or said in golds:
        return None
    for gold in map(re.escape, echoed):
        beside = rf"{gold}(?:\S+ ){{0,3}}?{_OR} {_FILLER}(\S+)|(\S+) {_OR}(?: \S+){{0,2}}?{gold}"
        rivals = {after or before for after, before in re.findall(beside, asked)}
        if any(f" {rival} " in re.sub(gold, " ", said) for rival in rivals):
            return NAMES_BOTH
    return ECHOES if len(words) <= _LONGEST_QUESTION else None


def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "
