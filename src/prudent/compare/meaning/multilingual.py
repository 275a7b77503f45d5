"""NLI on answers of any language and length."""

from collections.abc import Callable, Sequence

import numpy as np

from prudent.compare.meaning.base import NEUTRAL, AnswerPair
from prudent.compare.meaning.entailment import NliMeaning, in_context
from prudent.compare.meaning.statements import statement_of
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import MULTILINGUAL_NLI_MODEL, PINNED_COMMITS
from prudent.core.stats.arrays import Scores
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
