"""Spotting an ambiguous question by its readings, and asking back.

Small models cannot say so when asked, and unsure answers may be mere ignorance. So the model
restates the question a few times and answers each restatement.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief, Message, Prompt, Sample
from prudent.beliefs.messages import rewritten
from prudent.core.errors import InputError
from prudent.core.settings.defaults import DEFAULT_AMBIGUITY_THRESHOLD
from prudent.policy.answer import Answer, Clarification, uncertified
from prudent.policy.pipeline import Pipeline
from prudent.readers.llm import LmJudge, asked
from prudent.readers.tokens import tokens_of
from prudent.text import detect_language
from prudent.text.normalise import quoted
from prudent.utilities.lexical import RougeN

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
_READINGS = 4
_READING_TOKENS, _ANSWER_TOKENS = 18, 10  # the first beside the question's own length
_TEMPERATURE = 0.8
_SPECIFIC = 5.0  # the rarity of a question that leaves nothing open
_MOST_RARITY = 2.0  # of one word
_PERSONS = {"en": "he she him her his", "de": "er ihn ihm", "es": "él ella", "ru": "он она"}
_MARKS = str.maketrans("？؟", "??")


class Ambiguity(NamedTuple):
    """Three signs that a question is ambiguous, each from 0 to 1.

    Attributes:
        vagueness: How little the question's own words say.
        readings: How much its restatements differ.
        answers: How much the answers to those differ, as far as the model is sure of each.
        is_restated: Whether at least half of the restatements were questions at all.
        dangles: It asks about a "he" or "she" whom nothing names, which settles the matter.
    """

    vagueness: float
    readings: float
    answers: float
    is_restated: bool
    dangles: bool

    @property
    def score(self) -> float:
        return 1.0 if self.dangles else (self.vagueness + self.readings + self.answers) / 3


def answer_after_asking(
    pipeline: Pipeline, belief: Belief, reply_to: Callable[[str], str | None]
) -> Answer:
    """Ask back once if the question seems ambiguous."""
    judge, stated = pipeline.tools().judge(), pipeline.policy.ambiguity_threshold
    threshold = DEFAULT_AMBIGUITY_THRESHOLD if stated is None else stated
    chance, doubt = scored(belief, judge)
    question = reply = note = None
    if chance > threshold:
        question = clarifying_question(belief, judge) or "What do you mean?"
        if reply := (reply_to(question) or "").strip() or None:
            belief = with_exchange(belief, question, reply)
        else:
            note = "the question seems ambiguous, and was answered as it stands"
    [answer] = pipeline.answer([belief])
    answer = replace(
        answer,
        clarification=Clarification(chance, question, reply),
        notes=(*answer.notes, *filter(None, [note, doubt])),
    )
    # Even unchanged questions are now only those that passed a filter which calibration lacked.
    why = "the policy was calibrated without asking back"
    return uncertified(answer, why) if answer.certified else answer


def scored(belief: Belief, judge: LmJudge) -> tuple[float, str | None]:
    """Return the question's ambiguity from 0 to 1, with any reason to doubt that figure."""
    found = ambiguity_of(belief, judge)
    return found.score, None if found.is_restated else TOO_WEAK


def clarifying_question(belief: Belief, judge: LmJudge) -> str:
    """Return the question that the judge would ask back, or "" if it asks no new one."""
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
    """Add the exchange to the user's last turn, so that any model can read it."""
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


def ambiguity_of(belief: Belief, judge: LmJudge) -> Ambiguity:
    if not belief.question.strip():
        raise InputError("there is no question to find readings of")
    request = (
        f"My next question is {quoted(belief.question)}. Rewrite this question so that it names "
        "who or what it is about. Reply with the question only."
    )
    room = _READING_TOKENS + max(0, len(belief.question) - 40) // 3
    drawn = judge.samples(_asking(belief, request), _READINGS, room, _TEMPERATURE, "\n")
    said = [sample.text.translate(_MARKS).partition("?") for sample in drawn]
    readings = [text.strip(' "') for text, *_ in said]
    distinct = list(dict.fromkeys(readings))
    asked = [_asking(belief, f"{reading}?\nAnswer in a few words.") for reading in distinct]
    replies = dict(zip(distinct, judge.replies(asked, _ANSWER_TOKENS), strict=True))
    answers = [replies[reading] for reading in readings]
    sure = np.array([*map(_sureness, answers)])
    return Ambiguity(
        vagueness(belief.question),
        float(_differences(readings).mean()),
        float((_differences([answer.text for answer in answers]) * np.outer(sure, sure)).mean()),
        2 * sum(bool(mark) for _, mark, _ in said) >= _READINGS,
        _dangles(belief),
    )


def vagueness(question: str) -> float:
    """Return how little the question's own words say, from 0 to 1."""
    words = [
        token
        for token in tokens_of(question, detect_language(question) or "en")
        if token.is_content
    ]
    return max(0.0, 1 - sum(min(word.rarity, _MOST_RARITY) for word in words) / _SPECIFIC)


def _dangles(belief: Belief) -> bool:
    """Return whether the question asks about a "he" or "she" whom nothing names."""
    if belief.context or (isinstance(belief.prompt, tuple) and len(belief.prompt) > 1):
        return False
    tokens = tokens_of(belief.question, language := detect_language(belief.question) or "en")
    opening = takewhile(lambda token: not token.is_content, tokens[1:])  # past any "why"
    is_named = any(token.is_name for token in tokens)
    return not is_named and any(
        t.word in _PERSONS.get(language, "").split() for t in (*tokens[:1], *opening)
    )


def _asking(belief: Belief, request: str) -> Prompt:
    """Return the chat with this request in place of its last turn."""
    turns = list(belief.prompt) if isinstance(belief.prompt, tuple) else [Message("user", "")]
    last = max(place for place, turn in enumerate(turns) if turn.role == "user")
    passage = [Message("user", belief.context or ""), Message("assistant", "I have read it.")]
    return (*turns[:last], *passage * bool(belief.context), Message("user", request))


def _differences(texts: Sequence[str]) -> np.ndarray:
    is_same = np.equal.outer(*[np.array(texts, dtype=object)] * 2).astype(bool)
    return np.where(is_same, 0.0, 1 - RougeN(1).matrix(texts, texts))


def _sureness(answer: Sample) -> float:
    """Return the answer's mean token probability, or 1 if the model gives none."""
    logprobs = answer.token_logprobs
    return math.exp(sum(logprobs) / len(logprobs)) if logprobs else 1.0
