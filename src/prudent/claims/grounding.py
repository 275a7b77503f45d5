"""The verdict of a context on a claim, a field, an argument or an option."""

import json
import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from prudent.claims.arithmetic import worked_out
from prudent.claims.cutting import Piece, language_of_claims
from prudent.claims.documents import Documents, Line, words_in_key
from prudent.claims.evidence import MOST_FOREIGN_LINES, Read, Said, read
from prudent.claims.search import Source
from prudent.claims.terms import ClaimTerms, Figure, gist_of, keys_of
from prudent.readers.protocol import Reader
from prudent.readers.rules import LEXICAL
from prudent.text.normalise import word_count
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
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> list[Grounded]:
    found = []
    borne_out: list[ClaimTerms] = []
    for own in read(pieces, documents, question, reader):
        verdict = _grounded(own)
        if verdict.verdict != SUPPORTED and _grounding_is_worked_out(
            own, borne_out, documents, question
        ):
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


def _grounding_is_worked_out(
    own: Read, earlier: Sequence[ClaimTerms], documents: Documents, question: str
) -> bool:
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
    pieces: Sequence[Piece], documents: Documents, question: str, reader: Reader
) -> str | None:
    """Words cannot find the evidence for a response in another language than the context's."""
    if language_of_claims(pieces, question) == documents.language:
        return None
    if reader.answers("supports") and len(documents.lines) <= MOST_FOREIGN_LINES:
        return None
    shares = [own.sighting.signs.anywhere for own in read(pieces, documents, question, LEXICAL)]
    if sum(shares) >= _SHARED_ACROSS_LANGUAGES * len(shares):  # a name, or a figure
        return None
    if not reader.answers("supports"):
        return "the response and the context differ in language, which takes an NLI model"
    return f"the context is in another language and has over {MOST_FOREIGN_LINES} sentences"


def features_of(own: Read) -> dict[str, float]:
    signs = {name: float(value) for name, value in own.sighting.signs._asdict().items()}
    return signs | {"entailment": own.entailment, "contradiction": own.contradiction}


def _grounded(own: Read) -> Grounded:
    weights, features = (
        _weights()["nli" if own.has_reader else "words"],
        features_of(own) | {"bias": 1},
    )
    chance = 1 / (1 + math.exp(-sum(w * features[name] for name, w in weights.items())))
    verdict = verdict_of(own)
    against = own.sighting.against if verdict == CONTRADICTED else None
    line = against or next(iter(own.sighting.lines), None)
    if own.said.is_denial and verdict != UNSUPPORTED:
        is_borne_out = verdict == CONTRADICTED
        verdict, chance = (SUPPORTED, _CLEAR) if is_borne_out else (CONTRADICTED, 1 - _CLEAR)
    where = (line.passage, line.text) if line else (None, None)
    return Grounded(chance * _CEILINGS[verdict], verdict, *where)


def verdict_of(own: Read) -> str:
    """Rules, as RAGTruth has too few short claims and plain denials for them to be learned."""
    signs, is_entailed = own.sighting.signs, own.entailment >= _EVEN
    is_short = signs.size <= _SHORT_CLAIM
    if own.has_reader:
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


_MOST_WORDS_IN_A_NAME = 5
_LONGEST_CODE = 3  # letters, as in a country's or an airport's
_SCALES = {"money": (100,), "share": (0.01,), "duration": (60,), "number": (100,), "year": ()}
_OTHER_SCALES = (1000, 0.001)


class Sources(NamedTuple):
    """Where a value may come from. Only the `context` can contradict one.

    Attributes:
        request: What the user and the system prompt said, and the request's schemas.
    """

    context: Documents
    request: Documents
    question: str
    reader: Reader


def value_verdict(
    key: str, value: Any, sources: Sources, *, reports: bool, is_listed: bool
) -> Grounded | None:
    """Return the verdict on one value, or None if it is a judgement that no source could state.

    Args:
        key: The name of its field, or "" if it has none.
        reports: Whether it reports what the context says under that name. A tool's argument does
            not, since it may set a new value.
        is_listed: It is an item of a list, and so is more likely extracted than judged.
    """
    name, context = words_in_key(key), sources.context
    if isinstance(value, bool):
        statement = f"There is {'no ' * (not value)}{name}."
        return _contradiction(statement, sources, LEXICAL) if name and reports else None
    labelled = context.labelled(name) if name and reports else []
    if not isinstance(value, str | int | float) or not (text := _written(value)):
        is_left_out = value is None and labelled and gist_of(labelled[0][1], "en").figures
        return judged(CONTRADICTED, labelled[0][0]) if is_left_out else None
    own = gist_of(text, context.language if isinstance(value, str) else "en")
    is_prose = word_count(text) > _MOST_WORDS_IN_A_NAME
    statement = text if is_prose or not name else f"{name}: {text}"
    if labelled and not is_prose:
        holding = [line for line, said in labelled if _is_within(own, said, context.language)]
        return judged(SUPPORTED, holding[0]) if holding else judged(CONTRADICTED, labelled[0][0])
    absent = [
        f
        for f in own.figures
        if not any(_is_stated(f, d.source) for d in (context, sources.request))
    ]
    holder = None if own.figures else context.line_with(text) or sources.request.line_with(text)
    if absent and _is_worked_out(absent, own, name, sources):
        return judged(SUPPORTED, _nearest(statement, context))
    is_rescaled = any(f not in absent and _is_rescaled(f, context.source) for f in own.figures)
    if reports and not (holder or is_rescaled):
        reader = LEXICAL if own.figures and not is_prose else sources.reader
        if found := _contradiction(statement, sources, reader):
            return found
    if absent:
        # A discount of 0 and a quantity of 1 go without saying, and a score is the model's own.
        is_score = isinstance(value, float) and 0 < value < 1 and not _speaks_of_any(name, context)
        return (
            None
            if is_score or value in (0, 1)
            else judged(UNSUPPORTED, _nearest(statement, context))
        )
    new = {k for k in own.terms if not (context.source.has(k) or sources.request.source.has(k))}
    new -= {figure.key for figure in own.figures}
    if holder or not (new or is_prose):
        return judged(SUPPORTED, holder or _nearest(statement, context))
    is_name = not is_prose and not text.islower() and len(text) > _LONGEST_CODE
    is_told = reports and not is_prose and name and _speaks_of(name, context)
    if new and (
        is_name
        or is_told
        or (is_listed and not is_prose)
        or (reports and own.names & new and is_prose)
    ):
        return _currency_verdict(text, context) or judged(UNSUPPORTED, _nearest(statement, context))
    return _currency_verdict(text, context)


def option_verdict(option: str, sources: Sources) -> Grounded | None:
    """Return the verdict on a chosen option, or on the one field that is the whole answer.

    The request lists the wrong options too, so only its question is read. An option that states
    no figure or name, and that the context does not contradict, is a judgement.
    """
    lines = sources.question.splitlines()
    question = next((line for line in reversed(lines) if "?" in line), "").rpartition("?")
    pieces = [Piece(0, 0, option)]
    [found] = grounded(pieces, sources.context, "".join(question[:2]), sources.reader)
    own = gist_of(f"- x {option}", sources.context.language)  # a capital now marks a name
    return found if found.verdict != UNSUPPORTED or own.figures or own.names else None


def _is_within(own: ClaimTerms, said: str, language: str) -> bool:
    """Return whether a label's text has the value's figures, or else one of its words."""
    theirs = Source([gist_of(said, language)])
    if own.figures:
        return all(_is_stated(figure, theirs) for figure in own.figures)
    is_code = len(own.text) <= _LONGEST_CODE or not own.terms
    return is_code or not keys_of(said, language).isdisjoint(own.terms)


def _speaks_of_any(name: str, documents: Documents) -> bool:
    return any(map(documents.source.has, keys_of(name, documents.language)))


def _written(value: str | float) -> str:
    if isinstance(value, str):
        return value.strip()
    return f"{value:.10f}".rstrip("0").rstrip(".") if abs(value) < 1e15 else str(value)


def _is_stated(figure: Figure, source: Source) -> bool:
    return source.states(figure) or _is_rescaled(figure, source)


def _is_rescaled(figure: Figure, source: Source) -> bool:
    """A field often holds a bare number in another unit, such as a price in cents."""
    is_bare = figure.fact.kind == "number" and len(figure.fact.written) == 1
    if not is_bare or source.states(figure):
        return False
    return any(
        math.isclose(figure.fact.written[0], number * scale)
        for sentence in source.sentences
        for other in sentence.figures
        for number in other.fact.written
        for scale in _SCALES.get(other.fact.kind, _OTHER_SCALES)
    )


def _is_worked_out(absent: Sequence[Figure], own: ClaimTerms, name: str, sources: Sources) -> bool:
    """A field that the context states under the same name is not worked out."""
    context = sources.context
    if name and _speaks_of(name, context, with_figure=True):
        return False
    question = gist_of(f"{name}, {sources.question}", context.language)
    return worked_out(
        absent, own, (), question, context.source, has_rival=_speaks_of_any(name, context)
    )


def _speaks_of(name: str, documents: Documents, *, with_figure: bool = False) -> bool:
    """Return whether one sentence or field has all the words of this name."""
    keys = keys_of(name, documents.language)
    return bool(keys) and any(
        keys <= sentence.terms.keys()
        and (not with_figure or any(keys <= figure.clause for figure in sentence.figures))
        for sentence in documents.source.about(keys)
    )


def _currency_verdict(text: str, context: Documents) -> Grounded | None:
    """A currency's code is borne out by any sum of money in that currency."""
    named = [f.fact for f in gist_of(f"2 {text}", "en").figures if f.fact.kind == "money"]
    if not named or word_count(text) > 1:
        return None
    sums = [
        (line, not figure.fact.currencies.isdisjoint(named[0].currencies))
        for line, sentence in zip(context.lines, context.source.sentences, strict=True)
        for figure in sentence.figures
        if figure.fact.kind == "money"
    ]
    line, is_same = max(sums, key=lambda pair: pair[1], default=(None, False))
    return line and judged(SUPPORTED if is_same else CONTRADICTED, line)


def _contradiction(statement: str, sources: Sources, reader: Reader) -> Grounded | None:
    [found] = grounded([Piece(0, 0, statement)], sources.context, "", reader)
    return found if found.verdict == CONTRADICTED else None


def _nearest(statement: str, context: Documents) -> Line | None:
    [own] = read([Piece(0, 0, statement)], context, "", LEXICAL)
    return next(iter(own.sighting.lines), None)
