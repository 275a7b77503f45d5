"""Groundedness: checking a response against its row's context, claim by claim, with no samples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from prudent.beliefs.belief import Belief, tool_results, turns_of
from prudent.formats.fields import claims_in
from prudent.parsing.protocol import FOR_A_PROGRAM
from prudent.quantifiers.protocol import Score
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.rules import LEXICAL

if TYPE_CHECKING:
    from prudent.claims.documents import Documents
    from prudent.claims.grounding import Grounded
    from prudent.claims.placing import Cut

EMPTY_CONTEXT = "the context is empty"
NO_CLAIMS = "the response makes no claim"
NOT_PROSE = "the response is JSON, code or a tool call, which has no claims"
_NONE_GIVEN = "the row's `claims` is empty"


class Held(NamedTuple):
    """A response's claims with a finding for each, or with none and the reason `why_not`."""

    cut: "Cut"
    found: "list[Grounded]"
    why_not: str | None = None


def groundedness(
    beliefs: Sequence[Belief], responses: Sequence[str], tools: Toolkit
) -> list[Score]:
    from prudent.claims.grounding import groundedness_of, notes_in

    return [
        Score(
            groundedness_of(found),
            "; ".join(filter(None, [strays_of(cut), *notes_in(found)])) or None,
        )
        if found
        else Score(None, why_not)
        for cut, found, why_not in (
            held(*row, tools) for row in zip(beliefs, responses, strict=True)
        )
    ]


def held(belief: Belief, response: str, tools: Toolkit) -> Held:
    """Check a response against the context, once for all callers. The belief is as it is shown."""
    key = (id(tools.read(belief)), response)
    if key not in tools._held:
        tools._held[key] = held_as(cut_for(belief, response, tools), belief, tools)
    found: Held = tools._held[key]
    return found


def held_as(cut: "Cut", belief: Belief, tools: Toolkit) -> Held:
    """Check the given claims against the context, and then against the system's instructions."""
    from prudent.claims.documents import documents_in
    from prudent.claims.grounding import SUPPORTED, UNSUPPORTED, grounded, why_unreadable

    if not cut.claims:
        return Held(cut, [], why_claimless(belief, cut.text, tools))
    if not (documents := documents_of(belief)).has_content:
        return Held(cut, [], EMPTY_CONTEXT)
    asked = ([claim.piece for claim in cut.claims], documents, belief.question, tools.reader)
    if why := why_unreadable(*asked):
        return Held(cut, [], why)
    found = grounded(*asked)
    lacking = [place for place, own in enumerate(found) if own.verdict == UNSUPPORTED]
    if lacking and (instructions := turns_of(belief, "system", "developer")):
        pieces = [cut.claims[place].piece for place in lacking]
        told = grounded(pieces, documents_in("", instructions), belief.question, LEXICAL)
        for place, own in zip(lacking, told, strict=True):
            found[place] = own if own.verdict == SUPPORTED else found[place]
    return Held(cut, found)


def documents_of(belief: Belief) -> "Documents":
    """Return the row's context and its tools' results, cut into sentences and indexed."""
    from prudent.claims.documents import documents_in

    return documents_in(belief.context or "", tool_results(belief))


def is_unread(why_not: str | None) -> bool:
    """Return whether there were claims and a context, but they could not be compared."""
    return why_not not in (None, EMPTY_CONTEXT, NO_CLAIMS, NOT_PROSE, _NONE_GIVEN)


def cut_for(belief: Belief, response: str, tools: Toolkit) -> "Cut":
    """Cut a response into claims. A row's stored claims apply only to its stored response."""
    from prudent.claims.placing import cut_of

    given = None if belief.response is None else claims_in(belief)
    is_prose = tools.read(belief).of(response).kind not in FOR_A_PROGRAM
    return cut_of(response, tools.reader, given if is_prose or given else [])


def why_claimless(belief: Belief, response: str, tools: Toolkit) -> str:
    if tools.read(belief).of(response).kind in FOR_A_PROGRAM:
        return NOT_PROSE
    brings_none = belief.response is not None and claims_in(belief) == []
    return _NONE_GIVEN if brings_none else NO_CLAIMS


def strays_of(cut: "Cut") -> str | None:
    """Return a note on where a row's stored claims and its response do not match, or None."""
    lacking, unclaimed = sum(not claim.hosts for claim in cut.claims), len(cut.unclaimed)
    notes = [f"{lacking:,} of the row's claims are not in the response"] * bool(lacking)
    notes += [f"{unclaimed:,} sentences are in none of the row's claims"] * bool(unclaimed)
    return ", and ".join(notes) or None
