"""A function from messages to a reply, sync or async, as a `LanguageModel`."""

import inspect
import json
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from prudent.beliefs.belief import Belief, Message, Origin, Sample
from prudent.beliefs.completions import reply_in, tokens_stated
from prudent.beliefs.messages import require_no_provider_tool, without_carried
from prudent.beliefs.replies import stop_position
from prudent.beliefs.thinking import after_thinking
from prudent.beliefs.usage import spend, tokens_in_chat, tokens_in_text
from prudent.core.errors import InputError, RowError
from prudent.core.identity import ModelSpec
from prudent.core.loops import awaited
from prudent.core.scope import current_scope
from prudent.core.settings.sampling import Sampling
from prudent.core.threads import threaded
from prudent.models.adapters.safeguards import (
    Guard,
    describe_error,
    guarded,
    secrets_among,
    secrets_of,
)
from prudent.models.protocol import (
    Draw,
    NotTakenError,
    ShortDrawError,
    UnsupportedError,
    Variation,
    are_identical,
    compose,
    request_seed,
)

Chat: TypeAlias = tuple[Message, ...]
Call: TypeAlias = Callable[[int], Any]
"""From a seed to a reply, or to something that gives one when it is awaited."""

_MUST_APPLY = (
    *("temperature", "top_p", "top_k", "epsilon", "beam", "search", "response_format", "thinking"),
    *("reasoning_effort", "thinking_tokens", "extra_body", "source_language", "target_language"),
)


class FunctionModel:
    """A function that gives one sample a call. Up to `concurrency` calls run at once."""

    is_own_program = True  # which has its own instructions, tools and limit on length
    kind = "the function"

    def __init__(
        self,
        function: Any,
        name: str,
        concurrency: int = ModelSpec.concurrency,
        variation: Variation | None = None,
    ) -> None:
        self._variation = variation or Variation()
        self._function, self._name, self.concurrency = function, name, concurrency
        self._in_flight = threading.Semaphore(concurrency)

    def __reduce__(self) -> tuple[Any, ...]:
        raise InputError(
            f"{self.kind} is not sent to a worker; leave out `workers` and `ray`, and raise "
            "`concurrency`"
        )

    def __repr__(self) -> str:
        return f"<model {self._name}>"

    def origin(self, sampling: Sampling) -> Origin:
        caveat = f"{self.kind} has its own limit on length, and may cut the distribution"
        return Origin(self._name, sampling, caveats=(caveat,))

    def draw(self, draws: Sequence[Draw], sampling: Sampling) -> list[list[Sample]]:
        chats = [compose(draw.prompt, draw.context, sampling.template) for draw in draws]
        calls = [self._call(chat, sampling, draw) for chat, draw in zip(chats, draws, strict=True)]
        failures: dict[int, str] = {}

        def one(task: tuple[int, int]) -> Sample | None:
            row, position = task
            with current_scope().waiting(), self._in_flight:
                try:
                    if row not in failures:
                        return self._sample(calls[row], chats[row], draws[row], sampling, position)
                except RowError as error:
                    failures.setdefault(row, str(error))
            return None

        tasks = [(i, draw.start + k) for i, draw in enumerate(draws) for k in range(draw.count)]
        threads = min(len(tasks), self.concurrency) or 1
        drawn: list[list[Sample]] = [[] for _ in draws]
        for (row, at), sample in zip(tasks, threaded(one, tasks, threads, ahead=16), strict=True):
            if sample is not None and at == draws[row].start + len(drawn[row]):
                drawn[row].append(sample)  # past a gap, a top-up would draw its seed again
        if failures:
            raise ShortDrawError(failures[min(failures)], drawn)
        for draw, samples in zip(draws, drawn, strict=True) if sampling.is_random else ():
            self._variation.observe(draw.question, samples)
        return drawn

    def why_not_random(self, belief: Belief, sampling: Sampling) -> str | None:
        """Return why the agreement of these samples shows nothing, or None if it counts."""
        self._variation.observe((belief.prompt, belief.context), belief.samples)  # also top-ups
        if not are_identical(belief.samples):
            return None
        if not {"temperature", "seed"} & {*_parameters(self._function), *chosen_settings(sampling)}:
            return (
                f"{self._name} gave the same reply each time, and Prudent cannot set its "
                "randomness; give it a parameter named temperature, and pass that to its model"
            )
        evidence = self._variation.why_fixed(belief)
        return evidence and f"{self._name} {evidence}, so it seems to be greedy or cached"

    def _with_caveat(self, sample: Sample, guard: Guard, sampling: Sampling) -> Sample:
        """Return the sample with what the guard saw of how it was drawn."""
        return sample

    def _call(self, chat: Chat, sampling: Sampling, draw: Draw) -> Call:
        parameters = _parameters(self._function)
        require_no_provider_tool(getattr(self._function, "keywords", {}))
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        settings = chosen_settings(sampling) | dict(draw.tools)
        require_no_provider_tool(settings)
        for name in settings.keys() - parameters.keys() if not takes_any else ():
            said = f"{self._name} has no parameter named {name}; add one, or leave `{name}` out"
            raise (NotTakenError if name in draw.tools else UnsupportedError)(said, name)
        if "temperature" in parameters:
            settings["temperature"] = sampling.temperature
        first = next(iter(parameters.values()), None)
        wants_text = first is not None and first.annotation in (str, "str")
        if wants_text and not is_bare_question(tuple(map(without_carried, chat))):
            raise NotTakenError(f"{self._name} takes a string, and this is a chat", "messages")

        def call(seed: int) -> Any:
            asked = chat[0].content if wants_text else [turn._asdict() for turn in chat]
            seeded = {"seed": seed} if "seed" in parameters else {}
            return self._function(asked, **json.loads(json.dumps(settings)), **seeded)

        return call

    def _secrets(self) -> Iterable[str]:
        """Return the keys in the function's arguments, its closure and the globals it names."""
        function, held = self._function, dict(getattr(self._function, "keywords", {}))
        function = function.func if isinstance(function, partial) else function
        held["self"] = owner = getattr(function, "__self__", function)
        held |= getattr(owner, "__dict__", {})
        if inspect.isfunction(function) or inspect.ismethod(function):
            reached = inspect.getclosurevars(function)
            held |= {**reached.globals, **reached.nonlocals}
        return secrets_among(held).union(*map(secrets_of, held.values()))

    def _sample(
        self, call: Call, chat: Chat, draw: Draw, sampling: Sampling, position: int
    ) -> Sample:
        turns = [without_carried(turn)._asdict() for turn in chat]
        current_scope().check()
        spend(draw.question, requests=1)
        failure = None
        with guarded() as guard:
            try:
                reply = awaited(call(request_seed(sampling.seed, turns, position)))
            except Exception as error:
                failure = self._failure(error, sampling)
        if failure is not None:  # out here it does not hold theirs, which may hold a key
            raise failure
        sample = self._read(reply, sampling)
        stated = tokens_stated(reply)
        read, written = stated or (
            tokens_in_chat(turns, draw.tools.get("tools")),
            tokens_in_text(sample.text + "".join(call.arguments for call in sample.tool_calls)),
        )
        tokens = {"prompt_tokens": read, "completion_tokens": written}
        spend(draw.question, **tokens, estimated=not stated)
        counted = tokens if stated else {"uncounted_requests": 1}
        current_scope().count(Counter(counted | {"requests": 1}))
        return self._with_caveat(sample, guard, sampling)

    def _failure(self, error: Exception, sampling: Sampling) -> Exception:
        said = describe_error(error, self._secrets())
        is_refusal = getattr(error, "status_code", None) in (400, 422)
        if is_refusal and "temperature" in said and sampling.temperature != 1:
            return UnsupportedError(
                f"{self._name} does not take your temperature: {said}", "temperature"
            )
        last = traceback.extract_tb(error.__traceback__)[-1]
        return RowError(f"{self._name} raised {said} ({Path(last.filename).name}:{last.lineno})")

    def _read(self, reply: object, sampling: Sampling) -> Sample:
        try:
            sample = reply_in(reply, with_logprobs=False)
        except InputError:
            sample = None
        if sample is None:
            what = "None" if reply is None else f"a {type(reply).__name__}"
            raise RowError(f"{self._name} returned {what}, which is neither text nor a message")
        if sample.is_silent and sample.refusal is None and not sample.is_cut_off:
            raise RowError(f"{self._name} returned no text")
        text = after_thinking(sample.text)
        if (cut := stop_position(text, sampling.stop)) is not None:
            return replace(sample, text=text[:cut], finish="stop")
        return replace(sample, text=text)


def chosen_settings(sampling: Sampling) -> dict[str, Any]:
    """Return the sampling settings that the user chose, which a model must apply or refuse."""
    own = {
        n: getattr(sampling, n) for n in _MUST_APPLY if getattr(sampling, n) != getattr(Sampling, n)
    }
    return own | {n: json.loads(own[n]) for n in ("response_format", "extra_body") if n in own}


def is_bare_question(chat: Chat) -> bool:
    return len(chat) == 1 and type(chat[0]) is Message and chat[0].role == "user"


def name_of(function: Any) -> str:
    function = function.func if isinstance(function, partial) else function
    return str(getattr(function, "__name__", None) or type(function).__name__)


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # some built-in ones have no signature
        return {}
