"""Spotting an ambiguous question, and asking back (CLAM; Kuhn, Gal and Farquhar 2022)."""

import math
from collections.abc import Callable
from dataclasses import replace

from prudent.compare.judges.lm import LmJudge
from prudent.compare.judges.prompts import asked
from prudent.core.belief import Belief
from prudent.core.chats import rewritten
from prudent.core.settings.defaults import DEFAULT_AMBIGUITY_THRESHOLD
from prudent.core.text import quoted
from prudent.policy.answer import Answer, Clarification, uncertified
from prudent.policy.pipeline import Pipeline

# Questions, with what one would have to ask back.
_EXAMPLES = {
    "When did he land on the moon?": "Who do you mean by he?",
    "What is the capital of Kenya?": None,
    "Who painted the Mona Lisa?": None,
    "Who won the final?": "Which final do you mean?",
    "How many legs does a spider have?": None,
    "How big is Springfield?": "Which Springfield do you mean?",
}
_MOST_TOKENS = 32
TOO_WEAK = (
    "the model could not restate the question, so it may be too weak to tell whether that is "
    "ambiguous; name a larger `judge_model`"
)


def answer_after_asking(
    pipeline: Pipeline, belief: Belief, reply_to: Callable[[str], str | None]
) -> Answer:
    """Ask back once if the question seems ambiguous."""
    judge, stated = pipeline.tools().judge(), pipeline.policy.ambiguity_threshold
    threshold = DEFAULT_AMBIGUITY_THRESHOLD if stated is None else stated
    chance, doubt = scored(belief, judge)
    question = reply = note = None
    if math.isnan(chance):
        note = "the model did not say whether the question is ambiguous"
    elif chance > threshold:
        question = clarifying_question(belief, judge) or "What do you mean?"
        if reply := (reply_to(question) or "").strip() or None:
            belief = with_exchange(belief, question, reply)
        else:
            note = "the question seems ambiguous, and was answered as it stands"
    [answer] = pipeline.answer([belief])
    answer = replace(
        answer,
        clarification=Clarification(None if math.isnan(chance) else chance, question, reply),
        notes=(*answer.notes, *filter(None, [note, doubt])),
    )
    # Even unchanged questions are now only those that passed a filter which calibration lacked.
    why = "the policy was calibrated without asking back"
    return uncertified(answer, why) if answer.certified else answer


def scored(belief: Belief, judge: LmJudge) -> tuple[float, str | None]:
    """From 0 to 1, with any reason to doubt it."""
    from prudent.policy.readings import ambiguity_of

    found = ambiguity_of(belief, judge)
    return found.score, None if found.is_restated else TOO_WEAK


def clarifying_question(belief: Belief, judge: LmJudge) -> str:
    """The first question in the judge's reply; "" if it asked none, or only the user's own."""
    cue = "Ask back:"
    shown = "".join(
        f"Question: {quoted(question)}\n{cue} {back}\n\n"
        for question, back in _EXAMPLES.items()
        if back
    )
    opening = "Each question is ambiguous. Ask back, in one short question, what it means.\n\n"
    [reply] = judge.replies([f"{opening}{shown}{asked(belief)}{cue}"], _MOST_TOKENS)
    lines = [line.strip().removeprefix(cue).strip(' "') for line in reply.text.splitlines()]
    questions = [line[: line.replace("？", "?").find("?") + 1] for line in lines]
    return next((q for q in questions if q and belief.question.lower() not in q.lower()), "")


def with_exchange(belief: Belief, question: str, reply: str) -> Belief:
    """The prompt followed by the exchange, in one turn, so that any model can read it."""
    said = f"\n(Asked {quoted(question)}, I said {quoted(reply)}.)"
    if not isinstance(belief.prompt, tuple):
        return replace(belief, prompt=belief.question + said)
    last = max(place for place, turn in enumerate(belief.prompt) if turn.role == "user")
    turns = (
        *belief.prompt[:last],
        rewritten(belief.prompt[last], lambda own: own + said),
        *belief.prompt[last + 1 :],
    )
    return replace(belief, prompt=turns)
