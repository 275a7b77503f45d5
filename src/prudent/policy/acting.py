"""The second half of running a policy: a confidence, and then a hedge or an abstention."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from prudent.core import checks
from prudent.core.belief import Belief, require_samples
from prudent.core.errors import InputError
from prudent.core.survey import Survey
from prudent.hedging.scales import scale_for
from prudent.hedging.wording import Statement, Wording
from prudent.policy import answer as answers
from prudent.policy import certificate, clarifying
from prudent.policy.answer import ABSTENTION, Answer, Clarification, alternatives_of
from prudent.policy.choosing import (
    choose_responses,
    gather_samples,
    is_cut_off,
    refusal_share,
    why_silent,
)
from prudent.policy.claims import answer_by_claims
from prudent.policy.policy import Policy, calibration_in_use, quantifiers_of
from prudent.quantifiers import selection
from prudent.quantifiers.applying import apply_quantifier
from prudent.quantifiers.base import Score
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit

_RIVAL_SHARE = 0.15
_MOST_RIVALS = 2


class Scored(NamedTuple):
    belief: Belief
    response: str
    scores: dict[str, Score]


def require_quantifiable(
    policy: Policy, asked: Sequence[str], survey: Survey, tools: Toolkit
) -> tuple[str, ...]:
    """The names to give `score_responses`, once it is known that this input can support them."""
    names = selection.select([name for name in asked if name != COMBINED], survey, tools)
    if COMBINED not in asked:
        return names
    if calibration_in_use(policy) is None:
        raise InputError("combined is fitted to labels; give a --policy from `prudent calibrate`")
    selection.select(quantifiers_of(policy), survey, tools)
    return (*names, COMBINED)


def score_responses(
    policy: Policy, beliefs: Sequence[Belief], quantifiers: Sequence[str], tools: Toolkit
) -> list[Scored]:
    """Each belief's own response, or else the one that the policy would give, with its scores.

    `combined` is the calibrated policy's chance of being right.
    """
    for belief in beliefs:
        require_samples(belief)
    chosen = iter(choose_responses(policy, [b for b in beliefs if b.response is None], tools))
    responses = [next(chosen) if b.response is None else b.response for b in beliefs]
    inputs = quantifiers_of(policy) if COMBINED in quantifiers else ()
    names = [name for name in dict.fromkeys([*quantifiers, *inputs]) if name != COMBINED]
    # Those over all pairs go first: they ask in full batches, and the rest then ask nothing new.
    names.sort(key=lambda name: QUANTIFIERS[name].most_samples is None)
    columns = {name: apply_quantifier(name, beliefs, responses, tools) for name in names}
    scored = []
    for place, (belief, response) in enumerate(zip(beliefs, responses, strict=True)):
        own = {name: column[place] for name, column in columns.items()}
        wanted = {n: confidence_of(policy, own) if n == COMBINED else own[n] for n in quantifiers}
        scored.append(Scored(belief, response, wanted))
    return scored


def run_policy(
    policy: Policy, beliefs: Sequence[Belief], tools: Toolkit, *, keeps_responses: bool = False
) -> list[Answer]:
    """Answer each belief from the samples that it has, drawing them if it has none.

    With `keeps_responses`, a belief's own response stands in for the rule's choice.
    """
    settings = certificate.settings_of(policy, tools) if policy.calibration else {}
    beliefs = gather_samples(policy, beliefs, tools)
    asked = [
        b
        if b.response is None
        else replace(b, response=b.response.strip() if keeps_responses else None)
        for b in beliefs
    ]
    scored = score_responses(policy, asked, () if policy.claims else quantifiers_of(policy), tools)
    if policy.claims:
        return [answer_by_claims(policy, belief, text, tools) for belief, text, _ in scored]
    results = []
    for belief, (own, response, scores), narrowed, clusters in zip(
        beliefs, scored, tools.narrowed(beliefs), tools.clusters(beliefs), strict=True
    ):
        rivals = alternatives_of(narrowed, clusters, tools.answer_in(response).strip())
        answer = _answer(policy, belief, response, confidence_of(policy, scores), rivals)
        if why := certificate.why_uncertified(policy, settings, belief):
            answer = uncertified(answer, why)
        elif answer.certified and own.response is not None:
            answer = uncertified(answer, "the policy was calibrated on its own choice of response")
        results.append(answer)
    return _hedged(policy, results, tools)


def wording_of(policy: Policy, tools: Toolkit) -> Wording:
    scale = scale_for(policy.scale, calibrated=calibration_in_use(policy) is not None)
    return Wording(policy.hedge, scale, tools.judge)


def _hedged(policy: Policy, plain: list[Answer], tools: Toolkit) -> list[Answer]:
    statements = {
        place: Statement(found.belief.question, found.text, found.confidence, _rivals(found, tools))
        for place, found in enumerate(plain)
        if found.text == found.answer and found.confidence is not None
    }
    results, worded = list(plain), wording_of(policy, tools).of([*statements.values()])
    for place, (text, phrase, note) in zip(statements, worded, strict=True):
        notes = (note, *plain[place].notes) if note else plain[place].notes
        results[place] = replace(plain[place], text=text, phrase=phrase, notes=notes)
    return results


def _rivals(answer: Answer, tools: Toolkit) -> tuple[str, ...]:
    """The other meanings that are common enough to name. A lone sample never is."""
    least = max(_RIVAL_SHARE, 1.5 / answer.samples_used)
    common = [
        text
        for text, share in answer.alternatives
        if text and share >= least and not is_cut_off(answer.belief, text)
    ]
    own = tools.answer_in(answer.text).strip()
    if all(text != own for text, _ in answer.alternatives):  # a response from elsewhere
        labels = tools.clusters([answer.belief], [answer.text])[0]
        texts = tools.narrowed([answer.belief])[0].texts
        alike = {t.strip() for t, label in zip(texts, labels, strict=False) if label == labels[-1]}
        common = [text for text in common if text not in alike]
    return tuple(text for text in common if text != own)[:_MOST_RIVALS]


def run_clarifying(
    policy: Policy,
    belief: Belief,
    tools: Toolkit,
    reply_to: Callable[[str], str | None],
    threshold: float,
) -> Answer:
    """Like `run_policy`, asking back once if the question seems ambiguous."""
    checks.number("ambiguity_threshold", threshold, 0, 1)
    chance = float(clarifying.ambiguity([belief], tools.judge())[0])
    question = reply = note = None
    if math.isnan(chance):
        note = "the model did not say whether the question is ambiguous"
    elif chance > threshold:
        question = clarifying.clarifying_question(belief, tools.judge()) or "What do you mean?"
        if reply := (reply_to(question) or "").strip() or None:
            belief = clarifying.with_exchange(belief, question, reply)
        else:
            note = "the question seems ambiguous, and was answered as it stands"
    [answer] = run_policy(policy, [belief], tools)
    answer = replace(
        answer,
        clarification=Clarification(None if math.isnan(chance) else chance, question, reply),
        notes=(*answer.notes, note) if note else answer.notes,
    )
    # Even unchanged questions are now only those that passed a filter which calibration lacked.
    why = "the policy was calibrated without asking back"
    return uncertified(answer, why) if answer.certified else answer


def uncertified(answer: Answer, why: str) -> Answer:
    return replace(answer, certified=False, notes=(*answer.notes, f"{answers.UNCERTIFIED}: {why}"))


def confidence_of(policy: Policy, scores: Mapping[str, Score]) -> Score:
    if (calibration := calibration_in_use(policy)) is None:
        return scores[policy.quantifier]
    read = {name: scores[name] for name in calibration.calibrator.weights}
    chance = calibration.calibrator.chance({name: score.value for name, score in read.items()})
    return Score(chance, "; ".join(score.note for score in read.values() if score.note) or None)


def _kind(policy: Policy) -> str:
    if calibration_in_use(policy):
        return answers.CALIBRATED
    is_judged = {"judge", "adequacy"} & set(QUANTIFIERS[policy.quantifier].needs)
    return answers.JUDGED if is_judged else answers.SELF_AGREEMENT


def _answer(
    policy: Policy,
    belief: Belief,
    response: str,
    score: Score,
    rivals: tuple[answers.Alternative, ...],
) -> Answer:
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
        belief=belief,
    )
