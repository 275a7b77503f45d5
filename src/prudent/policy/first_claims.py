"""Claims as edition 1 cuts, supports and drops them, for the policies that were stored with it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from prudent.compare.meaning.clusters import assertions
from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.hedging.first_support import MOST_CLAIM_BYTES, ClaimCheck, support_for
from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.parsing.reading import FOR_A_PROGRAM, Reading
from prudent.parsing.sentences import sentences_of
from prudent.policy.answer import SELF_AGREEMENT, Answer, Claim
from prudent.policy.choosing import is_cut_off
from prudent.policy.fields import calls_in
from prudent.policy.policy import Policy
from prudent.policy.scoring import Scored
from prudent.policy.silence import abstention
from prudent.quantifiers.toolkit import Toolkit

_MOST_CHECKS = 100_000
_EMPTY_ITEM = re.compile(
    r"^[ \t>]*(?:[-*•]|\d+[.)])?[ \t]*\0[ \t\0]*(?:\n|\Z)|[ \t]*\0(?=\n|\Z)|\0[ \t]*", re.M
)


def answer_as_at_first(policy: Policy, row: Scored, tools: Toolkit) -> Answer:
    reading, response = row._reading, row.response
    notes: list[str] = []
    claims = _claims(policy, reading, response, tools, notes)
    scored = [place for place, claim in enumerate(claims) if claim.support is not None]
    statements = [Statement("", claims[i].text, claims[i].support or 0) for i in scored]
    wording = Wording(policy.hedge, scale_for(policy.scale), tools.judge)
    texts = [claim.text for claim in claims]
    for place, worded in zip(scored, wording.of(statements, as_claims=True), strict=True):
        texts[place], claims[place] = worded.text, replace(claims[place], phrase=worded.phrase)
        notes += [worded.note] if worded.note else []

    confidence = sum(s.confidence for s in statements) / len(statements) if statements else None
    reason = row._why_silent
    if reason is None and claims and all(claim.dropped for claim in claims):
        reason = "no claim is whole and has enough support"
    elif reason is None and policy.threshold is not None and (confidence or 0) < policy.threshold:
        reason = f"the claims' mean support is below the threshold {policy.threshold:.3g}"
    if not claims and reason is None:
        notes.append("the response makes no claim, so it is left as it is")
    return Answer(
        answer=None if reason else _rebuilt(response, claims, [claim.text for claim in claims]),
        text=abstention(policy, reading, response) if reason else _rebuilt(response, claims, texts),
        confidence=confidence,
        confidence_kind=SELF_AGREEMENT,
        certified=False,
        abstained=reason is not None,
        reason=reason,
        alternatives=(),
        refusal_share=reading.refusal_share,
        samples_used=len(reading.samples),
        response=response,
        parsed=row.parsed,
        fields=row.fields,
        tool_calls=None if reason else calls_in(reading, response),
        claims=tuple(claims),
        notes=tuple(dict.fromkeys(notes)),
        belief=reading.belief,
    )


def other_samples(belief: Belief, response: str) -> list[str]:
    """One sample that is the response is left out; its duplicates still count."""
    others = [text.strip() for text in assertions(belief)]
    if response in others:
        others.remove(response)
    if not others or (belief.origin and not belief.origin.is_random):
        raise InputError("claims are checked against other random samples, and there are none")
    return others


def _claims(
    policy: Policy, reading: Reading, response: str, tools: Toolkit, notes: list[str]
) -> list[Claim]:
    belief, parsed = reading.shown, reading.of(response)
    if parsed.kind in FOR_A_PROGRAM:
        return []
    cut = parsed.claims if parsed.claims and parsed.shown == response else sentences_of(response)
    sentences = [sentence for sentence in cut if sentence.statement]
    others = other_samples(belief, response)
    if len(sentences) * len(set(others)) > _MOST_CHECKS:
        raise InputError(f"claims times samples is over the limit of {_MOST_CHECKS:,}; lower `n`")
    asked: dict[int, ClaimCheck | None] = {}
    for start, end, statement in sentences:
        if end == len(response) and is_cut_off(belief, response) and response[-1] not in ".!。！":
            notes.append("the last sentence was cut off, so it is dropped; raise max_tokens")
        elif len((statement or "").encode(errors="replace")) > MOST_CLAIM_BYTES:
            notes.append(f"a sentence of over {MOST_CLAIM_BYTES} bytes was not checked")
            asked[start] = None
        else:
            asked[start] = ClaimCheck(response[start:end], statement or "", others)
    checked = {start: claim for start, claim in asked.items() if claim}
    nli = tools.nli() if tools.uses_nli else None
    found = dict(zip(checked, support_for([*checked.values()], nli), strict=True))
    claims = []
    for start, end, _ in sentences:
        shares = found.get(start)
        is_weak = policy.drop_below is not None and (not shares or shares[0] < policy.drop_below)
        dropped = is_weak or start not in asked
        claim = Claim(response[start:end], start, end, *shares or (None, None, None))
        claims.append(replace(claim, dropped=dropped))
    return claims


def _rebuilt(response: str, claims: Sequence[Claim], texts: Sequence[str]) -> str:
    pieces, reached = [], 0
    for claim, text in zip(claims, texts, strict=True):
        pieces += [response[reached : claim.start], "\0" if claim.dropped else text]
        reached = claim.end or 0
    rebuilt = "".join([*pieces, response[reached:]])
    return _EMPTY_ITEM.sub("", rebuilt).strip() if any(c.dropped for c in claims) else rebuilt
