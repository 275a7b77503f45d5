"""Counts of facts about a file's rows, gathered in a first pass before any work starts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

Fact: TypeAlias = tuple[str, str]  # a kind and a value, such as ("lacks", "references")


@dataclass
class Survey:
    """Counts of facts about rows. Rows that an earlier step failed on count only in `failed`."""

    rows: int = 0
    failed: int = 0
    counts: Counter[Fact] = field(default_factory=Counter)
    first_place: dict[Fact, str] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Iterable[Iterable[Fact]]) -> "Survey":
        survey = cls()
        for facts in rows:
            survey.add("", facts)
        return survey

    def add(self, place: str, facts: Iterable[Fact]) -> None:
        self.rows += 1
        for fact in facts:
            self.counts[fact] += 1
            self.first_place.setdefault(fact, place)

    def extend(self, later: "Survey") -> None:
        self.rows += later.rows
        self.failed += later.failed
        self.counts.update(later.counts)
        for fact, place in later.first_place.items():
            self.first_place.setdefault(fact, place)

    def values(self, kind: str) -> list[str]:
        """Return the values seen for one kind of fact, in order of appearance."""
        return [value for found, value in self.counts if found == kind]

    def lacking(self, what: str) -> int:
        return self.counts["lacks", what]
