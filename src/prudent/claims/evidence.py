"""What a context shows of one claim, by its words and figures and by a reader."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from prudent.claims.cutting import Piece, language_of_claims
from prudent.claims.documents import Documents, Line, Switch, fits_hours
from prudent.claims.terms import ClaimTerms, keys_of, terms_of
from prudent.readers import tokens
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT, ClaimWithPassages, Reader
from prudent.readers.statements import asking_part
from prudent.text.normalise import word_count
from prudent.text.sentences import sentence_texts

_AFTERTHOUGHT = re.compile(r"(?<=[?？؟])[^?？؟\d]{1,60}\Z")  # as in "Is it free? Thanks!"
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

MOST_FOREIGN_LINES = 200

_FEW_LINES = 12
_LOST = 0.35  # with less recall, words have not found the evidence
_CLEAR = 0.8


class ParsedClaim(NamedTuple):
    """A claim as it is looked for in a context or a sample.

    Attributes:
        hypothesis: The claim as a reader is shown it. A fragment has the question before it.
        asked: The terms of the question.
        is_reply: The claim is a bare yes or no, so its content is that of the question.
        is_denial: The claim is a bare no, so it holds where its content is contradicted.
    """

    content: ClaimTerms
    hypothesis: str
    asked: frozenset[str]
    is_reply: bool = False
    is_denial: bool = False


class SupportFeatures(NamedTuple):
    """What words and figures show of a claim. Each share is of the claim's weight.

    Attributes:
        nearest: The share that the nearest sentence has.
        anywhere: The share that the whole context or the question has.
        absent: The log of the weight that neither of those two has.
        size: The log of the claim's weight.
        names: How many of the claim's names neither has, up to 2.
        figure: 1 if the claim has a figure that neither has.
        number_not_in_evidence: 1 if the claim states a number that its evidence does not.
        rival: 1 if the context has another figure in the place of one of the claim's.
        turned: The share that only one of the claim and the nearest sentence denies.
        switch: 1 if a true-or-false field says otherwise.
        gap: 1 if the claim speaks of a field that is empty.
        hours: 1 if a timetable says otherwise.
    """

    nearest: float
    anywhere: float
    absent: float
    size: float
    names: float
    figure: float
    number_not_in_evidence: float
    rival: float
    turned: float
    switch: float
    gap: float
    hours: float


class EvidenceMatch(NamedTuple):
    """The lines of a context that bear on a claim.

    Attributes:
        recall: The share of the claim's weight that `lines` have.
        lines: The evidence, nearest first.
        against: A line that gives another figure, or a field that says otherwise.
        is_renamed: The lines say all of the claim, except for names that are not its subject.
    """

    features: SupportFeatures
    recall: float
    lines: list[Line]
    against: Line | None
    is_renamed: bool = False
    rests_on_zero: bool = False


class ClaimEvidence(NamedTuple):
    """A claim with its evidence. Both chances are 0 unless a reader has told them."""

    said: ParsedClaim
    match: EvidenceMatch
    has_reader: bool
    entailment: float = 0
    contradiction: float = 0


def parse_claim(piece: Piece, question: str, language: str) -> ParsedClaim:
    question = asking_part(question)[-_LONGEST_QUESTION:]
    text, asked = piece.standalone, keys_of(question, language)
    question = question if _ASKS_FOR_VERDICT.search(question) else _AFTERTHOUGHT.sub("", question)
    is_yes, reply = yes_or_no(text)
    if question and reply and keys_of(text[len(reply) :], language) <= keys_of(_AUXILIARIES, "en"):
        statement = _affirmed(question)
        return ParsedClaim(terms_of(statement, language), statement, frozenset(), True, not is_yes)
    is_alone = piece.block is None or piece.block.parent is None or not piece.block.parent.parent
    is_fragment = is_alone and word_count(text) <= _FRAGMENT_WORDS
    content = terms_of(text, language, piece.subject, piece.scope)
    return ParsedClaim(content, f"{question} {text}".strip() if is_fragment else text, asked)


def yes_or_no(text: str) -> tuple[bool, str]:
    """Return whether a text says yes, and its opening yes, no, true or false, or "" if none."""
    if no := tokens.NO.match(text):
        return False, no[0]
    if yes := tokens.YES.match(text):
        return True, yes[0]
    truth = _TRUTH.match(text)
    return (bool(truth[1]), truth[0]) if truth else (False, "")


def gather_evidence(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[ClaimEvidence]:
    """Find each claim's evidence by its words, and ask the reader about all claims in a batch."""
    language, has_reader = language_of_claims(pieces, question), reader.answers("supports")
    claims = [parse_claim(piece, question, language) for piece in pieces]
    found = [ClaimEvidence(said, _match_by_words(said, documents), has_reader) for said in claims]
    if not has_reader:
        return found
    is_foreign = language != documents.language
    most = MOST_FOREIGN_LINES if is_foreign else _FEW_LINES
    every = [[line] for line in documents.lines] if len(documents.lines) <= most else []
    asked: list[tuple[int, list[Line]]] = []
    for place, (said, match, *_) in enumerate(found):
        if match.rests_on_zero:
            found[place] = ClaimEvidence(said, match, False)
            continue
        if match.lines and _is_quoted(said, match.lines[0]):
            found[place] = ClaimEvidence(said, match, True, 1)
            continue
        asked += [(place, match.lines)] * bool(match.lines)
        if match.against is None and (is_foreign or match.recall < _LOST):
            asked += [(place, lines) for lines in every if lines != match.lines]
    is_english = language == "en" and not is_foreign
    items = [
        ClaimWithPassages(
            claims[i].hypothesis, tuple(line.statement for line in own), question, is_english
        )
        for i, own in asked
    ]
    for (place, lines), row in zip(asked, reader.supports(items).tolist(), strict=True):
        said, match, _, best, _ = found[place]
        if lines is match.lines and math.isnan(row[ENTAILMENT]):
            found[place] = ClaimEvidence(said, match, False)
        elif lines is match.lines or row[ENTAILMENT] > max(best, _CLEAR):
            match = match._replace(lines=lines)
            found[place] = ClaimEvidence(said, match, True, row[ENTAILMENT], row[CONTRADICTION])
    return found


def _affirmed(question: str) -> str:
    """Return the statement that a yes makes: "the pool is heated." for "Is the pool heated?"."""
    last = ["", *sentence_texts(_ASKS_FOR_VERDICT.sub("", question).rstrip("?？؟吗か。, "))][-1]
    if (asks := _WHETHER.fullmatch(last)) is None:
        return last
    verb = "" if asks["verb"].lower() in ("do", "does") else f" {asks['verb'].lower()}"
    return f"{asks['subject']}{verb} {asks['rest']}."


def _match_by_words(said: ParsedClaim, documents: Documents) -> EvidenceMatch:
    claim, source, lines = said.content, documents.source, documents.lines
    found, total = source.find(claim, said.asked), sum(claim.terms.values())
    stated = {figure.key for figure in claim.figures if source.states(figure)}
    absent = [k for k in claim.terms if not (source.has(k) or k in stated or k in said.asked)]
    weight = sum(claim.terms[key] for key in absent)
    figures = {figure.key for figure in claim.figures} - said.asked
    keeps_hours, day = fits_hours(claim, documents.hours)
    rival = None if keeps_hours is not None else found.rival
    switches = _switches_in(claim, documents)
    opposed = next((own[0].line for own in switches if _all_oppose(own, claim)), None)
    features = SupportFeatures(
        nearest=found.nearest,
        anywhere=1 - weight / total if total else 0,
        absent=math.log1p(weight),
        size=math.log1p(total),
        names=min(2, len((claim.names | claim.subject).intersection(absent))),
        figure=not figures.isdisjoint(absent),
        number_not_in_evidence=keeps_hours is None and not figures.isdisjoint(found.lacking),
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
    return EvidenceMatch(features, found.recall, evidence, against, is_renamed, found.rests_on_zero)


def _switches_in(claim: ClaimTerms, documents: Documents) -> list[list[Switch]]:
    """Return each field that a claim speaks of, for the thing it names or else for all things."""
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


def _is_quoted(said: ParsedClaim, line: Line) -> bool:
    return said.content.text.rstrip(".") == line.statement.rstrip(".")
