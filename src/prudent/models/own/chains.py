"""What a LangChain chain is made of, and which of its steps are safe to run again."""

import dis
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from operator import attrgetter, itemgetter
from types import CodeType
from typing import Any

from prudent.core.errors import InputError
from prudent.core.tools import require_no_provider_tool
from prudent.models.own.guard import ONE_STEP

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
