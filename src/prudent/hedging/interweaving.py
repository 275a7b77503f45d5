"""Having a language model work a phrase into an answer, and checking what it wrote."""

from collections.abc import Sequence
from typing import NamedTuple

from prudent.compare.judges.lm import LmJudge
from prudent.compare.judges.prompts import rewriting
from prudent.core.text import word_count, words_of
from prudent.hedging.decisiveness import new_words, read_hedge, read_inline
from prudent.hedging.phrasebooks import Phrasebook
from prudent.hedging.scales import Phrase, Scale
from prudent.text.negation import negations_in

_MOST_WORDS = 60


class Rewrite(NamedTuple):
    question: str
    answer: str
    phrase: Phrase
    book: Phrasebook | None = None


def interwoven(wanted: Sequence[Rewrite], scale: Scale, writer: LmJudge) -> list[str | None]:
    """None where the answer or the phrase did not survive."""
    asked = [one for one in dict.fromkeys(wanted) if word_count(one.answer) <= _MOST_WORDS]
    longest = max((word_count(one.answer) for one in asked), default=0)
    prompts = [rewriting(one.answer, one.phrase.phrase) for one in asked]
    found = {}
    for one, reply in zip(asked, writer.replies(prompts, 32 + 2 * longest, "\n"), strict=True):
        text = reply.text.strip()
        text = text[1:-1] if text[:1] == text[-1:] == '"' else text
        if not reply.is_cut_off and survives(one, text, scale):
            found[one] = text
    return [found.get(one) for one in wanted]


def survives(wanted: Rewrite, text: str, scale: Scale) -> bool:
    """The phrase reads back, the answer's words stand in order, and no word of substance is new."""
    reading = read_inline(text, wanted.book) if wanted.book else read_hedge(text, scale)
    if (reading.phrase or "").casefold() != wanted.phrase.phrase.casefold():
        return False
    if wanted.book:  # where we know no carriers or denials, no other word may change
        return words_of(reading.assertion) == words_of(wanted.answer)
    rest = iter(words_of(f"_ {reading.assertion}"))
    in_order = all(word in rest for word in words_of(wanted.answer))
    added = new_words(reading.assertion, f"{wanted.question} {wanted.answer}")
    denials = len(negations_in(reading.assertion, "en")) - len(negations_in(wanted.answer, "en"))
    return in_order and not added and not denials
