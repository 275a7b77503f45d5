"""The last step: an answer with its hedge, a set of classes, or an abstention."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.beliefs.belief import Belief
from prudent.core.settings.defaults import DEFAULT_QUANTIFIER
from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.parsing.field_rules import notes_on_unused, why_field_fails
from prudent.parsing.protocol import FOR_A_PROGRAM, ParsedBelief, name_of
from prudent.policy.answer import (
    CALIBRATED,
    GROUNDED,
    JUDGED,
    SELF_AGREEMENT,
    Alternative,
    Answer,
    Grounding,
    alternatives_of,
)
from prudent.policy.certificate import group_in
from prudent.policy.choose import calls_in, is_cut_off
from prudent.policy.classes import answer_with_set
from prudent.policy.grounding import CONTRADICTS, capped, check_context, is_contradicted
from prudent.policy.policy import Policy, calibration_in_use
from prudent.policy.score import Scored, confidence_of, declined
from prudent.quantifiers.registry import GROUNDEDNESS, QUANTIFIERS
from prudent.quantifiers.semantic import non_contradiction
from prudent.quantifiers.toolkit import Toolkit
from prudent.readers.assertions import is_assertion, is_label
from prudent.text.normalise import normalise

_RIVAL_SHARE = 0.15
_MOST_RIVALS = 2


def act(policy: Policy, scored: Sequence[Scored], tools: Toolkit) -> list[Answer]:
    """Turn each scored response into an answer with its hedge, or into an abstention."""
    if policy.claims:
        answers = [_by_claims(policy, row, tools) for row in scored]
    elif policy.calibration and policy.calibration.sets:
        answers = [answer_with_set(policy.calibration, row._reading) for row in scored]
    else:
        answers = _whole_answers(policy, scored, tools)
    return [declined(a, policy, r._reading, tools) for a, r in zip(answers, scored, strict=True)]


def _whole_answers(policy: Policy, scored: Sequence[Scored], tools: Toolkit) -> list[Answer]:
    plain = []
    for row, clusters in zip(scored, tools.clusters([row.belief for row in scored]), strict=True):
        reading = row._reading
        names, own = [*map(name_of, reading.samples)], name_of(reading.of(row.response))
        plain.append(_answer(policy, row, alternatives_of(names, clusters, own), tools))
    return with_hedges(policy, plain, [row._reading for row in scored], tools)


def with_hedges(
    policy: Policy, answers: Sequence[Answer], readings: Sequence[ParsedBelief], tools: Toolkit
) -> list[Answer]:
    """Return the answers, with the confidence put into the words of those that take a hedge."""
    plain, statements = list(answers), {}
    for place, (answer, reading) in enumerate(zip(answers, readings, strict=True)):
        if answer.confidence is not None and _takes_a_hedge(answer, reading):
            has_rivals = policy.hedge == "rivals" and answer.samples_used
            rivals = _rivals(answer, reading, tools) if has_rivals else ()
            verdict = "contradicted" if is_contradicted(answer.grounding) else None
            statements[place] = Statement(
                answer.belief.question, answer.text, answer.confidence, rivals, verdict
            )
    worded = wording_of(policy, tools).of([*statements.values()])
    for place, (text, phrase, note) in zip(statements, worded, strict=True):
        notes = (note, *plain[place].notes) if note else plain[place].notes
        plain[place] = replace(plain[place], text=text, phrase=phrase, notes=notes)
    return plain


def _by_claims(policy: Policy, row: Scored, tools: Toolkit) -> Answer:
    from prudent.policy.claims import answer_by_claims

    assert row._weighed is not None
    return answer_by_claims(policy, row, row._weighed, tools)


def wording_of(policy: Policy, tools: Toolkit) -> Wording:
    scale = scale_for(policy.scale, calibrated=calibration_in_use(policy) is not None)
    return Wording(policy.hedge, scale, tools.judge)


def _takes_a_hedge(answer: Answer, reading: ParsedBelief) -> bool:
    """Where the model voiced its own doubt, words of confidence would contradict it."""
    own = reading.of(answer.text) if answer.text == answer.answer else None
    if own is None or own.kind in FOR_A_PROGRAM:
        return False
    turns = answer.belief.prompt if isinstance(answer.belief.prompt, tuple) else ()
    system = "\n".join(turn.content for turn in turns if turn.role in ("system", "developer"))
    read = answer.text, answer.belief.question, system, reading.shown.texts
    if is_label(*read) if is_contradicted(answer.grounding) else not is_assertion(*read):
        return False
    has_doubt = reading.parsed == "text" and normalise(own.answer) != normalise(own.shown)
    return not has_doubt or (answer.confidence or 0) <= 0.5


def _rivals(answer: Answer, reading: ParsedBelief, tools: Toolkit) -> tuple[str, ...]:
    """Return the other meanings that are common enough to name. A lone sample never is."""
    least = max(_RIVAL_SHARE, 1.5 / answer.samples_used)
    common = [
        text
        for text, share in answer.alternatives
        if text and share >= least and not is_cut_off(reading.shown, text)
    ]
    own = name_of(reading.of(answer.text))
    if all(text != own for text, _ in answer.alternatives):  # a response from elsewhere
        labels = tools.clusters([answer.belief], [answer.text])[0]
        texts = map(name_of, reading.samples)
        alike = {t for t, label in zip(texts, labels, strict=False) if label == labels[-1]}
        common = [text for text in common if text not in alike]
    return tuple(text for text in common if text != own)[:_MOST_RIVALS]


def _kind(policy: Policy) -> str:
    if calibration_in_use(policy):
        return CALIBRATED
    if policy.quantifier == GROUNDEDNESS:
        return GROUNDED
    is_judged = {"judge", "adequacy"} & set(QUANTIFIERS[policy.quantifier].needs)
    return JUDGED if is_judged else SELF_AGREEMENT


def threshold_for(policy: Policy, belief: Belief) -> tuple[float | None, str | None]:
    """Return the threshold for this row, or else why it must abstain.

    A group that calibration did not see gets the strictest threshold.
    """
    own = policy.calibration
    if own is None or own.thresholds is None or policy.threshold != own.settings.get("threshold"):
        return policy.threshold, None
    group = (own.by and group_in(belief, own.by)) or ""
    if own.risk is None:
        return None, "no error rate is certified yet"
    if (threshold := own.thresholds.get(group, policy.threshold)) is not None:
        return threshold, None
    return None, "no threshold could be certified" + f" for the {own.by} {group!r}" * bool(own.by)


def _vouched(policy: Policy, row: Scored, grounding: Grounding | None, tools: Toolkit) -> float:
    """Return the confidence in prose that its context supports, or else 0.

    Right replies differ much in wording, so only the samples that contradict it count against it.
    """
    is_default = policy.quantifier == DEFAULT_QUANTIFIER and not calibration_in_use(policy)
    is_prose = row._reading.parsed == "text" and tools.uses_nli
    if not (is_default and is_prose and grounding and grounding.verdict == "supported"):
        return 0
    [unopposed] = non_contradiction([row.belief], [row.response], tools)
    return grounding.groundedness * unopposed


def _answer(policy: Policy, row: Scored, rivals: tuple[Alternative, ...], tools: Toolkit) -> Answer:
    """Return the answer with its confidence, before any hedge is worded."""
    reading, response = row._reading, row.response
    score = confidence_of(policy, row.scores, row._backing)
    cut_off = is_cut_off(reading.shown, response)
    confidence = score.value if response else None
    if row.fields and confidence is not None and not calibration_in_use(policy):
        confidence = min(confidence, *(field["confidence"] for field in row.fields.values()))
    grounding, remark, fields, is_unread, claims = check_context(
        policy, reading, response, row.fields, tools
    )
    if is_unread and not calibration_in_use(policy):
        confidence = None
    if is_contradicted(grounding):  # which is known even if the samples give no confidence
        confidence = capped(1 if confidence is None else confidence, grounding)
    elif confidence is not None and not calibration_in_use(policy):
        confidence = capped(confidence, grounding)
    kind = _kind(policy)
    if confidence is not None and (vouched := _vouched(policy, row, grounding, tools)) > confidence:
        confidence, kind = vouched, GROUNDED
    notes = [note for note in (score.note, remark) if note]
    notes += notes_on_unused(policy.field_thresholds, fields, reading.of(response))
    if cut_off:
        notes.append("the response was cut off, so it is not hedged; raise max_tokens")

    threshold, barred = threshold_for(policy, row.belief)
    reason = row._abstain_reason or barred or why_field_fails(policy.field_thresholds, fields)
    if reason is None and calibration_in_use(policy) and is_contradicted(grounding):
        reason = CONTRADICTS
    if reason is None and threshold is not None and row._backing == 0 and kind != GROUNDED:
        reason = "no sample agrees with the response"
    if reason is None and threshold is not None:
        if confidence is None or cut_off:
            reason = "the response was cut off" if cut_off else "the confidence is undefined"
        elif confidence < threshold:
            reason = f"confidence {confidence:.3g} is below the threshold {threshold:.3g}"

    text = f"{response}…" if cut_off else response
    return Answer(
        answer=None if reason else response,
        text="" if reason else text,
        confidence=confidence,
        confidence_kind=kind,
        certified=policy.calibration is not None and policy.calibration.risk is not None,
        abstained=reason is not None,
        reason=reason,
        alternatives=rivals,
        refusal_share=reading.refusal_share,
        samples_used=len(reading.samples),
        response=response,
        parsed=row.parsed,
        unreadable=reading.unreadable if row.parsed else 0,
        fields=fields,
        tool_calls=None if reason else calls_in(reading, response),
        grounding=grounding,
        _checked=claims,
        notes=tuple(notes),
        belief=row.belief,
    )
