"""Turning answers and their confidences into the texts to show, in any style."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prudent.hedging import styles
from prudent.hedging.decisiveness import new_words, read_hedge, read_inline
from prudent.hedging.scales import (
    VERDICTS,
    Phrase,
    Phrasebook,
    Scale,
    is_translated,
    phrasebook_of,
    untranslated,
)
from prudent.readers.llm import LmJudge, rewriting
from prudent.text import detect_language
from prudent.text.markdown import ends_with_block
from prudent.text.negation import negations_in
from prudent.text.normalise import word_count, words_of

_MOST_WORDS = 60

NOT_INTERWOVEN = "the rewrite lost the answer or the phrase, so the hedge is appended instead"


class Statement(NamedTuple):
    """An answer or a claim to be worded. `verdict` is what its context says of it."""

    question: str
    answer: str
    confidence: float
    rivals: tuple[str, ...] = ()
    verdict: str | None = None


class Worded(NamedTuple):
    text: str
    phrase: str | None = None
    note: str | None = None


class Wording(NamedTuple):
    """A style and a scale. The default scale follows each statement's language."""

    style: str
    scale: Scale
    writer: Callable[[], LmJudge]

    def of(self, statements: Sequence[Statement], *, as_claims: bool = False) -> list[Worded]:
        """Word each statement. Claims are parts of one answer, and their hedges are asides."""
        if self.style == "none":
            return [Worded(one.answer) for one in statements]
        hints = [one.question for one in statements]
        if as_claims and statements:
            hints = [self._hint_for_claims(statements)] * len(statements)
            # A rewrite may take words from the question, but a claim must gain none.
            statements = [one._replace(question="") for one in statements]
        books = [*map(self._phrasebook, statements, hints)]
        worded = [*map(self._claim if as_claims else self._answer, statements, books)]
        if self.style != "interweave":
            return worded
        wanted = {
            place: rewrite
            for place, one in enumerate(statements)
            if worded[place].text != one.answer and (rewrite := _rewrite_for(one, books[place]))
        }
        texts = interwoven([*wanted.values()], self.scale, self.writer()) if wanted else []
        for place, text in zip(wanted, texts, strict=True):
            appended, words, _ = worded[place]
            worded[place] = Worded(text or appended, words, None if text else NOT_INTERWOVEN)
        return worded

    def _hint_for_claims(self, claims: Sequence[Statement]) -> str:
        """Return the question, or the whole answer if that is clearly in another language."""
        question, whole = claims[0].question, "\n".join(one.answer for one in claims)
        if not is_translated(self.scale):
            return question
        return question if detect_language(whole, question) == detect_language(question) else whole

    def _phrasebook(self, statement: Statement, hint: str) -> Phrasebook | None:
        """Return the words for a statement, or None if there are none in its language."""
        language = detect_language(statement.answer, hint) if is_translated(self.scale) else None
        if language in (None, "en"):
            return untranslated(self.scale)
        return phrasebook_of(language, self.scale)

    def _answer(self, statement: Statement, book: Phrasebook | None) -> Worded:
        _, answer, confidence, rivals, verdict = statement
        if styles.only_asks(answer):
            return Worded(answer)
        if book is None or self.style == "numerical":
            percent = f"{styles.percent_of(confidence)}%"
            return Worded(styles.with_percent(answer, confidence, book), percent)
        phrase = book.scale.phrase_for(confidence)
        is_mere_guess = self.scale.is_guess(phrase) and verdict != "contradicted"
        if self.style == "natural" and is_translated(self.scale) and not is_mere_guess:
            if phrase == book.scale.phrases[-1]:
                return Worded(answer, phrase.phrase)
            if not book.is_translation:
                return Worded(
                    styles.with_voice(answer, styles.VOICES[phrase.phrase]), phrase.phrase
                )
        named = rivals if self.style == "rivals" else ()
        return Worded(styles.with_rivals(answer, named, phrase, book), phrase.phrase)

    def _claim(self, statement: Statement, book: Phrasebook | None) -> Worded:
        _, claim, confidence, _, verdict = statement
        if claim.endswith((":", "：")):  # a lead-in
            worded = self._claim(statement._replace(answer=claim[:-1]), book)
            return worded._replace(text=worded.text + claim[-1])
        scale = book.scale if book else self.scale
        phrase, percent = scale.phrase_for(confidence), f"{styles.percent_of(confidence)}%"
        if self.style != "numerical" and phrase == scale.phrases[-1]:
            return Worded(claim, phrase.phrase if book else percent)
        if book is None or self.style == "numerical":
            return Worded(styles.with_aside(claim, percent, book), percent)
        words = (scale.aside if scale.is_guess(phrase) else None) or phrase.phrase
        if verdict and is_translated(self.scale):
            words = book.verdicts.get(verdict, words)
        return Worded(styles.with_aside(claim, words, book), words)


class Rewrite(NamedTuple):
    """A request to work a phrase into an answer. It has a `book` if that is a translation."""

    question: str
    answer: str
    phrase: Phrase
    book: Phrasebook | None = None


def interwoven(wanted: Sequence[Rewrite], scale: Scale, writer: LmJudge) -> list[str | None]:
    """Have the writer work each phrase into its answer. None marks a rewrite that failed."""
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
    """Return whether a rewrite has the phrase and the answer's words in order, and adds nothing."""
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


def _rewrite_for(statement: Statement, book: Phrasebook | None) -> Rewrite | None:
    """Return what to ask of the writer, or None if the appended hedge must stay."""
    question, answer, confidence, _, verdict = statement
    if verdict in VERDICTS or book is None or "\n" in answer or ends_with_block(answer):
        return None
    phrase = book.scale.phrase_for(confidence)
    if book.scale.is_guess(phrase):
        return None
    if not book.is_translation:
        return Rewrite(question, answer, phrase)
    if not phrase.adverb:
        return None
    # Other languages are given an adverb, which leaves the rest of a sentence as it is.
    adverb = phrase.adverb[0].lower() + phrase.adverb[1:].rstrip(",:")
    return Rewrite(question, answer, phrase._replace(phrase=adverb), book)
