"""The figures that a claim's result may have been worked out from, each with where it stands."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from prudent.claims.terms import ClaimTerms, Figure
from prudent.text.normalise import words_of
from prudent.text.tables import table

PLAIN = "number"

_MOST_OPERANDS = 6
_HALVES = frozenset(table("numbers")["halves"].split())
_RELEVANCE = ("singled out", "named", "unnamed", "passed over")
_HOUR, _DAY = 3600, 86400
_PERIODS_IN_A_YEAR = {
    "hour": 8760,
    "day": 365,
    "week": 52,
    "month": 12,
    "fiscal quarter": 4,
    "year": 1,
}


class Amount(NamedTuple):
    """A figure as a number. `size` is that of its unit, in the base unit of its `kind`."""

    kind: str
    number: float
    size: float = 1


class Operand(NamedTuple):
    """An amount, with the ways in which the texts point to it and the words of its clause."""

    amount: Amount
    origins: tuple[str, ...]
    clause: frozenset[str]


def operands_for(
    target: Figure,
    unknown: Collection[Figure],
    claim: ClaimTerms,
    earlier: Sequence[ClaimTerms],
    question: ClaimTerms,
    sentences: Sequence[ClaimTerms],
) -> list[Operand]:
    """Return the few amounts that the target most likely rests on, leaving out `unknown` ones."""
    place = claim.figures.index(target)
    words = {*claim.terms, *question.terms}
    found: list[tuple[Amount, str, frozenset[str]]] = [
        (amount, "before" if claim.figures.index(figure) < place else "after", figure.clause)
        for figure, amount in amounts_in(claim)
        if figure not in unknown
    ]
    found += [(amount, "asked", figure.clause) for figure, amount in amounts_in(question)]
    if any(not _HALVES.isdisjoint(words_of(own.text)) for own in (claim, question, *sentences[:1])):
        found.append((Amount("share", 50), "half", frozenset()))
    found += [(a, "period", frozenset()) for a in _period_ratios(claim, question, sentences)]
    found += [(a, "earlier", f.clause) for own in earlier[:-3:-1] for f, a in amounts_in(own)[::-1]]
    stated = [pair for sentence in sentences for pair in amounts_in(sentence)]
    found += sorted(_by_relevance(stated, words), key=lambda own: _RELEVANCE.index(own[1]))
    merged: dict[tuple[Amount, int], Operand] = {}
    for amount, origin, clause in (own for own in found if own[0] != Amount(PLAIN, 1)):
        # A claim that gives one price twice may add it twice.
        is_again = origin == "before" and (amount, 0) in merged
        own = merged.get(key := (amount, is_again), Operand(amount, (), clause))
        merged[key] = own._replace(origins=(*dict.fromkeys([*own.origins, origin]),))
    return [*merged.values()][:_MOST_OPERANDS]


def amounts_in(sentence: ClaimTerms) -> list[tuple[Figure, Amount]]:
    """Return a sentence's amounts. Dates and times count as durations, so that sums work."""
    found, month = [], 1
    year = next((int(f.fact.written[0]) for f in sentence.figures if f.fact.kind == "year"), 2001)
    has_day = any(figure.fact.kind == "day" for figure in sentence.figures)
    for figure in sentence.figures:
        kind, value, written, *_ = figure.fact
        if not isinstance(value, str):
            if len(written) == 1 and not (kind == "year" and has_day):
                size = value[0] / written[0] if value[0] and written[0] else 1
                found.append((figure, Amount(PLAIN if kind == "year" else kind, written[0], size)))
        elif kind == "month" and 1 <= int(value) <= 12:
            month = int(value)
        elif kind == "day":
            day = date(year, month, 1).toordinal() + int(value) - 1
            found.append((figure, Amount("duration", day, _DAY)))
        elif kind == "time":
            hour, minute = map(int, value.split(":"))
            found.append((figure, Amount("duration", hour + minute / 60, _HOUR)))
    return found


def _period_ratios(
    claim: ClaimTerms, question: ClaimTerms, sentences: Sequence[ClaimTerms]
) -> list[Amount]:
    """Return 12 where a price a month is asked for by the year, and so on."""
    asked, stated = (
        {_PERIODS_IN_A_YEAR[str(f.fact.value)] for g in group for f in g.figures if _is_period(f)}
        for group in ((claim, question), sentences)
    )
    lengths = (a.size for g in (claim, question) for _, a in amounts_in(g) if a.kind == "duration")
    asked |= {round(365 * _DAY / size) for size in lengths if _DAY < size < 400 * _DAY}
    pairs = (sorted(pair) for pair in product(asked - stated, stated))
    return [Amount(PLAIN, round(more / fewer)) for fewer, more in pairs]


def _is_period(figure: Figure) -> bool:
    return figure.fact.kind == "period" and figure.fact.value in _PERIODS_IN_A_YEAR


def _by_relevance(
    stated: Sequence[tuple[Figure, Amount]], words: Collection[str]
) -> Iterator[tuple[Amount, str, frozenset[str]]]:
    """Say of each amount how far these words point to it.

    It is passed over if they prefer another that is worded alike: a question about express
    delivery has little use for the price of standard delivery.
    """
    for figure, amount in stated:
        own = figure.clause.intersection(words)
        better = [(f, a) for f, a in stated if own < f.clause.intersection(words)]
        is_passed_over = any(
            theirs.kind == amount.kind and 2 * len(figure.clause & f.clause) > len(figure.clause)
            for f, theirs in better
        )
        yield amount, _RELEVANCE[3 if is_passed_over else bool(better) if own else 2], figure.clause
