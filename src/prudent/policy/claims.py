"""Running a policy claim by claim: each is hedged, or dropped, by its own support."""

from dataclasses import replace
from statistics import fmean

from prudent.guarantees.calibration import SUPPORT
from prudent.hedging.editing import Part, Plan, beside_figure, plan_for, shown
from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.policy.answer import CALIBRATED, GROUNDED, SELF_AGREEMENT, Answer, Claim
from prudent.policy.choose import calls_in
from prudent.policy.policy import Policy
from prudent.policy.score import Scored
from prudent.policy.weighing import ScoredClaims
from prudent.quantifiers.toolkit import Toolkit


def answer_by_claims(policy: Policy, row: Scored, own: ScoredClaims, tools: Toolkit) -> Answer:
    """Return the answer with each of its claims hedged or dropped."""
    reading, response, least = row._reading, row.response, policy.drop_below or 0
    claims = [
        replace(claim, dropped=level < least, pinned=(claim.support or 0) < least <= level)
        for claim, level in zip(own.claims, own.levels, strict=True)
    ]
    chances = [_chance(policy, claim) for claim in claims]
    dropped = [claim.dropped for claim in claims]
    keeps_unclaimed = policy.drop_below is None or not claims
    plan = plan_for(own.cut, chances, dropped, keeps_unclaimed=keeps_unclaimed)
    notes = [*own.notes, *_remarks(own, claims, keeps_unclaimed=keeps_unclaimed)]
    worded, claims = _worded(policy, reading.belief.question, plan, claims, chances, tools, notes)
    for part, text in worded.items():
        if part.claim is not None and part.claim in own.disputed and policy.hedge != "interweave":
            worded[part] = beside_figure(part.text, text, own.disputed[part.claim])

    pairs = zip(claims, chances, strict=True)
    counted = [
        p for c, p in pairs if c.support is not None and not (policy.calibration and c.dropped)
    ]
    shown_false = [p for c, p in zip(claims, chances, strict=True) if _is_shown_though_false(c)]
    confidence = min(fmean(counted), *shown_false, 1) if counted else None
    reason = row._abstain_reason or _why_withheld(policy, own, claims, confidence)
    if not claims and reason is None:
        notes.append(f"{own.why_unchecked}, so nothing was checked")
    kind = GROUNDED if "context" in own.evidence else SELF_AGREEMENT
    return Answer(
        answer=None if reason else shown(own.cut, plan, {}),
        text="" if reason else shown(own.cut, plan, worded),
        confidence=confidence,
        confidence_kind=CALIBRATED if policy.calibration else kind,
        certified=policy.calibration is not None and bool(claims or reason),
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


def _is_shown_though_false(claim: Claim) -> bool:
    """Whether the claim stays in the text although the context or most samples contradict it."""
    is_contradicted = claim.verdict == "contradicted" or (claim.contradicted or 0) > 0.5
    return is_contradicted and not claim.dropped


def _chance(policy: Policy, claim: Claim) -> float:
    support = claim.support or 0.0
    if policy.calibration is None:
        return support
    return policy.calibration.calibrator.chance({SUPPORT: support}) or 0.0


def _why_withheld(
    policy: Policy, own: ScoredClaims, claims: list[Claim], confidence: float | None
) -> str | None:
    if own.why_unchecked and (
        claims or (own.cut.unclaimed and own.why_unchecked.startswith("the row"))
    ):
        return own.why_unchecked
    placed = [claim for claim, at in zip(claims, own.cut.claims, strict=True) if at.hosts]
    if placed and all(claim.dropped for claim in placed):
        return "no claim is whole and has enough support"
    if policy.threshold is not None and (confidence or 0) < policy.threshold:
        return f"the confidence in the claims is below the threshold {policy.threshold:.3g}"
    return None


def _remarks(own: ScoredClaims, claims: list[Claim], *, keeps_unclaimed: bool) -> list[str]:
    notes = []
    if claims and own.cut.unclaimed and not own.why_unchecked:
        fate = "shown" if keeps_unclaimed else "dropped"
        notes.append(f"sentences that no claim stands for are {fate} unchecked")
    if pinned := sum(claim.pinned for claim in claims):
        notes.append(
            f"{pinned:,} weak claims are marked and kept, as steps or lists depend on them"
        )
    return notes


def _worded(
    policy: Policy,
    question: str,
    plan: Plan,
    claims: list[Claim],
    chances: list[float],
    tools: Toolkit,
    notes: list[str],
) -> tuple[dict[Part, str], list[Claim]]:
    """Word each claim's hedge. A claim that is kept only for the text's sake is always marked."""
    scale = scale_for(policy.scale, calibrated=policy.calibration is not None)
    wording = Wording(policy.hedge, scale, tools.judge)
    marking = wording._replace(style="postfix") if policy.hedge == "none" else wording
    parts = [part for own in plan.values() for part in own if part.claim is not None]
    texts, claims = {}, list(claims)
    for words, is_pinned in ((wording, False), (marking, True)):
        some = [(part, part.claim) for part in parts if part.claim is not None]
        some = [(part, place) for part, place in some if claims[place].pinned == is_pinned]
        most = scale.phrases[-2].high if is_pinned else 1
        statements = [
            Statement(
                question,
                part.text,
                min(most, _voiced(policy, claims[i], chances[i])),
                (),
                claims[i].verdict,
            )
            for part, i in some
        ]
        for (part, place), said in zip(some, words.of(statements, as_claims=True), strict=True):
            texts[part], claims[place] = said.text, replace(claims[place], phrase=said.phrase)
            notes += filter(None, [said.note])
    return texts, claims


def _voiced(policy: Policy, claim: Claim, chance: float) -> float:
    """Return the confidence to voice. Only samples that contradict it weaken a supported claim."""
    if claim.verdict != "supported" or policy.calibration or policy.hedge == "numerical":
        return chance
    return chance if claim.pinned else 1 - (claim.contradicted or 0)
