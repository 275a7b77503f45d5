"""Comparing meanings by natural language inference, asking the model as little as possible."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from prudent.core.cache import ComparisonCache, Pair
from prudent.core.errors import ModelError
from prudent.core.notes import warn_once
from prudent.core.stats import Scores
from prudent.meaning.protocol import CONTRADICTION, ENTAILMENT, AnswerPair, Answers
from prudent.models.encoders import pair_scorer

QUESTION_CHARACTERS = 400


class Entailment(Protocol):
    """An NLI model."""

    @property
    def signature(self) -> str:
        """Names the model and every setting that affects its numbers."""
        ...

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """For each (premise, hypothesis): entailment, neutral, contradiction. [pairs, 3]."""
        ...


class NliMeaning:
    """Answers mean the same when each entails the other, the question put before both
    (Kuhn and others 2023). They contradict when each does so with probability over a half
    (Eikema and others 2025). The second direction is asked only when the first leaves it open.
    """

    def __init__(self, entailment: Entailment, cache: ComparisonCache) -> None:
        self._entailment = entailment
        self._cache = cache

    @property
    def signature(self) -> str:
        return f"nli:{self._entailment.signature}"

    def load(self) -> None:
        """Now, and not when the cache first lacks a pair."""
        self._ask_model([("It is.", "It is not.")])

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        """Each answer joins the first cluster whose first member it is equivalent to.

        In a round, every set's first unplaced answer opens a cluster and is compared with the
        rest. That gives the clusters of a walk through the answers, in far fewer batches.
        """
        leaders = [list(range(len(answers.texts))) for answers in sets]
        unplaced = {number: list(places) for number, places in enumerate(leaders)}
        while unplaced := {number: rest for number, rest in unplaced.items() if len(rest) > 1}:
            asked = [(n, rest[0], other) for n, rest in unplaced.items() for other in rest[1:]]
            pairs = [
                AnswerPair(sets[n].question, sets[n].texts[leader], sets[n].texts[other])
                for n, leader, other in asked
            ]
            equivalent = self._both_ways(pairs, lambda rows: rows.argmax(1) == ENTAILMENT)
            unplaced = {number: [] for number in unplaced}
            for (number, leader, other), joins in zip(asked, equivalent, strict=True):
                if joins:
                    leaders[number][other] = leader
                else:
                    unplaced[number].append(other)
        return leaders

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        return self._both_ways(pairs, lambda rows: rows[:, CONTRADICTION] > 0.5)

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        return self.infer([(in_context(q, one), in_context(q, other)) for q, one, other in pairs])

    def infer(self, pairs: Sequence[Pair]) -> Scores:
        """For each (premise, hypothesis) as it stands, the three probabilities."""
        rows = self._cache.compare(self._entailment.signature, pairs, self._ask_model)
        return rows.reshape(-1, 3)

    def _both_ways(
        self, pairs: Sequence[AnswerPair], holds: Callable[[Scores], NDArray[np.bool_]]
    ) -> list[bool]:
        verdicts = holds(self.relate(pairs))
        still_open = compress(pairs, verdicts.tolist())
        backward = [AnswerPair(question, second, first) for question, first, second in still_open]
        verdicts[verdicts.copy()] = holds(self.relate(backward))
        return list(verdicts.tolist())

    def _ask_model(self, pairs: list[Pair]) -> Scores:
        rows = np.asarray(self._entailment.probabilities(pairs), dtype=np.float64)
        if rows.shape != (len(pairs), 3) or not np.isfinite(rows).all():
            raise ModelError(f"{self._entailment.signature} did not give 3 probabilities a pair")
        return rows


def in_context(question: str, answer: str) -> str:
    """The answer with its question before it."""
    if len(question) > QUESTION_CHARACTERS:
        warn_once(
            f"the NLI model is shown only the last {QUESTION_CHARACTERS} characters of a long "
            "prompt before each answer; put passages in `context` to keep the question whole"
        )
    return f"{question[-QUESTION_CHARACTERS:].strip()} {answer}".lstrip()


class NliClassifier:
    """Any sequence classifier whose labels are entailment, neutral and contradiction."""

    def __init__(
        self,
        name: str,
        device: str | None = None,
        revision: str | None = None,
        dtype: str = "float32",
    ) -> None:
        self._classifier = pair_scorer(name, device, dtype, revision)
        self._columns = _label_columns(name, self._classifier.labels)

    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> Scores:
        """For each (premise, hypothesis): entailment, neutral, contradiction. [pairs, 3]."""
        logits = self._classifier.logits(pairs)[:, self._columns]
        weights = np.exp(logits - logits.max(1, keepdims=True))
        shares: Scores = weights / weights.sum(1, keepdims=True)
        return shares


def _label_columns(name: str, labels: list[str]) -> list[int]:
    """Models order their labels differently, so read the order from the config."""
    columns = [
        column
        for stem in ("entail", "neutral", "contradict")
        for column, label in enumerate(labels)
        if label.lower().startswith(stem)
    ]
    if len(columns) != 3 or len(labels) != 3:
        raise ModelError(
            f"'{name}' is not an NLI model: its labels are {', '.join(labels[:5])}, "
            "not entailment, neutral and contradiction"
        )
    return columns
