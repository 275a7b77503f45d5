"""What makes a response wrong however many of the gold answer's words it has.

People's labels hold too few of these cases for trees to learn them, so they are rules.
"""

import re
from collections.abc import Callable

from prudent.compare.judges import alternatives, polarity, quantities
from prudent.compare.judges import vocabulary as known
from prudent.compare.judges.forms import stated_answer
from prudent.compare.judges.matching import UNSPACED
from prudent.compare.judges.overlap import RAREST, Overlap, rarity
from prudent.compare.judges.quantities import FEW_ADDED
from prudent.compare.judges.terms import is_number, read

_CHARACTER = re.compile(f"[{UNSPACED}]")
_EVERYDAY = 3.5  # as a rarity
_NEGATION_REACH = 4
_SEE_THROUGH = known.FUNCTION_WORDS.union(
    ("actually", "really", "called", "located", "city", "think", "believe", "say", "sure"),
    ("certain", "know", "if", "whether", "e", "是", "在"),
)
_DENIAL_BEFORE: tuple[str, ...] = (
    "rather than",
    "instead of",
    "other than",
    "anything but",
    "anything except",
)
_DENIAL_BEFORE += ("no es", "no longer", " ".join("ไม่ใช่"))
_DENIAL_AFTER = re.compile(
    r"(?:is|was|are|would be) (?:not(?! only| just)|wrong|incorrect|false)\b|(?:is|was|are)nt\b"
    r"|ist (?:es )?nicht|nest pas|no es|で は (?:な|あ り ま せ)|じ ゃ な|不 是|아니|아닙|नहीं|degil"
)
_NAME_OPENERS = {"new", "north", "south", "east", "west", "northern", "equatorial"}


def concludes_otherwise(overlap: Overlap) -> bool:
    """It mentions the gold answer on the way, and then says that the answer is another."""
    stated = stated_answer(overlap.response.text)
    if stated == overlap.response.text or not overlap.response.text.rstrip().endswith(
        stated.strip()
    ):
        return False
    said = read(stated).content
    is_other = any(term in overlap.added for term in said) and len(said) <= FEW_ADDED
    return is_other and set(overlap.found.values()).isdisjoint(said)


def differs_in_label(overlap: Overlap) -> bool:
    """Another letter, numeral or the like in the same place: Vitamin C, World War I."""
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
    return "month" if term in known.MONTH_NAMES else known.RIVALS.get(term)


def differs_in_order(overlap: Overlap) -> bool:
    """The same numbers or letters in another order, as a score, a ranking or "A beat B"."""
    said, meant = overlap.response.terms, overlap.gold.terms
    if said == meant or sorted(said) != sorted(meant) or overlap.gold.dates:
        return False
    if overlap.question.all & {"order", "sort", "rank", "sequence"} or "than" in meant:
        return True
    if len(set(overlap.gold.clauses)) > 1:
        return False
    between = set(meant[1:-1]) & set(said[1:-1]) - known.ALTERNATIVES - {"and", "und", "et", "y"}
    are_sides_swapped = len(meant) == 3 and said == meant[::-1] and bool(between)
    return are_sides_swapped or all(map(_kind, meant))


def denies(overlap: Overlap) -> bool:
    """Every mention of the gold answer is negated, or the gold answer's own negation is lost."""
    gold, response = overlap.gold, overlap.response
    if gold.negations or "no" in gold.all:
        is_kept = response.negations or "no" in response.all
        return not is_kept and gold.terms[0] in ("not", "no", "non") and not gold.numbers
    spans = [(start, start + len(overlap.phrase)) for start in overlap.mentions]
    spans = spans or [(place, place + 1) for place in overlap.places[:1]]
    return bool(spans) and all(_is_denied(overlap, *span) for span in spans)


def _is_denied(overlap: Overlap, start: int, end: int) -> bool:
    response, asked = overlap.response, overlap.question.all
    is_asked_negatively = bool(overlap.question.negations)
    if not is_asked_negatively and _DENIAL_AFTER.match(" ".join(response.terms[end : end + 6])):
        return response.clauses[end] == response.clauses[start]
    for place in range(start - 1, max(start - 1 - _NEGATION_REACH, -1), -1):
        term = response.terms[place]
        if response.clauses[place] != response.clauses[start]:
            return False
        if " ".join(response.terms[max(place - 5, 0) : place + 1]).endswith(_DENIAL_BEFORE):
            return True
        if term in response.negations or (
            term == "no" and place == start - 1 and not overlap.gold.numbers
        ):
            return not is_asked_negatively or place == start - 1
        is_passive = response.terms[place + 1] == "by"
        if not (term in _SEE_THROUGH or term in asked or is_passive):
            return False
    return False


def declines(overlap: Overlap) -> bool:
    """It has the gold answer's words only where it says that it does not know."""
    statements = re.split(r"[.!;\n。]|\b(?:but|however|though)\b|,", overlap.response.text[:1000])
    if not polarity.DECLINES.search(polarity.folded(overlap.response.text[:1000])):
        return False
    if polarity.DECLINES.search(polarity.folded(overlap.gold.text)) or not overlap.places:
        return False
    held = {overlap.response.terms[place] for place in overlap.places}
    holding = [statement for statement in statements if held & read(statement).all]
    return bool(holding) and all(polarity.DECLINES.search(polarity.folded(s)) for s in holding)


def only_repeats_the_question(overlap: Overlap) -> bool:
    question, response = overlap.question, overlap.response
    is_echo = len(response.terms) > 3 and response.terms == question.terms
    return is_echo and response.terms != overlap.gold.terms


def swaps_a_word(overlap: Overlap) -> bool:
    """Otherwise the gold answer, as "John Smith" for "John Kennedy". It may be a synonym."""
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
    """Asked for several, it gives only some."""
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
    """West Virginia is not Virginia, nor Rocky II Rocky; and the other way round."""
    response, phrase = overlap.response, overlap.phrase
    if not overlap.mentions:
        is_cut = (
            len(overlap.gold.parts) == 1
            and len(phrase) <= 3
            and not overlap.added
            and not overlap.gold.dates
        )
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
    """A gold answer that is no word, such as a puzzle's letters, has no other forms."""
    gold = overlap.gold
    is_string = gold.terms == [gold.text] and gold.text.isascii() and rarity(gold.text) == RAREST
    return is_string and gold.text not in overlap.response.all


def differs_as_a_set(overlap: Overlap) -> bool:
    """Where both are only letters and numbers, as "A, C", each must have them all."""
    said, meant = (
        {term for term in text.terms if term not in ("and", "to")}
        for text in (overlap.response, overlap.gold)
    )
    are_labels = all(_kind(term) in ("label", "number") for term in said | meant)
    return are_labels and len(meant) > 1 and said != meant and not overlap.gold.quantities


def keeps_the_common_word(overlap: Overlap) -> bool:
    """As "Ocean" for "Pacific Ocean". A surname alone will do."""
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
    """In a script without spaces a term is a character, and one shared is no shared word."""
    gold, response = overlap.gold, overlap.response
    if overlap.mentions or not any(map(_CHARACTER.fullmatch, overlap.own)):
        return False
    is_scattered = len(gold.pairs & response.pairs) * 2 < len(gold.pairs)
    return is_scattered or (overlap.recall < 1 and not gold.starts_of(response.terms[:50]))


OBJECTIONS: tuple[tuple[Callable[[Overlap], bool], float], ...] = (
    (quantities.differs_in_number, 0.03),
    (quantities.differs_in_date, 0.03),
    (quantities.differs_in_unit, 0.03),
    (differs_in_label, 0.03),
    (differs_as_a_set, 0.05),
    (denies, 0.05),
    (declines, 0.05),
    (only_repeats_the_question, 0.05),
    (alternatives.runs_off_guesses, 0.1),
    (quantities.ends_on_another_number, 0.2),
    (quantities.is_part_of_a_formula, 0.2),
    (concludes_otherwise, 0.2),
    (misspells_a_string, 0.2),
    (quantities.counts_otherwise, 0.2),
    (alternatives.picks_the_other, 0.2),
    (alternatives.is_outdone, 0.2),
    (differs_in_order, 0.2),
    (alternatives.lists_guesses, 0.3),
    (swaps_a_word, 0.3),
    (shares_only_letters, 0.3),
    (names_something_longer, 0.35),
    (leaves_out_an_item, 0.35),
    (keeps_the_common_word, 0.4),
)
"""Each with the chance that it leaves, lowest first."""
