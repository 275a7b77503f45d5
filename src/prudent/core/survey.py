"""What a first reading of a file found: facts about its rows, counted. Knows no kind of fact."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

Fact: TypeAlias = tuple[str, str]  # a kind and a value, such as ("lacks", "references")


@dataclass
class Survey:
    """`rows` leaves out those that an earlier step had failed on; they are in `failed`."""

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
        self.counts += later.counts
        self.first_place = later.first_place | self.first_place

    def values(self, kind: str) -> list[str]:
        """In order of appearance."""
        return [value for found, value in self.counts if found == kind]

    def lacking(self, what: str) -> int:
        return self.counts["lacks", what]
