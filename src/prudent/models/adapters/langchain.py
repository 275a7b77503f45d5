"""Sampling a LangChain chat model, or the model's step of a chain."""

import dis
import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import attrgetter, itemgetter
from types import CodeType
from typing import Any

from prudent.beliefs.belief import Belief, Message, Sample
from prudent.beliefs.messages import require_no_provider_tool
from prudent.core.errors import InputError
from prudent.core.scope import callers_loop
from prudent.core.settings.sampling import Sampling
from prudent.models.adapters.functions import (
    Call,
    Chat,
    FunctionModel,
    chosen_settings,
    is_bare_question,
)
from prudent.models.adapters.safeguards import ONE_STEP, REACHED, Guard, guarded, secrets_of
from prudent.models.protocol import (
    SAMPLERS,
    Draw,
    NotTakenError,
    UnsupportedError,
    are_identical,
    is_fixed,
    unfixed,
)

MODEL = "BaseLanguageModel"

_HARMLESS = (str, len, int, float, list, dict, isinstance, enumerate, sorted, zip, json, re)
_DEEPEST_CALL = 4


def is_a(value: object, *kinds: str) -> bool:
    return any(
        kind.__name__ in kinds and kind.__module__.startswith(("langchain", "langgraph"))
        for kind in type(value).__mro__
    )


def fields_of(runnable: Any) -> dict[str, Any]:
    """Return the fields in which it may hold other runnables. Bound tools are only described."""
    if is_a(runnable, MODEL, "BaseTool") or not hasattr(runnable, "model_copy"):
        return {}
    known = type(runnable).model_fields.keys() - {"kwargs"}
    return {name: value for name, value in vars(runnable).items() if name in known}


def parts_of(value: Any) -> Iterator[Any]:
    """Yield every runnable within the value, and last the value itself if it is one."""
    if isinstance(value, list) and value and is_a(value[0], "Document"):
        return  # a retriever may hold a whole corpus
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(item)
    elif is_a(value, "Runnable"):
        yield from parts_of(fields_of(value))
        yield value


def models_in(value: Any) -> list[Any]:
    return [part for part in parts_of(value) if is_a(part, MODEL)]


def require_no_tools(chain: Any) -> None:
    """Refuse a chain that can be seen to run tools or to keep a history."""
    for part in parts_of(chain):
        if is_a(part, MODEL, "RunnableBindingBase"):
            require_no_provider_tool(vars(part) if is_a(part, MODEL) else part.kwargs)
        if is_a(part, "BaseTool"):
            raise InputError(f"each sample would run the tool {part.name!r} again. {ONE_STEP}")
        if is_a(part, "Pregel", "ToolNode", "AgentExecutor"):
            raise InputError(f"each sample would run the whole agent again. {ONE_STEP}")
        if is_a(part, "RunnableWithMessageHistory") or fields_of(part).get("memory"):
            raise InputError(f"each sample would be written to the chain's history. {ONE_STEP}")


def require_repeatable(chain: Any) -> None:
    """Refuse a chain that runs tools, keeps a history, or hands a model's reply to unknown code."""
    require_no_tools(chain)
    for part in parts_of(chain):
        steps = part.steps if is_a(part, "RunnableSequence") else []
        first = next((place for place, step in enumerate(steps) if models_in(step)), len(steps))
        if unknown := _unknown_in(steps[first + 1 :]):
            raise InputError(
                f"the step {unknown[0].get_name()!r} acts on a model's reply, and may have side "
                "effects that each sample would repeat. End the chain at its model or at one of "
                "LangChain's output parsers; or, if the step is safe to repeat, give Prudent a "
                "function that calls the chain"
            )


def cut_at_its_model(chain: Any) -> tuple[Any, list[str]]:
    """Return the chain without what follows its last model, if that may have side effects.

    The names of the steps that were left out come with it.
    """
    if is_a(chain, "RunnableBindingBase"):
        bound, cut = cut_at_its_model(chain.bound)
        return chain.model_copy(update={"bound": bound}) if cut else chain, cut
    steps = chain.steps if is_a(chain, "RunnableSequence") else []
    end = max((place + 1 for place, step in enumerate(steps) if models_in(step)), default=0)
    unknown = _unknown_in(steps[end:]) if end else []
    if not unknown or any(map(_names_a_model, unknown)):  # then a later model gave the reply
        return chain, []
    return joined(steps[:end]), [step.get_name() for step in steps[end:]]


def joined(steps: list[Any]) -> Any:
    return steps[0].pipe(*steps[1:]) if steps[1:] else steps[0]


def _unknown_in(steps: list[Any]) -> list[Any]:
    return [part for part in parts_of(steps) if not _is_harmless(part)]


def _is_harmless(value: Any, depth: int = 0) -> bool:
    """Return whether it is known to have no side effects. Its own parts are judged apart."""
    if is_a(value, MODEL, "BaseRetriever"):
        return True
    if is_a(value, "Runnable"):
        code = [vars(value).get(name) for name in ("func", "afunc", "_transform", "_atransform")]
        code += vars(value).get("config_factories") or ()  # listeners
        is_known = type(value).__module__.startswith("langchain_core.") and not is_a(
            value, "BaseTool"
        )
        return is_known and all(_is_harmless(own, depth) for own in code)
    if not inspect.isfunction(value):
        is_plain = isinstance(
            value, str | int | float | re.Pattern | itemgetter | attrgetter | None
        )
        return is_plain or inspect.ismethoddescriptor(value) or any(value is h for h in _HARMLESS)
    # A function such as `lambda m: m.content` can act only through what it names.
    return depth < _DEEPEST_CALL and all(
        _is_harmless(part, depth + 1)
        for named in _named_by(value)
        for part in (parts_of(named) if is_a(named, "Runnable") else [named])
    )


def _named_by(function: Any) -> list[Any]:
    """Return all that the function can reach but for its arguments, with ... for the unknown."""
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    held += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    known, waiting = function.__builtins__ | function.__globals__, [function.__code__]
    while waiting:
        for step in dis.get_instructions(waiting.pop()):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                held.append(known.get(step.argval, ...))
            elif step.opname in ("STORE_GLOBAL", "STORE_DEREF", "IMPORT_NAME"):
                held.append(...)
            elif isinstance(step.argval, CodeType):
                waiting.append(step.argval)
    return held


def _names_a_model(part: Any) -> bool:
    function = vars(part).get("func") or vars(part).get("afunc")
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return False
    owner = getattr(function, "__self__", None)
    return bool(models_in([_named_by(function), getattr(owner, "__dict__", {})]))


_GREEDY = "a model that Prudent could not reach in the chain is greedy or has a fixed seed"
_UNSET = "Prudent could not set the randomness of all that the chain calls"
_REMEDY = "make that model a step of the chain, or give Prudent the model itself"


def name_of(runnable: Any) -> str:
    for model in models_in(runnable)[-1:]:
        named = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
        return next((n for n in named if n and isinstance(n, str)), type(model).__name__)
    return str(runnable.get_name())


def past_its_prompt(
    chain: Any, variables: Mapping[str, Any], config: Any = None
) -> tuple[Any, Any]:
    """The chain from its model on, and the messages that its prompt makes of these variables."""
    if is_a(chain, "RunnableBindingBase"):  # its config may choose the prompt or the model
        config = _without_listeners(chain)._merge_configs(config)
        bound, messages = past_its_prompt(chain.bound, variables, config)
        return chain.model_copy(update={"bound": bound}), messages
    steps = list(getattr(chain, "steps", ()))
    prompts = [
        place
        for place, step in enumerate(steps[:-1])
        if is_a(getattr(step, "default", step), "BasePromptTemplate")
    ]
    if not prompts:
        raise InputError("a dict of variables needs a chain with a prompt; give the messages")
    require_repeatable(chain)
    filled: Any = dict(variables)
    with guarded():
        for step in steps[: prompts[-1] + 1]:
            filled = step.invoke(filled, config)
    return joined(steps[prompts[-1] + 1 :]), filled


class LangChainModel(FunctionModel):
    kind = "the LangChain model"

    def _call(self, chat: Chat, sampling: Sampling, draw: Draw) -> Call:
        require_repeatable(self._function)
        wanted = chosen_settings(sampling)
        if (wanted or draw.tools) and not models_in(self._function):
            name = next(iter({**wanted, **draw.tools}))
            raise UnsupportedError(f"{self._name} shows no chat model to set `{name}` on", name)
        runnable = _rebuilt(self._function, lambda part: _sampler(part, wanted, draw.tools))
        # A chain begins with a prompt or a retriever, and those take the question itself.
        is_text = is_bare_question(chat) and not is_a(runnable, MODEL)

        def call(_: int) -> Any:
            run = runnable.ainvoke if callers_loop.get() else runnable.invoke
            return run(chat[0].content if is_text else [*map(_message, chat)])

        return call

    def _secrets(self) -> Iterable[str]:
        return set[str]().union(*map(secrets_of, models_in(self._function)))

    def _noted(self, sample: Sample, guard: Guard, sampling: Sampling) -> Sample:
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


def _message(turn: Message) -> dict[str, Any]:
    message = turn._asdict()
    return message | ({"status": "error"} if message.pop("is_error", False) else {})


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy with `change` made to each runnable within it, the innermost first."""
    if not any(True for _ in parts_of(value)):
        return value
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(_rebuilt(v, change) for v in value)
    if isinstance(value, Mapping):
        return {name: _rebuilt(item, change) for name, item in value.items()}
    if is_a(value, "DynamicRunnable"):
        _rebuilt(value.default, change)  # refuses a setting before any request is sent
        return _rebuilt_when_configured(value, change)
    parts = {name: _rebuilt(own, change) for name, own in fields_of(value).items()}
    return change(value.model_copy(update=parts) if parts else value)


def _rebuilt_when_configured(configurable: Any, change: Callable[[Any], Any]) -> Any:
    """A configurable runnable picks or builds its model anew on each call, from its config."""

    def prepare(config: Any = None) -> tuple[Any, Any]:
        runnable, config = configurable.prepare(config)
        require_repeatable(runnable)
        return _rebuilt(runnable, change), config

    return configurable.model_copy(update={"prepare": prepare})


def _without_listeners(binding: Any) -> Any:
    """Code given to `with_listeners` acts on each run, for example by saving its reply."""
    return binding.model_copy(update={"config_factories": []})


def _sampler(part: Any, wanted: Mapping[str, Any], tools: Mapping[str, Any]) -> Any:
    if is_a(part, "RunnableBindingBase"):
        kept = {name: value for name, value in part.kwargs.items() if name not in wanted}
        return _without_listeners(part).model_copy(update={"kwargs": unfixed(kept)})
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
    changes: dict[str, Any] = unfixed(nested) | dict.fromkeys(own.keys() & SAMPLERS)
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
