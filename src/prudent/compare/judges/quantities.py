"""Objections to a response that gives another number, date or unit than the gold answer."""

import re

from prudent.compare.judges import vocabulary as known
from prudent.compare.judges.forms import stated_answer
from prudent.compare.judges.matching import units_differ
from prudent.compare.judges.overlap import Overlap
from prudent.compare.judges.terms import is_number, read, stem, unit_term
from prudent.text.values import compare_values

FEW_ADDED = 4
_SENTENCE = 20
_OPERATORS = {"^", "√", "×", "*", "÷", "+", "<", ">", "≠", "than", "between"}


def differs_in_number(overlap: Overlap) -> bool:
    gold, found = overlap.gold, overlap.found
    missing = [number for number in gold.numbers if number not in found]
    if not missing:
        return False
    units = {"am", "pm", *known.MONTH_NAMES, *(unit_term(value) for _, value in gold.quantities)}
    words = [term for term in overlap.own if not (is_number(term) or term in units)]
    if not words and not found.keys() & gold.numbers:
        return True
    return any(map(is_number, overlap.added)) and len(overlap.added) <= FEW_ADDED


def ends_on_another_number(overlap: Overlap) -> bool:
    """A bare number is not met by a step on the way, nor by repeating the question."""
    gold, response = overlap.gold, overlap.response
    if len(gold.content) > 1 or not gold.numbers or len(set(response.numbers)) < 2:
        return False
    due = overlap.found.get(gold.content[0], "")
    if (stated := stated_answer(response.text)) != response.text and read(
        stated, response.language
    ).numbers:
        return due not in read(stated, response.language).numbers
    is_year = re.fullmatch(r"1\d{3}|20\d\d", due)
    if "=" in response.text and not is_year:
        after = read(response.text.rpartition("=")[2], response.language).numbers
        return bool(after) and due not in (after[0], after[-1])
    fresh = [n for n in response.numbers if n == due or n not in overlap.question.all]
    is_sum = len(overlap.question.numbers) > 1 and not is_year
    return (due in overlap.question.all or is_sum) and fresh[-1:] != [due]


def is_part_of_a_formula(overlap: Overlap) -> bool:
    """As the 7 of "7^2", "x > 7" or "more than 7"."""
    terms = overlap.response.terms
    is_bare = len(overlap.gold.terms) == len(overlap.gold.numbers) == 1
    return is_bare and all(
        _OPERATORS.intersection(terms[max(at - 1, 0) : at + 2]) for at in overlap.places
    )


def counts_otherwise(overlap: Overlap) -> bool:
    """Asked how many moons, "3 moons, 2 of them small" says 3. Nor is "the first" a count of 1."""
    gold, response, asked = overlap.gold, overlap.response, overlap.question.terms
    if len(gold.terms) > 1 or not gold.numbers or len(set(response.numbers)) < 2:
        return False
    if gold.terms == ["1"] and not re.search(r"(?i)\b(?:1|one)\b", response.text):
        return "first" in response.text and gold.text.lower() not in ("first", "1st")
    if "many" not in asked[:-1] or len(response.terms) > _SENTENCE or "=" in response.text:
        return False
    counted = response.places.get(stem(asked[asked.index("many") + 1]), ())
    counts = {response.terms[at - 1] for at in counted if at and is_number(response.terms[at - 1])}
    is_sum = bool(overlap.question.numbers)
    return bool(counts) and not is_sum and counts.isdisjoint(overlap.found.values())


def differs_in_date(overlap: Overlap) -> bool:
    """The response gives dates, or times, and none of them is the gold answer's."""
    for kind in ("dates", "times"):
        said, meant = getattr(overlap.response, kind), getattr(overlap.gold, kind)[:10]
        found = {compare_values(one, other) for one in said for other in meant}
        if found == {"different"}:
            return True
    return False


def differs_in_unit(overlap: Overlap) -> bool:
    return units_differ(overlap.response.values, overlap.gold.values)
