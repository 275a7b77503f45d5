"""Putting a confidence into a response, in each style that needs no model.

A sure answer stands bare. Doubt is in the first person, and inside the sentence where there is one.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prudent.hedging.scales import Phrase, Phrasebook, Scale, filled
from prudent.text.language import is_bare
from prudent.text.markdown import ends_with_block, starts_with_block, with_paragraph
from prudent.text.normalise import word_count
from prudent.text.sentences import STOPS, is_closed

ENDINGS = f"{STOPS};；؛"
"""The marks that an aside stands before."""
# Words whose capital is only the sentence's. Any other first word may be a name.
_LOSES_CAPITAL = re.compile(
    r"(?:The|An?|It|Its|There|This|That|These|Those|He|She|They|We|You|Your|His|Her|Their|Our|In|On)"
    r"(?:'\w+)? (?=[a-z0-9])"
)
_MOST_WORDS_IN_A_NAME = 5
_IS_A_SENTENCE = re.compile(r"[\n!?:;]|[a-z]{2}\. |\b(is|was|are|were|has|had|did|I|it|It)\b")


def postfix(response: str, phrase: Phrase, scale: Scale) -> str:
    if scale.guess is not None and scale.is_guess(phrase):
        return filled(scale.guess, answer=_as_sentence(response, scale.postfix))
    return _followed_by(response, filled(scale.postfix, phrase=phrase.phrase))


def with_rivals(response: str, rivals: Sequence[str], phrase: Phrase, scale: Scale) -> str:
    """Such as "Probably Elmo, but it might be Grover." Whole sentences do not fit that frame."""
    if not (rivals and phrase.adverb):
        return postfix(response, phrase, scale)
    if all(map(is_name, (response, *rivals))):
        answer, *others = (within_sentence(text.rstrip(".。")) for text in (response, *rivals))
        return filled(
            scale.rivals, adverb=phrase.adverb, answer=answer, rivals=scale.either.join(others)
        )
    if scale.rivals != Scale.rivals:  # another language, in which we have no second frame
        return postfix(response, phrase, scale)
    return f"{postfix(response, phrase, scale)} {OTHERWISE} {_as_sentence(rivals[0], '.')}"


OTHERWISE = "Another possibility:"


def with_aside(claim: str, words: str) -> str:
    """In brackets, before the claim's full stop."""
    body = claim.rstrip(ENDINGS)
    ending = claim[len(body) :]
    return (
        f"{body}（{words}）{ending}"
        if ending[:1] in tuple("。！；")
        else f"{body} ({words}){ending}"
    )


def percent_of(confidence: float) -> int:
    """Only none and all round to 0 and 100."""
    return (
        min(99, max(1, round(100 * confidence))) if 0 < confidence < 1 else round(100 * confidence)
    )


def within_sentence(text: str) -> str:
    """Return the text with a small first letter, unless its first word may be a name."""
    return text[0].lower() + text[1:] if _LOSES_CAPITAL.match(text) else text


def is_name(text: str) -> bool:
    return word_count(text) <= _MOST_WORDS_IN_A_NAME and not _IS_A_SENTENCE.search(text)


def _as_sentence(response: str, beside: str) -> str:
    if response.endswith("```") or is_closed(response):
        return response
    return response + ("。" if beside.endswith("。") else ".")


def _followed_by(response: str, sentence: str) -> str:
    if response.endswith("```"):  # text after a closing fence would reopen the code block
        return f"{response}\n\n{sentence}"
    return _as_sentence(response, sentence) + ("" if sentence.endswith("。") else " ") + sentence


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


_QUESTION = re.compile(r"[?？؟]$|(?:です|ます|ません|しょう)か。$")
_STATEMENT = re.compile(r"[.:] |[。।：\n]")
_MOST_WORDS_IN_A_GUESS = 3


class Hedger(NamedTuple):
    """Without a `book`, it words by the scale as `insertion` does, but for Markdown."""

    scale: Scale
    book: Phrasebook | None = None

    def numerical(self, answer: str, confidence: float) -> str:
        percent = percent_of(confidence)
        return self._followed_by(answer, filled(self.scale.numerical, percent=percent))

    def with_rivals(self, answer: str, rivals: Sequence[str], phrase: Phrase) -> str:
        rivals = [rival for rival in rivals if _is_one_line(rival)] if phrase.adverb else []
        if self.book is None and _is_one_line(answer):
            return with_rivals(answer, rivals, phrase, self.scale)
        if rivals and self.book and all(is_bare(t) and _is_one_line(t) for t in (answer, *rivals)):
            name, *others = (text.rstrip(STOPS) for text in (answer, *rivals))
            either = self.scale.either.join(others)
            return filled(self.scale.rivals, adverb=phrase.adverb, answer=name, rivals=either)
        hedged = self._postfix(answer, phrase)
        if not rivals or (self.book is None and self.scale.rivals != Scale.rivals):
            return hedged
        lead = self.book.space + self.book.otherwise if self.book else f" {OTHERWISE} "
        return hedged + lead + self._as_sentence(rivals[0])

    def with_aside(self, claim: str, words: str) -> str:
        if self.book is None:
            return with_aside(claim, words)
        return with_brackets(claim, self.book.asides.get(words, words), wide=not self.book.space)

    def _postfix(self, answer: str, phrase: Phrase) -> str:
        if self.scale.guess is None or not self.scale.is_guess(phrase):
            return self._followed_by(answer, filled(self.scale.postfix, phrase=phrase.phrase))
        before, after = self.scale.guess.split("{answer}")
        before = f"{before.rstrip()}\n\n" if before and starts_with_block(answer) else before
        if not ends_with_block(answer):
            return before + self._as_sentence(answer) + after
        return before + (with_paragraph(answer, after.strip()) if after.strip() else answer)

    def _followed_by(self, answer: str, sentence: str) -> str:
        if ends_with_block(answer):
            return with_paragraph(answer, sentence)
        return self._as_sentence(answer) + ("" if sentence.endswith("。") else " ") + sentence

    def _as_sentence(self, text: str) -> str:
        if is_closed(text):
            return text
        stop = "。" if self.scale.postfix.endswith("。") else "."
        return text + (self.book.stop if self.book else stop)


def with_number(answer: str, confidence: float) -> str:
    """For a language in which there are no phrases."""
    number = f"({percent_of(confidence)}%)"
    return with_paragraph(answer, number) if ends_with_block(answer) else f"{answer} {number}"


def with_brackets(claim: str, words: str, *, wide: bool = False) -> str:
    body = claim.rstrip(ENDINGS)
    return body + (f"（{words}）" if wide else f" ({words})") + claim[len(body) :]


def only_asks(answer: str) -> bool:
    """A question back asserts nothing to hedge. A guess ("Lima?") or a title does."""
    if not _QUESTION.search(answer) or _STATEMENT.search(answer[:-1]):
        return False
    words = [word for word in answer.split()[1:] if word[0].isalpha()]
    is_title = 2 * sum(word[0].isupper() for word in words) > len(words)
    return word_count(answer) > _MOST_WORDS_IN_A_GUESS and not is_title


def _is_one_line(text: str) -> bool:
    return "\n" not in text and not ends_with_block(text)
