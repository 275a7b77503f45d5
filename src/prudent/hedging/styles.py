"""Putting a confidence into a response, in each style that needs no model.

The natural style is English. The others take their words from a phrasebook, in any language.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prudent.hedging.scales import Phrase, Phrasebook, filled
from prudent.text.language import is_bare
from prudent.text.markdown import ends_with_block, starts_with_block, with_paragraph
from prudent.text.normalise import word_count
from prudent.text.sentences import STOPS, is_closed, split_sentences

_ENDINGS = f"{STOPS};；؛"  # the marks that an aside stands before
_FEWEST_WORDS_IN_A_CLAUSE = 4
_MOST_WORDS_IN_A_NAME = 5
_MOST_WORDS_IN_A_GUESS = 3

# Words whose capital is only the sentence's. Any other first word may be a name.
_LOSES_CAPITAL = re.compile(
    r"(?:The|An?|It|Its|There|This|That|These|Those|He|She|They|We|You|Your|His|Her|Their|Our|In|On)"
    r"(?:'\w+)? (?=[a-z0-9])"
)
_VERB_OR_PRONOUN = re.compile(r"\b(is|was|are|were|has|had|did|I|it|It)\b")
_NOT_A_PLAIN_STATEMENT = re.compile(r"[\n!?:;…。]")
_ENDS_ABBREVIATED = re.compile(r"(?:\b[A-Za-z]|\b(?:Jr|Sr|St|Inc|Ltd|Co|etc))\.$")
_QUESTION = re.compile(r"[?？؟]$|(?:です|ます|ません|しょう)か。$")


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


def with_phrase(answer: str, phrase: Phrase, book: Phrasebook) -> str:
    """Follow the answer with a sentence that holds the phrase, or present it as a mere guess."""
    scale = book.scale
    if scale.guess is None or not scale.is_guess(phrase):
        return _followed_by(answer, filled(scale.postfix, phrase=phrase.phrase), book.stop)
    before, after = scale.guess.split("{answer}")
    before = f"{before.rstrip()}\n\n" if before and starts_with_block(answer) else before
    if not ends_with_block(answer):
        return before + _as_sentence(answer, book.stop) + after
    return before + (with_paragraph(answer, after.strip()) if after.strip() else answer)


def with_rivals(answer: str, rivals: Sequence[str], phrase: Phrase, book: Phrasebook) -> str:
    """Name rivals, as in "Probably Elmo, but it might be Grover.", or else add one sentence."""
    rivals = [rival for rival in rivals if _is_one_line(rival)] if phrase.adverb else []
    is_name = is_bare if book.is_translation else _is_english_name
    if rivals and _is_one_line(answer) and all(map(is_name, (answer, *rivals))):
        names = [text.rstrip(STOPS) for text in (answer, *rivals)]
        name, *others = names if book.is_translation else map(_within_sentence, names)
        either = book.scale.either.join(others)
        return filled(book.scale.rivals, adverb=phrase.adverb, answer=name, rivals=either)
    hedged = with_phrase(answer, phrase, book)
    if not (rivals and book.otherwise):
        return hedged
    return hedged + book.space + book.otherwise + _as_sentence(rivals[0], book.stop)


def with_percent(answer: str, confidence: float, book: Phrasebook | None) -> str:
    """State the confidence in a sentence, or in brackets if the language has no phrasebook."""
    percent = percent_of(confidence)
    if book:
        return _followed_by(answer, filled(book.scale.numerical, percent=percent), book.stop)
    number = f"({percent}%)"
    return with_paragraph(answer, number) if ends_with_block(answer) else f"{answer} {number}"


def with_aside(claim: str, words: str, book: Phrasebook | None) -> str:
    """Put the words in brackets before the claim's full stop."""
    body = claim.rstrip(_ENDINGS)
    ending = claim[len(body) :]
    words = book.asides.get(words, words) if book else words
    is_unspaced = (
        book.stop == "。" if book and book.is_translation else ending[:1] in tuple("。！；")
    )
    return body + (f"（{words}）" if is_unspaced else f" ({words})") + ending


def with_voice(answer: str, voice: Voice) -> str:
    """Voice doubt in the first person, within the sentence if the answer is a single one."""
    if ends_with_block(answer) or starts_with_block(answer) or not _is_one_statement(answer):
        return _followed_by(answer, voice.apart, ".")
    clause = _within_sentence(answer)
    if voice.opening and clause != answer and len(clause.split()) >= _FEWEST_WORDS_IN_A_CLAUSE:
        return voice.opening + _as_sentence(clause, ".")
    return (answer if _ENDS_ABBREVIATED.search(answer) else answer.rstrip(".")) + voice.closing


def without_voice(text: str) -> tuple[str, str] | None:
    """Undo `with_voice`: return the answer, and the scale's phrase for its voice."""
    for phrase, voice in VOICES.items():
        if text.endswith(voice.closing):
            answer = text.removesuffix(voice.closing)
            is_sentence = len(answer.split()) >= _FEWEST_WORDS_IN_A_CLAUSE
            return _as_sentence(answer, ".") if is_sentence else answer, phrase
        if text.endswith(voice.apart) and (answer := text.removesuffix(voice.apart).strip()):
            return answer, phrase
    for phrase, voice in VOICES.items():
        if voice.opening and text.startswith(voice.opening):
            rest = text.removeprefix(voice.opening)
            if (answer := rest[:1].upper() + rest[1:]) != _within_sentence(answer):
                return answer, phrase
    return None


def percent_of(confidence: float) -> int:
    """Round to a percentage that is 0 or 100 only if the confidence is exactly 0 or 1."""
    percent = round(100 * confidence)
    return min(99, max(1, percent)) if 0 < confidence < 1 else percent


def only_asks(answer: str) -> bool:
    """Return whether the answer is one question back, and no guess ("Lima?") or title."""
    if not _QUESTION.search(answer) or re.search(r": |：", answer) or _has_sentences(answer):
        return False
    words = [word for word in answer.split()[1:] if word[0].isalpha()]
    is_title = 2 * sum(word[0].isupper() for word in words) > len(words)
    return word_count(answer) > _MOST_WORDS_IN_A_GUESS and not is_title


def _followed_by(answer: str, sentence: str, stop: str) -> str:
    if ends_with_block(answer):
        return with_paragraph(answer, sentence)
    return _as_sentence(answer, stop) + ("" if sentence.endswith("。") else " ") + sentence


def _as_sentence(text: str, stop: str) -> str:
    return text if is_closed(text) else text + stop


def _within_sentence(text: str) -> str:
    """Return English text with a small first letter, unless its first word may be a name."""
    return text[0].lower() + text[1:] if _LOSES_CAPITAL.match(text) else text


def _is_english_name(text: str) -> bool:
    is_short = word_count(text) <= _MOST_WORDS_IN_A_NAME
    return is_short and not _VERB_OR_PRONOUN.search(text) and _is_one_statement(text)


def _is_one_statement(text: str) -> bool:
    """Return whether a text is at most one sentence, whose full stop can simply be removed."""
    is_plain = not (_NOT_A_PLAIN_STATEMENT.search(text) or is_closed(text.removesuffix(".")))
    return is_plain and not _has_sentences(text)


def _has_sentences(text: str) -> bool:
    return len(split_sentences(text)) > 1


def _is_one_line(text: str) -> bool:
    return "\n" not in text and not ends_with_block(text)
