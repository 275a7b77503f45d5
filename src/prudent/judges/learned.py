"""The default judge, which has rules for plain cases and boosted trees for the rest.

`benchmarks/fit/judge.py` rebuilds the trees, which any change of a rule or a feature calls for.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from prudent.core.stats import Scores, sigmoid
from prudent.judges import forms, matching
from prudent.judges.forms import result_of
from prudent.judges.objections import OBJECTIONS
from prudent.judges.overlap import Overlap
from prudent.judges.rounding import as_rounded_in
from prudent.judges.terms import Terms, abridged, read
from prudent.text.language import detect_language
from prudent.text.values import Value, compare_values

_ROWS_AT_ONCE = 1024

VERSION = 2
"""Raised when verdicts change, so that a run of `judge` does not resume across the change."""

_NOTHING_SHARED = 0.08
_GOLDS_WEIGHED = 3
_LONGEST_GOLD = 2000
_DECIMAL = re.compile(r"\d[.,]\d")


class Case(NamedTuple):
    question: str
    golds: Sequence[str]
    response: str


class Evidence(NamedTuple):
    """The best chance that the rules `settled` on, and the `features` left to the trees."""

    settled: float
    features: dict[str, float] | None = None


class Trees:
    """Boosted trees, each laid out as a full heap: node n has the children 2n + 1 and 2n + 2."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._names: list[str] = stored["features"]
        self._bias: float = stored["bias"]
        self._depth: int = stored["depth"]
        self._columns, self._bars, self._leaves = (
            np.array([tree[part] for tree in stored["trees"]]) for part in range(3)
        )

    def chances(self, rows: Sequence[Mapping[str, float]]) -> Scores:
        table = np.array([[row[name] for name in self._names] for row in rows], dtype=np.float64)
        logits = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            logits[block] = self._logits(table[block])
        return sigmoid(logits)

    def _logits(self, table: Scores) -> Scores:
        trees = np.arange(len(self._leaves))
        nodes = np.zeros((len(table), len(trees)), dtype=np.intp)
        for _ in range(self._depth):
            values = np.take_along_axis(table, self._columns[trees, nodes], axis=1)
            nodes = 2 * nodes + 1 + (values > self._bars[trees, nodes])
        logits: Scores = self._bias + self._leaves[trees, nodes - self._bars.shape[1]].sum(1)
        return logits


def chances(cases: Sequence[Case], trees: Trees | None = None) -> list[float]:
    """Return for each case the chance that people would call the response right."""
    found = weigh([examine(case) for case in cases], trees)
    for place, case in enumerate(cases):
        if found[place] < forms.LIKELY and (rounded := _as_rounded(case)):
            again = max(weigh([*map(examine, rounded)], trees))
            found[place] = max(found[place], min(again, forms.LIKELY))
    return found


def _as_rounded(case: Case) -> list[Case]:
    """Return the case for each gold answer to whose figures some of the response's round."""
    golds = [gold for gold in case.golds[:_GOLDS_WEIGHED] if len(gold) <= _LONGEST_GOLD]
    has_decimals = any(map(_DECIMAL.search, (response := abridged(case.response), *golds)))
    if not has_decimals or "version" in case.question.lower():
        return []
    language = language_of(case.question, response)
    respelt = ((gold, as_rounded_in(gold, response, language)) for gold in golds)
    return [Case(case.question, [gold], text) for gold, text in respelt if text]


def weigh(evidence: Sequence[Evidence], trees: Trees | None = None) -> list[float]:
    """Return each row's chance, which is the greater of the rules' and the trees'."""
    open_rows = [row.features for row in evidence if row.features is not None]
    learned = iter((trees or _shipped()).chances(open_rows).tolist() if open_rows else ())
    return [
        row.settled if row.features is None else max(row.settled, next(learned)) for row in evidence
    ]


def examine(case: Case) -> Evidence:
    """Apply the rules to a case, and compute its features if they leave it open."""
    if not case.response.strip():
        return Evidence(0.0)
    if any(case.response.strip() == gold.strip() for gold in case.golds):
        return Evidence(1.0)
    question, response = abridged(case.question), result_of(case.response)
    settled, in_words, language = 0.0, [], language_of(question, response)
    for gold in filter(None, map(result_of, case.golds)):
        chance = _plain_chance(question, gold, response, language)
        if chance is None:
            in_words.append(gold[:_LONGEST_GOLD].removesuffix(" (disambiguation)"))
        elif (settled := max(settled, chance)) >= forms.RIGHT:
            return Evidence(settled)
    if not in_words:
        return Evidence(settled)
    golds = [read(gold, language) for gold in in_words]
    evidence = _by_words(read(question, language), golds, read(abridged(response), language))
    return evidence._replace(settled=max(settled, evidence.settled))


def language_of(question: str, response: str) -> str:
    """Return the language by whose conventions a response and its gold answers are read."""
    return detect_language(response, hint=question) or "en"


def _plain_chance(question: str, gold: str, response: str, language: str) -> float | None:
    """Return the chance that a rule gives, or None if the words must be weighed."""
    if gold == response:
        return 1.0
    if (chance := _by_value(question, gold, response, language)) is not None:
        return chance
    if len(gold) <= _LONGEST_GOLD:
        response = abridged(response)
    if (chance := forms.by_form(question, gold, response)) is not None:
        return chance
    if len(response) > 4 * len(gold) + 20 or len(gold) > _LONGEST_GOLD:
        return None
    plain = [
        matching.in_plain_digits(t, language) if language != "en" else t for t in (response, gold)
    ]
    if matching.exact(*plain):
        return forms.RIGHT
    if matching.words(plain[0]) == matching.words(plain[1]):
        return forms.WRONG  # They differ in a unit, a sign or an accent.
    is_respelt = read(gold, language).terms == read(response, language).terms != []
    return forms.RIGHT if is_respelt else None


def _by_value(question: str, gold: str, response: str, language: str) -> float | None:
    """Judge two bare amounts. Where only one has a unit other than %, the words decide."""
    if len(gold) > 400 or len(response) > 400:
        return None
    meant = _bare_amount(gold, language)
    if not meant or not (said := _bare_amount(response, language)):
        return None
    written = [text.strip("*${}. ") for text in (gold, response)]
    if "version" in question.lower():
        is_same = written[0].removesuffix(".0") == written[1].removesuffix(".0")
        return forms.RIGHT if is_same else forms.WRONG
    found = compare_values(meant, said)
    if found == "unknown" and any(u.dimension != "share" for u in (*meant.units, *said.units)):
        return None
    if found != "different":
        return forms.RIGHT
    decimals = max(len(re.split("[.,]", text + ".")[1]) for text in written)
    is_rounded = (
        "fraction" in (meant.form, said.form) and decimals >= 3 and meant.units == said.units
    )
    is_near = is_rounded and abs(meant.number - said.number) * 2 * 10**decimals < 1
    return forms.LIKELY if is_near else forms.WRONG


def _bare_amount(text: str, language: str) -> Value | None:
    """Return the amount that a text consists of, without its Markdown or LaTeX."""
    text, values = matching.values_in(text.strip("$") if text[:1] == text[-1:] else text, language)
    if len(values) != 1 or not (value := values[0]).is_amount or value.form == "ordinal":
        return None
    return None if (text[: value.span[0]] + text[value.span[1] :]).strip("*{}. ") else value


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
