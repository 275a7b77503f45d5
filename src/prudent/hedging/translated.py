"""The styles of `insertion` for any language, in text that may be Markdown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from prudent.core.text import word_count
from prudent.hedging import insertion
from prudent.hedging.phrasebooks import Phrasebook
from prudent.hedging.scales import Phrase, Scale, filled
from prudent.text.language import is_bare
from prudent.text.markdown import ends_with_block, starts_with_block, with_paragraph
from prudent.text.sentences import STOPS, is_closed

_QUESTION = re.compile(r"[?？؟]$|(?:です|ます|ません|しょう)か。$")
_STATEMENT = re.compile(r"[.:] |[。।：\n]")
_MOST_WORDS_IN_A_GUESS = 3


class Hedger(NamedTuple):
    """Without a `book`, it words by the scale as `insertion` does, but for Markdown."""

    scale: Scale
    book: Phrasebook | None = None

    def numerical(self, answer: str, confidence: float) -> str:
        percent = insertion.percent_of(confidence)
        return self._followed_by(answer, filled(self.scale.numerical, percent=percent))

    def with_rivals(self, answer: str, rivals: Sequence[str], phrase: Phrase) -> str:
        rivals = [rival for rival in rivals if _is_one_line(rival)] if phrase.adverb else []
        if self.book is None and _is_one_line(answer):
            return insertion.with_rivals(answer, rivals, phrase, self.scale)
        if rivals and self.book and all(is_bare(t) and _is_one_line(t) for t in (answer, *rivals)):
            name, *others = (text.rstrip(STOPS) for text in (answer, *rivals))
            either = self.scale.either.join(others)
            return filled(self.scale.rivals, adverb=phrase.adverb, answer=name, rivals=either)
        hedged = self._postfix(answer, phrase)
        if not rivals or (self.book is None and self.scale.rivals != Scale.rivals):
            return hedged
        lead = self.book.space + self.book.otherwise if self.book else f" {insertion.OTHERWISE} "
        return hedged + lead + self._as_sentence(rivals[0])

    def with_aside(self, claim: str, words: str) -> str:
        if self.book is None:
            return insertion.with_aside(claim, words)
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
    number = f"({insertion.percent_of(confidence)}%)"
    return with_paragraph(answer, number) if ends_with_block(answer) else f"{answer} {number}"


def with_brackets(claim: str, words: str, *, wide: bool = False) -> str:
    body = claim.rstrip(insertion.ENDINGS)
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
