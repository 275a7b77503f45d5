"""The verdict of a context on each claim of a response, with the chance that the claim holds."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from prudent.claims.arithmetic import worked_out
from prudent.claims.briefing import readings_of
from prudent.claims.cutting import Piece, language_of_claims
from prudent.claims.documents import Documents, Line
from prudent.claims.evidence import MOST_FOREIGN_LINES, ClaimEvidence, ParsedClaim, gather_evidence
from prudent.claims.terms import ClaimTerms, keys_of, terms_of
from prudent.claims.verifying import verified
from prudent.readers.chain import Chain
from prudent.readers.learned import Finding, LearnedReader
from prudent.readers.packing import Mark, Text
from prudent.readers.protocol import Reader
from prudent.readers.rules import LEXICAL
from prudent.text.words import CONTENT

SUPPORTED, UNSUPPORTED, CONTRADICTED = "supported", "unsupported", "contradicted"

_CEILINGS = {SUPPORTED: 1.0, UNSUPPORTED: 0.5, CONTRADICTED: 0.1}
_DEPENDENCE = 0.4  # an answer's claims fail together, so their product would overstate the risk
_BEYOND_DOUBT, _CLEAR, _EVEN = 0.99, 0.9, 0.5
_WITH_A_NEW_FIGURE = 0.4  # which no source states, and no short sum gives
_SAME_THING = 0.75
_CLEAR_TURN = 0.35
_SHORT_CLAIM = math.log1p(10)
_MOSTLY_THERE = 0.5
_SHARED_ACROSS_LANGUAGES = 0.5


class Grounded(NamedTuple):
    """A verdict on one claim. `evidence` is the sentence or field that decides, or the nearest."""

    chance: float
    verdict: str
    passage: int | str | None
    evidence: str | None
    note: str | None = None  # a reader's remark, for the answer's notes
    doubted: str | None = None  # the words that are most likely to be wrong


def grounded(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[Grounded]:
    """Return the verdict on each claim, from the reader that the user chose if it can tell."""
    if not reader.answers("verifies"):
        return grounded_locally(pieces, documents, question, reader)
    told = verified(pieces, documents, question, reader)
    untold = [piece for piece, own in zip(pieces, told, strict=True) if not own.verdict]
    local = iter(grounded_locally(untold, documents, question, reader) if untold else ())
    return [Grounded(*own) if own.verdict else next(local)._replace(note=own.note) for own in told]


def notes_in(found: Sequence[Grounded]) -> list[str]:
    return list(dict.fromkeys(own.note for own in found if own.note))


def grounded_locally(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[Grounded]:
    """Return the verdict on each claim, from our own reader if that is at hand and can read it."""
    learned = reader.first_of(LearnedReader) if isinstance(reader, Chain) else None
    if learned and language_of_claims(pieces, question) == documents.language == "en":
        evidence = gather_evidence(pieces, documents, question, LEXICAL)
        readings = readings_of(evidence, documents, question)
        texts = (text for reading in readings for text in reading.texts)
        found = map(_as_read, evidence, texts, learned.read(readings))
        return [*_with_sums(evidence, found, documents, question)]
    return _by_features(pieces, documents, question, reader)


def _with_sums(
    evidence: Sequence[ClaimEvidence],
    found: Iterable[Grounded],
    documents: Documents,
    question: str,
) -> Iterator[Grounded]:
    """Overrule the reader where all that it doubts is a figure that arithmetic bears out."""
    borne_out: list[ClaimTerms] = []
    for own, verdict in zip(evidence, found, strict=True):
        doubted = terms_of(verdict.doubted or "", "en")
        is_figure = doubted.figures and len(doubted.terms) <= len(doubted.figures)
        if is_figure and _follows_by_arithmetic(own, borne_out, documents, question):
            verdict = judged(SUPPORTED, next(iter(own.match.lines), None))
        if verdict.verdict == SUPPORTED or not own.match.features.figure:
            borne_out.append(own.said.content)
        yield verdict


def _as_read(own: ClaimEvidence, text: Text, found: Finding) -> Grounded:
    if any(mark == Mark.NEW_FIGURE for _, mark in text.marks):
        found = found._replace(chance=min(found.chance, _WITH_A_NEW_FIGURE))
        found = found._replace(contradiction=max(found.contradiction, own.match.features.rival))
    line = next(iter(own.match.lines), None)
    if found.chance >= _EVEN:
        return Grounded(found.chance, SUPPORTED, *(line[:2] if line else (None, None)))
    is_contradicted = line and (1 - found.chance) * found.contradiction >= _EVEN
    line, verdict = own.match.against or line, CONTRADICTED if is_contradicted else UNSUPPORTED
    passage, evidence = (line.passage, line.text) if line else (None, None)
    return Grounded(found.chance, verdict, passage, evidence, doubted=found.doubted)


def _by_features(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[Grounded]:
    """Judge by words, figures and any NLI model. A figure may follow from earlier claims'."""
    found = []
    borne_out: list[ClaimTerms] = []
    for own in gather_evidence(pieces, documents, question, reader):
        verdict = _grounded(own)
        if verdict.verdict != SUPPORTED and _follows_by_arithmetic(
            own, borne_out, documents, question
        ):
            verdict = judged(SUPPORTED, next(iter(own.match.lines), None))
        elif verdict.verdict == SUPPORTED and (line := _better_answer(own.said, documents)):
            verdict = judged(UNSUPPORTED, line)
        found.append(verdict)
        if verdict.verdict == SUPPORTED or not own.match.features.figure:
            borne_out.append(own.said.content)
    return found


def judged(verdict: str, evidence: Line | None) -> Grounded:
    """Return a verdict that a rule gave, for which the fitted model has no chance."""
    chance = _CLEAR if verdict == SUPPORTED else _CEILINGS[verdict] * _EVEN
    return Grounded(chance, verdict, *(evidence[:2] if evidence else (None, None)))


def groundedness_of(found: Sequence[Grounded]) -> float:
    """Return the groundedness of a whole answer, which is no better than its weakest claim."""
    chances, power = [own.chance for own in found], len(found) ** -_DEPENDENCE
    return min(*chances, math.prod(own**power for own in chances))


def why_unreadable(
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> str | None:
    """Return why a response cannot be held to a context in another language, or None if it can."""
    if reader.answers("verifies") or language_of_claims(pieces, question) == documents.language:
        return None
    if reader.answers("supports") and len(documents.lines) <= MOST_FOREIGN_LINES:
        return None
    shares = [
        own.match.features.anywhere for own in gather_evidence(pieces, documents, question, LEXICAL)
    ]
    if sum(shares) >= _SHARED_ACROSS_LANGUAGES * len(shares):  # a name, or a figure
        return None
    if not reader.answers("supports"):
        return "the response and the context differ in language, which takes an NLI model"
    return f"the context is in another language and has over {MOST_FOREIGN_LINES} sentences"


def features_of(own: ClaimEvidence) -> dict[str, float]:
    """Return the inputs of the fitted model, by the names that its weights have."""
    features = {name: float(value) for name, value in own.match.features._asdict().items()}
    return features | {"entailment": own.entailment, "contradiction": own.contradiction}


def _better_answer(said: ParsedClaim, documents: Documents) -> Line | None:
    """Return the line that answers the question, if a bare figure comes from an unrelated one."""
    claim, source = said.content, documents.source
    if not claim.figures or claim.terms.keys() - {figure.key for figure in claim.figures}:
        return None
    kinds = {figure.fact.kind for figure in claim.figures} - {"year"}
    answering, others = [], []
    for place in source.near([*said.asked, *claim.terms]):
        own = source.sentences[place]
        shared = len(said.asked & {*own.terms, *own.scope, *own.subject})
        if all(figure.is_among(own.figures) for figure in claim.figures):
            answering.append(shared)
        elif kinds & {figure.fact.kind for figure in own.figures}:
            others.append((shared, place))
    shared, place = max(others, default=(0, 0))
    return documents.lines[place] if answering and shared and not max(answering) else None


def _follows_by_arithmetic(
    own: ClaimEvidence, earlier: Sequence[ClaimTerms], documents: Documents, question: str
) -> bool:
    """Return whether all that is wrong with a claim is figures that follow from the context's."""
    claim, features, source = own.said.content, own.match.features, documents.source
    is_otherwise_wrong = (
        features.names or features.switch or features.hours or features.turned > _CLEAR_TURN
    )
    says_more = features.size > _SHORT_CLAIM and features.anywhere < _MOSTLY_THERE
    if own.said.is_reply or is_otherwise_wrong or (says_more and len(claim.figures) < 3):
        return False
    wanted = [f for f in claim.figures if f.key not in own.said.asked and not source.states(f)]
    # A result may be a figure that the context also gives for something else.
    if not (wanted := wanted or [*claim.figures[-1:]] * bool(features.rival)):
        return False
    asked, against = terms_of(question, documents.language), own.match.against
    there = (
        keys_of(f"{against.scope} {against.statement}", documents.language) if against else {*()}
    )
    if there and all(f.key in there or f in wanted for f in (*asked.figures, *claim.figures)):
        said, topic = (
            {key for key, w in one.terms.items() if w >= CONTENT} - {f.key for f in one.figures}
            for one in (claim, asked)
        )
        if said <= there and (len(said) > 1 or topic <= there):
            return False  # it only restates that sentence, with another figure
    return worked_out(wanted, claim, earlier, asked, source, has_rival=against is not None)


def _grounded(own: ClaimEvidence) -> Grounded:
    weights, features = (
        _weights()["nli" if own.has_reader else "words"],
        features_of(own) | {"bias": 1},
    )
    chance = 1 / (1 + math.exp(-sum(w * features[name] for name, w in weights.items())))
    verdict = _verdict_of(own)
    against = own.match.against if verdict == CONTRADICTED else None
    line = against or next(iter(own.match.lines), None)
    if own.said.is_denial and verdict != UNSUPPORTED:
        is_borne_out = verdict == CONTRADICTED
        verdict, chance = (SUPPORTED, _CLEAR) if is_borne_out else (CONTRADICTED, 1 - _CLEAR)
    where = (line.passage, line.text) if line else (None, None)
    return Grounded(chance * _CEILINGS[verdict], verdict, *where)


def _verdict_of(own: ClaimEvidence) -> str:
    """Return a verdict by rules, as RAGTruth has too few short claims and denials to learn from."""
    features, is_entailed = own.match.features, own.entailment >= _EVEN
    is_short = features.size <= _SHORT_CLAIM
    if own.has_reader:
        is_opposed = own.contradiction >= _CLEAR
        is_sure = own.contradiction >= _BEYOND_DOUBT
        # Figures that agree speak against the model, which often misreads their spelling.
        is_plain = is_sure or (is_short and bool(features.turned or not own.said.content.figures))
        is_denied = is_opposed and is_plain and own.match.recall >= _SAME_THING
        is_denied |= is_sure and own.match.is_renamed
    else:
        is_turned = features.turned > (0 if is_short else _CLEAR_TURN)
        is_opposed = is_turned and features.nearest >= _SAME_THING
        is_denied = is_opposed and (is_short or features.turned >= _SAME_THING)
    is_refuted = own.contradiction >= _EVEN or (is_short and not is_entailed)
    is_swapped = features.rival and (features.figure or is_refuted)
    if is_denied or is_swapped or features.hours or (features.switch and not is_entailed):
        return CONTRADICTED
    is_new = (features.figure or features.names) and (
        (is_short and features.names) or not is_entailed
    )
    if is_opposed or is_new or features.gap:
        return UNSUPPORTED
    is_there = features.nearest >= _SAME_THING if is_short else features.anywhere >= _MOSTLY_THERE
    return SUPPORTED if is_entailed or is_there else UNSUPPORTED


@cache
def _weights() -> dict[str, dict[str, float]]:
    """Return the weights that `benchmarks.fit.grounding` wrote."""
    text = (files(__package__) / "grounding.json").read_text(encoding="utf-8")
    weights: dict[str, dict[str, float]] = json.loads(text)
    return weights
