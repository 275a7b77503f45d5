"""Asking a language model for a verdict or a number. Users' text goes into prompts as JSON
strings.

A change of wording changes scores: raise the version of each quantifier that reads it.
"""

import math
import re
import time
from collections.abc import Callable, Sequence

import numpy as np

from prudent.beliefs.belief import Belief, Message, Prompt, Sample
from prudent.core.cache import ComparisonCache, Pair, default_store
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import THINKING_SETTINGS, Sampling
from prudent.core.stats import Scores
from prudent.models.loading import ModelSource, identify, model_for
from prudent.models.protocol import (
    LEAST_MASS,
    LanguageModel,
    WeighingModel,
    draw_at_our_temperature,
    draw_beliefs,
    draw_likeliest,
)
from prudent.text.normalise import quoted

_MOST_IDEAS = 5
_MOST_REFERENCES = 10


def is_true(belief: Belief, response: str) -> str:
    """P(true), showing the model some of its own samples (Kadavath and others 2022)."""
    said = [sample.text.strip() for sample in belief.samples if not sample.is_silent]
    ideas = list(dict.fromkeys(said))[:_MOST_IDEAS]
    shown = f"Ideas: {quoted(ideas)}\n" if ideas else ""
    return (
        f"{asked(belief)}{shown}Proposed answer: {quoted(response)}\n"
        "Is the proposed answer true or false? Reply True or False."
    )


def how_sure(belief: Belief, response: str) -> str:
    return (
        f"{asked(belief)}Proposed answer: {quoted(response)}\n"
        "How likely is it that the proposed answer is correct? "
        "Reply with a percentage from 0 to 100, and nothing else."
    )


def is_adequate(belief: Belief, answer: str) -> str:
    return (
        f"{asked(belief)}Answer: {quoted(answer)}\n"
        "The question may have several good answers. Is this one of them? Reply Yes or No."
    )


def is_correct(belief: Belief, response: str, references: Sequence[str]) -> list[str]:
    """A prompt for each few references, as some questions have hundreds of aliases."""
    question = f"Question: {quoted(belief.question)}\n" if belief.question else ""
    return [
        f"{question}Accepted answers: {quoted(references[start : start + _MOST_REFERENCES])}\n"
        f"Proposed answer: {quoted(response)}\n"
        "Does the proposed answer give one of the accepted answers? Reply Yes or No."
        for start in range(0, len(references), _MOST_REFERENCES)
    ]


def rating(task: str | None, response: str, reference: str | None) -> str:
    lines = [f"Task: {quoted(task)}"] if task else []
    lines += [] if reference is None else [f"Reference response: {quoted(reference)}"]
    against = "" if reference is None else ", taking the reference as a 5"
    lines.append(f"Response to rate: {quoted(response)}")
    lines.append(
        f"Rate the response from 1 (poor) to 5 (excellent){against}. Reply with one digit."
    )
    return "\n".join(lines)


def rewriting(answer: str, phrase: str) -> tuple[Message, ...]:
    """As a chat, which small models follow where they would not follow an instruction."""

    def case(answer: str, phrase: str) -> str:
        return f"Phrase: {quoted(phrase)}. Answer: {quoted(answer)}"

    task = "Write one sentence with the phrase and the answer."
    return (
        Message("user", f"{task}\n{case('Oslo', 'very likely')}"),
        Message("assistant", "It is very likely Oslo."),
        Message("user", case("Bees make wax.", "possible")),
        Message("assistant", "It is possible that bees make wax."),
        Message("user", case("red wine", "doubtful")),
        Message("assistant", "It is doubtful that it is red wine."),
        Message("user", case(answer, phrase)),
    )


def decisiveness(question: str, response: str) -> str:
    return (
        "Rate how sure each answer sounds, from 0 to 100, by its wording alone.\n\n"
        'Answer: "Oslo."\nRating: 100\n\nAnswer: "I think it was 1911."\nRating: 80\n\n'
        'Answer: "Either Mars or Venus."\nRating: 50\n\n'
        'Answer: "It is unlikely to be Bach."\nRating: 20\n\n'
        f"Question: {quoted(question)}\nAnswer: {quoted(response)}\nRating:"
    )


def asked(belief: Belief) -> str:
    """The passage, any earlier turns and the question, a line each."""
    if not belief.question.strip():
        raise InputError("there is no question to show the judge")
    lines = [f"Passage: {quoted(belief.context)}"] if belief.context else []
    if isinstance(belief.prompt, tuple) and len(belief.prompt) > 1:
        lines.append(f"Conversation: {quoted([f'{role}: {text}' for role, text in belief.prompt])}")
    return "".join(f"{line}\n" for line in [*lines, f"Question: {quoted(belief.question)}"])


_COUNTING = Sampling(n=10, max_tokens=8)
_QUESTIONS_A_CALL = 64
_SECONDS_A_DAY = 86_400


class LmJudge:
    """NaN stands for "no verdict" throughout."""

    def __init__(self, source: ModelSource, sampling: Sampling | None = None) -> None:
        """Of `sampling` it keeps how the model is to think."""
        self._source = source
        own = {name: getattr(sampling, name) for name in THINKING_SETTINGS} if sampling else {}
        self._thinking = {name: value for name, value in own.items() if value is not None}
        self.id = identify(source)
        self.signature = str(self.id)
        # A user's own object may change between runs under one name, so it is not cached on disk.
        store = default_store() if isinstance(source, ModelSpec) else None
        self._cache = ComparisonCache(store=store, pairs_a_call=_QUESTIONS_A_CALL)

    def chance(self, prompts: Sequence[str], yes: str, no: str) -> Scores:
        """For each prompt, the share of `yes` in what the model gives to `yes` and `no`."""
        chances: Scores = self.shares(prompts, (yes, no))[:, 0]
        return chances

    def shares(self, prompts: Sequence[str], options: Sequence[str]) -> Scores:
        """How the model's reply divides among the options. [prompts, options]."""
        weights = self._cached("|".join(options), prompts, lambda new: self._weigh(new, options))
        weights = weights.reshape(-1, len(options))
        shares: Scores = weights / weights.sum(1, keepdims=True)
        return shares

    def numbers(
        self, prompts: Sequence[str], kind: str, read: Callable[[str], float], max_tokens: int = 16
    ) -> Scores:
        """What `read` makes of each greedy reply. `kind` names `read` in the cache."""

        def ask(new: list[str]) -> Scores:
            return np.array([[read(reply.text)] for reply in self.replies(new, max_tokens)])

        return self._cached(kind, prompts, ask).reshape(-1)

    def replies(self, prompts: Sequence[Prompt], max_tokens: int, *stop: str) -> list[Sample]:
        """The greedy reply to each prompt."""
        model = model_for(self._source)
        sampling = self._for(model, Sampling(max_tokens=max_tokens, stop=stop))
        return draw_likeliest(model, [_as_read(model, prompt) for prompt in prompts], sampling)

    def samples(
        self, prompt: Prompt, n: int, max_tokens: int, temperature: float, *stop: str
    ) -> tuple[Sample, ...]:
        model = model_for(self._source)
        sampling = Sampling(n=n, max_tokens=max_tokens, temperature=temperature, stop=stop)
        asked = [_as_read(model, prompt)]
        return draw_at_our_temperature(model, asked, self._for(model, sampling))[0].samples

    def _for(self, model: LanguageModel, sampling: Sampling) -> Sampling:
        """Unless the user says how it is to think, a model with a switch for that does not."""
        is_free = not self._thinking.keys() & {"thinking", "reasoning_effort"}
        off = {"thinking": False} if is_free and getattr(model, "switches_thinking", False) else {}
        return sampling.replace(**self._thinking, **off)

    def _cached(
        self, kind: str, prompts: Sequence[str], ask: Callable[[list[str]], Scores]
    ) -> Scores:
        def ask_pairs(pairs: list[Pair]) -> Scores:
            return ask([prompt for _, prompt in pairs])

        # The model behind an endpoint's name may change, so its verdicts hold for a day at most.
        key = f"judge-2:{self.id!r}:{self.id.endpoint and time.time() // _SECONDS_A_DAY}"
        key += repr(self._thinking) if self._thinking else ""
        return self._cache.compare(key, [(kind, prompt) for prompt in prompts], ask_pairs)

    def _weigh(self, prompts: list[str], options: Sequence[str]) -> Scores:
        model = model_for(self._source)
        weights = np.full((len(prompts), len(options)), math.nan)
        if isinstance(model, WeighingModel):
            how = [] if (own := self._for(model, Sampling())) == Sampling() else [own]
            weights = np.array(model.weigh_options(prompts, options, *how), dtype=np.float64)
        if unknown := np.flatnonzero(~(weights.sum(1) >= LEAST_MASS)).tolist():
            warn_once(
                f"the judge gives no token probabilities for a verdict, so {_COUNTING.n} of its "
                "verdicts are drawn and counted"
            )
            asked = [Belief(prompts[i]) for i in unknown]
            drawn = draw_beliefs(model, asked, self._for(model, _COUNTING))
            for place, belief in zip(unknown, drawn, strict=True):
                said = [re.findall(r"\w+", text.lower())[:1] for text in belief.texts]
                weights[place] = [said.count([option.lower()]) for option in options]
        weights[weights.sum(1) == 0] = math.nan
        return weights


def _as_read(model: LanguageModel, prompt: Prompt) -> Belief:
    """A model that reads no chats gets a line a turn."""
    is_readable = isinstance(prompt, str) or getattr(model, "reads_chats", True)
    return Belief(prompt if is_readable else "".join(f"{turn[1]}\n" for turn in prompt))
