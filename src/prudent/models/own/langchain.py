"""A LangChain chat model, or a chain around one. Samples are drawn from a copy."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from prudent.core.belief import Message
from prudent.core.errors import InputError
from prudent.core.loops import callers_loop
from prudent.core.notes import warn_once
from prudent.core.settings.sampling import Sampling
from prudent.models.base import Draw, NotTakenError, UnsupportedError
from prudent.models.own.functions import (
    Call,
    Chat,
    FunctionModel,
    chosen_settings,
    is_bare_question,
)
from prudent.models.own.secrets import secrets_of

# Where one runnable holds others.
_PARTS = (
    "bound",
    "first",
    "middle",
    "last",
    "runnable",
    "fallbacks",
    "default",
    "steps__",
    "mapper",
)
# The user's own call may be greedy or seeded. Samples that were would all agree.
_SAMPLERS = ("temperature", "top_p", "top_k", "seed", "random_seed")


def is_a(value: object, *kinds: str) -> bool:
    return any(
        kind.__name__ in kinds and kind.__module__.startswith("langchain")
        for kind in type(value).__mro__
    )


def name_of(runnable: Any) -> str:
    for model in _models_in(runnable)[-1:]:
        named = (getattr(model, name, None) for name in ("model_name", "model", "model_id"))
        return next((n for n in named if n and isinstance(n, str)), type(model).__name__)
    return str(runnable.get_name())


def past_its_prompt(chain: Any, variables: Mapping[str, Any]) -> tuple[Any, Any]:
    """The chain from its model on, and the messages that its prompt makes of these variables."""
    steps = list(getattr(chain, "steps", ()))
    prompts = [place for place, step in enumerate(steps[:-1]) if is_a(step, "BasePromptTemplate")]
    if not prompts:
        raise InputError("a dict of variables needs a chain with a prompt; give the messages")
    filled: Any = dict(variables)
    for step in steps[: prompts[-1] + 1]:
        filled = step.invoke(filled)
    model, *rest = steps[prompts[-1] + 1 :]
    return model.pipe(*rest) if rest else model, filled


class LangChainModel(FunctionModel):
    kind = "the LangChain model"

    def _call(self, chat: Chat, sampling: Sampling, draw: Draw) -> Call:
        wanted = chosen_settings(sampling)
        if (wanted or draw.tools) and not _models_in(self._function):
            name = next(iter({**wanted, **draw.tools}))
            raise UnsupportedError(f"{self._name} shows no chat model to set `{name}` on", name)
        runnable = _rebuilt(self._function, lambda part: _sampler(part, wanted, draw.tools))
        # A chain begins with a prompt or a retriever, and those take the question itself.
        is_text = is_bare_question(chat) and not is_a(runnable, "BaseLanguageModel")

        def call(_: int) -> Any:
            run = runnable.ainvoke if callers_loop.get() else runnable.invoke
            return run(chat[0].content if is_text else [*map(_message, chat)])

        return call

    def _secrets(self) -> Iterable[str]:
        return set[str]().union(*map(secrets_of, _models_in(self._function)))

    def _doubt_equal_samples(self) -> None:
        if not _models_in(self._function):
            warn_once(
                f"{self._name} gave the same text each time; if its model runs at temperature 0 or "
                "from a cache, its confidence means nothing. Give Prudent the chat model itself"
            )


def _message(turn: Message) -> dict[str, Any]:
    message = turn._asdict()
    return message | ({"status": "error"} if message.pop("is_error", False) else {})


def _models_in(runnable: Any) -> list[Any]:
    parts: list[Any] = []

    def note(part: Any) -> Any:
        parts.append(part)
        return part

    _rebuilt(runnable, note)
    return [part for part in parts if is_a(part, "BaseLanguageModel")]


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy with `change` made to each runnable within it, the innermost first."""
    if isinstance(value, list | tuple):
        return [_rebuilt(item, change) for item in value]
    if isinstance(value, Mapping):
        return {name: _rebuilt(item, change) for name, item in value.items()}
    if not is_a(value, "RunnableSerializable"):
        return value
    own = () if is_a(value, "BaseLanguageModel") else vars(value).keys() & _PARTS
    parts = {name: _rebuilt(vars(value)[name], change) for name in own}
    return change(value.model_copy(update=parts) if parts else value)


def _sampler(part: Any, wanted: Mapping[str, Any], tools: Mapping[str, Any]) -> Any:
    if is_a(part, "RunnableBindingBase"):
        return part.model_copy(update={"kwargs": _unfixed(part.kwargs)})
    if not is_a(part, "BaseLanguageModel"):
        return part
    own, settings = vars(part), dict(wanted)
    bound = {"response_format": settings.pop("response_format", None)}
    if not (bound["response_format"] and is_a(part, "BaseChatOpenAI")):
        settings, bound = dict(wanted), {}
    for name in settings.keys() - (own.keys() & {*_SAMPLERS, "reasoning_effort"}):
        said = f"Prudent cannot set `{name}` on a {type(part).__name__}; set it there yourself"
        raise UnsupportedError(said, name)
    changes: dict[str, Any] = dict.fromkeys(own.keys() & _SAMPLERS)
    changes |= {} if own.get("temperature") is None else {"temperature": 1.0}
    changes |= {n: _unfixed(own[n]) for n in ("model_kwargs", "extra_body") if own.get(n)}
    model = part.model_copy(update=changes | settings | {"cache": False})
    if tools:
        model = _with_tools(model, tools)
    return model.bind(**bound) if bound else model


def _unfixed(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name not in _SAMPLERS}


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
