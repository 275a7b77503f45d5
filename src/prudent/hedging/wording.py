"""From answers and their confidences to the texts to show, in any style."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from prudent.compare.judges.lm import LmJudge
from prudent.hedging import insertion
from prudent.hedging.interweaving import Rewrite, interwoven
from prudent.hedging.scales import Scale

NOT_INTERWOVEN = "the rewrite lost the answer or the phrase, so the hedge is appended instead"


class Statement(NamedTuple):
    question: str
    answer: str
    confidence: float
    rivals: tuple[str, ...] = ()


class Worded(NamedTuple):
    text: str
    phrase: str | None = None
    note: str | None = None


class Wording(NamedTuple):
    style: str
    scale: Scale
    writer: Callable[[], LmJudge]

    def of(self, statements: Sequence[Statement], *, as_claims: bool = False) -> list[Worded]:
        """A claim's hedge is an aside, and one in the surest range gets none."""
        worded = [(self._claim if as_claims else self._answer)(one) for one in statements]
        if self.style != "interweave":
            return worded
        wanted = {
            place: Rewrite(one.question, one.answer, phrase)
            for place, one in enumerate(statements)
            if not self.scale.is_guess(phrase := self.scale.phrase_for(one.confidence))
            and worded[place].text != one.answer
        }
        texts = interwoven([*wanted.values()], self.scale, self.writer()) if wanted else []
        for place, text in zip(wanted, texts, strict=True):
            appended, words, _ = worded[place]
            worded[place] = Worded(text or appended, words, None if text else NOT_INTERWOVEN)
        return worded

    def _answer(self, statement: Statement) -> Worded:
        _, answer, confidence, rivals = statement
        if self.style == "none":
            return Worded(answer)
        if self.style == "numerical":
            text = insertion.numerical(answer, confidence, self.scale)
            return Worded(text, f"{insertion.percent_of(confidence)}%")
        phrase = self.scale.phrase_for(confidence)
        named = rivals if self.style == "rivals" else ()
        return Worded(insertion.with_rivals(answer, named, phrase, self.scale), phrase.phrase)

    def _claim(self, statement: Statement) -> Worded:
        phrase, words = self.scale.phrase_for(statement.confidence), self._answer(statement).phrase
        if words is None or (phrase == self.scale.phrases[-1] and self.style != "numerical"):
            return Worded(statement.answer, words)
        if self.scale.is_guess(phrase) and self.style != "numerical":
            words = self.scale.aside or words
        return Worded(insertion.with_aside(statement.answer, words), words)
