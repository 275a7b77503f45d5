"""A statement as the weighted words, figures and negations by which it is matched."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from prudent.readers.facts import Fact
from prudent.readers.tokens import (
    CONJUNCTIONS,
    DENIAL,
    NO,
    WORDS,
    YES,
    Token,
    tokens_of,
    word_token,
)
from prudent.text.tables import table

# Opposite words have opposite numbers.
_POLE_OF = {
    word: sign * axis
    for axis, poles in enumerate(table("word_classes")["poles"], 1)
    for sign, pole in zip((1, -1), poles, strict=True)
    for word in pole.split()
}
_LEAST_RARITY = 0.9
_FIGURE_WEIGHT = 4.0
_NAME_WEIGHT = 1.5
_SUBJECT_WEIGHT = 0.15
_FRAME_WEIGHT = 0.2
_ROUGH_SHARE, _ROUNDED_SHARE = 0.15, 0.02
_PARTS = WORDS["starts_clause"] - {":", "："} | CONJUNCTIONS
_SPELLING = re.compile(
    r"\b([A-Za-z]{1,2})-(?=[A-Za-z]{2,4}\b)| out of (?:5|five|10|ten)\b|between (?=\d\d?:)"
    r"|\b[Ss]tep \d\d?\b"
)


class Figure(NamedTuple):
    """A number, date or code, with the words of its clause."""

    key: str
    fact: Fact
    clause: frozenset[str]
    is_rough: bool

    def is_stated_by(self, other: "Figure") -> bool:
        """Return whether the other figure equals this one, rounds to it, or is a range it ends."""
        own, theirs = self.fact, other.fact
        if own.equals(theirs):
            return True
        if not (own.rivals(theirs) and len(own.written) == 1 and theirs.written):
            return False
        is_alike = own.kind == theirs.kind
        mine, values = (own.value, theirs.value) if is_alike else (own.written, theirs.written)
        if isinstance(mine, str) or isinstance(values, str) or own.kind == "year":
            return False
        is_rounded = own.written[0] >= 1e5 and own.written[0] % 1e4 == 0 != values[0] % 1e4
        share = _ROUGH_SHARE if self.is_rough else _ROUNDED_SHARE * is_rounded
        is_near = any(math.isclose(mine[0], value, rel_tol=share) for value in values)
        return is_near and (len(values) > 1 or share > 0)

    def is_among(self, others: Sequence["Figure"]) -> bool:
        """Return whether one of the figures states this one, or two are the ends of its range."""
        ends = {value for other in others for value in other.fact.written}
        is_spanned = len(self.fact.written) > 1 and ends.issuperset(self.fact.written)
        return is_spanned or any(map(self.is_stated_by, others))


@dataclass(frozen=True, eq=False)
class ClaimTerms:
    """A claim or a source's sentence as terms. A term is a word's stem or a figure's value.

    Attributes:
        terms: The weight of each term.
        denied: The terms in the reach of a negation.
        zeroed: The terms that a 0 denies, as in "errors: 0".
        subject: The terms that name what the sentence is about. They weigh little.
        scope: The terms of the heading or lead-in above the sentence.
        poles: A number for each word that has an opposite. The opposite has the negative number.
    """

    text: str
    terms: dict[str, float]
    names: frozenset[str]
    figures: tuple[Figure, ...]
    denied: frozenset[str]
    zeroed: frozenset[str]
    subject: frozenset[str]
    scope: frozenset[str]
    poles: frozenset[int]


def terms_of(text: str, language: str, subject: str = "", scope: str = "") -> ClaimTerms:
    tokens, about = _tokens(text, language), keys_of(subject, language)
    terms = dict(_weighed(tokens))
    if terms.keys() - about:
        terms = {key: w * (_SUBJECT_WEIGHT if key in about else 1) for key, w in terms.items()}
    label = next((place for place, token in enumerate(tokens[:6]) if token.key == ":"), 0)
    names = frozenset(token.key for token in tokens[label:] if token.is_name) - about - _frame()
    figures, denied = tuple(_figures(tokens)), frozenset(_denied(tokens))
    poles = frozenset(_POLE_OF[t.word] for t in tokens if t.word in _POLE_OF)
    zeroed = frozenset(key for clause in _clauses(tokens) for key in _zeroed(clause))
    return ClaimTerms(
        text, terms, names, figures, denied, zeroed, about, keys_of(scope, language), poles
    )


def keys_of(text: str, language: str) -> frozenset[str]:
    """Return the terms of a text, without their weights."""
    return frozenset(key for key, _ in _weighed(_tokens(text, language))) if text else frozenset()


def _tokens(text: str, language: str) -> list[Token]:
    """Return a text's tokens. The top of a scale and "one" in "one guest said" are no figures."""
    reply = NO.match(text) or YES.match(text)  # which denies nothing that follows
    text = text[reply.end() :] if reply and text[reply.end() :].strip() else text
    tokens = tokens_of(_SPELLING.sub(r"\1", text.replace("out of stock", "not in stock")), language)
    has_digit = "1" in text or len(tokens) < 6
    return [t for t in tokens if has_digit or not t.key.startswith("number:(1.0,)")]


@cache
def _frame() -> frozenset[str]:
    return frozenset(word_token(word, "en", True).key for word in WORDS["framing"])


def _weighed(tokens: Sequence[Token]) -> Iterator[tuple[str, float]]:
    for token, after in pairwise([*tokens, Token("")]):
        if token.fact:
            yield token.key, _FIGURE_WEIGHT
        elif token.is_character and token.rarity > 0.5:
            yield token.key, token.rarity
            if after.is_character and after.rarity > 0.5:
                yield token.key + after.key, (token.rarity + after.rarity) / 4
        elif token.rarity >= _LEAST_RARITY:
            weight = _NAME_WEIGHT if token.is_name else 1
            yield token.key, token.rarity * (_FRAME_WEIGHT if token.key in _frame() else weight)


def _clauses(tokens: Sequence[Token]) -> list[list[Token]]:
    clauses: list[list[Token]] = [[]]
    for token in tokens:
        clauses += [[]] if token.word in _PARTS else []
        clauses[-1].append(token)
    return clauses


def _figures(tokens: Sequence[Token]) -> Iterator[Figure]:
    for clause in _clauses(tokens):
        near = frozenset(key for key, _ in _weighed([t for t in clause if not t.fact]))
        for place, token in enumerate(clause):
            if token.fact:
                is_rough = any(
                    t.word in WORDS["roughly"] for t in clause[max(0, place - 2) : place]
                )
                yield Figure(token.key, token.fact, near, is_rough)


def _denied(tokens: Sequence[Token]) -> Iterator[str]:
    """Yield the terms that a negation reaches: the rest of its clause, or a whole list.

    "Parking is not available" denies what stands before the negation too.
    """
    is_denied, since = False, 0
    for place, (before, token) in enumerate(pairwise([Token(""), *tokens])):
        starts_anew = before.word in (",", "and") and token.word in WORDS["opens_a_clause"]
        if token.key == DENIAL or token.word in WORDS["lacking"]:
            is_denied = True
            is_of_subject = (
                before.word in WORDS["to_be"] or token.word.removesuffix("n't") in WORDS["to_be"]
            )
            said = {later.key for later in tokens[place : place + 3]}
            if is_of_subject and said & (WORDS["affirms"] | {"provid", "unavail"}):
                yield from _content(tokens[since:place])
        elif token.word in WORDS["ends_a_denial"] or starts_anew:
            is_denied, since = False, place
        elif is_denied:
            yield from _content([token])


def _zeroed(clause: Sequence[Token]) -> Iterator[str]:
    """Yield the words that a 0 denies: the label before the 0, or the things that it counts.

    A price of 0 denies only the price, and a measurement of 0 denies nothing.
    """
    for place, token in enumerate(clause):
        if not (token.fact and token.fact.written == (0,)):
            continue
        before, after = clause[:place], clause[place + 1 :]
        if prices := [t.key for t in clause if t.key in WORDS["prices"]]:
            yield from prices
        elif token.fact.kind not in ("number", "share"):
            continue
        elif after and after[0].is_content:
            is_numbering = len(before) == 1 and before[0].is_content  # as in "Platform 0 serves"
            yield from () if is_numbering else _content(after)
        elif before and (before[-1].word in WORDS["to_be"] or before[-1].word in (":", "：", "=")):
            yield from _content(before)


def _content(tokens: Iterable[Token]) -> list[str]:
    return [token.key for token in tokens if token.fact or token.rarity >= _LEAST_RARITY]
