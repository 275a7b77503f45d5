"""From answers and their confidences to the texts to show, in any style."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prudent.hedging import styles
from prudent.hedging.decisiveness import new_words, read_hedge, read_inline
from prudent.hedging.scales import VERDICTS, Phrase, Phrasebook, Scale, is_translated, phrasebook_of
from prudent.hedging.styles import Hedger, only_asks, with_brackets, with_number
from prudent.readers.llm import LmJudge, rewriting
from prudent.text import detect_language
from prudent.text.markdown import ends_with_block
from prudent.text.negation import negations_in
from prudent.text.normalise import word_count, words_of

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


NOT_INTERWOVEN = "the rewrite lost the answer or the phrase, so the hedge is appended instead"


class Statement(NamedTuple):
    question: str
    answer: str
    confidence: float
    rivals: tuple[str, ...] = ()
    verdict: str | None = None  # by its context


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
        """A claim's hedge is an aside, and one in the surest range gets none."""
        if self.style == "none":
            return [Worded(one.answer) for one in statements]
        # Claims come without a question, so a bare one takes the language of them all.
        whole = "\n".join(one.answer for one in statements) if as_claims else ""
        hedgers = [self._hedger(one.answer, one.question or whole) for one in statements]
        word = self._claim if as_claims else self._answer
        worded = [word(one, hedger) for one, hedger in zip(statements, hedgers, strict=True)]
        if self.style != "interweave":
            return worded
        wanted = {
            place: rewrite
            for place, one in enumerate(statements)
            if worded[place].text != one.answer and (rewrite := self._rewrite(one, hedgers[place]))
        }
        texts = interwoven([*wanted.values()], self.scale, self.writer()) if wanted else []
        for place, text in zip(wanted, texts, strict=True):
            appended, words, _ = worded[place]
            worded[place] = Worded(text or appended, words, None if text else NOT_INTERWOVEN)
        return worded

    def _hedger(self, answer: str, question: str) -> Hedger | None:
        """None where there are no phrases for the language."""
        follows = is_translated(self.scale)
        language = detect_language(answer, question) if follows else None
        if language in (None, "en"):
            return Hedger(self.scale)
        book = phrasebook_of(language, self.scale)
        return Hedger(book.scale, book) if book else None

    def _answer(self, statement: Statement, hedger: Hedger | None) -> Worded:
        _, answer, confidence, rivals, verdict = statement
        percent = f"{styles.percent_of(confidence)}%"
        if only_asks(answer):
            return Worded(answer)
        if hedger is None:
            return Worded(with_number(answer, confidence), percent)
        if self.style == "numerical":
            return Worded(hedger.numerical(answer, confidence), percent)
        phrase = hedger.scale.phrase_for(confidence)
        named = rivals if self.style == "rivals" else ()
        is_natural = self.style == "natural" and is_translated(self.scale)
        is_mere_guess = self.scale.is_guess(phrase) and verdict != "contradicted"
        if is_natural and not is_mere_guess and (said := _naturally(answer, phrase, hedger)):
            return said
        return Worded(hedger.with_rivals(answer, named, phrase), phrase.phrase)

    def _claim(self, statement: Statement, hedger: Hedger | None) -> Worded:
        _, claim, confidence, _, verdict = statement
        if claim.endswith((":", "：")):  # a lead-in
            worded = self._claim(statement._replace(answer=claim[:-1]), hedger)
            return worded._replace(text=worded.text + claim[-1])
        scale = hedger.scale if hedger else self.scale
        phrase, percent = scale.phrase_for(confidence), f"{styles.percent_of(confidence)}%"
        if self.style != "numerical" and phrase == scale.phrases[-1]:
            return Worded(claim, phrase.phrase if hedger else percent)
        if hedger is None:
            return Worded(with_brackets(claim, percent), percent)
        words = (scale.aside if scale.is_guess(phrase) else None) or phrase.phrase
        if verdict and is_translated(self.scale):
            words = (hedger.book.verdicts if hedger.book else VERDICTS).get(verdict, words)
        words = percent if self.style == "numerical" else words
        return Worded(hedger.with_aside(claim, words), words)

    def _rewrite(self, statement: Statement, hedger: Hedger | None) -> Rewrite | None:
        """Other languages are given an adverb, which leaves the rest of a sentence as it is."""
        question, answer, confidence, _, verdict = statement
        if verdict in VERDICTS:
            return None
        if hedger is None or "\n" in answer or ends_with_block(answer):
            return None
        phrase = hedger.scale.phrase_for(confidence)
        if hedger.scale.is_guess(phrase) or (hedger.book and not phrase.adverb):
            return None
        if hedger.book and phrase.adverb:
            adverb = phrase.adverb[0].lower() + phrase.adverb[1:].rstrip(",:")
            phrase = phrase._replace(phrase=adverb)
        return Rewrite(question, answer, phrase, hedger.book)


def _naturally(answer: str, phrase: Phrase, hedger: Hedger) -> Worded | None:
    """Word the hedge in the first person, or return None if the language has no such wording."""
    if phrase == hedger.scale.phrases[-1]:
        return Worded(answer, phrase.phrase)
    if hedger.book or (voice := styles.VOICES.get(phrase.phrase)) is None:
        return None
    return Worded(styles.spoken(answer, voice), phrase.phrase)
