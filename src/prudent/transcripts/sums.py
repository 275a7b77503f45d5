"""Finding the sum by which a number follows from the amounts in a transcript.

Enough amounts add up to almost any number. So simple sums are tried first, and a kind of sum is
passed over if it would also reach many of the numbers near the wanted one.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

_LARGEST_COUNT = 12  # a bare whole number up to this is added only to others under its key
_LONGEST_COLUMN = 10  # of which every subset is tried
_MOST_AMOUNTS = 500
_MOST_SUMS = 5000
_ROUNDING = 0.005 + 1e-9
_LIKELY_BY_CHANCE = 0.15  # the share of nearby numbers that may be reached as well


class Amount(NamedTuple):
    """A stated number. `name` is its key in JSON, or else `money`, `share` or the empty string."""

    name: str
    number: float

    @property
    def is_count(self) -> bool:
        is_small = self.number.is_integer() and self.number <= _LARGEST_COUNT
        return is_small and self.name not in ("money", "share")


_Sum = tuple[float, str]


def sum_giving(wanted: float, amounts: Sequence[Amount]) -> str | None:
    """Return an expression of the amounts that comes to `wanted`, or None if none stands out."""
    if len(amounts) > _MOST_AMOUNTS:
        return None
    usable, wanted = tuple(amount for amount in amounts if amount.number > 0), abs(wanted)
    # Round prices give round sums, so there are fewer numbers that they could come to.
    numbers = [wanted, *(amount.number for amount in usable if not amount.is_count)]
    grid = math.gcd(1000, *(round(100 * number) for number in numbers)) / 100
    reach = max(wanted / 4, 5 * grid)
    for sums in _sorted_sums(usable):
        if matches := _within(sums, wanted, _ROUNDING):
            near = {round(value / grid) for value, _ in _within(sums, wanted, reach)}
            if len(near) <= max(1, _LIKELY_BY_CHANCE * 2 * reach / grid):
                return matches[0][1]
    return None


def _within(sums: list[_Sum], centre: float, reach: float) -> list[_Sum]:
    return sums[bisect_left(sums, (centre - reach,)) : bisect_left(sums, (centre + reach,))]


@lru_cache(maxsize=16)  # the arguments of one call share their amounts
def _sorted_sums(amounts: tuple[Amount, ...]) -> list[list[_Sum]]:
    kinds = ([*islice(kind, _MOST_SUMS)] for kind in _kinds_of_sum(amounts))
    return [sorted(sums) for sums in kinds if len(sums) < _MOST_SUMS]


def _kinds_of_sum(amounts: Sequence[Amount]) -> Iterator[Iterator[_Sum]]:
    columns: dict[str, list[float]] = defaultdict(list)
    for amount in amounts:
        if amount.name != "share" and (amount.name or not amount.is_count):
            columns[amount.name].append(amount.number)
    sizes = {a.number for a in amounts if not a.is_count and a.name != "share"}
    single = [(n, f"{n:.12g}") for n in sorted(sizes)]
    counts = {a.number for a in amounts if a.is_count and a.number > 1}
    shares = {a.number / 100 for a in amounts if a.name == "share"}
    factors = sorted({*counts, *shares, *(1 - s for s in shares), *(1 + s for s in shares), 0.5})

    def scaled(terms: Sequence[_Sum]) -> Iterator[_Sum]:
        return ((n * factor, f"{said} * {factor:g}") for n, said in terms for factor in factors)

    totals = [
        (sum(part), f"({' + '.join(f'{n:.12g}' for n in part)})")
        for column in columns.values()
        for size in range(2, len(column) + 1)
        if len(column) <= _LONGEST_COLUMN or size == len(column)
        for part in combinations(column, size)
    ]
    yield ((n, said[1:-1]) for n, said in totals)
    yield ((n * 100, f"{said} * 100") for n, said in single)  # a price in cents
    yield scaled(single)
    yield (found for pair in permutations(single, 2) for found in _added_and_taken(*pair))
    yield scaled(totals)
    for terms in (totals, [*scaled(single)]):
        yield (found for pair in product(terms, single) for found in _added_and_taken(*pair))


def _added_and_taken(one: _Sum, other: _Sum) -> tuple[_Sum, _Sum]:
    larger, smaller = max(one, other), min(one, other)
    return (
        (one[0] + other[0], f"{one[1]} + {other[1]}"),
        (larger[0] - smaller[0], f"{larger[1]} - {smaller[1]}"),
    )
