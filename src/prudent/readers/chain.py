"""A chain of readers, which asks each one what those before it could not tell."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prudent.beliefs.belief import Passage
from prudent.core.errors import ModelError
from prudent.core.stats import Scores
from prudent.readers.protocol import (
    CONTRADICTED,
    CONTRADICTION,
    ENTAILMENT,
    SUPPORTED,
    UNSUPPORTED,
    AnswerPair,
    Answers,
    ClaimVerdict,
    ClaimWithPassages,
    OpenQuestion,
    Reader,
    Reply,
    cannot_tell,
)

Item = TypeVar("Item")
Kind = TypeVar("Kind", bound=Reader)


class Chain(Reader):
    """The one reader that parsers, clusters and claims are handed.

    Besides the open questions, a chain tells which answers contradict each other and which form a
    cluster. Both follow from `relates`, except where a `GroupingReader` has its own method.

    Args:
        then: Loads further readers when a question first gets past `readers`, so that parsing a
            reply loads nothing that compares answers.
    """

    def __init__(self, *readers: Reader, then: Callable[[], Sequence[Reader]] = tuple) -> None:
        self._first = readers
        self._load_others = then

    @property
    def signature(self) -> str:
        return ":".join(filter(None, (reader.signature for reader in self._first + self._others)))

    def states_fact(self, sentences: Sequence[str]) -> Scores:
        return self._ask("states_fact", sentences, lambda reader, some: reader.states_fact(some))

    def refuses(self, replies: Sequence[Reply]) -> Scores:
        return self._ask("refuses", replies, lambda reader, some: reader.refuses(some))

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        return self._ask("relates", pairs, lambda reader, some: reader.relates(some), 3)

    def supports(self, claims: Sequence[ClaimWithPassages]) -> Scores:
        return self._ask("supports", claims, lambda reader, some: reader.supports(some), 3)

    def verifies(
        self, documents: Sequence[Passage], question: str, claims: Sequence[str]
    ) -> list[ClaimVerdict]:
        findings = [ClaimVerdict()] * len(claims)
        for reader in self._answering("verifies"):
            if untold := [place for place, own in enumerate(findings) if not own.verdict]:
                told = reader.verifies(documents, question, [claims[place] for place in untold])
                _require_findings(reader, told, len(untold))
                for place, own in zip(untold, told, strict=True):
                    findings[place] = own._replace(note=own.note or findings[place].note)
        return findings

    def first_of(self, kind: type[Kind]) -> Kind | None:
        """Return the first reader of this class, if the chain has one."""
        return next((own for own in self._first + self._others if isinstance(own, kind)), None)

    def led_by(self, *readers: Reader) -> "Chain":
        """Return a chain that asks these readers before its own."""
        return Chain(*readers, *self._first, then=lambda: self._others)

    def answers(self, question: OpenQuestion) -> bool:
        return any(self._answering(question))

    def contradicts(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        """Return whether the answers of each pair contradict each other."""
        return list((self._ask("relates", pairs, _contradicts) > 0.5).tolist())

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        """Return, for each answer of each set, the index of the first answer in its cluster.

        By default two answers mean the same when each entails the other (Kuhn and others 2023).
        """
        first, *rest = self._answering("relates")
        if isinstance(first, GroupingReader):
            return first.group(sets, Chain(*rest))
        return group_by_leader(sets, partial(_both_ways, self, _is_entailment))

    @cached_property
    def _others(self) -> tuple[Reader, ...]:
        return tuple(self._load_others())

    def _answering(self, question: OpenQuestion) -> Iterator[Reader]:
        yield from (reader for reader in self._first if reader.answers(question))
        yield from (reader for reader in self._others if reader.answers(question))

    def _ask(
        self,
        question: OpenQuestion,
        items: Sequence[Item],
        ask: Callable[[Reader, Sequence[Item]], Scores],
        *columns: int,
    ) -> Scores:
        scores, untold = cannot_tell(len(items), *columns), np.arange(len(items))
        readers = self._answering(question)
        while untold.size and (reader := next(readers, None)):
            told = np.asarray(ask(reader, [items[i] for i in untold.tolist()]), dtype=np.float64)
            if told.shape != (expected := (untold.size, *columns)):
                raise ModelError(
                    f"the reader {reader.signature} answered `{question}` with scores of shape "
                    f"{told.shape}, not {expected}"
                )
            is_told = ~np.isnan(told).reshape(untold.size, -1).any(1)
            scores[untold[is_told]] = told[is_told]
            untold = untold[~is_told]
        return scores


class GroupingReader(Reader, ABC):
    """A reader with its own method of clustering answers, such as one request for them all."""

    @abstractmethod
    def group(self, sets: Sequence[Answers], rest: Chain) -> list[list[int]]:
        """Return clusters as `Chain.group` does. `rest` has the readers that follow this one."""

    def contradicts(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Return the chance that the answers of each pair contradict each other, or NaN."""
        return self.relates(pairs)[:, CONTRADICTION]


def group_by_leader(
    sets: Sequence[Answers], are_same: Callable[[Sequence[AnswerPair]], Scores]
) -> list[list[int]]:
    """Put each answer in the first cluster whose first member means the same.

    In each round, every set's first unplaced answer opens a cluster and is compared with the
    others. That gives the clusters of a walk through the answers, in far fewer batches.
    """
    leaders = [list(range(len(answers.texts))) for answers in sets]
    unplaced = {number: list(places) for number, places in enumerate(leaders)}
    while unplaced := {number: rest for number, rest in unplaced.items() if len(rest) > 1}:
        asked = [(n, rest[0], other) for n, rest in unplaced.items() for other in rest[1:]]
        pairs = [
            AnswerPair(sets[n].question, sets[n].texts[leader], sets[n].texts[other])
            for n, leader, other in asked
        ]
        unplaced = {number: [] for number in unplaced}
        for (number, leader, other), chance in zip(asked, are_same(pairs), strict=True):
            if chance > 0.5:
                leaders[number][other] = leader
            else:
                unplaced[number].append(other)
    return leaders


def _require_findings(reader: Reader, told: object, count: int) -> None:
    def is_sound(own: object) -> bool:
        verdicts = (SUPPORTED, UNSUPPORTED, CONTRADICTED)
        return isinstance(own, ClaimVerdict) and (
            not own.verdict or (own.verdict in verdicts and 0 <= own.chance <= 1)
        )

    if not (isinstance(told, Sequence) and len(told) == count and all(map(is_sound, told))):
        raise ModelError(
            f"the reader {reader.signature} answered `verifies` with {told!r:.100}; it must give "
            f"{count} ClaimVerdict objects, each with a known verdict and a chance from 0 to 1"
        )


def _contradicts(reader: Reader, pairs: Sequence[AnswerPair]) -> Scores:
    """By default each answer must more likely than not contradict the other (Eikema and others)."""
    if isinstance(reader, GroupingReader):
        return reader.contradicts(pairs)
    return _both_ways(Chain(reader), lambda rows: rows[:, CONTRADICTION] > 0.5, pairs)


def _is_entailment(rows: Scores) -> NDArray[np.bool_]:
    return np.asarray(rows.argmax(1) == ENTAILMENT)


def _both_ways(
    chain: Chain, holds: Callable[[Scores], NDArray[np.bool_]], pairs: Sequence[AnswerPair]
) -> Scores:
    """Return 1 where a relation holds in both directions, 0 where it does not, or else NaN.

    The second direction is asked only where the first holds.
    """

    def one_way(some: Sequence[AnswerPair]) -> Scores:
        rows = chain.relates(some)
        return np.where(np.isnan(rows[:, 0]), np.nan, holds(rows))

    verdicts = one_way(pairs)
    is_open = verdicts == 1
    verdicts[is_open] = one_way([pair.reversed() for pair in compress(pairs, is_open.tolist())])
    return verdicts
