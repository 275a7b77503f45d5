"""The default judge: rules for plain cases, and trees fitted on people's verdicts for the rest.

`benchmarks/fit/judge.py` rebuilds the trees, which any change of a rule or a feature calls for.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from prudent.compare.judges import forms, matching, numerals
from prudent.compare.judges.objections import OBJECTIONS
from prudent.compare.judges.overlap import Overlap
from prudent.compare.judges.terms import Terms, abridged, read
from prudent.compare.judges.trees import Trees

VERSION = 1
"""Raised when verdicts change, so that a run of `judge` does not resume across the change."""

_NOTHING_SHARED = 0.08
_GOLDS_WEIGHED = 3
_LONGEST_GOLD = 2000


class Case(NamedTuple):
    question: str
    golds: Sequence[str]
    response: str


class Evidence(NamedTuple):
    """`settled` is the best chance that rules gave; `features` are what is left to the trees."""

    settled: float
    features: dict[str, float] | None = None


def chances(cases: Sequence[Case], trees: Trees | None = None) -> list[float]:
    """For each case, the chance that people would call the response right."""
    return weigh([examine(case) for case in cases], trees)


def weigh(evidence: Sequence[Evidence], trees: Trees | None = None) -> list[float]:
    open_rows = [row.features for row in evidence if row.features is not None]
    learned = iter((trees or _shipped()).chances(open_rows).tolist() if open_rows else ())
    return [
        row.settled if row.features is None else max(row.settled, next(learned)) for row in evidence
    ]


def examine(case: Case) -> Evidence:
    if not case.response.strip():
        return Evidence(0.0)
    if any(case.response.strip() == gold.strip() for gold in case.golds):
        return Evidence(1.0)
    question, response = abridged(case.question), forms.result_of(case.response)
    settled, in_words = 0.0, []
    for gold in filter(None, map(forms.result_of, case.golds)):
        chance = _plain_chance(question, gold, response)
        if chance is None:
            in_words.append(gold[:_LONGEST_GOLD].removesuffix(" (disambiguation)"))
        elif (settled := max(settled, chance)) >= forms.RIGHT:
            return Evidence(settled)
    if not in_words:
        return Evidence(settled)
    evidence = _by_words(read(question), [*map(read, in_words)], read(abridged(response)))
    return evidence._replace(settled=max(settled, evidence.settled))


def _plain_chance(question: str, gold: str, response: str) -> float | None:
    if gold == response:
        return 1.0
    if (chance := _by_value(question, gold, response)) is not None:
        return chance
    if len(gold) <= _LONGEST_GOLD:
        response = abridged(response)
    if (chance := forms.by_form(question, gold, response)) is not None:
        return chance
    if len(response) > 4 * len(gold) + 20 or len(gold) > _LONGEST_GOLD:
        return None
    if matching.exact(response, gold):
        return forms.RIGHT
    if matching.words(gold) == matching.words(response):
        return forms.WRONG  # They differ in a sign or an accent.
    is_respelt = read(gold).terms == read(response).terms != []
    return forms.RIGHT if is_respelt else None


def _by_value(question: str, gold: str, response: str) -> float | None:
    """Where both are bare numbers. A percentage is its number or its share: 50% is 50 or 0.5."""
    if len(gold) > 400 or len(response) > 400:
        return None
    written = [
        numerals.in_plain_digits(text).strip("*${} ").rstrip(".") for text in (gold, response)
    ]
    bare = [text.removesuffix("%").strip() for text in written]
    meant, said = map(numerals.value_of, bare)
    if meant is None or said is None:
        return None
    if "version" in question.lower() or any(re.fullmatch(r"0\d{2,}", text) for text in bare):
        is_same = bare[0].removesuffix(".0") == bare[1].removesuffix(".0")
        return forms.RIGHT if is_same else forms.WRONG
    gold_scale, scale = (100 if text.endswith("%") else 1 for text in written)
    if numerals.are_equal(*bare) or meant / gold_scale == said / scale:
        return forms.RIGHT
    decimals = max(len(text.partition(".")[2]) for text in bare)
    is_rounded = "/" in "".join(bare) and decimals >= 3 and abs(meant - said) * 2 * 10**decimals < 1
    return forms.LIKELY if is_rounded else forms.WRONG


def _by_words(question: Terms, golds: list[Terms], response: Terms) -> Evidence:
    overlaps = [Overlap(question, gold, response) for gold in golds if gold.terms]
    sharing = [overlap for overlap in overlaps if overlap.recall]
    if not sharing:
        is_numeric = all(gold.numbers for gold in golds)
        return Evidence(0.03 if is_numeric or not response.terms else _NOTHING_SHARED)
    sharing.sort(key=lambda o: (o.recall, not o.gold.all <= question.all, len(o.own)), reverse=True)
    settled, standing, objected = 0.0, [], 0
    accepted = {term for o in sharing if o.recall == 1 for term in o.found.values()}
    for overlap in sharing[:_GOLDS_WEIGHED]:
        overlap.accepted = accepted
        left = next((chance for objects, chance in OBJECTIONS if objects(overlap)), None)
        if left is None:
            standing.append(overlap)
        else:
            settled, objected = max(settled, left), objected + 1
    if not standing:
        return Evidence(settled)
    best = standing[0]
    of_any_gold = {term for overlap in sharing for term in overlap.found.values()}
    across_golds = {
        "golds": len(golds),
        "golds_sharing": len(sharing) / len(golds),
        "golds_objected": objected,
        "second_recall": standing[1].recall if standing[1:] else 0,
        "added_to_all_golds": sum(term not in of_any_gold for term in best.added),
    }
    return Evidence(0.0, best.features() | across_golds)


@cache
def _shipped() -> Trees:
    return Trees(json.loads((files(__package__) / "learned.json").read_text("utf-8")))
