"""Joining what the samples say of a whole answer with what its context does."""

import json
import re
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from prudent.beliefs.belief import Belief, Passage, has_sources, turns_of
from prudent.parsing.protocol import Parsed, ParsedBelief
from prudent.policy.answer import Claim, Grounding
from prudent.policy.policy import Policy
from prudent.quantifiers.grounded import (
    EMPTY_CONTEXT,
    NO_CLAIMS,
    Held,
    documents_of,
    held,
    held_as,
    is_unread,
)
from prudent.quantifiers.toolkit import Toolkit
from prudent.text import analyse
from prudent.text.normalise import shortened, word_count

if TYPE_CHECKING:
    from prudent.claims.grounding import Grounded
    from prudent.claims.values import Sources

CONTRADICTS = "the context contradicts the response"

_CODE = "code cannot be held against the context, so only the words around it were"
_QUOTED = 160
_BRIEF_REPLY = 3  # words
_LAST_KEY = re.compile(r"([^.\[\]\"]+)\"?\]?(?:\[\d+\])*$")

Fields = dict[str, dict[str, Any]]
Verdicts: TypeAlias = "list[tuple[str, Grounded]]"


class ContextCheck(NamedTuple):
    """What the context says of a whole answer, with a note unless all is well.

    Attributes:
        fields: The answer's fields, each with its verdict and a confidence that heeds it.
        is_unread: The answer makes claims, and the context could not be read beside them.
    """

    grounding: Grounding | None = None
    note: str | None = None
    fields: Fields | None = None
    is_unread: bool = False
    claims: tuple[Claim, ...] = ()


def is_grounded(policy: Policy, reading: ParsedBelief) -> bool:
    return policy.scoring.grounding and has_sources(reading.belief)


def check_context(
    policy: Policy, reading: ParsedBelief, response: str, fields: Fields | None, tools: Toolkit
) -> ContextCheck:
    """Hold the response against the row's context and its tools' results, whatever its form."""
    if not is_grounded(policy, reading):
        return ContextCheck(fields=fields)
    own = reading.of(response)
    if denied := _contradicted_beside(own, reading, tools):
        return _by_weakest(denied)._replace(fields=fields)
    if not own.answer or own.refusal is not None:
        return ContextCheck(fields=fields)
    if values := _values_of(own, reading, fields):
        return _check_values(policy, reading, values, fields, own.kind == "tool-calls", tools)
    if own.kind == "code":
        return ContextCheck(note=_CODE)
    cut, found, why_not = held(reading.shown, _as_yes_or_no(response, reading, tools), tools)
    if not found:
        note = None if why_not == NO_CLAIMS else f"{why_not}, so the answer is not held to it"
        return ContextCheck(None, note, fields, is_unread(why_not))
    verdicts = [(claim.text, verdict) for claim, verdict in zip(cut.claims, found, strict=True)]
    verdicts = _with_working(response, verdicts, reading.belief)
    claims = grounded_claims(Held(cut, [verdict for _, verdict in verdicts]))
    if own.kind in ("final", "number"):  # the steps that lead to a result need no source
        result = next((v for v in reversed(verdicts) if own.answer in v[0]), verdicts[-1])
        verdicts = [v for v in verdicts if v is result or v[1].verdict == "contradicted"]
    return _by_weakest(verdicts)._replace(fields=fields, claims=claims)


def _contradicted_beside(own: Parsed, reading: ParsedBelief, tools: Toolkit) -> Verdicts:
    """Return the contradicted sentences that stand beside code, a given tool call or a refusal.

    A refusal is read only if it holds a figure and may be an answer that was misread.
    """
    from prudent.claims.placing import cut_of
    from prudent.readers.wording import is_refusal

    before, call, _calls = (reading.belief.response or "").partition("<tool_call>")
    words = own.shown if own.kind == "code" else before if call else ""
    if own.refusal and re.search(r"\d", own.refusal):
        words = "" if is_refusal(own.refusal, beyond_doubt=True) else own.refusal
    if not words.strip():
        return []
    cut, found, _ = held_as(cut_of(words, tools.reader), reading.shown, tools)
    verdicts = zip((claim.text for claim in cut.claims), found, strict=False)
    return [(claim, verdict) for claim, verdict in verdicts if verdict.verdict == "contradicted"]


def _as_yes_or_no(response: str, reading: ParsedBelief, tools: Toolkit) -> str:
    """Return "Yes." or "No." for a brief reply to such a question, as "Of course!" is."""
    from prudent.parsing.question import Question

    if word_count(response) > _BRIEF_REPLY or not Question.of(reading.belief.prompt).is_polar:
        return response
    cut, found, why_not = held(reading.shown, response, tools)
    if analyse(response).negations and all(own.verdict == "unsupported" for own in found):
        return "No."
    return "Yes." if why_not == NO_CLAIMS and not cut.text.endswith("?") else response


def _with_working(response: str, verdicts: Verdicts, belief: Belief) -> Verdicts:
    """Count a claim as supported if it ends in a result that the reply's own equations derive."""
    if "=" not in response:
        return verdicts
    from prudent.claims.equations import ends_in, results_in
    from prudent.claims.grounding import SUPPORTED, judged
    from prudent.claims.terms import terms_of

    context = documents_of(belief)
    sources = [*context.source.sentences, terms_of(belief.question, context.language)]
    results = results_in(response, sources, context.language)
    return [
        (claim, judged(SUPPORTED, None) if ends_in(results, claim, context.language) else found)
        for claim, found in verdicts
    ]


def _values_of(own: Parsed, reading: ParsedBelief, fields: Fields | None) -> dict[str, Any]:
    """Return the values that the answer consists of, by their paths. Prose has none."""
    from prudent.parsing.options import listed_options

    if own.kind == "choice":
        return {"": listed_options(reading.belief.prompt).get(own.answer, own.answer)}
    if own.kind in ("json:field", "json:sentence"):
        return {"": own.answer}
    return {path: f["value"] for path, f in (fields or {}).items() if not f.get("missing")}


def _check_values(
    policy: Policy,
    reading: ParsedBelief,
    values: dict[str, Any],
    fields: Fields | None,
    are_arguments: bool,
    tools: Toolkit,
) -> ContextCheck:
    from prudent.claims.values import option_verdict, value_verdict

    if not (sources := _sources_of(policy, reading, tools)).context.has_content:
        return ContextCheck(note=f"{EMPTY_CONTEXT}, so the answer is not held to it", fields=fields)
    keys = {path: key[1] if (key := _LAST_KEY.search(path)) else "" for path in values}
    uses = Counter(keys.values())
    verdicts, unchecked = [], []
    fields = fields and dict(fields)
    for path, value in values.items():
        reports = not are_arguments and uses[keys[path]] == 1
        if path:
            is_listed = not are_arguments and path.endswith("]")
            found = value_verdict(keys[path], value, sources, reports=reports, is_listed=is_listed)
        else:
            found = option_verdict(value, sources)
        said = f"{path}: {json.dumps(value, ensure_ascii=False)}" if path else value
        if found is None:
            unchecked += [said] * (value not in (None, "", [], {}))
            continue
        verdicts.append((said, found))
        if fields:
            most = 1 if found.verdict == "supported" else found.chance
            confidence = min(fields[path]["confidence"], most)
            fields[path] = fields[path] | {"confidence": confidence, "verdict": found.verdict}
    check = _by_weakest(verdicts) if verdicts else ContextCheck()
    if unchecked and check.note is None:
        listed = shortened("; ".join(unchecked), _QUOTED)
        check = check._replace(note=f"the context neither states nor contradicts “{listed}”")
    return check._replace(fields=fields)


def _sources_of(policy: Policy, reading: ParsedBelief, tools: Toolkit) -> "Sources":
    from prudent.claims.documents import documents_in
    from prudent.claims.values import Sources

    belief = reading.belief
    sampling = belief.origin.sampling if belief.origin else policy.sampling
    offered = belief.extra.get("tools")
    schemas = {"response_format": sampling.response_format}
    schemas["tools"] = json.dumps(offered) if offered else None
    request = turns_of(belief, "system", "developer", "user")
    request += [Passage(name, schema) for name, schema in schemas.items() if schema]
    said = documents_in("", request)
    return Sources(documents_of(belief), said, belief.question, tools.reader)


def _by_weakest(verdicts: Verdicts) -> ContextCheck:
    from prudent.claims.grounding import CONTRADICTED, SUPPORTED, groundedness_of, notes_in

    order = {CONTRADICTED: 0, SUPPORTED: 2}
    claim, weakest = min(verdicts, key=lambda v: (order.get(v[1].verdict, 1), v[1].chance))
    groundedness = groundedness_of([found for _, found in verdicts])
    grounding = Grounding(groundedness, weakest.verdict, claim, weakest.passage, weakest.evidence)
    said = f"“{shortened(claim, _QUOTED)}”"
    if weakest.verdict == CONTRADICTED:
        evidence = shortened(weakest.evidence or "", _QUOTED)
        notes = [f"the context contradicts {said}: it says “{evidence}”"]
    else:
        notes = [] if weakest.verdict == SUPPORTED else [f"the context does not bear out {said}"]
    notes += notes_in([found for _, found in verdicts])
    return ContextCheck(grounding, "; ".join(notes) or None)


def is_contradicted(grounding: Grounding | None) -> bool:
    return grounding is not None and grounding.verdict == "contradicted"


def capped(confidence: float, grounding: Grounding | None) -> float:
    """Return the confidence, lowered to the groundedness unless the context supports the answer."""
    if grounding is None or grounding.verdict == "supported":
        return confidence
    return min(confidence, grounding.groundedness)


def grounded_claims(own: Held) -> tuple[Claim, ...]:
    return tuple(
        Claim(
            claim.text,
            start=claim.span[0] if claim.span else None,
            end=claim.span[1] if claim.span else None,
            support=found.chance,
            verdict=found.verdict,
            passage=found.passage,
            evidence=found.evidence,
            doubted=found.doubted if (found.doubted or "") in claim.text else None,
        )
        for claim, found in zip(own.cut.claims, own.found, strict=False)
    )
