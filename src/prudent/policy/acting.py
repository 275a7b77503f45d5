"""The last step: an answer with its hedge, or an abstention."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.parsing.reading import Reading
from prudent.policy.answer import (
    ABSTENTION,
    CALIBRATED,
    JUDGED,
    SELF_AGREEMENT,
    Alternative,
    Answer,
    alternatives_of,
)
from prudent.policy.choosing import is_cut_off, refusal_share, why_silent
from prudent.policy.claims import answer_by_claims
from prudent.policy.policy import Policy, calibration_in_use
from prudent.policy.scoring import Scored, confidence_of
from prudent.quantifiers.named import QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit

_RIVAL_SHARE = 0.15
_MOST_RIVALS = 2


def act(policy: Policy, scored: Sequence[Scored], tools: Toolkit) -> list[Answer]:
    if policy.claims:
        return [answer_by_claims(policy, row._reading, row.response, tools) for row in scored]
    plain: list[Answer] = []
    statements = {}
    for row, clusters in zip(scored, tools.clusters([row.belief for row in scored]), strict=True):
        reading = row._reading
        own = reading.of(row.response).answer.strip()
        answer = _answer(policy, row, alternatives_of(reading.answers, clusters, own))
        if answer.text == answer.answer and answer.confidence is not None:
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
    return Wording(policy.hedge, scale, tools.judge)


def _rivals(answer: Answer, reading: Reading, tools: Toolkit) -> tuple[str, ...]:
    """The other meanings that are common enough to name. A lone sample never is."""
    least = max(_RIVAL_SHARE, 1.5 / answer.samples_used)
    common = [
        text
        for text, share in answer.alternatives
        if text and share >= least and not is_cut_off(reading.shown, text)
    ]
    own = reading.of(answer.text).answer.strip()
    if all(text != own for text, _ in answer.alternatives):  # a response from elsewhere
        labels = tools.clusters([answer.belief], [answer.text])[0]
        texts = reading.answers.texts
        alike = {t.strip() for t, label in zip(texts, labels, strict=False) if label == labels[-1]}
        common = [text for text in common if text not in alike]
    return tuple(text for text in common if text != own)[:_MOST_RIVALS]


def _kind(policy: Policy) -> str:
    if calibration_in_use(policy):
        return CALIBRATED
    is_judged = {"judge", "adequacy"} & set(QUANTIFIERS[policy.quantifier].needs)
    return JUDGED if is_judged else SELF_AGREEMENT


def _answer(policy: Policy, row: Scored, rivals: tuple[Alternative, ...]) -> Answer:
    belief, response, score = row._reading.shown, row.response, confidence_of(policy, row.scores)
    cut_off = is_cut_off(belief, response)
    confidence = score.value if response else None
    notes = [score.note] if score.note else []
    if cut_off:
        notes.append("the response was cut off, so it is not hedged; raise max_tokens")

    reason = why_silent(belief, response)
    if reason is None and policy.threshold is not None:
        if confidence is None or cut_off:
            reason = "the response was cut off" if cut_off else "the confidence is undefined"
        elif confidence < policy.threshold:
            reason = f"confidence {confidence:.3g} is below the threshold {policy.threshold:.3g}"

    text = ABSTENTION if reason else f"{response}…" if cut_off else response
    return Answer(
        answer=None if reason else response,
        text=text,
        confidence=confidence,
        confidence_kind=_kind(policy),
        certified=policy.calibration is not None and policy.calibration.risk is not None,
        abstained=reason is not None,
        reason=reason,
        alternatives=rivals,
        refusal_share=refusal_share(belief),
        samples_used=len(belief.samples),
        response=response,
        notes=tuple(notes),
        belief=row.belief,
    )
