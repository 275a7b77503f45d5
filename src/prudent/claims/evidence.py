"""What a context shows of one claim, by its words and figures and by an NLI model."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from prudent.claims.cutting import Piece, language_of_claims
from prudent.claims.documents import Documents, Line, Switch, fit_of
from prudent.claims.terms import ClaimTerms, gist_of, keys_of
from prudent.readers import tokens
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT, ClaimWithPassages, Reader
from prudent.readers.statements import asking_part
from prudent.text.normalise import word_count
from prudent.text.sentences import sentence_texts

_FRAGMENT_WORDS = 4
_LONGEST_QUESTION = 200
_TRUTH = re.compile(r"\W{0,3}(?:(true)|false)(?:\W*$|[,.!;:]| [-–—] )", re.I)
# The words of a question that only ask for a verdict on the rest.
_ASKS_FOR_VERDICT = re.compile(
    r"(?:[^.:?!\n]*\b(?=true or false[:.?] *\S))?\(?\b(?:true|yes)(?: or |/)(?:false|no)\b[).:?]*"
    r"|\bis it (?:true|correct) that\b",
    re.I,
)
_AUXILIARIES = "is|are|was|were|am|do|does|did|can|could|will|would|should|may|must|has|have"
_WHETHER = re.compile(
    rf"(?P<verb>{_AUXILIARIES}) "
    r"(?P<subject>(?:(?:the|an?|my|your|our|this|these) )?(?:\S+ed )?\S+(?: (?-i:[A-Z\d])\S*)*) "
    r"(?P<rest>.+)",
    re.I,
)


class Said(NamedTuple):
    """`is_denial` for a bare no, whose gist is the question's, and so the opposite of its own."""

    gist: ClaimTerms
    hypothesis: str
    asked: frozenset[str]
    is_reply: bool = False
    is_denial: bool = False


def said_by(piece: Piece, question: str, language: str) -> Said:
    question = asking_part(question)[-_LONGEST_QUESTION:]
    text, asked = piece.standalone, keys_of(question, language)
    is_yes, reply = yes_or_no(text)
    if question and reply and keys_of(text[len(reply) :], language) <= keys_of(_AUXILIARIES, "en"):
        statement = _affirmed(question)
        return Said(gist_of(statement, language), statement, frozenset(), True, not is_yes)
    is_alone = piece.block is None or piece.block.parent is None or not piece.block.parent.parent
    is_fragment = is_alone and word_count(text) <= _FRAGMENT_WORDS
    gist = gist_of(text, language, piece.subject, piece.scope)
    return Said(gist, f"{question} {text}".strip() if is_fragment else text, asked)


def yes_or_no(text: str) -> tuple[bool, str]:
    """Return whether a text opens with yes or true, and that opening, or its no or false, or ""."""
    if no := tokens.NO.match(text):
        return False, no[0]
    if yes := tokens.YES.match(text):
        return True, yes[0]
    truth = _TRUTH.match(text)
    return (bool(truth[1]), truth[0]) if truth else (False, "")


def _affirmed(question: str) -> str:
    """Such as "the pool is heated" for "Is the pool heated?"."""
    last = ["", *sentence_texts(_ASKS_FOR_VERDICT.sub("", question).rstrip("?？؟吗か。, "))][-1]
    if (asks := _WHETHER.fullmatch(last)) is None:
        return last
    verb = "" if asks["verb"].lower() in ("do", "does") else f" {asks['verb'].lower()}"
    return f"{asks['subject']}{verb} {asks['rest']}."


class SupportFeatures(NamedTuple):
    """Shares are of the claim's weight.

    Attributes:
        nearest: The share that the nearest sentence has.
        anywhere: That which the whole context has, or the question.
        absent: The log of the weight that neither has.
        size: The log of the claim's weight.
        names: 0 to 2, of those that neither has.
        figure: 1 if it has a figure that neither has.
        stray: 1 if it has one that its evidence lacks.
        rival: 1 if the context has another figure in the place of one.
        turned: The share of what it shares with the nearest sentence that only one of them denies.
        switch: 1 if a true-or-false field says otherwise.
        gap: 1 if it speaks of a field that is empty.
        hours: 1 if a timetable says otherwise.
    """

    nearest: float
    anywhere: float
    absent: float
    size: float
    names: float
    figure: float
    stray: float
    rival: float
    turned: float
    switch: float
    gap: float
    hours: float


class EvidenceMatch(NamedTuple):
    """`lines` are the claim's evidence, the nearest first, and have `recall` of its weight."""

    signs: SupportFeatures
    recall: float
    lines: list[Line]
    against: Line | None
    is_renamed: bool = False  # they say all of it, but for names that are not its subject
    rests_on_zero: bool = False


def sighting_of(said: Said, documents: Documents) -> EvidenceMatch:
    claim, source, lines = said.gist, documents.source, documents.lines
    found, total = source.find(claim, said.asked), sum(claim.terms.values())
    stated = {figure.key for figure in claim.figures if source.states(figure)}
    absent = [k for k in claim.terms if not (source.has(k) or k in stated or k in said.asked)]
    weight = sum(claim.terms[key] for key in absent)
    figures = {figure.key for figure in claim.figures} - said.asked
    keeps_hours, day = fit_of(claim, documents.hours)
    rival = None if keeps_hours is not None else found.rival
    switches = _switches_in(claim, documents)
    opposed = next((own[0].line for own in switches if _all_oppose(own, claim)), None)
    signs = SupportFeatures(
        nearest=found.nearest,
        anywhere=1 - weight / total if total else 0,
        absent=math.log1p(weight),
        size=math.log1p(total),
        names=min(2, len((claim.names | claim.subject).intersection(absent))),
        figure=not figures.isdisjoint(absent),
        stray=keeps_hours is None and not figures.isdisjoint(found.lacking),
        rival=rival is not None,
        turned=0 if switches else found.turned * found.nearest,
        switch=opposed is not None,
        gap=any(all(switch.value is None for switch in own) for own in switches),
        hours=keeps_hours is False,
    )
    clash = day if keeps_hours is False else rival
    against = opposed or (None if clash is None else lines[clash])
    is_renamed = 0 < len(found.lacking) < len(claim.terms) - 1
    is_renamed &= found.lacking <= claim.names - claim.subject
    evidence = [lines[place] for place in found.places]
    return EvidenceMatch(signs, found.recall, evidence, against, is_renamed, found.rests_on_zero)


def _switches_in(claim: ClaimTerms, documents: Documents) -> list[list[Switch]]:
    """For each field that it speaks of, that of the thing that it names, or else of them all."""
    named: dict[Collection[frozenset[str]], list[Switch]] = {}
    for word in claim.terms:
        for switch in documents.switches.get(word, ()):
            if any(spelling <= claim.terms.keys() for spelling in switch.spellings):
                named.setdefault(switch.spellings, []).append(switch)
    text = claim.text.casefold()
    return [
        [one for one in own if one.line.subject and one.line.subject.casefold() in text] or own
        for own in named.values()
    ]


def _all_oppose(switches: list[Switch], claim: ClaimTerms) -> bool:
    is_denied = any(spelling & claim.denied for spelling in switches[0].spellings)
    return all(switch.value == is_denied for switch in switches)


MOST_FOREIGN_LINES = 200

_FEW_LINES = 12
_LOST = 0.35  # with less recall, words have not found the evidence
_CLEAR = 0.8


class Read(NamedTuple):
    """The two chances are 0 where there is no reader, or no evidence for it to read."""

    said: Said
    sighting: EvidenceMatch
    has_reader: bool
    entailment: float = 0
    contradiction: float = 0


def read(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[Read]:
    language, has_reader = language_of_claims(pieces, question), reader.answers("supports")
    claims = [said_by(piece, question, language) for piece in pieces]
    found = [Read(said, sighting_of(said, documents), has_reader) for said in claims]
    if not has_reader:
        return found
    is_foreign = language != documents.language
    most = MOST_FOREIGN_LINES if is_foreign else _FEW_LINES
    every = [[line] for line in documents.lines] if len(documents.lines) <= most else []
    asked: list[tuple[int, list[Line]]] = []
    for place, (said, sighting, *_) in enumerate(found):
        if sighting.rests_on_zero:
            found[place] = Read(said, sighting, False)
            continue
        if sighting.lines and _is_quoted(said, sighting.lines[0]):
            found[place] = Read(said, sighting, True, 1)
            continue
        asked += [(place, sighting.lines)] * bool(sighting.lines)
        if sighting.against is None and (is_foreign or sighting.recall < _LOST):
            asked += [(place, lines) for lines in every if lines != sighting.lines]
    is_english = language == "en" and not is_foreign
    items = [
        ClaimWithPassages(
            claims[i].hypothesis, tuple(line.statement for line in own), question, is_english
        )
        for i, own in asked
    ]
    for (place, lines), row in zip(asked, reader.supports(items).tolist(), strict=True):
        said, sighting, _, best, _ = found[place]
        if lines is sighting.lines and math.isnan(row[ENTAILMENT]):
            found[place] = Read(said, sighting, False)
        elif lines is sighting.lines or row[ENTAILMENT] > max(best, _CLEAR):
            sighting = sighting._replace(lines=lines)
            found[place] = Read(said, sighting, True, row[ENTAILMENT], row[CONTRADICTION])
    return found


def _is_quoted(said: Said, line: Line) -> bool:
    return said.gist.text.rstrip(".") == line.statement.rstrip(".")
