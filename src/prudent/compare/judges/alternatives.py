"""Objections to a response that names the gold answer among others, and does not choose it."""

from prudent.compare.judges import vocabulary as known
from prudent.compare.judges.overlap import Overlap
from prudent.compare.judges.terms import abridged, is_number, read, stem

_GUESSING = {"maybe", "perhaps", "possibly", "either", "might"}
_PADDING = {"could", "may", "answer", "probably", "one", "possible", "answers", "guesses"}
_RENAMING = {"known", "called", "named", "simply", "also"}
_ASKS_FOR_SEVERAL = {"are", "were", "list", "some", "where"}


def lists_guesses(overlap: Overlap) -> bool:
    """It offers rivals beside the gold answer, and next to nothing else."""
    response, gold = overlap.response, overlap.gold
    if len(response.parts) < 2 or not overlap.gold.all.isdisjoint(known.ALTERNATIVES):
        return False
    added, held = (
        set(overlap.added) - overlap.accepted - _GUESSING - _PADDING,
        set(overlap.found.values()),
    )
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
    if response.all & _GUESSING and (len(rivals) > 1 or response.all & known.ALTERNATIVES):
        return True
    if response.all & known.ALTERNATIVES and not response.all & _RENAMING:
        beside = {term for at in overlap.places for term in response.terms[max(at - 1, 0) : at + 2]}
        is_one_list = len(rivals) > 1 and response.sentences[-1] == 0
        if (is_bare or are_named) and (beside & known.ALTERNATIVES or is_one_list):
            return "(" not in response.text
    if not is_bare or response.dates or len(gold.parts) > 1 or "and" in gold.all:
        return False
    if overlap.question.all & _ASKS_FOR_SEVERAL or len(response.all & overlap.question.all) > 1:
        return len(rivals) >= 4 and overlap.question.all.isdisjoint(("are", "were"))
    return len(rivals) >= 2 and "(" not in response.text


def runs_off_guesses(overlap: Overlap) -> bool:
    """A bare run of numbers or names with the gold one among them."""
    response, gold = overlap.response, overlap.gold
    if len(response.numbers) * 4 >= len(response.terms) * 3 and "=" not in response.text:
        return len(set(response.numbers)) > len(gold.numbers) + 2
    is_bare = len(response.content) == len(response.terms) and len(response.parts) == 1
    return is_bare and len(response.names.intersection(overlap.added)) > len(gold.terms) + 3


def picks_the_other(overlap: Overlap) -> bool:
    """Asked "A or B?", a response may name both. It picks the one that it speaks of first."""
    question, response = overlap.question, overlap.response
    starts = question.starts_of(overlap.phrase)
    sides = [place for place, term in enumerate(question.terms) if term in known.ALTERNATIVES]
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
    asked = dict(known.COMPARATIVES[t] for t in question.terms if t in known.COMPARATIVES)
    if "1" in question.all:
        asked = dict([known.COMPARATIVES["earlier"]]) | asked
    said = [known.COMPARATIVES[term] for term in between if term in known.COMPARATIVES]
    is_reversed = any(asked.get(scale, way) != way for scale, way in said[:1])
    around = range(max(first - 1, 0), second)
    own_clause = {
        response.terms[p] for p in around if response.clauses[p] == response.clauses[first]
    }
    is_reversed ^= not own_clause.isdisjoint(response.negations)
    return (ours[0] == first) == is_reversed


def _rival(overlap: Overlap, starts: list[int], side: int) -> list[str]:
    """The terms across the question's "or" from the gold answer."""
    terms, size = overlap.question.terms, max(len(overlap.phrase), 1)
    across = terms[:side][::-1] if starts[-1] > side else terms[side + 1 :]
    across = [term for term in across if term not in known.FUNCTION_WORDS or term == "a"][:size]
    return [term for term in across if stem(term) not in overlap.gold.stems]


def is_outdone(overlap: Overlap) -> bool:
    """The gold answer stands only after a "than", as the A of "B is larger than A"."""
    question, response, size = overlap.question, overlap.response, len(overlap.phrase)
    asked = dict(known.COMPARATIVES[t] for t in question.terms if t in known.COMPARATIVES)
    compares = asked or question.all & known.DEGREES or question.starts_of(overlap.phrase)
    if not overlap.mentions or overlap.gold.numbers or (question.terms and not compares):
        return False
    for start in overlap.mentions:
        before = response.terms[max(start - 5, 0) : start]
        after = response.terms[start + size : start + size + 4]
        has_degree = any(t in known.DEGREES or t in known.COMPARATIVES for t in before)
        thans = known.THAN | known.THAN_AFTER_A_DEGREE if has_degree else known.THAN
        is_after_than = not thans.isdisjoint(before[-1:]) and before[-2:-1] != ["other"]
        if not (is_after_than or after[:2] == ["よ", "り"]):
            return False
        said = [known.COMPARATIVES[t] for t in before[::-1] + after if t in known.COMPARATIVES]
        if any(asked.get(scale, way) != way for scale, way in said[:1]):
            return False
    return True


def prefers_another(question: str, gold: str, response: str) -> bool:
    """For the judges of words: where a response compares, holding the gold answer says nothing."""
    said, meant = read(abridged(response)), read(abridged(gold))
    if not meant.terms or said.all.isdisjoint(known.THAN | known.THAN_AFTER_A_DEGREE | {"よ"}):
        return False
    return is_outdone(Overlap(read(abridged(question)), meant, said))
