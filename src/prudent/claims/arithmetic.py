"""The chance that a figure which a context does not state was rightly worked out from its others.

A few figures combine into almost any number, so finding an expression for a result proves little.
Each expression gets a weight, from which figures it uses and how. The result is as likely as its
share of all the weight. `benchmarks.fit.arithmetic` learns the weights.
"""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import combinations, product
from typing import NamedTuple

from prudent.claims.operands import PLAIN, Amount, Operand, amounts_in, operands_for
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, Figure
from prudent.text.normalise import words_of

LIKELY = 0.5
WORKING = "shows its working"
OPERATIONS = ("plus", "minus", "times", "divided", "percent", "percent more", "percent less")

_AMONG = {2: 6, 3: 6, 4: 5}  # so many operands of one expression come from the first so many
_MOST_TARGETS = 6  # of one claim
_SMALL = 12  # a whole number up to here is easily hit by chance
_COMPOUND = "compound"  # a product or a quotient of two units, which may stand for any kind


class Expression(NamedTuple):
    """The kind and the value of an expression, with its operations and its operands' traits."""

    kind: str
    value: float
    features: tuple[str, ...]
    operand: Operand | None = None  # if it is nothing more


class Puzzle(NamedTuple):
    """A figure to explain.

    Attributes:
        expressions: The features of each expression, and whether it gives the figure.
        words: Those of the claim and its question, which hint at operations, as "left" does.
        traits: What else bears on whether the figure is right.
    """

    expressions: list[tuple[tuple[str, ...], bool]]
    words: frozenset[str]
    traits: tuple[str, ...]


def chance_worked_out(
    wanted: Collection[Figure],
    claim: ClaimTerms,
    earlier: Sequence[ClaimTerms],
    question: ClaimTerms,
    source: SentenceIndex,
    *,
    has_rival: bool = False,
) -> float:
    """Return the chance that all of the claim's `wanted` figures follow from the other figures.

    Args:
        earlier: The claims before this one in the same answer, whose figures were borne out.
        has_rival: The context gives another figure in the place of one.
    """
    found = puzzles(wanted, claim, earlier, question, source, has_rival)
    return min((chance_of(puzzle, _weights()) for _, puzzle in found), default=0)


def puzzles(
    wanted: Collection[Figure],
    claim: ClaimTerms,
    earlier: Sequence[ClaimTerms],
    question: ClaimTerms,
    source: SentenceIndex,
    has_rival: bool,
) -> Iterator[tuple[Figure, Puzzle]]:
    """Yield a puzzle for each wanted figure, or nothing if one of them cannot be worked out."""
    sentences = source.about({*claim.terms, *question.terms} - {figure.key for figure in wanted})
    targets = {figure: amount for figure, amount in amounts_in(claim) if figure in wanted}
    countable = {figure for figure in wanted if figure.fact.kind not in ("month", "year")}
    if not len(countable) <= len(targets) <= _MOST_TARGETS:
        return  # a code, an address or a range is never worked out
    sources = (figure for own in (question, *sentences) for figure in own.figures)
    known = {code for figure in sources for code in figure.fact.currencies}
    if known and any(f.fact.currencies and not f.fact.currencies & known for f in wanted):
        return  # nor is a sum in another currency
    stated = [amount for sentence in sentences for _, amount in amounts_in(sentence)]
    for place, (figure, target) in enumerate(targets.items()):
        operands = operands_for(figure, [*targets][place:], claim, earlier, question, sentences)
        found = [*_expressions(tuple(operands), target.kind, target.size), *_totals(stated, target)]
        said = words_in(claim.text)
        traits = {
            WORKING: sum("before" in own.origins for own in operands) > 1,
            "last": figure == claim.figures[-1],
            f"{min(len(claim.figures), 3)} figures": True,
            "asked with a figure": bool(question.figures),
            "bias": True,
            "rival": has_rival,
            f"restates {_restated(figure, claim, sentences)} thirds": True,
            "small": target.number <= _SMALL and target.number == int(target.number),
            "not money": target.kind != "money",
        }
        expressions = [(own.features, _rounds_to(own.value, target)) for own in found]
        held = (*(name for name, holds in traits.items() if holds), *(f"says {w}" for w in said))
        yield figure, Puzzle(expressions, said | words_in(question.text), held)


def _restated(figure: Figure, claim: ClaimTerms, sentences: Sequence[ClaimTerms]) -> int:
    """Return how many thirds of the figure's clause stand beside another figure of its kind."""
    rivals = (f for own in sentences for f in own.figures if f.fact.kind == figure.fact.kind)
    others = (f for f in rivals if not f.is_among(claim.figures))
    shared = max((len(figure.clause & f.clause) for f in others), default=0)
    return 3 * shared // max(2, len(figure.clause))


def words_in(text: str) -> frozenset[str]:
    return frozenset(word for word in words_of(text) if word.isalpha())


def chance_of(puzzle: Puzzle, weights: Mapping[str, float]) -> float:
    if not any(fits for _, fits in puzzle.expressions):
        return 0
    hinted = dict(weights)
    for name in OPERATIONS:
        hinted[name] += sum(weights.get(f"{name} with {word}", 0) for word in sorted(puzzle.words))
    own = total = 0.0
    for features, fits in puzzle.expressions:
        weight = math.exp(sum(hinted.get(name, 0) for name in features))
        own, total = own + fits * weight, total + weight
    prior = sum(weights.get(name, 0) for name in sorted(puzzle.traits))
    power = weights["power with working" if WORKING in puzzle.traits else "power"]
    odds = math.exp(prior + power * math.log(own / total))
    return odds / (1 + odds)


@lru_cache(maxsize=64)
def _expressions(operands: tuple[Operand, ...], kind: str, size: float) -> list[Expression]:
    """Return every expression of these operands that could be an amount of this kind and unit."""
    as_written = [own.amount.number for own in operands]
    units = {a.kind: a.size for a, *_ in sorted(operands, key=lambda own: own.amount.size)}
    units[kind] = size
    converted = [a.number * a.size / units[a.kind] for a, *_ in operands]
    is_typed = kind != PLAIN and any(own.amount.kind == kind for own in operands)
    fitting = (kind,) if kind == "money" else (kind, _COMPOUND)
    found: dict[Expression, None] = {}
    for numbers in dict.fromkeys([tuple(as_written), tuple(converted)]):
        leaves = [*map(_leaf, operands, numbers, [kind] * len(operands))]
        for own in _combinations(leaves):
            if kind == "share" and own.kind == _COMPOUND:
                own = own._replace(value=100 * own.value)
            if own.value > 0 and (not is_typed or own.kind in fitting):
                found[own] = None
    return [*found]


def _leaf(operand: Operand, number: float, wanted_kind: str) -> Expression:
    kind = operand.amount.kind
    sort = "alike" if kind == wanted_kind else kind if kind in (PLAIN, "share") else "unlike"
    features = [sort, *operand.origins, f"{operand.origins[0]} {sort}"]
    return Expression(kind, number, (*features, *["one"] * (number == 1)), operand)


def _combinations(leaves: Sequence[Expression]) -> Iterator[Expression]:
    """Yield the expressions of two or more leaves, once for each value and choice of leaves."""
    by_subset = {frozenset([place]): [leaf] for place, leaf in enumerate(leaves)}
    written = {place for place, leaf in enumerate(leaves) if "before" in leaf.features}
    given = written | {place for place, leaf in enumerate(leaves) if "asked" in leaf.features}
    for count, among in _AMONG.items():
        for subset in map(frozenset, combinations(range(min(among, len(leaves))), count)):
            distinct: dict[tuple[str, float], Expression] = {}
            for size in range(count - 1, 0, -1):
                for left in map(frozenset, combinations(sorted(subset), size)):
                    for pair in product(by_subset[left], by_subset[subset - left]):
                        for own in _combined(*pair):
                            distinct.setdefault((own.kind, round(own.value, 9)), own)
            # A sentence that shows its working joins neighbours, and uses all that it names.
            is_apart = subset <= written and max(subset) - min(subset) >= count
            by_subset[subset] = [_with(own, *["apart"] * is_apart) for own in distinct.values()]
            whole = [
                f"{count} operands",
                *["all written"] * (len(written) > 1 and subset >= written),
            ]
            whole += ["only written"] * (subset == written)
            whole += ["only stated"] * subset.isdisjoint(given)
            yield from (_with(own, *whole) for own in by_subset[subset])


def _with(expression: Expression, *features: str) -> Expression:
    return Expression(expression.kind, expression.value, expression.features + features)


def _combined(left: Expression, right: Expression) -> Iterator[Expression]:
    (kind, a), (other, b) = left[:2], right[:2]
    is_beside = left.operand and right.operand and left.operand.clause == right.operand.clause

    def made(own_kind: str, value: float, operation: str) -> Expression:
        how = [operation, *[f"{operation} in one clause"] * bool(is_beside)]
        how += [f"{operation} of a result"] * (left.operand is None)
        how += [f"{operation} by a result"] * (right.operand is None)
        return Expression(own_kind, value, (*left.features, *right.features, *how))

    if other == "share" != kind:
        shares = {"percent": b, "percent more": 100 + b, "percent less": 100 - b}
        yield from (made(kind, a * share / 100, name) for name, share in shares.items())
        return
    if kind == other or _COMPOUND in (kind, other):
        yield made(other if kind == _COMPOUND else kind, a + b, "plus")
        if a > b:
            yield made(other if kind == _COMPOUND else kind, a - b, "minus")
    scaled = kind if other == PLAIN or kind == "money" != other else _COMPOUND
    if (kind not in ("share", PLAIN) and other != "money") or kind == other == PLAIN:
        yield made(scaled, a * b, "times")
    if b and (kind != PLAIN or other == PLAIN):
        is_even = math.isclose(100 * a / b, round(100 * a / b))
        quotient = _COMPOUND if kind == other != PLAIN else scaled
        own = made(quotient, a / b, "divided")
        yield own if is_even else _with(own, "unevenly")


def _totals(amounts: Sequence[Amount], target: Amount) -> Iterator[Expression]:
    """Yield the sum and the mean of all amounts of the target's kind, if there are over two."""
    parts = [a.number * a.size / target.size for a in amounts if target.kind in (a.kind, PLAIN)]
    if len(parts) > 2:
        yield from (Expression(target.kind, sum(parts) / n, ("total",)) for n in (1, len(parts)))


def _rounds_to(value: float, target: Amount) -> bool:
    """Return whether a value rounds to the target. A whole number must be met exactly."""
    distance = abs(value - target.number)
    if distance > 0.051:
        return False
    decimals = len(f"{target.number:.6f}".rstrip("0").partition(".")[2])
    return bool(distance <= (10.0**-decimals / 2 if decimals else 0) + 1e-6)


@cache
def _weights() -> Mapping[str, float]:
    text = (files(__package__) / "arithmetic.json").read_text(encoding="utf-8")
    weights: dict[str, float] = json.loads(text)
    return weights
