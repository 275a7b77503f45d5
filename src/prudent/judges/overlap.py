"""How much of a gold answer a response holds: the features that the judge's trees read."""

import math
import re
from collections.abc import Container, Set
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from itertools import pairwise, repeat

from prudent.judges import matching
from prudent.judges.terms import Terms, is_denial, is_number, is_year, stem, unit_term
from prudent.text.values import may_agree
from prudent.text.words import words_by_frequency

_DERIVED = {"", "n", "an", "ian", "ic", "al", "ly", "ish", "ese", "ism", "ist", "ion", "ation"}
_DERIVED |= {"e", "a", "y", "s", "er", "ern", "ing", "ed", "um", "us", "i", "ity", "ical", "on"}
_HANGUL = re.compile("[가-힣]")
_RARE = 5.5
RAREST = 8.0
_SENTENCE = 6


class Overlap:
    """The terms that one gold answer and one response share."""

    def __init__(self, question: Terms, gold: Terms, response: Terms) -> None:
        self.question, self.gold, self.response = question, gold, response
        self.own = [t for t in gold.content if stem(t) not in question.stems] or gold.content
        """The gold answer's terms that the question does not give away."""
        self.found = self._find()
        """For each term of the gold answer that the response holds, the term that holds it."""
        self.recall = _share(self.own, self.found)
        self.accepted: Set[str] = frozenset()
        """The response's terms that give the row's other gold answers in full."""

    def _find(self) -> dict[str, str]:
        gold, response = self.gold, self.response
        found = {}
        for term in gold.content:
            if stem(term) in response.stems:
                found[term] = response.terms[response.places[stem(term)][0]]
            elif held := self._number_like(term) if is_number(term) else self._word_like(term):
                found[term] = held
        if len(found) < len(gold.content):
            for one, other in pairwise(gold.terms):
                if (joined := one + other).isalpha() and stem(joined) in response.stems:
                    found[one] = found[other] = joined
            found = self._by_initials() | found
            initials = "".join(term[0] for term in gold.content)
            if len(initials) > 1 and initials.isalpha() and initials.upper() in response.capitals:
                found = dict.fromkeys(gold.content, initials) | found
            for number, due in gold.quantities[:50]:
                given = (term for term, said in response.quantities[:50] if may_agree(due, said))
                if same := next(given, None):
                    found = {number: same, unit_term(due): same} | found
        return found

    def _by_initials(self) -> dict[str, str]:
        """Match the given names that one side shortens, as in "B. R. Ambedkar" or "Phil Lynott"."""
        *given, surname = self.gold.terms
        if surname not in self.response.all or len(surname) < 3:
            return {}
        end = self.response.terms.index(surname)
        said = self.response.terms[max(end - len(given), 0) : end]
        pairs = zip(given[::-1], said[::-1], strict=False)
        initials = {
            one: other
            for one, other in pairs
            if one[0] == other[0] and 1 in (len(one), len(other)) and (one + other).isalpha()
        }
        if "who" not in self.question.all:
            return initials
        return initials | {
            one: other for one in given for other in said if _is_nickname(one, other)
        }

    def _number_like(self, term: str) -> str | None:
        response = self.response
        value = self.gold.amounts.get(term)
        if value is not None and value.denominator > 1:
            for number, other in response.amounts.items():
                if abs(other - value) * 10**4 < min(abs(value), Fraction(1)):
                    return number
        # Search assistants run a footnote's digits into the year that ends a sentence.
        may_have_note = is_year(term) and len(response.terms) > _SENTENCE
        if may_have_note and self.question.all & {"when", "year", "date"}:
            noted = re.search(rf"(?<!\d){term}[1-5]{{1,3}}(?=\.)", response.text)
            return noted[0] if noted else None
        return None

    def _word_like(self, term: str) -> str | None:
        response = self.response
        in_name = len(self.gold.content) > 1 and self.gold.text[0].isupper()
        for other in response.by_opening.get(term[:2], ())[:50]:
            if _are_akin(term, other, in_name=in_name):
                return other
        if (glued := response.unglued.get(term)) and rarity(glued) == RAREST:
            return glued
        if term in response.joined:
            return response.joined[term]
        fewest_letters = 3 if len(response.terms) > 4 else 2
        is_acronym = term.upper() in self.gold.capitals and len(term) >= fewest_letters
        if is_acronym and (start := response.initials.find(term)) >= 0:
            return response.content[start]
        return None

    @cached_property
    def mentions(self) -> list[int]:
        """The places where the whole gold answer stands in the response."""
        return self.response.starts_of(self.phrase)

    @cached_property
    def phrase(self) -> list[str]:
        """The gold answer's terms, from the first that is no function word."""
        terms = self.gold.terms
        return terms[terms.index(self.gold.content[0]) :]

    @cached_property
    def added(self) -> list[str]:
        """The response's terms that are neither the question's nor the gold answer's."""
        given = self.question.stems | self.gold.stems | {*map(stem, self.found.values())}
        return [term for term in self.response.content if stem(term) not in given]

    @cached_property
    def places(self) -> list[int]:
        """The places in the response of the gold answer's own terms."""
        held = {stem(self.found[term]) for term in self.own if term in self.found}
        return sorted(place for one in held for place in self.response.places.get(one, ()))

    @cached_property
    def replacements(self) -> list[tuple[str, str]]:
        """Pairs of a gold term and the term that the response has in its place."""
        gold, response = self.gold.terms, self.response
        pairs = []
        for place, term in enumerate(gold[:40]):
            for step in (-1, 1):
                if not 0 <= place + step < len(gold):
                    continue
                if (term, gold[place + step])[::step] in response.pairs:
                    continue
                for at in response.places.get(stem(gold[place + step]), ())[:20]:
                    if 0 <= at - step < len(response.terms):
                        other = response.terms[at - step]
                        is_beside = response.clauses[at] == response.clauses[at - step]
                        if is_beside and stem(other) not in self.gold.stems:
                            pairs.append((term, other))
        return pairs

    def features(self) -> dict[str, float]:
        question, gold, response = self.question, self.gold, self.response
        own, found, added = self.own, self.found, self.added
        missing = [term for term in own if term not in found]
        held = [term for term in own if term in found]
        first = self.places[0] if self.places else 0
        weight_held, weight_added = sum(map(rarity, held)), sum(map(rarity, added))
        added_terms = set(added)
        earlier = added_terms.intersection(response.terms[:first])
        clause = [
            term
            for term, number in zip(response.terms, response.clauses, strict=True)
            if number == response.clauses[first] and term in added_terms
        ]
        opening = {t for t, s in zip(response.terms, response.sentences, strict=True) if s == 0}
        swaps = [new for old, new in self.replacements if old in missing and new in added_terms]
        pairs = [(found.get(a, a), found.get(b, b)) in response.pairs for a, b in gold.pairs]
        return {
            "recall": self.recall,
            "recall_of_all": _share(gold.content, found),
            "recall_by_count": len(held) / len(own),
            "recall_as_spelt": _share(own, response.all),
            "recall_in_opening": _share(own, {t for t in held if found[t] in opening}),
            "recall_of_pairs": sum(pairs) / len(pairs) if pairs else self.recall,
            "recall_of_a_part": max(
                _share(part, found) for part in gold.parts if not set(part).isdisjoint(own)
            ),
            "is_whole": bool(self.mentions),
            "has_first": own[0] in found,
            "has_last": own[-1] in found,
            "weight_held": weight_held,
            "rarest_held": max(map(rarity, held)),
            "weight_missing": sum(map(rarity, missing)),
            "rarest_missing": max(map(rarity, missing), default=0),
            "names_missing": sum(term in gold.names for term in missing),
            "numbers_held": sum(map(is_number, held)),
            "numbers_missing": sum(map(is_number, missing)),
            "numbers_added": sum(map(is_number, added)),
            "precision": weight_held / (weight_held + weight_added),
            "rarest_added": max(map(rarity, added), default=0),
            "added_in_clause": sum(map(rarity, clause)),
            "added_before": len(earlier),
            "names_before": len(earlier & response.names),
            "numbers_before": sum(map(is_number, earlier)),
            "names_added_in_opening": len(opening & added_terms & response.names),
            "replaced": max(map(rarity, swaps), default=0),
            "replaced_by_name": any(term in response.names for term in swaps),
            "sentence": response.sentences[first],
            "repeats": len(self.places) / len(held),
            "gold_in_question": _share(gold.content, question.all),
            "gold_length": len(gold.content),
            "gold_parts": len(gold.parts),
            "gold_has_or": "or" in gold.all,
            "gold_has_and": "and" in gold.all,
            "gold_is_date": bool(gold.dates),
            "length": len(response.terms),
            "asks_who": "who" in question.all,
            "asks_when": bool(question.all & {"when", "year", "date"}),
            "asks_where": "where" in question.all,
            "opening_negates": any(map(is_denial, opening - question.all - gold.all)),
            "declines": matching.declines(response.text[:300]),
        }


@lru_cache(maxsize=1 << 16)
def rarity(term: str) -> float:
    """Return a term's rarity in English, from under 1 for "of" to 8 for an unknown word."""
    if is_number(term) or len(term) == 1:
        return 4.0
    return _rarities().get(term, RAREST)


@cache
def _rarities() -> dict[str, float]:
    rarities: dict[str, float] = {}
    for centibels, words in enumerate(words_by_frequency("en", size="large")):
        frequency = 10 ** (-centibels / 100)
        rarities.update(zip(words, repeat(min(RAREST, -math.log10(frequency) - 1))))
    return rarities


def _are_akin(one: str, other: str, *, in_name: bool) -> bool:
    """Return whether two terms are forms or spellings of one word. Alkane and alkene are not.

    Within a longer name, whose other words vouch for it, a rare word may be misspelt as another.
    """
    if not (one.isalpha() and other.isalpha()) and one.isascii():
        return False
    shared = _shared_start(one, other)
    ends = one[shared:], other[shared:]
    if not one.isascii():
        if _HANGUL.match(one):
            return shared == len(one) > 1
        return shared >= 4 and max(map(len, ends)) <= 2
    if (shared >= 5 and _DERIVED.issuperset(ends)) or (shared == 4 and {*ends} == {"", "ern"}):
        return True
    commoner, rarer = sorted((rarity(one), rarity(other)))
    may_be_misspelt = rarer >= _RARE if in_name else commoner < _RARE < rarer - 1
    may_be_misspelt |= commoner < rarer == RAREST and len(one) > 7
    if min(len(one), len(other)) < 5 or not may_be_misspelt:
        return False
    tail = _shared_start(ends[0][::-1], ends[1][::-1])
    return max(map(len, ends)) - tail <= 1 + (sorted(ends[0]) == sorted(ends[1]))


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def _is_nickname(one: str, other: str) -> bool:
    """Return whether one given name is short for the other, as Greg is for Gregory."""
    short, full = sorted((one, other), key=len)
    return 2 < len(short) < min(len(full), 6) and full.startswith(short.removesuffix("e"))


def _share(terms: list[str], held: Container[str]) -> float:
    return sum(rarity(term) for term in terms if term in held) / sum(map(rarity, terms))
