"""Whether a figure that a context does not state was worked out from figures that it does.

Enough figures combine into almost any number. So the search starts from the figures that the claim
and its question point to, and gives up where a match would be likely by chance.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import combinations, product
from typing import NamedTuple

from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, Figure
from prudent.readers.tokens import WORDS
from prudent.text.normalise import words_of
from prudent.text.tables import table

_MOST_FIGURES = 6
_LIKELY_BY_CHANCE = 0.3  # the share of nearby numbers that could be reached as well
_HOUR, _DAY = 3600, 86400
_PERIODS_IN_A_YEAR = {
    "hour": 8760,
    "day": 365,
    "week": 52,
    "month": 12,
    "fiscal quarter": 4,
    "year": 1,
}
_HALVES = frozenset(table("numbers")["halves"].split())
_PLAIN = "number"
_COMPOUND = "compound"  # a product or a quotient of two units, which may stand for any kind

_Term = tuple[str, float]
"""The kind and the value of an expression."""


class _Amount(NamedTuple):
    """A figure as a number. `size` is that of its unit, in the base unit of its `kind`."""

    kind: str
    number: float
    size: float = 1


class _Search(NamedTuple):
    """A search through the expressions that can be made of some operands.

    Attributes:
        anchors: If not 0, an expression must use one of the first so many operands.
        fewest: With `most`, how many operands an expression may use.
    """

    operands: Sequence[_Amount]
    anchors: int = 0
    fewest: int = 2
    most: int = 4

    def reaches(self, target: _Amount) -> bool:
        """Try two operands, then three and four, for as long as a match still means something."""
        pool = self.operands[:_MOST_FIGURES]
        units = {a.kind: a.size for a in sorted(pool, key=lambda a: a.size)}
        units[target.kind] = target.size
        converted = tuple(a.number * a.size / units[a.kind] for a in pool)
        readings = dict.fromkeys([tuple(a.number for a in pool), converted])
        kinds = [amount.kind for amount in pool]
        is_typed = target.kind != _PLAIN and target.kind in kinds
        fitting = (target.kind,) if target.kind == "money" else (target.kind, _COMPOUND)
        step = _step_of(target)
        # Round prices give round sums, so there are fewer numbers that they could come to.
        grid = step if step < 1 else math.gcd(100, *(round(a.number) for a in (target, *pool)))
        reach = 15 if target.size == _DAY else max(5 * grid, abs(target.number) / 2)
        levels = (self._expressions([*zip(kinds, own, strict=True)]) for own in readings)
        for found in zip(*levels, strict=True):
            values = [v for terms in found for kind, v in terms if not is_typed or kind in fitting]
            values += [100 * v for terms in found for _, v in terms if target.kind == "share"]
            near = (value / grid for value in values if abs(value - target.number) <= reach)
            nearby = {round(v) for v in near if step < 1 or math.isclose(v, round(v))}
            if len(nearby) > _LIKELY_BY_CHANCE * (2 * reach / grid + 1):
                return False
            if any(_rounds_to(value, target) for value in values):
                return True
        return False

    def _expressions(self, operands: Sequence[_Term]) -> Iterator[set[_Term]]:
        """Yield the values of all expressions of two operands, then of three, and so on."""
        most = min(len(operands), self.most)
        by_subset = {frozenset([place]): {term} for place, term in enumerate(operands)}
        for count in range(2, most + 1 if self.fewest <= most else 0):
            found: set[_Term] = set()
            for subset in map(frozenset, combinations(range(len(operands)), count)):
                by_subset[subset] = {
                    term
                    for size in range(1, count)
                    for left in map(frozenset, combinations(subset, size))
                    for pair in product(by_subset[left], by_subset[subset - left])
                    for term in _combined(*pair)
                }
                if count >= self.fewest and (not self.anchors or min(subset) < self.anchors):
                    found |= by_subset[subset]
            yield found


def worked_out(
    wanted: Collection[Figure],
    claim: ClaimTerms,
    earlier: Sequence[ClaimTerms],
    question: ClaimTerms,
    source: SentenceIndex,
    *,
    has_rival: bool = False,
) -> bool:
    """Return whether each of the claim's `wanted` figures follows from the figures before it.

    Args:
        earlier: The claims before this one in the same answer, whose figures were borne out.
        has_rival: The context gives another figure in the place of one. Then the sum must have a
            reason: it uses a figure of the question's or the answer's own, or a figure that the
            question names, or every figure that there is.
    """
    words = {*claim.terms, *question.terms} - {figure.key for figure in wanted}
    sentences = source.about(words)
    stated = [pair for sentence in sentences for pair in _amounts(sentence)]
    singled_out, named, others = _by_relevance(stated, words)
    asked = [amount for _, amount in _amounts(question)]
    asked += _period_ratios(claim, question, sentences)
    if any(_HALVES.intersection(words_of(own.text)) for own in (claim, question, *sentences[:1])):
        asked.append(_Amount("share", 50))
    own = _amounts(claim)
    targets = [(figure, amount) for figure, amount in own if figure in wanted]
    if len(targets) < sum(figure.fact.kind not in ("month", "year") for figure in wanted):
        return False  # a code, an address or a range is never worked out
    sources = (figure for own in (question, *sentences) for figure in own.figures)
    known = {code for figure in sources for code in figure.fact.currencies}
    if known and any(f.fact.currencies and not f.fact.currencies & known for f in wanted):
        return False  # nor is a sum in another currency
    shown = [amount for sentence in earlier[::-1] for _, amount in _amounts(sentence)]
    beside = [amount for figure, amount in own if figure not in wanted]
    for figure, target in targets:
        if _is_against_its_bill(target, figure, claim):
            return False
        given, everything = [*beside, *asked], [*beside, *asked, *named, *others]
        alike = [amount for amount in named if amount.kind == target.kind]
        searches = [_Search(beside), _Search([*beside, *shown, *asked]), _Search(singled_out)]
        searches += [_Search([*given, *more], len(given)) for more in (alike, named) if given]
        beside_it = [a for a in (*named, *others) if a.kind == target.kind and a not in singled_out]
        searches += [_Search([own, *beside_it], anchors=1, most=2) for own in singled_out[:1]]
        searches.append(_Search(everything, fewest=len(everything) if has_rival else 2))
        is_reached = any(search.reaches(target) for search in searches)
        if not (is_reached or _is_total(target, [amount for _, amount in stated])):
            return False
        beside = [target, *beside]
    return bool(targets)


def _amounts(sentence: ClaimTerms) -> list[tuple[Figure, _Amount]]:
    """Return a sentence's amounts. Dates and times count as durations, so that sums work."""
    found, month = [], 1
    year = next((int(f.fact.written[0]) for f in sentence.figures if f.fact.kind == "year"), 2001)
    has_day = any(figure.fact.kind == "day" for figure in sentence.figures)
    for figure in sentence.figures:
        kind, value, written, *_ = figure.fact
        if not isinstance(value, str):
            if len(written) == 1 and not (kind == "year" and has_day):
                size = value[0] / written[0] if value[0] and written[0] else 1
                found.append(
                    (figure, _Amount(_PLAIN if kind == "year" else kind, written[0], size))
                )
        elif kind == "month" and 1 <= int(value) <= 12:
            month = int(value)
        elif kind == "day":
            day = date(year, month, 1).toordinal() + int(value) - 1
            found.append((figure, _Amount("duration", day, _DAY)))
        elif kind == "time":
            hour, minute = map(int, value.split(":"))
            found.append((figure, _Amount("duration", hour + minute / 60, _HOUR)))
    return found


def _period_ratios(
    claim: ClaimTerms, question: ClaimTerms, sentences: Sequence[ClaimTerms]
) -> list[_Amount]:
    """Return 12 where a price a month is asked for by the year, and so on."""
    asked, stated = (
        {_PERIODS_IN_A_YEAR[str(f.fact.value)] for g in group for f in g.figures if _is_period(f)}
        for group in ((claim, question), sentences)
    )
    lengths = (a.size for g in (claim, question) for _, a in _amounts(g) if a.kind == "duration")
    asked |= {round(365 * _DAY / size) for size in lengths if _DAY < size < 400 * _DAY}
    pairs = (sorted(pair) for pair in product(asked - stated, stated))
    return [_Amount(_PLAIN, round(more / fewer)) for fewer, more in pairs]


def _is_period(figure: Figure) -> bool:
    return figure.fact.kind == "period" and figure.fact.value in _PERIODS_IN_A_YEAR


def _by_relevance(
    stated: Sequence[tuple[Figure, _Amount]], words: Collection[str]
) -> tuple[list[_Amount], list[_Amount], list[_Amount]]:
    """Return the amounts that the words single out, all that they touch on, and the others.

    An amount is left out if the words prefer another that is worded alike: a question about
    express delivery has no use for the price of standard delivery.
    """
    singled_out: list[_Amount] = []
    named: list[_Amount] = []
    others: list[_Amount] = []
    for figure, amount in stated:
        own = figure.clause.intersection(words)
        better = [(f, a) for f, a in stated if own < f.clause.intersection(words)]
        if not any(
            theirs.kind == amount.kind and 2 * len(figure.clause & f.clause) > len(figure.clause)
            for f, theirs in better
        ):
            (named if own else others).append(amount)
            singled_out += [amount] * bool(own and not better)
    return singled_out, named, others


def _is_against_its_bill(target: _Amount, figure: Figure, claim: ClaimTerms) -> bool:
    """Return whether the claim lists items before a total, and they do not add up to it.

    An item is a price, times any count just before it, as in "2 at $18 plus a child at $9 is $45".
    """
    *listed, (last, _) = _amounts(claim)
    words = {*words_of(claim.text)}
    is_listed = (words & WORDS["plus"] or "+" in claim.text) and not words & WORDS["less"]
    if last != figure or not is_listed or target.kind != "money":
        return False
    items, count = [], 1.0
    for _, amount in listed:
        is_count = amount.kind not in ("money", "share") and count == 1 and words & WORDS["each"]
        if not (is_count or amount.kind == "money"):
            return False
        items += [count * amount.number * amount.size / target.size] * (amount.kind == "money")
        count = 1 if amount.kind == "money" else amount.number
    is_plain = count == 1 and len(items) > 1
    # A price that only repeats the sum so far, or the item before it, is no further item.
    has_subtotal = any(item in (sum(items[:n]), items[n - 1]) for n, item in enumerate(items) if n)
    return is_plain and not has_subtotal and not _rounds_to(sum(items), target)


def _is_total(target: _Amount, amounts: Sequence[_Amount]) -> bool:
    """Return whether the target is the sum or the mean of three or more amounts of its kind."""
    parts = [a.number * a.size / target.size for a in amounts if target.kind in (a.kind, _PLAIN)]
    return len(parts) > 2 and any(_rounds_to(sum(parts) / n, target) for n in (1, len(parts)))


def _combined(left: _Term, right: _Term) -> Iterator[_Term]:
    (kind, a), (other, b) = left, right
    if other == "share" != kind:
        yield from ((kind, a * share / 100) for share in (b, 100 + b, 100 - b))
        return
    if kind == other or _COMPOUND in (kind, other):
        yield from ((other if kind == _COMPOUND else kind, value) for value in (a + b, a - b))
    scaled = kind if other == _PLAIN or kind == "money" != other else _COMPOUND
    if (kind not in ("share", _PLAIN) and other != "money") or kind == other == _PLAIN:
        yield scaled, a * b
    if b and (kind != _PLAIN or other == _PLAIN):
        yield _COMPOUND if kind == other != _PLAIN else scaled, a / b


def _step_of(amount: _Amount) -> float:
    """Return the size of an amount's last digit."""
    return 10.0 ** -len(f"{amount.number:.6f}".rstrip("0").partition(".")[2])


def _rounds_to(value: float, target: _Amount) -> bool:
    """Return whether a value rounds to the target. A whole number must be met exactly."""
    step = _step_of(target)
    return abs(value - target.number) <= (step / 2 if step < 1 else 0) + 1e-6
