"""Scoring each claim of a long answer by the other samples and by the context."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from prudent.beliefs.belief import Belief
from prudent.claims.grounding import notes_in
from prudent.claims.placing import Cut, in_atoms
from prudent.claims.support import Support, supports
from prudent.core.errors import InputError
from prudent.formats.fields import claims_in
from prudent.guarantees.calibration import Calibration
from prudent.hedging.editing import levels_of
from prudent.meaning.clusters import assertions
from prudent.parsing.protocol import ParsedBelief
from prudent.policy.answer import Claim
from prudent.policy.certificate import why_unbound
from prudent.policy.choose import is_cut_off
from prudent.policy.grounding import grounded_claims, is_grounded
from prudent.policy.inputs import is_unsampled
from prudent.policy.policy import Policy
from prudent.quantifiers.grounded import Held, cut_for, held_as, is_unread, strays_of, why_claimless
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.facts import Fact
from prudent.text.sentences import STOPS

NEVER = -1.0
"""The level of a claim that is dropped at any threshold."""

_NEAR_MISS = 0.8
_ENDS = tuple(f'{STOPS})*"”|')


class ScoredClaims(NamedTuple):
    """A response's claims with their support, in the order of the `cut`.

    Attributes:
        levels: For each, the highest threshold at which it stays.
        evidence: What they were held to: "samples", "context", "samples and context" or "nothing".
        why_unchecked: Why the response has claims that nothing could be held to.
        disputed: By a claim's place, the figure that alone is in doubt.
        lenient: The same, where a sample that differs only in details counts for a claim.
    """

    cut: Cut
    claims: list[Claim]
    levels: list[float]
    evidence: str
    notes: list[str]
    why_unchecked: str | None = None
    disputed: Mapping[int, Fact] = {}
    lenient: "ScoredClaims | None" = None

    def traits(self, belief: Belief) -> dict[str, list[str]]:
        """Return how the claims were made and checked, which a certificate is bound to."""
        if not self.claims:
            return {}
        kind = "sentences" if self.cut.is_by_sentence else "atomic claims"
        whose = "it chose" if belief.response is None else "came with the row"
        return {"claims": [kind], "evidence": [self.evidence], "response": [whose]}

    def why_outside(self, calibration: Calibration, belief: Belief) -> str | None:
        most = calibration.claims.most if calibration.claims else 0
        if len(self.claims) > most:
            return f"the promise is for answers of up to {most:,} claims, not {len(self.claims):,}"
        return why_unbound(calibration.binding or {}, self.traits(belief))


def weigh_claims(
    policy: Policy, reading: ParsedBelief, response: str, tools: Toolkit
) -> ScoredClaims:
    """Cut the response into claims, and score each by the samples and the context."""
    belief = reading.shown
    cut, notes = _cut_for(policy, belief, response, tools)
    if not cut.claims:
        return ScoredClaims(cut, [], [], "nothing", [], why_claimless(belief, response, tools))
    others, has_context = other_samples(belief, response), is_grounded(policy, reading)
    if not (others or has_context):
        if belief.origin and belief.origin.why_not_random:  # the text is shown unchecked
            return ScoredClaims(
                cut._replace(claims=[]), [], [], "nothing", notes, belief.origin.why_not_random
            )
        raise InputError("claims are checked against other random samples, and there are none")
    held = held_as(cut, belief, tools) if has_context else Held(cut, [])
    claims = [*grounded_claims(held)] or [
        Claim(claim.text, *(claim.span or (None, None))) for claim in cut.claims
    ]
    evidence = " and ".join(["samples"] * bool(others) + ["context"] * bool(held.found))
    never = [NEVER] * len(claims)
    if not evidence or is_unread(held.why_not):
        why_not = held.why_not if evidence else f"{held.why_not}, and there are no samples"
        return ScoredClaims(cut, claims, never, "nothing", notes, why_not)
    if not any(claim.hosts for claim in cut.claims):
        return ScoredClaims(
            cut, claims, never, evidence, [], "none of the row's claims is in the response"
        )
    notes += notes_in(held.found)
    if held.why_not:
        notes.append(f"{held.why_not}, so the claims are held to the samples alone")
    if broken := _cut_off(cut, belief):
        notes.append("the last sentence was cut off, so it is dropped; raise max_tokens")

    def with_levels(claims: list[Claim]) -> ScoredClaims:
        return ScoredClaims(cut, claims, _levels(cut, claims, broken, belief), evidence, notes)

    if not others:
        return with_levels(claims)
    found = supports([c.piece for c in cut.claims], others, belief.question, tools.reader)
    strict = with_levels([*map(_joined, claims, found)])
    if held.found:
        return strict
    lenient = with_levels([*map(_joined, claims, map(_leniently, found))])
    disputed = {place: own.disputed for place, own in enumerate(found) if own.disputed}
    count = policy.calibration and policy.calibration.claims
    return (
        lenient if count and count.lenient else strict._replace(disputed=disputed, lenient=lenient)
    )


def _cut_for(
    policy: Policy, belief: Belief, response: str, tools: Toolkit
) -> tuple[Cut, list[str]]:
    cut, notes = cut_for(belief, response, tools), []
    if cut.claims and policy.atomic and (belief.response is None or claims_in(belief) is None):
        cut, whole = in_atoms(cut, tools.judge().replies)
        if whole:
            notes.append(f"{whole:,} sentences stay whole, as splitting them changed what they say")
    return cut, [*notes, *filter(None, [strays_of(cut)])]


def _cut_off(cut: Cut, belief: Belief) -> set[int]:
    """Return the places of the claims in a last sentence that was never finished."""
    if cut.text.endswith(_ENDS) or not is_cut_off(belief, cut.text):
        return set()
    ends = (claim.hosts and claim.hosts[-1].end for claim in cut.claims)
    return {place for place, end in enumerate(ends) if end == len(cut.text)}


def _levels(cut: Cut, claims: list[Claim], broken: set[int], belief: Belief) -> list[float]:
    """Return the highest threshold at which each claim stays in the text."""
    levels = levels_of(cut, [claim.support or 0 for claim in claims], belief.question)
    highest = max(level for level, own in zip(levels, cut.claims, strict=True) if own.hosts)
    return [NEVER if i in broken else min(level, highest) for i, level in enumerate(levels)]


def _leniently(found: Support) -> Support:
    near_misses = _NEAR_MISS * max(0, found.recurring - found.supporting)
    supporting = found.supporting + near_misses
    return found._replace(
        supporting=supporting, contradicting=min(found.contradicting, 1 - supporting)
    )


def other_samples(belief: Belief, response: str) -> list[str]:
    """Return the samples to compare with, less one copy of the response itself."""
    if is_unsampled(belief) or (belief.origin and not belief.origin.is_random):
        return []
    others = [text.strip() for text in assertions(belief)]
    if response in others:
        others.remove(response)
    return others


def _joined(claim: Claim, found: Support) -> Claim:
    """Add what the samples say of a claim. They cannot vouch for what the context lacks."""
    claim = replace(
        claim, contradicted=found.contradicting, silent=found.silent, against=found.against
    )
    if claim.support is None:
        return replace(claim, support=found.supporting, evidence=found.evidence)
    return replace(claim, support=claim.support * (1 - found.contradicting))
