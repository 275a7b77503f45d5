"""The verdict of a context on a JSON field, a tool's argument or a chosen option."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from prudent.claims.arithmetic import worked_out
from prudent.claims.cutting import Piece
from prudent.claims.documents import Documents, Line, words_in_key
from prudent.claims.evidence import gather_evidence
from prudent.claims.grounding import (
    CONTRADICTED,
    SUPPORTED,
    UNSUPPORTED,
    Grounded,
    grounded,
    grounded_locally,
    judged,
)
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, Figure, keys_of, terms_of
from prudent.readers.protocol import Reader
from prudent.readers.rules import LEXICAL
from prudent.text.normalise import word_count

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
        is_left_out = value is None and labelled and terms_of(labelled[0][1], "en").figures
        return judged(CONTRADICTED, labelled[0][0]) if is_left_out else None
    own = terms_of(text, context.language if isinstance(value, str) else "en")
    is_prose = word_count(text) > _MOST_WORDS_IN_A_NAME
    statement = text if is_prose or not name else f"{name}: {text}"
    if labelled and not is_prose:
        holding = [line for line, said in labelled if _is_within(own, said, context.language)]
        return judged(SUPPORTED, holding[0]) if holding else judged(CONTRADICTED, labelled[0][0])
    indexes = context.source, sources.request.source
    absent = [f for f in own.figures if not any(_is_stated(f, index) for index in indexes)]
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
        if is_score or value in (0, 1):
            return None
        return judged(UNSUPPORTED, _nearest(statement, context))
    new = {key for key in own.terms if not any(index.has(key) for index in indexes)}
    new -= {figure.key for figure in own.figures}
    if holder or not (new or is_prose):
        return judged(SUPPORTED, holder or _nearest(statement, context))
    if is_prose:
        needs_source = reports and bool(own.names & new)
    else:
        is_name = not text.islower() and len(text) > _LONGEST_CODE
        needs_source = is_name or is_listed or (reports and _speaks_of(name, context))
    if needs_source:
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
    own = terms_of(f"- x {option}", sources.context.language)  # a capital now marks a name
    return found if found.verdict != UNSUPPORTED or own.figures or own.names else None


def _is_within(own: ClaimTerms, said: str, language: str) -> bool:
    """Return whether a label's text has the value's figures, or else one of its words."""
    theirs = SentenceIndex([terms_of(said, language)])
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


def _is_stated(figure: Figure, source: SentenceIndex) -> bool:
    return source.states(figure) or _is_rescaled(figure, source)


def _is_rescaled(figure: Figure, source: SentenceIndex) -> bool:
    """Return whether a bare number is a stated figure in another unit, as a price in cents is."""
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
    """Return whether a field follows by arithmetic, unless the context has a figure of its name."""
    context = sources.context
    if name and _speaks_of(name, context, with_figure=True):
        return False
    question = terms_of(f"{name}, {sources.question}", context.language)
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
    """Return the verdict on a currency's code, which any sum in that currency bears out."""
    named = [f.fact for f in terms_of(f"2 {text}", "en").figures if f.fact.kind == "money"]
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
    [found] = grounded_locally([Piece(0, 0, statement)], sources.context, "", reader)
    return found if found.verdict == CONTRADICTED else None


def _nearest(statement: str, context: Documents) -> Line | None:
    [own] = gather_evidence([Piece(0, 0, statement)], context, "", LEXICAL)
    return next(iter(own.match.lines), None)
