"""The group that a policy does worst on, among the rows' fields that have few values."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from prudent.formats.columns import truth_in
from prudent.guarantees.thresholds import risk_bounds
from prudent.study.observing import Observation

_MOST_VALUES = 50
_FEWEST_ANSWERS = 5


class Worst(NamedTuple):
    field: str
    value: str
    answered: int
    wrong: int

    def __str__(self) -> str:
        return (
            f"the worst group is {self.field} {self.value!r}, with {self.wrong:,} of "
            f"{self.answered:,} answers wrong ({self.wrong / self.answered:.0%})"
        )


def worst_group(answered: Sequence[Observation]) -> Worst | None:
    """By the lower bound on its risk, so that a tiny group does not win by luck."""
    counts: defaultdict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)
    for row in answered:
        for field, value in row.fields.items():
            counts[field][value, not row.correct] += 1
    groups = []
    for field, own in counts.items():
        values = sorted({value for value, _ in own})
        is_a_label = all(truth_in(v) is not None for v in values) and len(own) == len(values)
        if 1 < len(values) <= min(_MOST_VALUES, own.total() / _FEWEST_ANSWERS) and not is_a_label:
            groups += [Worst(field, v, own[v, False] + own[v, True], own[v, True]) for v in values]
    erring = [group for group in groups if group.wrong]
    return max(erring, key=lambda g: risk_bounds(g.wrong, g.answered, 0.1)[0], default=None)
