"""Sampling a LangChain chat model, or the model's step of a chain."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from prudent.beliefs.belief import Belief, Message, Sample
from prudent.core.errors import InputError
from prudent.core.loops import awaited, callers_loop
from prudent.core.settings.sampling import Sampling
from prudent.models.adapters.chains import (
    BINDING,
    MODEL,
    calls_model,
    cut_at_model,
    is_a,
    joined,
    models_in,
    rebuilt,
    require_no_tools,
    require_repeatable,
    without_callbacks,
)
from prudent.models.adapters.functions import (
    Call,
    Chat,
    FunctionModel,
    chosen_settings,
    is_bare_question,
)
from prudent.models.adapters.safeguards import REACHED, Guard, guarded, secrets_of
from prudent.models.protocol import (
    SAMPLERS,
    Draw,
    NotTakenError,
    UnsupportedError,
    are_identical,
    is_fixed,
    without_samplers,
)

_GREEDY = "a model that Prudent could not reach in the chain is greedy or has a fixed seed"
_UNSET = "Prudent could not set the randomness of all that the chain calls"
_REMEDY = "make that model a step of the chain, or give Prudent the model itself"


def name_of(runnable: Any) -> str:
    for model in models_in(runnable)[-1:]:
        named = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
        return next((n for n in named if n and isinstance(n, str)), type(model).__name__)
    return str(runnable.get_name())


def prepare_for_check(chain: Any, asked: Any) -> tuple[Any, Any, list[str]]:
    """Return the part of a chain to sample, its input, and the names of the steps left out.

    If `asked` holds the chain's variables, the steps up to its prompt run now, and only once.
    """
    require_no_tools(chain)
    chain, left_out = cut_at_model(chain)
    if isinstance(asked, Mapping) and hasattr(chain, "steps"):
        require_repeatable(chain)
        with guarded():
            chain, asked = _run_start(rebuilt(chain, without_callbacks), dict(asked), _after_prompt)
    return chain, asked, left_out


class LangChainModel(FunctionModel):
    """A LangChain model or chain, sampled through a copy whose models are made random."""

    kind = "the LangChain model"

    @property
    def has_own_prompt(self) -> bool:
        """Whether steps before the model would rewrite a request for a review."""
        return _first_model(getattr(self._function, "steps", [])) > 0

    def _call(self, chat: Chat, sampling: Sampling, draw: Draw) -> Call:
        require_repeatable(self._function)
        wanted = chosen_settings(sampling)
        if (wanted or draw.tools) and not models_in(self._function):
            name = next(iter({**wanted, **draw.tools}))
            raise UnsupportedError(f"{self._name} shows no chat model to set `{name}` on", name)
        runnable = rebuilt(self._function, lambda part: _sampler(part, wanted, draw.tools))
        # A chain begins with a prompt or a retriever, and those take the question itself.
        is_text = is_bare_question(chat) and not is_a(runnable, MODEL)
        asked = chat[0].content if is_text else [*map(_message, chat)]
        started, starting = list[tuple[Any, Any]](), threading.Lock()

        def call(_: int) -> Any:
            with starting:  # all samples share one run of the steps before the model
                if not started:
                    started.append(_run_start(runnable, asked, _first_model))
            return _invoke(*started[0])

        return call

    def _secrets(self) -> Iterable[str]:
        return set[str]().union(*map(secrets_of, models_in(self._function)))

    def _with_caveat(self, sample: Sample, guard: Guard, sampling: Sampling) -> Sample:
        if guard.reached and not guard.unreached:
            return sample
        for name in chosen_settings(sampling):
            raise UnsupportedError(f"{_UNSET}, so `{name}` would not apply; {_REMEDY}", name)
        return replace(sample, caveat=_GREEDY if any(map(is_fixed, guard.unreached)) else _UNSET)

    def why_not_random(self, belief: Belief, sampling: Sampling) -> str | None:
        caveats = {sample.caveat for sample in belief.samples}
        if _GREEDY in caveats:
            return f"{_GREEDY}; {_REMEDY}"
        is_suspect = _UNSET in caveats and are_identical(belief.samples)
        return f"{_UNSET}, and every sample is the same; {_REMEDY}" if is_suspect else None


def _invoke(runnable: Any, given: Any, config: Any = None) -> Any:
    """Run a runnable, hidden from the callbacks of any chain that Prudent is called from."""
    from langchain_core.runnables.config import var_child_runnable_config as inherited

    run = runnable.ainvoke if callers_loop.get() else runnable.invoke
    # A model with bound tools merges the inherited callbacks with those that it is given.
    token = inherited.set({**(inherited.get() or {}), "callbacks": None})
    try:
        return awaited(run(given, {**(config or {}), "callbacks": []}))
    finally:
        inherited.reset(token)


def _run_start(
    chain: Any, given: Any, find_end: Callable[[list[Any]], int], config: Any = None
) -> tuple[Any, Any]:
    """Run a chain's steps before the place that `find_end` gives. Return the rest and its input."""
    if is_a(chain, BINDING) and hasattr(chain, "steps"):  # its config may choose the prompt
        bound, given = _run_start(chain.bound, given, find_end, chain._merge_configs(config))
        return chain.model_copy(update={"bound": bound}), given
    steps = chain.steps if is_a(chain, "RunnableSequence") else [chain]
    end = find_end(steps)
    for step in steps[:end]:
        given = _invoke(step, given, config)
    return joined(steps[end:]), given


def _first_model(steps: list[Any]) -> int:
    return next((place for place, step in enumerate(steps) if calls_model(step)), 0)


def _after_prompt(steps: list[Any]) -> int:
    for place in reversed(range(len(steps) - 1)):
        step = getattr(steps[place], "bound", steps[place])
        if is_a(getattr(step, "default", step), "BasePromptTemplate"):
            return place + 1
    raise InputError("a dict of variables needs a chain with a prompt; give the messages")


def _message(turn: Message) -> dict[str, Any]:
    message = turn._asdict()
    return message | ({"status": "error"} if message.pop("is_error", False) else {})


def _sampler(part: Any, wanted: Mapping[str, Any], tools: Mapping[str, Any]) -> Any:
    """Return a copy of one runnable that samples at random, with the wanted settings and tools."""
    part = without_callbacks(part)
    if is_a(part, BINDING):
        kept = {name: value for name, value in part.kwargs.items() if name not in wanted}
        return part.model_copy(update={"kwargs": without_samplers(kept)})
    if not is_a(part, MODEL):
        return part
    own, settings = vars(part), dict(wanted)
    bound = {"response_format": settings.pop("response_format", None)}
    if not (bound["response_format"] and is_a(part, "BaseChatOpenAI")):
        settings, bound = dict(wanted), {}
    for name in settings.keys() - (own.keys() & {*SAMPLERS, "reasoning_effort"}):
        said = f"Prudent cannot set `{name}` on a {type(part).__name__}; set it there yourself"
        raise UnsupportedError(said, name)
    nested = {n: v for n, v in own.items() if isinstance(v, dict)}
    changes: dict[str, Any] = without_samplers(nested) | dict.fromkeys(own.keys() & SAMPLERS)
    changes |= {} if own.get("temperature") is None else {"temperature": 1.0}
    changes |= {"do_sample": True} if "do_sample" in own else {}
    if "temperature" in own:  # with no such field, it may be greedy in a way that is not seen here
        changes["metadata"] = {**(part.metadata or {}), REACHED: True}
    model = part.model_copy(update=changes | settings | {"cache": False})
    if tools:
        model = _with_tools(model, tools)
    return model.bind(**bound) if bound else model


def _with_tools(model: Any, tools: Mapping[str, Any]) -> Any:
    more = {name: value for name, value in tools.items() if name != "tools"}
    if more.get("tool_choice") == "required":
        more["tool_choice"] = "any"
    elif isinstance(choice := more.get("tool_choice"), Mapping) and "function" in choice:
        more["tool_choice"] = choice["function"]["name"]
    try:
        return model.bind_tools(tools["tools"], **more)
    except (NotImplementedError, AttributeError):
        raise NotTakenError(f"a {type(model).__name__} takes no `tools`", "tools") from None
