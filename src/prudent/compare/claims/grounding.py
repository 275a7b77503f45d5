"""The verdict of a context on each claim, and the chance that it bears the claim out."""

import json
import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from prudent.compare.claims.arithmetic import worked_out
from prudent.compare.claims.cutting import Piece, language_of_claims
from prudent.compare.claims.documents import Documents, Line
from prudent.compare.claims.gist import Gist, gist_of, keys_of
from prudent.compare.claims.inference import Infer
from prudent.compare.claims.reading import MOST_FOREIGN_LINES, Read, read
from prudent.compare.claims.replies import Said
from prudent.text.words import CONTENT

SUPPORTED, UNSUPPORTED, CONTRADICTED = "supported", "unsupported", "contradicted"

_CEILINGS = {SUPPORTED: 1.0, UNSUPPORTED: 0.5, CONTRADICTED: 0.1}
_DEPENDENCE = 0.4  # an answer's claims fail together, so their product would overstate the risk
_BEYOND_DOUBT, _CLEAR, _EVEN = 0.99, 0.9, 0.5
_SAME_THING = 0.75
_CLEAR_TURN = 0.35
_SHORT_CLAIM = math.log1p(10)
_MOSTLY_THERE = 0.5
_SHARED_ACROSS_LANGUAGES = 0.5


class Grounded(NamedTuple):
    """`evidence` is the sentence or field that decides, or else that comes nearest."""

    chance: float
    verdict: str
    passage: int | str | None
    evidence: str | None


def grounded(
    pieces: Sequence[Piece], documents: Documents, question: str, infer: Infer | None
) -> list[Grounded]:
    found = []
    borne_out: list[Gist] = []
    for own in read(pieces, documents, question, infer):
        verdict = _grounded(own, has_nli=infer is not None)
        if verdict.verdict != SUPPORTED and _is_worked_out(own, borne_out, documents, question):
            verdict = judged(SUPPORTED, next(iter(own.sighting.lines), None))
        elif verdict.verdict == SUPPORTED and (line := _better_answer(own.said, documents)):
            verdict = judged(UNSUPPORTED, line)
        found.append(verdict)
        if verdict.verdict == SUPPORTED or not own.sighting.signs.figure:
            borne_out.append(own.said.gist)
    return found


def judged(verdict: str, evidence: Line | None) -> Grounded:
    """Return a verdict that a rule gave, for which the fitted model has no chance."""
    chance = _CLEAR if verdict == SUPPORTED else _CEILINGS[verdict] * _EVEN
    return Grounded(chance, verdict, *(evidence[:2] if evidence else (None, None)))


def _better_answer(said: Said, documents: Documents) -> Line | None:
    """Return the line that answers the question, if a bare figure comes from an unrelated one."""
    claim, source = said.gist, documents.source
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


def _is_worked_out(own: Read, earlier: Sequence[Gist], documents: Documents, question: str) -> bool:
    """Return whether all that is wrong with a claim is figures that follow from the context's."""
    claim, signs, source = own.said.gist, own.sighting.signs, documents.source
    is_otherwise_wrong = signs.names or signs.switch or signs.hours or signs.turned > _CLEAR_TURN
    says_more = signs.size > _SHORT_CLAIM and signs.anywhere < _MOSTLY_THERE
    if own.said.is_reply or is_otherwise_wrong or (says_more and len(claim.figures) < 3):
        return False
    wanted = [f for f in claim.figures if f.key not in own.said.asked and not source.states(f)]
    # A result may be a figure that the context also gives for something else.
    if not (wanted := wanted or [*claim.figures[-1:]] * bool(signs.rival)):
        return False
    asked, against = gist_of(question, documents.language), own.sighting.against
    there = (
        keys_of(f"{against.scope} {against.statement}", documents.language) if against else {*()}
    )
    if there and all(f.key in there or f in wanted for f in (*asked.figures, *claim.figures)):
        said, topic = (
            {key for key, w in gist.terms.items() if w >= CONTENT} - {f.key for f in gist.figures}
            for gist in (claim, asked)
        )
        if said <= there and (len(said) > 1 or topic <= there):
            return False  # it only restates that sentence, with another figure
    return worked_out(wanted, claim, earlier, asked, source, has_rival=against is not None)


def groundedness_of(found: Sequence[Grounded]) -> float:
    """Of a whole answer, which is no better than its weakest claim."""
    chances, power = [own.chance for own in found], len(found) ** -_DEPENDENCE
    return min(*chances, math.prod(own**power for own in chances))


def why_unreadable(
    pieces: Sequence[Piece], documents: Documents, question: str, infer: Infer | None
) -> str | None:
    """Words cannot find the evidence for a response in another language than the context's."""
    if language_of_claims(pieces, question) == documents.language:
        return None
    if infer and len(documents.lines) <= MOST_FOREIGN_LINES:
        return None
    shares = [own.sighting.signs.anywhere for own in read(pieces, documents, question, None)]
    if sum(shares) >= _SHARED_ACROSS_LANGUAGES * len(shares):  # a name, or a figure
        return None
    if infer is None:
        return "the response and the context differ in language, which takes an NLI model"
    return f"the context is in another language and has over {MOST_FOREIGN_LINES} sentences"


def features_of(own: Read) -> dict[str, float]:
    signs = {name: float(value) for name, value in own.sighting.signs._asdict().items()}
    return signs | {"entailment": own.entailment, "contradiction": own.contradiction}


def _grounded(own: Read, *, has_nli: bool) -> Grounded:
    weights, features = _weights()["nli" if has_nli else "words"], features_of(own) | {"bias": 1}
    chance = 1 / (1 + math.exp(-sum(w * features[name] for name, w in weights.items())))
    verdict = verdict_of(own, has_nli=has_nli)
    against = own.sighting.against if verdict == CONTRADICTED else None
    line = against or next(iter(own.sighting.lines), None)
    if own.said.is_denial and verdict != UNSUPPORTED:
        is_borne_out = verdict == CONTRADICTED
        verdict, chance = (SUPPORTED, _CLEAR) if is_borne_out else (CONTRADICTED, 1 - _CLEAR)
    where = (line.passage, line.text) if line else (None, None)
    return Grounded(chance * _CEILINGS[verdict], verdict, *where)


def verdict_of(own: Read, *, has_nli: bool) -> str:
    """Rules, as RAGTruth has too few short claims and plain denials for them to be learned."""
    signs, is_entailed = own.sighting.signs, own.entailment >= _EVEN
    is_short = signs.size <= _SHORT_CLAIM
    if has_nli:
        is_opposed = own.contradiction >= _CLEAR
        is_sure = own.contradiction >= _BEYOND_DOUBT
        # Figures that agree speak against the model, which often misreads their spelling.
        is_plain = is_sure or (is_short and bool(signs.turned or not own.said.gist.figures))
        is_denied = is_opposed and is_plain and own.sighting.recall >= _SAME_THING
        is_denied |= is_sure and own.sighting.is_renamed
    else:
        is_turned = signs.turned > (0 if is_short else _CLEAR_TURN)
        is_opposed = is_turned and signs.nearest >= _SAME_THING
        is_denied = is_opposed and (is_short or signs.turned >= _SAME_THING)
    is_refuted = own.contradiction >= _EVEN or (is_short and not is_entailed)
    is_swapped = signs.rival and (signs.figure or is_refuted)
    if is_denied or is_swapped or signs.hours or (signs.switch and not is_entailed):
        return CONTRADICTED
    is_new = (signs.figure or signs.names) and ((is_short and signs.names) or not is_entailed)
    if is_opposed or is_new or signs.gap:
        return UNSUPPORTED
    is_there = signs.nearest >= _SAME_THING if is_short else signs.anywhere >= _MOSTLY_THERE
    return SUPPORTED if is_entailed or is_there else UNSUPPORTED


@cache
def _weights() -> dict[str, dict[str, float]]:
    """Written by benchmarks/fit/grounding.py."""
    text = (files(__package__) / "grounding.json").read_text(encoding="utf-8")
    weights: dict[str, dict[str, float]] = json.loads(text)
    return weights
