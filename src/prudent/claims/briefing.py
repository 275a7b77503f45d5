"""What our reader is shown of a response: its claims, the lines that bear on them, and marks.

The text layer stays in charge of exact things. It marks which of a claim's words and figures the
sources have or give by arithmetic, and it says how the user's figures compare with theirs.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from prudent.claims.arithmetic import worked_out
from prudent.claims.documents import Documents, Line
from prudent.claims.evidence import ClaimEvidence
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, Figure, terms_of
from prudent.readers.packing import Mark, Reading, Text
from prudent.readers.statements import asking_part
from prudent.readers.tokens import word_token
from prudent.text.markdown import Span
from prudent.text.scanning import read_values
from prudent.text.values import Value, compare_values
from prudent.text.words import LETTER

_PASSAGE_CHARACTERS = 1200  # about 280 tokens
_QUESTION_CHARACTERS = 300
_HEADING_CHARACTERS = 50
_CLAIM_CHARACTERS_A_PASS = 900
_MOST_LINES_A_CLAIM = 5
_MOST_COMPARISONS = 4
_LEAST_RARITY = 0.9
_WORD = re.compile(f"{LETTER}+")


def readings_of(
    found: Sequence[ClaimEvidence], documents: Documents, question: str
) -> list[Reading]:
    """Return the claims in order. Neighbours share a reading while their evidence fits in one."""
    question = asking_part(question)[-_QUESTION_CHARACTERS:]
    asked = terms_of(question, documents.language)
    sizes = [len(line.statement) for line in documents.lines]
    is_short = sum(sizes) <= _PASSAGE_CHARACTERS
    groups: list[tuple[set[int], list[Text]]] = []
    earlier: list[ClaimTerms] = []
    for own in found:
        places = set(range(len(sizes))) if is_short else _evidence_for(own, documents, sizes)
        shown, texts = groups[-1] if groups else (set(), [])
        text = _text_of(own, earlier, asked, documents)
        if (
            texts
            and sum(sizes[place] for place in shown | places) <= _PASSAGE_CHARACTERS
            and sum(len(other.text) for other in texts) <= _CLAIM_CHARACTERS_A_PASS
        ):
            shown |= places
            texts.append(text)
        else:
            groups.append((places, [text]))
        if all(mark != Mark.NEW_FIGURE for _, mark in text.marks):
            earlier.append(own.said.content)
    return [
        Reading(
            Mark.SUPPORT, _passage([documents.lines[p] for p in sorted(places)], question), texts
        )
        for places, texts in groups
    ]


def _evidence_for(own: ClaimEvidence, documents: Documents, sizes: Sequence[int]) -> set[int]:
    """Return the lines that together have most of a claim's words, with their headings."""
    source, lines, lacking = documents.source, documents.lines, dict(own.said.content.terms)
    near = source.near([*lacking, *own.said.asked])
    chosen = [p for p in near if lines[p] in (*own.match.lines, own.match.against)]
    for step in range(_MOST_LINES_A_CLAIM):
        if step < len(chosen):
            best = chosen[step]
        else:
            gains = {
                place: sum(lacking.get(key, 0) for key in source.sentences[place].terms)
                for place in source.near(lacking)
            }
            if not gains or gains[best := max(gains, key=gains.__getitem__)] < 2:
                break
            chosen.append(best)
        lacking = {k: w for k, w in lacking.items() if k not in source.sentences[best].terms}
    # The line that best fits the question may correct the claim, and an exception follows its rule.
    chosen += source.near(own.said.asked)[:1] or near[:2]
    chosen += [p + 1 for p in chosen[:1] if p + 1 < len(lines)]
    places: set[int] = set()
    for place in chosen:
        first = place
        while first and place - first < 20 and lines[first - 1].passage == lines[place].passage:
            first -= 1
        more = {place, first} if sizes[first] <= _HEADING_CHARACTERS else {place}
        if not places or sum(sizes[p] for p in places | more) <= _PASSAGE_CHARACTERS:
            places |= more
    return places


def _passage(lines: Sequence[Line], question: str) -> str:
    parts: list[str] = []
    for scope, own in groupby(lines, lambda line: line.scope):
        parts += [f"{scope}:"] * bool(scope and scope not in "".join(parts[-1:]))
        parts += [line.statement + "." * line.statement[-1:].isalnum() for line in own]
    passage = " ".join(parts)
    comparisons = islice(dict.fromkeys(_comparisons(question, passage)), _MOST_COMPARISONS)
    return " ".join([passage, *[f"User: {question}"] * bool(question), *comparisons])


def _comparisons(question: str, passage: str) -> Iterator[str]:
    """Yield sentences such as "45 days is more than 30 days.", by which a rule can be applied."""
    if not (own := [value for value in read_values(question, "en") if _size(value)]):
        return
    for other in read_values(passage, "en"):
        for value in own:
            mine, theirs = _size(value), _size(other)
            if (
                mine
                and theirs
                and mine[0] == theirs[0]
                and 1 < max(mine[1] / theirs[1], theirs[1] / mine[1]) <= 4
            ):
                more, less = ("after", "before") if value.kind == "time" else ("over", "under")
                relation = more if mine[1] > theirs[1] else less
                yield f"{question[slice(*value.span)]} is {relation} {passage[slice(*other.span)]}."


def _size(value: Value) -> tuple[str, float] | None:
    """Return what a positive amount or a time of day measures, and its size in the base unit."""
    if not (value.is_amount or value.kind == "time") or not 0 < value.number < 10**15:
        return None
    if unit := value.is_amount and value.unit:
        size = float(unit.in_base(value.number))
        return ("money" if unit.is_money else unit.dimension, size) if size > 0 else None
    return None if value.form in ("loose", "ordinal") else (value.kind, float(value.number))


def _as_spelt_in(lines: Sequence[Line], text: str, start: int) -> str:
    """Write each value from `start` on as the evidence does, as the reader cannot convert units."""
    stated = [
        (value, line.statement[slice(*value.span)])
        for line in lines
        for value in read_values(line.statement, "en")
    ]
    for own in reversed(read_values(text, "en")):
        spellings = [
            written
            for value, written in stated
            if own.span[0] >= start
            and (own.kind, bool(own.units)) == (value.kind, bool(value.units))
            and compare_values(own, value) == "same"
        ]
        if spellings and text[slice(*own.span)] not in spellings:
            text = text[: own.span[0]] + spellings[0] + text[own.span[1] :]
    return text


def _marks_of(
    claim: ClaimTerms, earlier: Sequence[ClaimTerms], asked: ClaimTerms, source: SentenceIndex
) -> dict[Figure, Mark]:
    """Say where each figure comes from. Two new figures never vouch for each other."""
    marks = dict.fromkeys(claim.figures, Mark.NEW_FIGURE)
    for figure in marks:
        if figure.is_among(asked.figures):
            marks[figure] = Mark.USERS_FIGURE
        elif source.states(figure):
            marks[figure] = Mark.STATED_FIGURE
    new = [figure for figure in marks if marks[figure] == Mark.NEW_FIGURE]
    for figure in (*new, *new[-2::-1]):  # and back, as a total may stand before its parts
        if marks[figure] == Mark.NEW_FIGURE:
            known = tuple(
                f
                for f in claim.figures
                if f == figure or marks[f] != Mark.NEW_FIGURE or not f.fact.ends
            )
            if worked_out([figure], replace(claim, figures=known), earlier, asked, source):
                marks[figure] = Mark.DERIVED_FIGURE
    return marks


def _text_of(
    own: ClaimEvidence, earlier: Sequence[ClaimTerms], asked: ClaimTerms, documents: Documents
) -> Text:
    said, source = own.said, documents.source
    text = f"It is not true that {said.hypothesis}" if said.is_denial else said.hypothesis
    start = max(0, text.rfind(said.content.text))
    text = _as_spelt_in(own.match.lines, text, start)
    marks: list[tuple[Span, Mark]] = []
    for word in _WORD.finditer(text, start):
        token = word_token(word[0], documents.language, word.start() == start)
        if token.rarity >= _LEAST_RARITY:
            is_known = source.has(token.key) or token.key in said.asked
            new = Mark.NEW_NAME if token.is_name else Mark.NEW_WORD
            marks.append((word.span(), Mark.KNOWN_WORD if is_known else new))
    figures = _marks_of(said.content, earlier, asked, source)
    for value in read_values(text, documents.language):
        facts = [f.fact for f in terms_of(text[slice(*value.span)], documents.language).figures]
        its = [mark for figure, mark in figures.items() if any(map(figure.fact.equals, facts))]
        marks += [(value.span, max(its))] if its and value.span[0] >= start else []
    origins = [mark in figures.values() for mark in (Mark.DERIVED_FIGURE, Mark.NEW_FIGURE)]
    return Text(text, marks, [*own.match.features, *origins, said.is_reply, said.is_denial])
