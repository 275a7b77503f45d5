"""A LangChain chat model, or a chain around one. Samples are drawn from a copy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from prudent.core.belief import Belief, Message, Sample
from prudent.core.errors import InputError
from prudent.core.loops import callers_loop
from prudent.core.settings.sampling import Sampling
from prudent.models.base import Draw, NotTakenError, UnsupportedError
from prudent.models.own import chains
from prudent.models.own.chains import MODEL, is_a, models_in
from prudent.models.own.functions import (
    Call,
    Chat,
    FunctionModel,
    chosen_settings,
    is_bare_question,
)
from prudent.models.own.guard import REACHED, Guard, guarded
from prudent.models.own.secrets import secrets_of
from prudent.models.randomness import SAMPLERS, are_identical, is_fixed, unfixed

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
    chains.require_repeatable(chain)
    filled: Any = dict(variables)
    with guarded():
        for step in steps[: prompts[-1] + 1]:
            filled = step.invoke(filled, config)
    return chains.joined(steps[prompts[-1] + 1 :]), filled


class LangChainModel(FunctionModel):
    kind = "the LangChain model"

    def _call(self, chat: Chat, sampling: Sampling, draw: Draw) -> Call:
        chains.require_repeatable(self._function)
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
    if not any(True for _ in chains.parts_of(value)):
        return value
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(_rebuilt(v, change) for v in value)
    if isinstance(value, Mapping):
        return {name: _rebuilt(item, change) for name, item in value.items()}
    if is_a(value, "DynamicRunnable"):
        _rebuilt(value.default, change)  # refuses a setting before any request is sent
        return _rebuilt_when_configured(value, change)
    parts = {name: _rebuilt(own, change) for name, own in chains.fields_of(value).items()}
    return change(value.model_copy(update=parts) if parts else value)


def _rebuilt_when_configured(configurable: Any, change: Callable[[Any], Any]) -> Any:
    """A configurable runnable picks or builds its model anew on each call, from its config."""

    def prepare(config: Any = None) -> tuple[Any, Any]:
        runnable, config = configurable.prepare(config)
        chains.require_repeatable(runnable)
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
