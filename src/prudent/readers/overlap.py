"""A reader that compares the words which answers add to their question. It needs no model."""

from collections.abc import Sequence
from enum import Enum
from itertools import groupby, islice, pairwise

import numpy as np

from prudent.core.stats import Scores
from prudent.readers.chain import Chain, GroupingReader
from prudent.readers.guard import MOST_DETAILS, Swap, clash, swaps
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT, NEUTRAL, AnswerPair, Answers
from prudent.readers.statements import NAME_WEIGHT, Statement, statement_of, statements_of
from prudent.readers.tokens import CONJUNCTIONS, FACT_RARITY, OPPOSITES, WORDS, Token
from prudent.text import SIGNATURE
from prudent.text.words import RARE

_ENOUGH_COVERAGE = 0.6
_MOST_MEMBERS, _MOST_ASKED = 20, 2  # of a cluster: those compared by words, and by the next reader
_LEAST_ENTAILMENT, _MOST_CONTRADICTION = 0.7, 0.15


class Verdict(Enum):
    """Words show that two answers agree, or that they are rivals, or leave the matter open."""

    SAME = ENTAILMENT
    OPEN = NEUTRAL
    RIVAL = CONTRADICTION


class OverlapReader(GroupingReader):
    """Applies the guard itself, and counts a pair that the words leave open as two meanings.

    Args:
        defers: Leave an open pair to the next reader if either answer is a sentence. Bare names
            and phrases are never left, as NLI models tell them apart badly.
    """

    def __init__(self, *, defers: bool = False) -> None:
        self._defers = defers

    @property
    def signature(self) -> str:
        return f"{'auto-1:' if self._defers else ''}overlap-1:{SIGNATURE}"

    def relates(self, pairs: Sequence[AnswerPair]) -> Scores:
        rows = np.zeros((len(pairs), 3))
        for row, (one, other) in zip(rows, map(statements_of, pairs), strict=True):
            if (found := verdict(one, other)) is not Verdict.OPEN:
                row[found.value] = 1
            elif self._may_defer(one, other):
                row[:] = np.nan
            else:
                covered = _coverage(other, one) / 2
                row[:] = covered, (1 - covered) / 2, (1 - covered) / 2
        return rows

    def contradicts(self, pairs: Sequence[AnswerPair]) -> Scores:
        """Count every pair that is neither the same nor deferred as a contradiction."""
        return 1 - np.floor(self.relates(pairs)[:, ENTAILMENT])

    def group(self, sets: Sequence[Answers], rest: Chain) -> list[list[int]]:
        """Put each answer in the first cluster that it agrees with and has no rival in.

        So a vague answer never links two that differ, and a later answer changes no earlier one's
        cluster. The sets advance together, so that the next reader gets its pairs in batches.
        """
        statements = [[statement_of(question, text) for text in texts] for question, texts in sets]
        leaders: list[list[int]] = [[] for _ in sets]
        for place in range(max(map(len, statements), default=0)):
            asked = []
            for number, answers in enumerate(statements):
                if place < len(answers):
                    leader, still_open = _place_next(answers, leaders[number])
                    leaders[number].append(leader)
                    asked += [(number, members) for members in still_open]
            pairs = [
                AnswerPair(
                    sets[number].question, sets[number].texts[member], sets[number].texts[place]
                )
                for number, members in asked
                for member in members
            ]
            verdicts = iter(self._agree(pairs, rest))
            for number, members in asked:
                if sum(islice(verdicts, len(members))) == len(members):
                    leaders[number][place] = min(leaders[number][place], members[0])
        return leaders

    def _may_defer(self, one: Statement, other: Statement) -> bool:
        return self._defers and (one.is_sentence or other.is_sentence)

    def _agree(self, pairs: Sequence[AnswerPair], rest: Chain) -> list[bool]:
        """Return whether, in each open pair, one answer entails the other and neither contradicts.

        Entailment in one direction is enough, since one answer often adds a detail. The second
        direction is asked only where the first shows no contradiction.
        """
        asked = [i for i, pair in enumerate(pairs) if self._may_defer(*statements_of(pair))]
        forward = dict(zip(asked, rest.relates([pairs[i] for i in asked]), strict=True))
        asked = [i for i in asked if forward[i][CONTRADICTION] < _MOST_CONTRADICTION]
        agree = [False] * len(pairs)
        for i, back in zip(asked, rest.relates([pairs[i].reversed() for i in asked]), strict=True):
            entailment, _, contradiction = np.maximum(forward[i], back).tolist()
            agree[i] = entailment > _LEAST_ENTAILMENT and contradiction < _MOST_CONTRADICTION
        return agree


def verdict(one: Statement, other: Statement) -> Verdict:
    """Return what the words of two answers show. The first rule that applies decides."""
    if one.text.casefold() == other.text.casefold():
        return Verdict.SAME
    if clash(one, other):
        return Verdict.RIVAL
    if one.option is not None and other.option is not None:
        return Verdict.SAME if one.option == other.option else Verdict.RIVAL
    effects = {_verdict_on_swap(swap, one, other) for swap in swaps(one, other)}
    if Verdict.RIVAL in effects or _are_reversed(one, other):
        return Verdict.RIVAL
    is_extended = _extends(one, other) or _extends(other, one)
    if one.question.asks_name and not is_extended and _give_same_name(one, other):
        return Verdict.SAME
    if one.question.asks_figure and _give_same_figure(one, other):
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
    if not (_weight(one) or _weight(other)):
        is_echo = _content(one) <= _content(other) or _content(other) <= _content(one)
        is_echo = is_echo and bool(_content(one) and _content(other))
        return Verdict.SAME if is_echo else Verdict.OPEN
    is_covered = max(_coverage(one, other), _coverage(other, one)) >= _ENOUGH_COVERAGE
    return Verdict.SAME if is_covered else Verdict.OPEN


def _place_next(
    answers: Sequence[Statement], leaders: Sequence[int]
) -> tuple[int, list[list[int]]]:
    """Return the next answer's leader, and the members to ask about in each cluster left open."""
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


def _coverage(one: Statement, other: Statement) -> float:
    """Return the share, by weight, of what one answer adds to the question that the other has."""
    shared = sum(w for term, w in one.terms.items() if term in other.terms or term in other.keys)
    facts = [token for token in _new_facts(one) if _has(other, token)]
    return (shared + _weight_of_facts(one, facts)) / (_weight(one) or 1)


def _weight(statement: Statement) -> float:
    return sum(statement.terms.values()) + _weight_of_facts(statement, _new_facts(statement))


def _weight_of_facts(statement: Statement, facts: Sequence[Token]) -> float:
    return sum(
        FACT_RARITY * (NAME_WEIGHT if token in statement.lead[:400] else 1) for token in facts
    )


def _new_facts(statement: Statement) -> list[Token]:
    tokens = (token for clause in statement.clauses for token in clause.facts if token.is_new)
    return list(dict.fromkeys(tokens))[:MOST_DETAILS]


def _has(statement: Statement, token: Token) -> bool:
    return token.key in statement.keys or bool(token.fact and statement.states(token.fact))


def _is_qualified(statement: Statement) -> bool:
    """Return whether the key sentence denies or limits, so that the same words may mean no."""
    is_denied = any(clause.is_denied and clause.leads for clause in statement.clauses)
    return is_denied or any(token.word in WORDS["limits"] for token in statement.lead)


def _content(statement: Statement) -> set[str]:
    return {key for clause in statement.clauses for key in clause.content}


def _verdict_on_swap(swap: Swap, one: Statement, other: Statement) -> Verdict:
    """Return what a swap shows. Names and opposites are rivals, but other words may be synonyms."""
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
    """Return whether one word takes another's place, which may be all that the answer is."""
    return any(
        len(swap.first) == len(swap.second) == 1
        and _verdict_on_swap(swap, one, other) is Verdict.OPEN
        for swap in swaps(one, other)
    )


def _are_reversed(one: Statement, other: Statement) -> bool:
    """Return whether two words trade roles, as in "from Oslo to Rome" and "from Rome to Oslo"."""
    if len(one.lead) != len(other.lead) or one.keys != other.keys:
        return False
    moved = [i for i, (a, b) in enumerate(zip(one.lead, other.lead, strict=True)) if a.key != b.key]
    if len(moved) != 2 or not all(one.lead[place].is_content for place in moved):
        return False
    between = {token.word for token in one.lead[moved[0] + 1 : moved[1]]}
    return bool(between) and not between & (CONJUNCTIONS | {"is", "was"})


def _give_same_figure(one: Statement, other: Statement) -> bool:
    """Return whether both give the same figure, with no rare word or qualifier of it swapped."""
    for swap in swaps(one, other):
        is_rare = all(
            any(t.rarity >= RARE and t.is_new for t in side) for side in (swap.first, swap.second)
        )
        if (swap.follows_figure or is_rare) and _verdict_on_swap(swap, one, other) is Verdict.OPEN:
            return False
    return _gives_figure(one, other) and _gives_figure(other, one)


def _gives_figure(one: Statement, other: Statement) -> bool:
    """Return whether the first figure of one answer is in the other's key sentence."""
    figure = next((token.fact for token in one.lead if token.fact and token.is_new), None)
    if figure and figure.kind == "month":  # the other may give only the year
        years = (token.fact for token in one.lead if token.fact and token.fact.kind == "year")
        figure = next(years, figure)
    return bool(figure and any(token.fact and figure.equals(token.fact) for token in other.lead))


def _names(statement: Statement) -> list[list[Token]]:
    """Return the names that the key sentence adds to the question, each as its words."""
    runs = (list(run) for is_name, run in groupby(statement.lead, lambda t: t.is_name) if is_name)
    return [run for run in runs if any(token.is_new for token in run)][:MOST_DETAILS]


def _give_same_name(one: Statement, other: Statement) -> bool:
    """Return whether both answers lead with the same name, and one has all the other's names."""
    own, theirs = ([{token.key for token in name} for name in _names(s)] for s in (one, other))
    if not (own and theirs and (own[0] <= theirs[0] or theirs[0] <= own[0])):
        return False
    return all(name & other.keys for name in own) or all(name & one.keys for name in theirs)


def _names_another(one: Statement, other: Statement) -> bool:
    """Return whether the other answer lacks the first name that one gives, even shortened."""
    if not (names := _names(one)):
        return False
    first = {token.key for token in names[0] if token.is_new}
    shortened = any({token.key for token in name} <= one.keys for name in _names(other)[:1])
    return not (first <= other.keys or (first & other.keys and shortened))


def _extends(one: Statement, other: Statement) -> bool:
    """Return whether one answer adds a word that changes the other, as "West Virginia" does."""
    for before, token in pairwise(one.lead):
        for added, shared in ((before, token), (token, before)):
            is_added = added.word in WORDS["makes_another_name"] and added.key not in other.keys
            if is_added and added.is_name and shared.is_name and shared.key in other.keys:
                return True
    for left, link, right in zip(one.lead, one.lead[1:], one.lead[2:], strict=False):
        is_choice = link.word in WORDS["or"] and left.is_new and right.is_new
        if is_choice and _has(other, left) != _has(other, right):
            return True
    return False
