"""A reader made of the user's own function, which says whether two answers mean the same."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from prudent.core.errors import UtilityError
from prudent.core.stats import Scores
from prudent.readers.chain import Chain, GroupingReader, group_by_leader
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT, AnswerPair, Answers

SameMeaning: TypeAlias = Callable[[str, str, str], bool]
"""A function of a question and two answers."""


class FunctionReader(GroupingReader):
    """Answers that the function does not find the same contradict each other."""

    def __init__(self, same: SameMeaning) -> None:
        self._same = same
        self._name = getattr(same, "__qualname__", type(same).__qualname__)

    @property
    def signature(self) -> str:
        return f"function:{getattr(self._same, '__module__', None)}.{self._name}"

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        return np.eye(3)[[ENTAILMENT if self._ask(*pair) else CONTRADICTION for pair in pairs]]

    def group(self, sets: Sequence[Answers], rest: Chain) -> list[list[int]]:
        return group_by_leader(sets, lambda pairs: self.relates(pairs)[:, ENTAILMENT])

    def _ask(self, question: str, first: str, second: str) -> bool:
        try:
            verdict: object = self._same(question, first, second)
        except Exception as error:
            raise UtilityError(f"the meaning {self._name} raised {error!r}") from error
        if not isinstance(verdict, bool | np.bool_):
            raise UtilityError(f"the meaning {self._name} gave {verdict!r:.60}, not True or False")
        return bool(verdict)
