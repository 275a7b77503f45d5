"""The default meaning: word overlap first, and then NLI in the answers' own language."""

from collections.abc import Callable, Sequence

import numpy as np

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import MULTILINGUAL_NLI_MODEL, PINNED_COMMITS
from prudent.core.stats import Scores
from prudent.meaning.nli import NliMeaning, in_context
from prudent.meaning.overlap import OverlapMeaning, Verdict, grouped, read, verdict
from prudent.meaning.protocol import (
    CONTRADICTION,
    ENTAILMENT,
    NEUTRAL,
    AnswerPair,
    Answers,
    Meaning,
)
from prudent.meaning.statements import statement_of
from prudent.text import SIGNATURE

# Bytes follow tokens across scripts more closely than characters do.
_ANSWER_BYTES = 600


class SentenceNli(NliMeaning):
    """Shows a model the question and each answer less its courtesy, cut to fit.

    It clusters as `NliMeaning` does. `multilingual` is called only when a pair is not English.
    Without it, `nli` gets every pair.
    """

    def __init__(
        self, nli: NliMeaning, multilingual: Callable[[], NliMeaning] | None = None
    ) -> None:
        super().__init__(nli._entailment, nli._cache)
        self._multilingual = multilingual

    @property
    def signature(self) -> str:
        other = f"+{MULTILINGUAL_NLI_MODEL}@{PINNED_COMMITS[MULTILINGUAL_NLI_MODEL]}"
        return f"sentences-1:{SIGNATURE}:{super().signature}{other if self._multilingual else ''}"

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = np.empty((len(pairs), 3))
        shown = [*map(_shown, pairs)]
        foreign = np.array([self._multilingual is not None and _is_foreign(p) for p in pairs])
        if english := np.flatnonzero(foreign == 0).tolist():
            rows[english] = inferred(self, [shown[place] for place in english])
        if self._multilingual and (others := np.flatnonzero(foreign).tolist()):
            rows[others] = inferred(self._multilingual(), [shown[place] for place in others])
        return rows


def _is_foreign(pair: AnswerPair) -> bool:
    return any(statement_of(pair.question, text).language != "en" for text in pair[1:])


def _shown(pair: AnswerPair) -> tuple[str, str]:
    """Of long answers, the sentences that differ, as a cut could hide the only difference."""
    sides = [statement_of(pair.question, text).texts for text in pair[1:]]
    if max(len(_bytes(" ".join(side))) for side in sides) > _ANSWER_BYTES:
        shared = set(sides[0]) & set(sides[1])
        sides = [tuple(text for text in side if text not in shared) or side for side in sides]
    answers = [_bytes(" ".join(side)) for side in sides]
    if max(map(len, answers)) > _ANSWER_BYTES:
        warn_once("the NLI model is shown only the start of where two long answers differ")
    first, second = (answer[:_ANSWER_BYTES].decode(errors="ignore") for answer in answers)
    return in_context(pair.question, first), in_context(pair.question, second)


def _bytes(text: str) -> bytes:
    return text.encode(errors="ignore")


def inferred(nli: NliMeaning, pairs: Sequence[tuple[str, str]]) -> Scores:
    """A pair that is still too long for the model is neutral, and spoils no other."""
    try:
        return nli.infer(pairs)
    except InputError as error:
        if "tokens" not in str(error):
            raise
    if len(pairs) == 1:
        warn_once("some answers are too long for the NLI model, and count as unrelated")
        return np.eye(3)[[NEUTRAL]]
    half = len(pairs) // 2
    return np.vstack([inferred(nli, pairs[:half]), inferred(nli, pairs[half:])])


_ENTAILS, _CONTRADICTS = 0.7, 0.15


class CombinedMeaning:
    """An open pair agrees if one answer entails the other, and neither contradicts the other.

    One way is enough, since one answer often adds a detail. Bare names and phrases, which NLI
    tells apart badly, never reach the model.
    """

    def __init__(self, nli: Meaning) -> None:
        self._nli = nli
        self._overlap = OverlapMeaning()

    @property
    def signature(self) -> str:
        return f"auto-1:{self._overlap.signature}:{self._nli.signature}"

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        return grouped(sets, self._agree)

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        verdicts = np.array(self._overlap.contradict(pairs), dtype=bool)
        asked = _for_the_model(pairs)
        verdicts[asked] = self._nli.contradict([pairs[place] for place in asked])
        return list(verdicts.tolist())

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = self._overlap.relate(pairs)
        asked = _for_the_model(pairs)
        rows[asked] = self._nli.relate([pairs[place] for place in asked])
        return rows

    def _agree(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        """The second direction is asked only where the first shows no contradiction."""
        asked = _for_the_model(pairs)
        there = dict(zip(asked, self._nli.relate([pairs[i] for i in asked]), strict=True))
        asked = [place for place in asked if there[place][CONTRADICTION] < _CONTRADICTS]
        turned = [AnswerPair(pairs[i].question, pairs[i].second, pairs[i].first) for i in asked]
        verdicts = [False] * len(pairs)
        for place, back in zip(asked, self._nli.relate(turned), strict=True):
            most = np.maximum(there[place], back)
            verdicts[place] = bool(
                most[ENTAILMENT] > _ENTAILS and most[CONTRADICTION] < _CONTRADICTS
            )
        return verdicts


def _for_the_model(pairs: Sequence[AnswerPair]) -> list[int]:
    """The places of open pairs in which one answer is a sentence."""
    return [
        place
        for place, both in enumerate(map(read, pairs))
        if any(one.is_sentence for one in both) and verdict(*both) is Verdict.OPEN
    ]
