"""The verdict on a reply that the user already has, from signals of rising cost."""

from copy import copy
from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Belief, Sample
from prudent.beliefs.completions import said_in
from prudent.beliefs.usage import Meter, Usage
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.formats.beliefs import logged_reply
from prudent.models.loading import ModelSource
from prudent.parsing.protocol import name_of
from prudent.policy.act import threshold_for, with_hedges
from prudent.policy.answer import (
    CALIBRATED,
    GROUNDED,
    JUDGED,
    SELF_AGREEMENT,
    Alternative,
    Answer,
    Grounding,
    Signal,
    alternatives_of,
    uncertified,
)
from prudent.policy.certificate import certified_settings, why_changed, why_outside
from prudent.policy.choose import calls_in
from prudent.policy.draw import draw, quotes_context, whole_replies
from prudent.policy.lengths import chosen_limit, without_default_instruction
from prudent.policy.pipeline import Pipeline, metered
from prudent.policy.policy import Policy, certifies_replies, signals_of
from prudent.policy.score import abstention
from prudent.policy.settling import USUAL_THRESHOLD, Evidence
from prudent.policy.signals import (
    CONTEXT,
    LOGPROBS,
    REFUSAL,
    REVIEW,
    SAMPLES,
    SCHEMA,
    Inquiry,
    Narrowing,
    wants_json,
)
from prudent.text.normalise import shortened

_OF_A_REPLY = ("token_logprobs", "tool_calls")
_RIVAL_SAMPLES = 3
_QUOTED = 120  # characters
_NO_SIGNAL = "there is no signal to go by: give the reply's documents, or the model that wrote it"


def check(
    pipeline: Pipeline,
    belief: Belief,
    reply: Sample,
    *,
    hedged: bool = False,
    limit: int | None = None,
    sampler: ModelSource | None = None,
    narrow: Narrowing | None = None,
) -> Answer:
    """Judge one reply, or one step of an agent. Its text is kept, unless it is to be `hedged`.

    A pipeline with no model uses only the free signals and the belief's saved samples.

    Args:
        belief: The request: its messages, any documents as `context`, and any tools in `extra`.
        limit: The most tokens in a sample. By default only a length that the user chose applies.
        sampler: What draws the samples, if that is not the pipeline's model.
        narrow: If the reply is one tool call of a step, this cuts a sample down to its like.
    """
    with (meter := Meter()).running():
        if goes_by_signals(pipeline.policy):
            inquiry = inquire(pipeline, belief, reply, limit, sampler)
            inquiry.narrow = narrow
            answer = _by_signals(pipeline, inquiry, hedged)
        else:
            answer = _by_quantifier(pipeline, belief, reply, hedged, limit)
    if reply.refusal is not None:
        answer = replace(answer, abstained=True, refused=True, reason=REFUSAL)
    own = reply.text if reply.tool_calls else _said_in(reply)
    calls = reply.tool_calls and answer.tool_calls and [c.for_openai() for c in reply.tool_calls]
    return replace(
        answer,
        text=answer.text if hedged and not reply.tool_calls else own,
        answer=None if answer.abstained else own,
        response=own,
        tool_calls=tuple(calls) if calls else answer.tool_calls,
        notes=(*answer.notes, *["the reply was cut off"] * reply.is_cut_off),
        usage=meter.usage if meter.total else Usage(),
    )


def goes_by_signals(policy: Policy) -> bool:
    """Return False if the policy asks for one particular score, which takes all of its samples."""
    is_usual = policy.quantifier == Policy.quantifier and policy.calibration is None
    is_plain = not policy.claims and policy.scoring.clusters is None
    return certifies_replies(policy) or (is_usual and is_plain)


def sample_limit(policy: Policy, n: int | None) -> dict[str, Any]:
    """Return the settings that allow a verdict `n` samples. Unlike elsewhere, it may be 0."""
    if n != 0 or isinstance(n, bool):
        return {} if n is None else {"n": n}
    if certifies_replies(policy) and SAMPLES not in signals_of(policy):
        return {}
    return {"signals": [name for name in policy.signals if name != SAMPLES]}


def inquire(
    pipeline: Pipeline,
    belief: Belief,
    reply: Sample,
    limit: int | None = None,
    sampler: ModelSource | None = None,
) -> Inquiry:
    """Return the inquiry into a reply, before any request is sent."""
    schema = pipeline.policy.sampling.response_format or belief.extra.get("response_format")
    changes = {"response_format": schema} if wants_json(schema) else {}
    if changes and pipeline.policy.scoring.extract == "auto":
        changes["extract"] = "json"
    fitted = _fitted(pipeline, reply, **changes)
    policy, asked = fitted.policy, replace(belief, response=_said_in(reply).strip())
    length = belief.extra.get("max_tokens") if "reply" in belief.extra else None  # from a log
    limit = limit or (length if type(length) is int and length > 0 else None)
    drawing = sampler or pipeline.model, limit or chosen_limit(policy)
    return Inquiry(policy, fitted.tools(), asked, reply, *drawing)


def reply_of(belief: Belief) -> Sample:
    """Return a row's own reply, with any `token_logprobs` and `tool_calls` that the row has."""
    if not isinstance(belief, Belief):
        checks.refuse("belief", "a Belief, such as Belief(prompt, response=reply)", belief)
    own = {name: belief.extra[name] for name in _OF_A_REPLY if belief.extra.get(name)}
    if belief.response is None and "tool_calls" not in own:
        others = ", ".join(belief.extra)[:200]
        raise InputError(
            "the reply is missing or blank; leave the row out, or name its field with `response`"
            + f" (the row also has {others})" * bool(others)
        )
    _said_in(reply := logged_reply(belief) or Sample(belief.response or "", **own))
    return reply


@metered
def answer_in_context(pipeline: Pipeline, belief: Belief) -> list[Answer]:
    """Answer for a belief with a response, giving the model its context only once."""
    if not belief.samples and quotes_context(belief):  # the model must not read it twice
        [drawn] = draw(pipeline.policy, [replace(belief, context=None)], pipeline.tools())
        belief = replace(drawn, context=belief.context)
    return pipeline.answer([belief], keep_responses=True)


def _said_in(reply: Sample) -> str:
    if not (said := said_in(reply)).strip():
        raise InputError("the reply is empty, so there is nothing to check")
    return said


def _fitted(pipeline: Pipeline, reply: Sample, **changes: object) -> Pipeline:
    """Return the pipeline whose samples answer the very request that the reply did."""
    policy = without_default_instruction(pipeline.policy)
    is_free = not policy.calibration or certifies_replies(policy)
    if reply.tool_calls and policy.scoring.extract == "auto" and is_free:
        changes["extract"] = "tool-calls"
    fitted = copy(pipeline)
    vars(fitted)["policy"] = policy.replace(**changes) if changes else policy
    return fitted


def _by_signals(pipeline: Pipeline, inquiry: Inquiry, hedged: bool) -> Answer:
    policy, scales = inquiry.policy, inquiry.scales
    threshold, barred = threshold_for(policy, inquiry.belief)
    aim = USUAL_THRESHOLD if threshold is None else threshold
    # Saved samples cost nothing, but a certificate holds only for the stopping that it was made on.
    free = 0 if policy.calibration else len(inquiry.belief.samples)
    for evidence in (path := inquiry.path(aim)):
        if evidence.drawn >= min(free, evidence.most) and scales.is_settled(evidence, aim):
            break
    confidence = scales.confidence(evidence)
    reason = inquiry.reason or barred
    if reason is None and threshold is not None:
        if confidence is None:
            reason = "the confidence is undefined"
        elif confidence < threshold:
            reason = f"confidence {confidence:.3g} is below the threshold {threshold:.3g}"
    # Whoever is asked about a call should see its rivals. These samples do not change the verdict.
    while reason and inquiry.narrow and evidence.drawn < min(_RIVAL_SAMPLES, evidence.most):
        evidence = next(path)
    is_low = confidence is None or confidence < aim or inquiry.reason is not None
    answer = _answer(inquiry, evidence, confidence, reason)
    answer = replace(answer, why_low=_why_low(inquiry, evidence) if is_low else None)
    if policy.calibration:
        answer = _vouched_for(answer, pipeline, inquiry)
    if hedged and answer.abstained and not answer.refused:
        return replace(answer, text=abstention(policy, inquiry.reading, inquiry.response))
    if hedged:
        reading = inquiry.tools.read((answer if answer.samples_used else inquiry.reading).belief)
        return with_hedges(policy, [answer], [reading], inquiry.tools)[0]
    return answer


def _vouched_for(answer: Answer, pipeline: Pipeline, inquiry: Inquiry) -> Answer:
    """Mark the verdict as certified if it came about just as those of the calibration did."""
    calibration = pipeline.policy.calibration
    assert calibration is not None
    why = (
        why_changed(calibration, certified_settings(pipeline.policy, inquiry.tools))
        or why_outside(calibration, inquiry.belief, inquiry.traits())
        or inquiry.failure
    )
    if why:
        return uncertified(answer, why)
    return replace(answer, certified=calibration.risk is not None)


def _answer(
    inquiry: Inquiry, evidence: Evidence, confidence: float | None, reason: str | None
) -> Answer:
    policy, tools, found, reading = inquiry.policy, inquiry.tools, inquiry.found, inquiry.reading
    belief = inquiry.belief.first(evidence.drawn) if evidence.drawn else inquiry.belief
    alternatives: tuple[Alternative, ...] = ()
    if evidence.drawn:
        reading = tools.read(belief)
        names, own = [*map(name_of, reading.samples)], name_of(reading.of(inquiry.response))
        alternatives = alternatives_of(names, tools.clusters([belief])[0], own)
    kind = JUDGED if evidence.review is not None and policy.scoring.judge_model else SELF_AGREEMENT
    not_random = inquiry.why_not_random and f"the samples are not counted: {inquiry.why_not_random}"
    return Answer(
        answer=None if reason else inquiry.response,
        text=inquiry.response,
        confidence=confidence,
        confidence_kind=CALIBRATED
        if policy.calibration
        else GROUNDED
        if evidence.is_covered
        else kind,
        certified=False,
        abstained=reason is not None,
        reason=reason,
        refused=reason == REFUSAL,
        alternatives=alternatives,
        refusal_share=reading.refusal_share if evidence.drawn else 0.0,
        samples_used=evidence.drawn,
        response=inquiry.response,
        parsed=reading.parsed,
        unreadable=reading.unreadable if evidence.drawn else 0,
        fields=inquiry.fields(evidence),
        tool_calls=None if reason else calls_in(inquiry.reading, inquiry.response),
        grounding=found.grounding,
        _checked=found.claims,
        signals=tuple(inquiry.signals.values()),
        notes=tuple(filter(None, [found.note, *inquiry.notes, not_random])),
        belief=belief,
    )


def _why_low(inquiry: Inquiry, evidence: Evidence) -> str:
    """Say which signal speaks most against the reply. No sample is quoted."""
    values = {s.name: s.value for s in inquiry.signals.values() if s.value is not None}
    values.pop(SCHEMA, None)
    weakest = min(values, key=values.__getitem__, default=None)
    if inquiry.reason or weakest is None:
        said = inquiry.reason or inquiry.failure or inquiry.why_not_random or _NO_SIGNAL
        said = (inquiry.found.note or said) if said == _NO_SIGNAL else said
    elif inquiry.found.grounding and (weakest == CONTEXT or evidence.is_covered):
        said = _against_context(inquiry.found.grounding)
    elif weakest == SAMPLES and (others := inquiry.dissenting):
        said = f"asked again, the model gave another answer {others} of {evidence.drawn} times"
        said = said if evidence.drawn > 1 else "asked again, the model gave another answer"
    elif weakest == REVIEW and values[REVIEW] <= 0.5:
        said = "asked to review the reply, the model called it wrong"
    elif weakest == LOGPROBS and values[LOGPROBS] < USUAL_THRESHOLD:
        said = f"the model gave the reply's tokens a mean probability of {values[LOGPROBS]:.0%}"
    else:
        said = "nothing speaks against the reply, but too little speaks for it"
    return _as_sentence(said)


def _against_context(grounding: Grounding) -> str:
    claim = f"“{shortened(grounding.claim, _QUOTED)}”"
    if grounding.verdict == "contradicted" and grounding.evidence:
        evidence = shortened(grounding.evidence, _QUOTED)
        return f"the reply says {claim}, but the documents say “{evidence}”"
    how = "only weakly" if grounding.verdict == "supported" else "do not"
    return f"the documents {how} support {claim}"


def _as_sentence(said: str) -> str:
    return said[0].upper() + said[1:] + "." * (not said.endswith((".", ".”", "!”", "?”")))


def _by_quantifier(
    pipeline: Pipeline, belief: Belief, reply: Sample, hedged: bool, limit: int | None
) -> Answer:
    """Score the reply as `hedge` would, by the policy's own quantifier or claims."""
    fitted = _fitted(pipeline, reply, **({} if hedged else {"hedge": "none"}))
    if SAMPLES not in fitted.policy.signals:
        vars(fitted)["model"], belief = None, replace(belief, samples=(), origin=None)
    with whole_replies(limit or chosen_limit(pipeline.policy)):
        [answer] = answer_in_context(fitted, replace(belief, response=_said_in(reply)))
    name = SAMPLES if answer.samples_used else CONTEXT
    signals = [Signal(name, answer.confidence, answer.usage.requests, answer.usage.total_tokens)]
    if answer.grounding and answer.samples_used:
        signals.insert(0, Signal(CONTEXT, answer.grounding.groundedness))
    said = None
    if answer.abstained or (answer.confidence or 0) < (fitted.policy.threshold or USUAL_THRESHOLD):
        said = "too few of the samples agree with the reply"
        if answer.grounding and (answer.grounding.verdict != "supported" or name == CONTEXT):
            said = _against_context(answer.grounding)
        elif answer.confidence is None or answer.claims or answer.refused:
            said = answer.reason or next(iter(answer.notes), "some claims have too little support")
    return replace(answer, signals=tuple(signals), why_low=said and _as_sentence(said))
