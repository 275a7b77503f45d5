"""The differences of value, name or negation that always part two answers.

That holds whatever a model says. A detail that only one answer gives is no difference.
"""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from prudent.core.stats import Scores
from prudent.meaning.facts import Fact
from prudent.meaning.protocol import CONTRADICTION, AnswerPair, Answers, Meaning
from prudent.meaning.statements import Question, Statement, statement_of
from prudent.meaning.tokens import Clause, Token
from prudent.text import SIGNATURE

_STOP = Token(".")
_MOST_TOKENS = 400
_LONGEST_SWAP = 5
_LEAST_FRAME = 4


class Swap(NamedTuple):
    """Two runs of tokens that stand in the same place. Just after a figure, they qualify it."""

    first: Sequence[Token]
    second: Sequence[Token]
    follows_figure: bool


@lru_cache(maxsize=64)
def swaps(one: Statement, other: Statement) -> list[Swap]:
    """Short runs that differ, between equal ones. Sentences that both have are passed over."""
    if one.text > other.text:  # difflib is not symmetric
        return [Swap(second, first, follows) for first, second, follows in swaps(other, one)]
    first, second = _peculiar(one, other), _peculiar(other, one)
    keys = [token.key for token in first], [token.key for token in second]
    steps = SequenceMatcher(None, *keys, autojunk=False).get_opcodes()
    return [
        Swap(first[i:j], second[k:m], any(token.fact for token in first[max(i - 3, 0) : i]))
        for before, (kind, i, j, k, m), after in zip(steps, steps[1:], steps[2:], strict=False)
        if kind == "replace"
        and max(j - i, m - k) <= _LONGEST_SWAP
        and before[2] - before[1] + after[2] - after[1] >= _LEAST_FRAME
        and _STOP not in (*first[i:j], *second[k:m])
    ]


def _peculiar(one: Statement, other: Statement) -> list[Token]:
    shared = set(other.sentences)
    own = (token for s in one.sentences if s not in shared for token in (*s, _STOP))
    return [_STOP, *islice(own, _MOST_TOKENS)]


MOST_DETAILS = 60
"""Of those that two answers do not share, so that the time to compare them is bounded."""


class _Detail(NamedTuple):
    fact: Fact
    is_asked: bool
    topic: frozenset[str]
    leads: bool


class Guarded:
    """Another meaning, overruled where two answers clash."""

    def __init__(self, meaning: Meaning) -> None:
        self._meaning = meaning

    @property
    def signature(self) -> str:
        return f"guarded-1:{SIGNATURE}:{self._meaning.signature}"

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        return [*map(_parted, sets, self._meaning.group(sets))]

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        clashes = [*map(pair_clashes, pairs)]
        rest = [pair for pair, found in zip(pairs, clashes, strict=True) if not found]
        verdicts = iter(self._meaning.contradict(rest))
        return [found or next(verdicts) for found in clashes]

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = np.tile(np.eye(3)[CONTRADICTION], (len(pairs), 1))
        if rest := [place for place, pair in enumerate(pairs) if not pair_clashes(pair)]:
            rows[rest] = self._meaning.relate([pairs[place] for place in rest])
        return rows


def _parted(answers: Answers, leaders: Sequence[int]) -> list[int]:
    """Each answer stays with the first part of its cluster in which it clashes with none."""
    read = [statement_of(answers.question, text) for text in answers.texts]
    parts: dict[int, list[list[int]]] = {}
    parted = []
    for place, leader in enumerate(leaders):
        known = parts.setdefault(leader, [])
        fitting = (p for p in known if not any(clash(read[place], read[i]) for i in p))
        if (part := next(fitting, None)) is None:
            known.append(part := [])
        part.append(place)
        parted.append(part[0])
    return parted


def pair_clashes(pair: AnswerPair) -> bool:
    return clash(statement_of(pair.question, pair.first), statement_of(pair.question, pair.second))


def clash(one: Statement, other: Statement) -> bool:
    if None not in (one.stance, other.stance) and one.stance != other.stance:
        return True
    return _denies(one, other) or _denies(other, one) or _facts_differ(one, other)


def states(statement: Statement, fact: Fact) -> bool:
    return fact in statement.fact_index


def _denies(one: Statement, other: Statement) -> bool:
    """Whether a clause that one denies is in the other, and only undenied."""
    own, theirs = _unshared(one, other), _unshared(other, one)
    for clause in own:
        if clause.is_denied:
            twins = [twin for twin in theirs if _says_the_same(clause, twin, one)]
            is_opposed = twins and not any(twin.is_denied for twin in twins)
            stated = (c for c in own if not c.is_denied)
            if is_opposed and not any(_says_the_same(clause, c, one) for c in stated):
                return True
    return False


def _says_the_same(denied: Clause, other: Clause, statement: Statement) -> bool:
    """Their negations aside."""
    if not denied.content:
        return not other.content and len(statement.clauses) == 1
    shared = len(denied.content & other.content)
    if shared == len(denied.content):
        is_answer = denied.leads and other.leads and denied.content - statement.question.content
        return bool(is_answer) or shared >= min(len(other.content) / 2, 3)
    rest = (denied.content - other.content) - statement.question.content
    if denied.leads and shared == len(other.content) > 0 and not rest:
        return bool(other.content - statement.question.content)
    return False


def _unshared(one: Statement, other: Statement) -> list[Clause]:
    shared = {(clause.content, clause.is_denied) for clause in other.clauses}
    own = (clause for clause in one.clauses if (clause.content, clause.is_denied) not in shared)
    return list(islice(own, MOST_DETAILS))


def _facts_differ(one: Statement, other: Statement) -> bool:
    if not (one.facts and other.facts) or one.facts == other.facts:
        return False
    agreed = {fact.kind for fact in one.facts[:MOST_DETAILS] if states(other, fact)}
    for own, theirs in product(_lacking(one, other), _lacking(other, one)):
        if own.fact.rivals(theirs.fact) and _have_one_role(own, theirs, agreed, one.question):
            return True
    return any(_swapped_facts(swap.first, swap.second) for swap in swaps(one, other))


def _lacking(one: Statement, other: Statement) -> list[_Detail]:
    """The facts of one that the other does not have."""
    details = (
        _Detail(token.fact, token.is_asked, clause.content - {token.key}, clause.leads)
        for clause in one.clauses
        for token in clause.facts
        if token.fact and token.key not in other.keys
    )
    return [detail for detail in islice(details, MOST_DETAILS) if not states(other, detail.fact)]


def _have_one_role(own: _Detail, theirs: _Detail, agreed: set[str], question: Question) -> bool:
    """They are said of the same thing, or are the answer. `agreed` has shared facts' kinds."""
    may_be_echo = own.is_asked or theirs.is_asked
    if may_be_echo and not (question.asks_whether or question.options):
        return own.topic == theirs.topic != frozenset()
    is_answer = (own.leads or theirs.leads) and not agreed & {own.fact.kind, theirs.fact.kind}
    return is_answer or bool(own.topic & theirs.topic) or own.fact.kind in ("email", "phone")


def _swapped_facts(first: Iterable[Token], second: Iterable[Token]) -> bool:
    own, theirs = ([token.fact for token in side if token.fact] for side in (first, second))
    pairs = [(a, b) for a in own for b in theirs]
    are_rivals = any(a.rivals(b) or (a.written and b.written) for a, b in pairs)
    return are_rivals and not any(a.equals(b) for a, b in pairs)
