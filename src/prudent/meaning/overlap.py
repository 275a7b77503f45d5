"""Meaning by the words that answers add to their question. It needs no model."""

from collections.abc import Callable, Sequence
from enum import Enum
from itertools import groupby, islice, pairwise

import numpy as np

from prudent.core.stats import Scores
from prudent.meaning.guard import MOST_DETAILS, Swap, clash, states, swaps
from prudent.meaning.protocol import AnswerPair, Answers
from prudent.meaning.statements import NAME_WEIGHT, Statement, statement_of
from prudent.meaning.tokens import (
    AND,
    FACT_RARITY,
    LIMITS,
    MAKES_ANOTHER_NAME,
    OPPOSITES,
    OR,
    Token,
)
from prudent.text import SIGNATURE
from prudent.text.words import RARE

_ENOUGH = 0.6
_MOST_MEMBERS, _MOST_ASKED = 20, 2


class Verdict(Enum):
    """Words can show that answers agree or that they are rivals; else it is open."""

    SAME = 0
    OPEN = 1
    RIVAL = 2


Referee = Callable[[Sequence[AnswerPair]], list[bool]]
"""Says of each open pair whether its answers mean the same."""


class OverlapMeaning:
    """The guard is built in. A pair that the words leave open counts as two meanings."""

    signature = f"overlap-1:{SIGNATURE}"

    def group(self, sets: Sequence[Answers]) -> list[list[int]]:
        return grouped(sets, lambda pairs: [False] * len(pairs))

    def contradict(self, pairs: Sequence[AnswerPair]) -> list[bool]:
        return [verdict(*read(pair)) is not Verdict.SAME for pair in pairs]

    def relate(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Of an open pair, what the first has of the second stands for entailment."""
        rows = np.zeros((len(pairs), 3))
        for row, (one, other) in zip(rows, map(read, pairs), strict=True):
            if (found := verdict(one, other)) is Verdict.OPEN:
                covered = coverage(other, one) / 2
                row[:] = covered, (1 - covered) / 2, (1 - covered) / 2
            else:
                row[found.value] = 1
        return rows


def read(pair: AnswerPair) -> tuple[Statement, Statement]:
    return statement_of(pair.question, pair.first), statement_of(pair.question, pair.second)


def grouped(sets: Sequence[Answers], referee: Referee) -> list[list[int]]:
    """Each answer joins the first cluster that it agrees with and has no rival in.

    So a vague answer never links two that differ, and a later answer changes no earlier one's
    cluster. The sets advance together, for the referee to get its pairs in batches.
    """
    statements = [[statement_of(question, text) for text in texts] for question, texts in sets]
    leaders: list[list[int]] = [[] for _ in sets]
    for place in range(max(map(len, statements), default=0)):
        asked = []
        for number, answers in enumerate(statements):
            if place < len(answers):
                leader, still_open = _placed(answers, leaders[number])
                leaders[number].append(leader)
                asked += [(number, members) for members in still_open]
        pairs = [
            AnswerPair(sets[number].question, sets[number].texts[member], sets[number].texts[place])
            for number, members in asked
            for member in members
        ]
        verdicts = iter(referee(pairs))
        for number, members in asked:
            if sum(islice(verdicts, len(members))) == len(members):
                leaders[number][place] = min(leaders[number][place], members[0])
    return leaders


def _placed(answers: Sequence[Statement], leaders: Sequence[int]) -> tuple[int, list[list[int]]]:
    """The next answer's leader; if that is itself, also each open cluster's members to ask of."""
    place = len(leaders)
    new = answers[place]
    members: dict[int, list[int]] = {}
    for member, leader in enumerate(leaders):
        members.setdefault(leader, []).append(member)
    still_open = []
    for leader, cluster in members.items():
        found = [verdict(answers[member], new) for member in cluster[:_MOST_MEMBERS]]
        if Verdict.RIVAL in found or any(clash(answers[m], new) for m in cluster[_MOST_MEMBERS:]):
            continue
        doubts = [m for m, one in zip(cluster, found, strict=False) if one is Verdict.OPEN]
        twins = [m for m in doubts if _differ_in_a_word(answers[m], new)]
        if not twins and (found[0] is Verdict.SAME or 2 * len(doubts) <= len(found)):
            return leader, []
        still_open.append((twins or doubts)[:_MOST_ASKED])
    return place, still_open


def verdict(one: Statement, other: Statement) -> Verdict:
    if one.text.casefold() == other.text.casefold():
        return Verdict.SAME
    if clash(one, other):
        return Verdict.RIVAL
    if one.option is not None and other.option is not None:
        return Verdict.SAME if one.option == other.option else Verdict.RIVAL
    effects = {_effect(swap, one, other) for swap in swaps(one, other)}
    if Verdict.RIVAL in effects or _are_reversed(one, other):
        return Verdict.RIVAL
    is_extended = _extends(one, other) or _extends(other, one)
    if one.question.asks_name and not is_extended and _give_one_name(one, other):
        return Verdict.SAME
    if one.question.asks_figure and _give_one_figure(one, other):
        return Verdict.SAME
    if _differ_in_a_word(one, other):
        return Verdict.OPEN
    if Verdict.OPEN not in effects and _names_another(one, other) and _names_another(other, one):
        return Verdict.RIVAL
    if one.stance is not None and one.stance == other.stance and one.question.asks_whether:
        return Verdict.SAME
    if Verdict.OPEN in effects:
        return Verdict.OPEN
    if is_extended:
        return Verdict.RIVAL
    if one.question.asks_whether and _is_qualified(one) != _is_qualified(other):
        return Verdict.OPEN
    if not (weight_of(one) or weight_of(other)):
        is_echo = _content(one) <= _content(other) or _content(other) <= _content(one)
        is_echo = is_echo and bool(_content(one) and _content(other))
        return Verdict.SAME if is_echo else Verdict.OPEN
    is_covered = max(coverage(one, other), coverage(other, one)) >= _ENOUGH
    return Verdict.SAME if is_covered else Verdict.OPEN


def coverage(one: Statement, other: Statement) -> float:
    """How much of what one adds to the question is in the other too, by weight."""
    shared = sum(w for term, w in one.terms.items() if term in other.terms or term in other.keys)
    facts = [token for token in _new_facts(one) if _has(other, token)]
    return (shared + _weight_of_facts(one, facts)) / (weight_of(one) or 1)


def weight_of(statement: Statement) -> float:
    return sum(statement.terms.values()) + _weight_of_facts(statement, _new_facts(statement))


def _weight_of_facts(statement: Statement, facts: Sequence[Token]) -> float:
    return sum(
        FACT_RARITY * (NAME_WEIGHT if token in statement.lead[:400] else 1) for token in facts
    )


def _new_facts(statement: Statement) -> list[Token]:
    tokens = (token for clause in statement.clauses for token in clause.facts if token.is_new)
    return list(dict.fromkeys(tokens))[:MOST_DETAILS]


def _has(statement: Statement, token: Token) -> bool:
    return token.key in statement.keys or bool(token.fact and states(statement, token.fact))


def _is_qualified(statement: Statement) -> bool:
    """Whether its key sentence denies or limits, so that the same words may be a no."""
    is_denied = any(clause.is_denied and clause.leads for clause in statement.clauses)
    return is_denied or any(token.word in LIMITS for token in statement.lead)


def _content(statement: Statement) -> set[str]:
    return {key for clause in statement.clauses for key in clause.content}


def _effect(swap: Swap, one: Statement, other: Statement) -> Verdict:
    """Names and opposites that take each other's place are rivals. Other words may be synonyms."""
    is_one_word = len(swap.first) == len(swap.second) == 1
    if is_one_word and (swap.first[0].word, swap.second[0].word) in OPPOSITES:
        return Verdict.RIVAL
    own = [token for token in swap.first if token.is_content and not _has(other, token)]
    theirs = [token for token in swap.second if token.is_content and not _has(one, token)]
    if not (own and theirs):
        return Verdict.SAME
    if any(t.is_name and t.is_new for t in own) and any(t.is_name and t.is_new for t in theirs):
        return Verdict.RIVAL
    return Verdict.OPEN


def _differ_in_a_word(one: Statement, other: Statement) -> bool:
    """Whether one word takes another's place, which may be all that the answer is."""
    return any(
        len(swap.first) == len(swap.second) == 1 and _effect(swap, one, other) is Verdict.OPEN
        for swap in swaps(one, other)
    )


def _are_reversed(one: Statement, other: Statement) -> bool:
    """As "from Oslo to Rome" and "from Rome to Oslo" are, and "Oslo and Rome" is not."""
    if len(one.lead) != len(other.lead) or one.keys != other.keys:
        return False
    moved = [i for i, (a, b) in enumerate(zip(one.lead, other.lead, strict=True)) if a.key != b.key]
    if len(moved) != 2 or not all(one.lead[place].is_content for place in moved):
        return False
    between = {token.word for token in one.lead[moved[0] + 1 : moved[1]]}
    return bool(between) and not between & (AND | {"is", "was"})


def _give_one_figure(one: Statement, other: Statement) -> bool:
    """And no word just after it, nor a rare one such as a street's name, is swapped."""
    for swap in swaps(one, other):
        is_rare = all(
            any(t.rarity >= RARE and t.is_new for t in side) for side in (swap.first, swap.second)
        )
        if (swap.follows_figure or is_rare) and _effect(swap, one, other) is Verdict.OPEN:
            return False
    return _gives_figure(one, other) and _gives_figure(other, one)


def _gives_figure(one: Statement, other: Statement) -> bool:
    """Whether the first figure of one is in the other's key sentence."""
    figure = next((token.fact for token in one.lead if token.fact and token.is_new), None)
    if figure and figure.kind == "month":  # the other may give only the year
        years = (token.fact for token in one.lead if token.fact and token.fact.kind == "year")
        figure = next(years, figure)
    return bool(figure and any(token.fact and figure.equals(token.fact) for token in other.lead))


def _names(statement: Statement) -> list[list[Token]]:
    """The names that its key sentence adds, each as its words."""
    runs = (list(run) for is_name, run in groupby(statement.lead, lambda t: t.is_name) if is_name)
    return [run for run in runs if any(token.is_new for token in run)][:MOST_DETAILS]


def _give_one_name(one: Statement, other: Statement) -> bool:
    """Whether the names in the key sentence of one are all in the other's, and the first equal."""
    own, theirs = ([{token.key for token in name} for name in _names(s)] for s in (one, other))
    if not (own and theirs and (own[0] <= theirs[0] or theirs[0] <= own[0])):
        return False
    return all(name & other.keys for name in own) or all(name & one.keys for name in theirs)


def _names_another(one: Statement, other: Statement) -> bool:
    """Whether the other lacks the first name that one gives, in full and shortened."""
    if not (names := _names(one)):
        return False
    first = {token.key for token in names[0] if token.is_new}
    shortened = any({token.key for token in name} <= one.keys for name in _names(other)[:1])
    return not (first <= other.keys or (first & other.keys and shortened))


def _extends(one: Statement, other: Statement) -> bool:
    """Whether one makes the other's answer into another: "West Virginia", or "Oslo or Rome"."""
    for before, token in pairwise(one.lead):
        for added, shared in ((before, token), (token, before)):
            is_added = added.word in MAKES_ANOTHER_NAME and added.key not in other.keys
            if is_added and added.is_name and shared.is_name and shared.key in other.keys:
                return True
    for left, link, right in zip(one.lead, one.lead[1:], one.lead[2:], strict=False):
        is_choice = link.word in OR and left.is_new and right.is_new
        if is_choice and _has(other, left) != _has(other, right):
            return True
    return False
