"""The guard, which parts two answers that differ in a value or a negation, whatever a model says.

A detail that only one answer gives is no difference.
"""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from prudent.core.stats import Scores
from prudent.readers.chain import Chain, GroupingReader
from prudent.readers.facts import Fact
from prudent.readers.protocol import CONTRADICTION, AnswerPair, Answers, cannot_tell
from prudent.readers.statements import Question, Statement, statement_of, statements_of
from prudent.readers.tokens import Clause, Token
from prudent.text import SIGNATURE

MOST_DETAILS = 60
"""The most unshared details of two answers that are compared, which bounds the time."""

_STOP = Token(".")
_MOST_TOKENS = 400
_LONGEST_SWAP = 5
_LEAST_FRAME = 4  # equal tokens around a swap


class Guard(GroupingReader):
    """Tells only that two answers clash. First in a chain, it overrules the other readers."""

    signature = f"guarded-1:{SIGNATURE}"

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = cannot_tell(len(pairs), 3)
        rows[[*map(pair_clashes, pairs)]] = np.eye(3)[CONTRADICTION]
        return rows

    def group(self, sets: Sequence[Answers], rest: Chain) -> list[list[int]]:
        return [*map(_split_at_clashes, sets, rest.group(sets))]


class Swap(NamedTuple):
    """Two runs of tokens that stand in the same place. A run just after a figure qualifies it."""

    first: Sequence[Token]
    second: Sequence[Token]
    follows_figure: bool


class _Detail(NamedTuple):
    fact: Fact
    is_asked: bool
    topic: frozenset[str]
    leads: bool
    is_ruled_out: bool


def pair_clashes(pair: AnswerPair) -> bool:
    return clash(*statements_of(pair))


def clash(one: Statement, other: Statement) -> bool:
    """Return whether two answers differ in their yes or no, in a negation or in a value."""
    if None not in (one.stance, other.stance) and one.stance != other.stance:
        return True
    return _denies(one, other) or _denies(other, one) or _facts_differ(one, other)


@lru_cache(maxsize=64)
def swaps(one: Statement, other: Statement) -> list[Swap]:
    """Return the short runs of tokens that differ between two equal runs."""
    if one.text > other.text:  # difflib is not symmetric
        return [Swap(second, first, follows) for first, second, follows in swaps(other, one)]
    first, second = _unshared_tokens(one, other), _unshared_tokens(other, one)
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


def _unshared_tokens(one: Statement, other: Statement) -> list[Token]:
    shared = set(other.sentences)
    own = (token for s in one.sentences if s not in shared for token in (*s, _STOP))
    return [_STOP, *islice(own, _MOST_TOKENS)]


def _split_at_clashes(answers: Answers, leaders: Sequence[int]) -> list[int]:
    """Put each answer in the first part of its cluster that has no member it clashes with."""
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


def _denies(one: Statement, other: Statement) -> bool:
    """Return whether one answer denies a clause that the other only affirms."""
    own, theirs = _unshared_clauses(one, other), _unshared_clauses(other, one)
    for clause in own:
        if clause.is_denied:
            twins = [twin for twin in theirs if _says_the_same(clause, twin, one)]
            is_opposed = twins and not any(_also_denies(twin, clause) for twin in twins)
            stated = (c for c in own if not c.is_denied)
            if is_opposed and not any(_says_the_same(clause, c, one) for c in stated):
                return True
    return False


def _also_denies(twin: Clause, denied: Clause) -> bool:
    """Count "until it is packed" as a denial beside "while it is not packed"."""
    return twin.is_denied or bool(denied.negated and denied.negated <= twin.negated)


def _says_the_same(denied: Clause, other: Clause, statement: Statement) -> bool:
    """Return whether two clauses say the same, apart from their negations."""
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


def _unshared_clauses(one: Statement, other: Statement) -> list[Clause]:
    shared = {(clause.content, clause.is_denied) for clause in other.clauses}
    own = (clause for clause in one.clauses if (clause.content, clause.is_denied) not in shared)
    return list(islice(own, MOST_DETAILS))


def _facts_differ(one: Statement, other: Statement) -> bool:
    if not (one.facts and other.facts) or one.facts == other.facts:
        return False
    agreed = {fact.kind for fact in one.facts[:MOST_DETAILS] if other.states(fact)}
    for own, theirs in product(_unshared_details(one, other), _unshared_details(other, one)):
        if own.fact.rivals(theirs.fact) and _have_one_role(own, theirs, agreed, one.question):
            return True
    return any(_swapped_facts(swap.first, swap.second) for swap in swaps(one, other))


def _unshared_details(one: Statement, other: Statement) -> list[_Detail]:
    """Return the facts of one answer that the other does not state."""
    details = (
        _Detail(
            token.fact,
            token.is_asked,
            clause.content - {token.key},
            clause.leads,
            clause.is_denied and token.key in clause.negated,
        )
        for clause in one.clauses
        for token in clause.facts
        if token.fact and token.key not in other.keys
    )
    return [detail for detail in islice(details, MOST_DETAILS) if not other.states(detail.fact)]


def _have_one_role(own: _Detail, theirs: _Detail, agreed: set[str], question: Question) -> bool:
    """Return whether two details are about the same thing, or are both the answer itself.

    `agreed` has the kinds of the facts that the two answers share.
    """
    if own.fact.kind == "weekday" and own.is_ruled_out != theirs.is_ruled_out:
        return False  # "Not on Sundays" agrees with "on Mondays".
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
