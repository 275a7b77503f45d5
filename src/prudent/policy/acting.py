"""The last step: an answer with its hedge, or an abstention."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.core.text import normalise
from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.parsing.reading import FOR_A_PROGRAM, Reading, name_of
from prudent.policy.answer import (
    CALIBRATED,
    JUDGED,
    SELF_AGREEMENT,
    Alternative,
    Answer,
    alternatives_of,
)
from prudent.policy.choosing import is_cut_off
from prudent.policy.claims import answer_by_claims
from prudent.policy.fields import calls_in
from prudent.policy.policy import Policy, calibration_in_use
from prudent.policy.scoring import Scored, confidence_of
from prudent.policy.silence import abstention
from prudent.quantifiers.named import QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit

_RIVAL_SHARE = 0.15
_MOST_RIVALS = 2


def act(policy: Policy, scored: Sequence[Scored], tools: Toolkit) -> list[Answer]:
    if policy.claims:
        return [answer_by_claims(policy, row, tools) for row in scored]
    plain: list[Answer] = []
    statements = {}
    for row, clusters in zip(scored, tools.clusters([row.belief for row in scored]), strict=True):
        reading = row._reading
        names, own = [*map(name_of, reading.samples)], name_of(reading.of(row.response))
        answer = _answer(policy, row, alternatives_of(names, clusters, own))
        if answer.confidence is not None and _takes_a_hedge(answer, reading):
            rivals = _rivals(answer, reading, tools)
            statements[len(plain)] = Statement(
                row.belief.question, answer.text, answer.confidence, rivals
            )
        plain.append(answer)
    worded = wording_of(policy, tools).of([*statements.values()])
    for place, (text, phrase, note) in zip(statements, worded, strict=True):
        notes = (note, *plain[place].notes) if note else plain[place].notes
        plain[place] = replace(plain[place], text=text, phrase=phrase, notes=notes)
    return plain


def wording_of(policy: Policy, tools: Toolkit) -> Wording:
    scale = scale_for(policy.scale, calibrated=calibration_in_use(policy) is not None)
    return Wording(policy.hedge, scale, tools.judge, translates=policy.scoring.edition > 1)


def _takes_a_hedge(answer: Answer, reading: Reading) -> bool:
    """Where the model voiced its own doubt, words of confidence would contradict it."""
    own = reading.of(answer.text) if answer.text == answer.answer else None
    if own is None or own.kind in FOR_A_PROGRAM:
        return False
    has_doubt = reading.parsed == "text" and normalise(own.answer) != normalise(own.shown)
    return not has_doubt or (answer.confidence or 0) <= 0.5


def _rivals(answer: Answer, reading: Reading, tools: Toolkit) -> tuple[str, ...]:
    """The other meanings that are common enough to name. A lone sample never is."""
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
    is_judged = {"judge", "adequacy"} & set(QUANTIFIERS[policy.quantifier].needs)
    return JUDGED if is_judged else SELF_AGREEMENT


def _answer(policy: Policy, row: Scored, rivals: tuple[Alternative, ...]) -> Answer:
    reading, response, score = row._reading, row.response, confidence_of(policy, row.scores)
    cut_off = is_cut_off(reading.shown, response)
    confidence = score.value if response else None
    if row.fields and confidence is not None and not calibration_in_use(policy):
        confidence = min(confidence, *(field["confidence"] for field in row.fields.values()))
    notes = [score.note] if score.note else []
    if cut_off:
        notes.append("the response was cut off, so it is not hedged; raise max_tokens")

    reason = row._why_silent
    if reason is None and policy.threshold is not None:
        if confidence is None or cut_off:
            reason = "the response was cut off" if cut_off else "the confidence is undefined"
        elif confidence < policy.threshold:
            reason = f"confidence {confidence:.3g} is below the threshold {policy.threshold:.3g}"

    text = f"{response}…" if cut_off else response
    return Answer(
        answer=None if reason else response,
        text=abstention(policy, reading, response) if reason else text,
        confidence=confidence,
        confidence_kind=_kind(policy),
        certified=policy.calibration is not None and policy.calibration.risk is not None,
        abstained=reason is not None,
        reason=reason,
        alternatives=rivals,
        refusal_share=reading.refusal_share,
        samples_used=len(reading.samples),
        response=response,
        parsed=row.parsed,
        unreadable=reading.unreadable if row.parsed else 0,
        fields=row.fields,
        tool_calls=None if reason else calls_in(reading, response),
        notes=tuple(notes),
        belief=row.belief,
    )
