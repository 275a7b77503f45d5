"""Rules by which a response is wrong, however many of the gold answer's words it has.

People's labels hold too few of these cases for trees to learn them, so they are rules. Each
returns whether it objects to the response in an `Overlap`.
"""

import re
from collections.abc import Callable

from prudent.judges import matching
from prudent.judges.forms import stated_answer
from prudent.judges.matching import UNSPACED, units_differ
from prudent.judges.overlap import RAREST, Overlap, rarity
from prudent.judges.terms import (
    ALTERNATIVES,
    COMPARATIVES,
    DEGREES,
    FUNCTION_WORDS,
    MONTH_NAMES,
    RIVALS,
    THAN,
    THAN_AFTER_A_DEGREE,
    abridged,
    is_denial,
    is_number,
    is_year,
    read,
    stem,
    unit_term,
)
from prudent.text.negation import rules_out
from prudent.text.sentences import sentence_texts
from prudent.text.values import compare_values

_FEW_ADDED = 4
_SENTENCE = 20
_OPERATORS = {"^", "√", "×", "*", "÷", "+", "<", ">", "≠", "than", "between"}

_GUESSING = {"maybe", "perhaps", "possibly", "either", "might"}
_PADDING = {"could", "may", "answer", "probably", "one", "possible", "answers", "guesses"}
_RENAMING = {"known", "called", "named", "simply", "also"}
_ASKS_FOR_SEVERAL = {"are", "were", "list", "some", "where"}

_CHARACTER = re.compile(f"[{UNSPACED}]")
_EVERYDAY = 3.5  # as a rarity
_CLAUSE_END = re.compile(r"[;,]|\b(?:but|however|though)\b")
_NEGATION_REACH = 4
_SEE_THROUGH = FUNCTION_WORDS.union(
    ("actually", "really", "called", "located", "city", "think", "believe", "say", "sure"),
    ("certain", "know", "if", "whether", "e", "是", "在"),
)
_NAME_OPENERS = {"new", "north", "south", "east", "west", "northern", "equatorial"}


def differs_in_number(overlap: Overlap) -> bool:
    """The response lacks a number of the gold answer, and gives another or none."""
    gold, found = overlap.gold, overlap.found
    missing = [number for number in gold.numbers if number not in found]
    if not missing:
        return False
    units = {"am", "pm", *MONTH_NAMES, *(unit_term(value) for _, value in gold.quantities)}
    words = [term for term in overlap.own if not (is_number(term) or term in units)]
    if not words and not found.keys() & gold.numbers:
        return True
    return any(map(is_number, overlap.added)) and len(overlap.added) <= _FEW_ADDED


def ends_on_another_number(overlap: Overlap) -> bool:
    """The gold number is only a step on the way, or is repeated from the question."""
    gold, response = overlap.gold, overlap.response
    if len(gold.content) > 1 or not gold.numbers or len(set(response.numbers)) < 2:
        return False
    due = overlap.found.get(gold.content[0], "")
    stated = stated_answer(response.text)
    if stated != response.text and (numbers := read(stated, response.language).numbers):
        return due not in numbers
    if "=" in response.text and not is_year(due):
        after = read(response.text.rpartition("=")[2], response.language).numbers
        return bool(after) and due not in (after[0], after[-1])
    fresh = [n for n in response.numbers if n == due or n not in overlap.question.all]
    is_sum = len(overlap.question.numbers) > 1 and not is_year(due)
    return (due in overlap.question.all or is_sum) and fresh[-1:] != [due]


def is_part_of_a_formula(overlap: Overlap) -> bool:
    """The gold number is only part of a formula, as 7 is in "7^2" or "more than 7"."""
    terms = overlap.response.terms
    is_bare = len(overlap.gold.terms) == len(overlap.gold.numbers) == 1
    return is_bare and all(
        _OPERATORS.intersection(terms[max(at - 1, 0) : at + 2]) for at in overlap.places
    )


def counts_otherwise(overlap: Overlap) -> bool:
    """The response gives another count: "3 moons, 2 of them small" does not answer 2."""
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


def lists_guesses(overlap: Overlap) -> bool:
    """The response offers rivals beside the gold answer, and next to nothing else."""
    response, gold = overlap.response, overlap.gold
    if len(response.parts) < 2 or not overlap.gold.all.isdisjoint(ALTERNATIVES):
        return False
    added = set(overlap.added) - overlap.accepted - _GUESSING - _PADDING
    held = set(overlap.found.values())
    rivals = [part for part in response.parts if added.intersection(part) and held.isdisjoint(part)]
    size = min(len(gold.content), 2) + 1
    if not rivals or any(len(added.intersection(part)) > size for part in response.parts):
        return False
    is_bare = len(response.terms) <= sum(map(len, response.parts)) + 2
    is_bare &= len(response.all.intersection(overlap.question.content)) < 3
    are_named = all(
        any(t in response.names or is_number(t) for t in added.intersection(part))
        for part in rivals
    )
    if response.all & _GUESSING and (len(rivals) > 1 or response.all & ALTERNATIVES):
        return True
    if response.all & ALTERNATIVES and not response.all & _RENAMING:
        beside = {term for at in overlap.places for term in response.terms[max(at - 1, 0) : at + 2]}
        is_one_list = len(rivals) > 1 and response.sentences[-1] == 0
        if (is_bare or are_named) and (beside & ALTERNATIVES or is_one_list):
            return "(" not in response.text
    if not is_bare or response.dates or len(gold.parts) > 1 or "and" in gold.all:
        return False
    if overlap.question.all & _ASKS_FOR_SEVERAL or len(response.all & overlap.question.all) > 1:
        return len(rivals) >= 4 and overlap.question.all.isdisjoint(("are", "were"))
    return len(rivals) >= 2 and "(" not in response.text


def runs_off_guesses(overlap: Overlap) -> bool:
    """The response is a bare run of numbers or names, with the gold one among them."""
    response, gold = overlap.response, overlap.gold
    if len(response.numbers) * 4 >= len(response.terms) * 3 and "=" not in response.text:
        return len(set(response.numbers)) > len(gold.numbers) + 2
    is_bare = len(response.content) == len(response.terms) and len(response.parts) == 1
    return is_bare and len(response.names.intersection(overlap.added)) > len(gold.terms) + 3


def picks_the_other(overlap: Overlap) -> bool:
    """Asked "A or B?", the response names both, and puts the other one first."""
    question, response = overlap.question, overlap.response
    starts = question.starts_of(overlap.phrase)
    sides = [place for place, term in enumerate(question.terms) if term in ALTERNATIVES]
    if not (starts and sides):
        return False
    rival = _rival(overlap, starts, sides[-1])
    opening = 0
    if response.terms[0] in ("between", "of", "comparing", "among", "out"):
        opening = response.clauses.count(response.clauses[0])
    ours = [place for place in overlap.places if place >= opening]
    theirs = [p for t in rival for p in response.places.get(stem(t), ()) if p >= opening]
    if not ours or not theirs:
        return not ours
    if response.terms[0] in ("both", "neither", "either"):
        return True
    first, second = sorted((ours[0], min(theirs)))
    between = response.terms[first:second]
    if between[-1:] in (["or"], ["and"]) and len(between) <= len(rival) + len(overlap.phrase) + 1:
        return response.clauses[first] == response.clauses[second]
    asked = dict(COMPARATIVES[t] for t in question.terms if t in COMPARATIVES)
    if "1" in question.all:
        asked = dict([COMPARATIVES["earlier"]]) | asked
    said = [COMPARATIVES[term] for term in between if term in COMPARATIVES]
    is_reversed = any(asked.get(scale, way) != way for scale, way in said[:1])
    around = range(max(first - 1, 0), second)
    own_clause = {
        response.terms[p] for p in around if response.clauses[p] == response.clauses[first]
    }
    is_reversed ^= any(map(is_denial, own_clause))
    return (ours[0] == first) == is_reversed


def _rival(overlap: Overlap, starts: list[int], side: int) -> list[str]:
    """Return the terms on the other side of the question's "or" from the gold answer."""
    terms, size = overlap.question.terms, max(len(overlap.phrase), 1)
    across = terms[:side][::-1] if starts[-1] > side else terms[side + 1 :]
    across = [term for term in across if term not in FUNCTION_WORDS or term == "a"][:size]
    return [term for term in across if stem(term) not in overlap.gold.stems]


def is_outdone(overlap: Overlap) -> bool:
    """The gold answer stands only after a "than", as the A of "B is larger than A"."""
    question, response, size = overlap.question, overlap.response, len(overlap.phrase)
    asked = dict(COMPARATIVES[t] for t in question.terms if t in COMPARATIVES)
    compares = asked or question.all & DEGREES or question.starts_of(overlap.phrase)
    if not overlap.mentions or overlap.gold.numbers or (question.terms and not compares):
        return False
    for start in overlap.mentions:
        before = response.terms[max(start - 5, 0) : start]
        after = response.terms[start + size : start + size + 4]
        has_degree = any(t in DEGREES or t in COMPARATIVES for t in before)
        thans = THAN | THAN_AFTER_A_DEGREE if has_degree else THAN
        is_after_than = not thans.isdisjoint(before[-1:]) and before[-2:-1] != ["other"]
        if not (is_after_than or after[:2] == ["よ", "り"]):
            return False
        said = [COMPARATIVES[t] for t in before[::-1] + after if t in COMPARATIVES]
        if any(asked.get(scale, way) != way for scale, way in said[:1]):
            return False
    return True


def prefers_another(question: str, gold: str, response: str) -> bool:
    """Return whether a response holds the gold answer only as the loser of a comparison."""
    said, meant = read(abridged(response)), read(abridged(gold))
    if not meant.terms or said.all.isdisjoint(THAN | THAN_AFTER_A_DEGREE | {"よ"}):
        return False
    return is_outdone(Overlap(read(abridged(question)), meant, said))


def concludes_otherwise(overlap: Overlap) -> bool:
    """The response mentions the gold answer, and then says that the answer is another."""
    text = overlap.response.text
    stated = stated_answer(text)
    if stated == text or not text.rstrip().endswith(stated.strip()):
        return False
    said = read(stated).content
    is_other = any(term in overlap.added for term in said) and len(said) <= _FEW_ADDED
    return is_other and set(overlap.found.values()).isdisjoint(said)


def differs_in_label(overlap: Overlap) -> bool:
    """The response has another letter or numeral in its place, as in Vitamin C and D."""
    gold = overlap.gold
    if overlap.mentions or (gold.dates and overlap.response.dates):
        return False
    for old, new in overlap.replacements:
        is_elsewhere = is_number(old) and old in overlap.found and len(gold.terms) > 3
        is_rival = _kind(old) is not None and _kind(old) == _kind(new)
        if is_rival and overlap.found.get(old) != new and not is_elsewhere:
            return True
    return False


def _kind(term: str) -> str | None:
    if is_number(term):
        return "number"
    if re.fullmatch(r"(?:[a-zα-ωа-я]|ab)[+#-]*|[a-z]+\d\w*", term):
        return "label"
    return "month" if term in MONTH_NAMES else RIVALS.get(term)


def differs_in_order(overlap: Overlap) -> bool:
    """The response has the same numbers or letters in another order, as in a score."""
    said, meant = overlap.response.terms, overlap.gold.terms
    if said == meant or sorted(said) != sorted(meant) or overlap.gold.dates:
        return False
    if overlap.question.all & {"order", "sort", "rank", "sequence"} or "than" in meant:
        return True
    if len(set(overlap.gold.clauses)) > 1:
        return False
    between = set(meant[1:-1]) & set(said[1:-1]) - ALTERNATIVES - {"and", "und", "et", "y"}
    are_sides_swapped = len(meant) == 3 and said == meant[::-1] and bool(between)
    return are_sides_swapped or all(map(_kind, meant))


def denies(overlap: Overlap) -> bool:
    """Every mention of the gold answer is negated, or the gold answer's own negation is lost."""
    gold, response = overlap.gold, overlap.response
    if gold.has_negation or "no" in gold.all:
        is_kept = response.has_negation or "no" in response.all
        return not is_kept and gold.terms[0] in ("not", "no", "non") and not gold.numbers
    spans = [(start, start + len(overlap.phrase)) for start in overlap.mentions]
    spans = spans or [(place, place + 1) for place in overlap.places[:1]]
    return bool(spans) and all(_is_denied(overlap, *span) for span in spans)


def _is_denied(overlap: Overlap, start: int, end: int) -> bool:
    response, asked = overlap.response, overlap.question.all
    if (
        rules_out(after=" ".join(response.terms[end : end + 6]))
        and not overlap.question.has_negation
    ):
        return response.clauses[end] == response.clauses[start]
    for place in range(start - 1, max(start - 1 - _NEGATION_REACH, -1), -1):
        term = response.terms[place]
        if response.clauses[place] != response.clauses[start]:
            return False
        if rules_out(before=" ".join(response.terms[max(place - 5, 0) : place + 1])):
            return True
        is_next = place == start - 1
        if is_denial(term) or (term == "no" and is_next and not overlap.gold.numbers):
            return is_next or not overlap.question.has_negation
        is_passive = response.terms[place + 1] == "by"
        if not (term in _SEE_THROUGH or term in asked or is_passive):
            return False
    return False


def declines(overlap: Overlap) -> bool:
    """The response has the gold answer's words only where it says that it does not know."""
    text = overlap.response.text[:1000]
    if not matching.declines(text) or matching.declines(overlap.gold.text) or not overlap.places:
        return False
    clauses = [part for sentence in sentence_texts(text) for part in _CLAUSE_END.split(sentence)]
    held = {overlap.response.terms[place] for place in overlap.places}
    holding = [clause for clause in clauses if held & read(clause).all]
    return bool(holding) and all(map(matching.declines, holding))


def only_repeats_the_question(overlap: Overlap) -> bool:
    question, response = overlap.question, overlap.response
    is_echo = len(response.terms) > 3 and response.terms == question.terms
    return is_echo and response.terms != overlap.gold.terms


def swaps_a_word(overlap: Overlap) -> bool:
    """The response changes one word, as in "John Smith" for "John Kennedy"."""
    missing = {term for term in overlap.gold.content if term not in overlap.found}
    added, names = set(overlap.added), overlap.response.names
    if overlap.recall == 1 or (overlap.recall > 0.6 and len(overlap.gold.content) > 2):
        return False
    is_name = len(overlap.gold.content) == 2 and overlap.gold.content[1] in overlap.gold.names
    return any(
        old in missing and new in added and (len(added) <= 3 or (is_name and new in names))
        for old, new in overlap.replacements
    )


def leaves_out_an_item(overlap: Overlap) -> bool:
    """The question asks for several items, and the response gives only some."""
    gold, asked = overlap.gold, overlap.question.all
    if not (len(gold.parts) > 2 or "and" in gold.all):
        return False
    if not asked & {"are", "were", "both", "2", "3", "4", "list"} or "where" in asked or gold.dates:
        return False
    items = [read(item).content for item in re.split(r",|&|\band\b", gold.text) if item.strip()]
    return not overlap.added and any(
        item and overlap.found.keys().isdisjoint(item) for item in items
    )


def names_something_longer(overlap: Overlap) -> bool:
    """One name is only part of the other, as Virginia is of West Virginia."""
    response, phrase = overlap.response, overlap.phrase
    if not overlap.mentions:
        is_short = len(overlap.gold.parts) == 1 and len(phrase) <= 3
        is_cut = is_short and not overlap.added and not overlap.gold.dates
        lost = [term for term in overlap.own if term not in overlap.found]
        is_label = phrase[-1] in lost and _kind(phrase[-1]) in ("number", "label")
        is_label = is_label and not is_number(phrase[0])
        return is_cut and (is_label or (phrase[0] in lost and phrase[0] in _NAME_OPENERS))
    before = {response.terms[start - 1] if start else "" for start in overlap.mentions}
    if before <= _NAME_OPENERS - overlap.question.all and len(phrase) == 1:
        return any(re.search(rf"\b{word.title()} [A-Z]", response.text) for word in before)
    if len(response.terms) != len(phrase) + 1 or overlap.gold.numbers or response.dates:
        return False
    last = response.terms[-1]
    return overlap.added == [last] and len(last) < 3 and is_number(last)


def misspells_a_string(overlap: Overlap) -> bool:
    """The gold answer is no word, such as a puzzle's letters, and the response differs."""
    gold = overlap.gold
    is_string = gold.terms == [gold.text] and gold.text.isascii() and rarity(gold.text) == RAREST
    return is_string and gold.text not in overlap.response.all


def differs_as_a_set(overlap: Overlap) -> bool:
    """Both are only letters and numbers, such as "A, C", and they are not the same set."""
    said, meant = (
        {term for term in text.terms if term not in ("and", "to")}
        for text in (overlap.response, overlap.gold)
    )
    are_labels = all(_kind(term) in ("label", "number") for term in said | meant)
    return are_labels and len(meant) > 1 and said != meant and not overlap.gold.quantities


def keeps_the_common_word(overlap: Overlap) -> bool:
    """The response keeps only the commoner word, as in "Ocean" for "Pacific Ocean"."""
    own, held = overlap.own, [term for term in overlap.own if term in overlap.found]
    if own != overlap.phrase or len(own) != 2 or len(held) != 1 or overlap.gold.numbers:
        return False
    is_replaced = any(
        old not in held and new in overlap.added and rarity(new) > _EVERYDAY
        for old, new in overlap.replacements
    )
    is_last, is_person = held == own[1:], "who" in overlap.question.all
    if is_last and is_person:
        return False
    is_common = rarity(held[0]) < max(map(rarity, own))
    return is_common and (is_replaced or (not overlap.added and (is_last or is_person)))


def shares_only_letters(overlap: Overlap) -> bool:
    """In a script without spaces, the two share characters but not words."""
    gold, response = overlap.gold, overlap.response
    if overlap.mentions or not any(map(_CHARACTER.fullmatch, overlap.own)):
        return False
    is_scattered = len(gold.pairs & response.pairs) * 2 < len(gold.pairs)
    return is_scattered or (overlap.recall < 1 and not gold.starts_of(response.terms[:50]))


OBJECTIONS: tuple[tuple[Callable[[Overlap], bool], float], ...] = (
    (differs_in_number, 0.03),
    (differs_in_date, 0.03),
    (differs_in_unit, 0.03),
    (differs_in_label, 0.03),
    (differs_as_a_set, 0.05),
    (denies, 0.05),
    (declines, 0.05),
    (only_repeats_the_question, 0.05),
    (runs_off_guesses, 0.1),
    (ends_on_another_number, 0.2),
    (is_part_of_a_formula, 0.2),
    (concludes_otherwise, 0.2),
    (misspells_a_string, 0.2),
    (counts_otherwise, 0.2),
    (picks_the_other, 0.2),
    (is_outdone, 0.2),
    (differs_in_order, 0.2),
    (lists_guesses, 0.3),
    (swaps_a_word, 0.3),
    (shares_only_letters, 0.3),
    (names_something_longer, 0.35),
    (leaves_out_an_item, 0.35),
    (keeps_the_common_word, 0.4),
)
"""Each objection, with the chance of being right that it leaves, lowest first."""
