"""Finding which steps of a LangChain chain are safe to run again.

A step is safe only if it is known to have no side effects: a model, a retriever, one of
LangChain's own steps, or a function whose code names nothing but such things.
"""

import dis
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter, itemgetter
from types import CodeType, MethodDescriptorType
from typing import Any

from prudent.beliefs.messages import require_no_provider_tool
from prudent.core.errors import InputError
from prudent.models.adapters.safeguards import ONE_STEP_ADVICE

MODEL, BINDING = "BaseLanguageModel", "RunnableBindingBase"

_PURE = (
    *(str, int, float, bool, list, tuple, dict, set, isinstance, len, min, max, sum, round),
    *(all, any, range, enumerate, sorted, reversed, zip, map, filter, repr, json, re),
)
_PURE_MODULES = ("langchain_core.prompts", "langchain_core.messages", "langchain_core.documents")
_READS_OF_A_RETRIEVER = {"invoke", "ainvoke", "batch", "get_relevant_documents", "metadata"}
_DEEPEST_CALL = 4


def is_a(value: object, *class_names: str) -> bool:
    """Return whether the value is of one of these LangChain classes, without importing them."""
    return any(
        kind.__name__ in class_names and kind.__module__.startswith(("langchain", "langgraph"))
        for kind in type(value).__mro__
    )


def fields_of(runnable: Any) -> dict[str, Any]:
    """Return the fields of a runnable that may hold other runnables. Bound tools never run."""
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


def calls_model(step: Any) -> bool:
    """Return whether the step holds a model, or a function that names one."""
    functions = [vars(part).get(name) for part in parts_of(step) for name in ("func", "afunc")]
    named = [
        [_named_by(function), getattr(getattr(function, "__self__", None), "__dict__", {})]
        for function in functions
        if inspect.isfunction(function) or inspect.ismethod(function)
    ]
    return bool(models_in([step, named]))


def require_no_tools(chain: Any) -> None:
    """Refuse a chain that can be seen to run tools or to keep a history."""
    for part in parts_of(chain):
        if is_a(part, MODEL, BINDING):
            require_no_provider_tool(vars(part) if is_a(part, MODEL) else part.kwargs)
        if is_a(part, "BaseTool"):
            effect = f"run the tool {part.name!r} again"
        elif is_a(part, "Pregel", "ToolNode", "AgentExecutor"):
            effect = "run the whole agent again"
        elif is_a(part, "RunnableWithMessageHistory") or fields_of(part).get("memory"):
            effect = "be written to the chain's history"
        else:
            continue
        raise InputError(f"each sample would {effect}. {ONE_STEP_ADVICE}")


def require_repeatable(chain: Any) -> None:
    """Refuse a chain unless every step of it is known to have no side effects."""
    require_no_tools(chain)
    if unsafe := _unsafe_parts(chain):
        raise InputError(
            f"the step {unsafe[0].get_name()!r} may have side effects, which sampling would "
            f"repeat. {ONE_STEP_ADVICE}. If the step is safe to repeat, give Prudent a function "
            "that calls the chain instead"
        )


def cut_at_model(chain: Any) -> tuple[Any, list[str]]:
    """Leave out the steps after or beside a chain's last model, if they may have side effects.

    Returns the chain that remains, and the names of the steps that were left out.
    """
    if is_a(chain, BINDING):
        bound, left_out = cut_at_model(chain.bound)
        return chain.model_copy(update={"bound": bound}) if left_out else chain, left_out
    if not (calls_model(chain) and _unsafe_parts(chain)):
        return chain, []
    if is_a(chain, "RunnableSequence"):
        place = max(place for place, step in enumerate(chain.steps) if calls_model(step))
        last, left_out = cut_at_model(chain.steps[place])
        later = chain.steps[place + 1 :]
        if left_out or _unsafe_parts(later):
            return joined([*chain.steps[:place], last]), left_out + [s.get_name() for s in later]
    elif is_a(chain, "RunnableParallel", "RunnableAssign"):
        branches = getattr(chain, "mapper", chain).steps__.values()
        beside = [branch.get_name() for branch in branches if not calls_model(branch)]
        if len(beside) == len(branches) - 1:
            kept, left_out = cut_at_model(next(filter(calls_model, branches)))
            return kept, left_out + beside
    return chain, []


def joined(steps: list[Any]) -> Any:
    return steps[0].pipe(*steps[1:]) if steps[1:] else steps[0]


def rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy with `change` made to each runnable within the value, the innermost first."""
    if not any(True for _ in parts_of(value)):
        return value
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(rebuilt(v, change) for v in value)
    if isinstance(value, Mapping):
        return {name: rebuilt(item, change) for name, item in value.items()}
    if is_a(value, "DynamicRunnable"):
        rebuilt(value.default, change)  # refuses a setting before any request is sent
        return _rebuilt_when_configured(change(value), change)
    parts = {name: rebuilt(field, change) for name, field in fields_of(value).items()}
    return change(value.model_copy(update=parts) if parts else value)


def without_callbacks(part: Any) -> Any:
    """Return a runnable without its callbacks and listeners, which may save or send each reply."""
    fields = vars(part)
    changes: dict[str, Any] = {n: None for n in ("callbacks", "callback_manager") if fields.get(n)}
    if fields.get("config_factories"):
        changes["config_factories"] = []
    if isinstance(config := fields.get("config"), dict) and config.get("callbacks"):
        changes["config"] = {name: value for name, value in config.items() if name != "callbacks"}
    return part.model_copy(update=changes) if changes else part


def _rebuilt_when_configured(configurable: Any, change: Callable[[Any], Any]) -> Any:
    """Make `change` on each call, because a configurable runnable picks its model only then."""

    def prepare(config: Any = None) -> tuple[Any, Any]:
        runnable, config = configurable.prepare(config)
        require_repeatable(runnable)
        return rebuilt(runnable, change), config

    return configurable.model_copy(update={"prepare": prepare})


def _unsafe_parts(value: Any) -> list[Any]:
    return [part for part in parts_of(value) if not _is_pure(part)]


def _is_pure(value: Any, depth: int = 0) -> bool:
    """Return whether a value is known to have no side effects, apart from runnables within it."""
    if is_a(value, "Runnable"):
        if depth and without_callbacks(value) is not value:
            return False  # a function holds this runnable, so its callbacks cannot be taken off
        if is_a(value, MODEL, "BaseRetriever"):
            return True
        is_built_in = type(value).__module__.startswith("langchain_core.")
        code = [vars(value).get(name) for name in ("func", "afunc", "_transform", "_atransform")]
        return is_built_in and not is_a(value, "BaseTool") and all(_is_pure(c, depth) for c in code)
    is_code = inspect.isfunction(value) or isinstance(value, type)
    if is_code and str(value.__module__).startswith(_PURE_MODULES):
        return True
    if inspect.isfunction(value):  # it can act only through its arguments and what it names
        return depth < _DEEPEST_CALL and all(
            _is_pure(part, depth + 1)
            for named in _named_by(value)
            for part in (parts_of(named) if is_a(named, "Runnable") else [named])
        )
    is_constant = isinstance(value, str | int | float | re.Pattern | itemgetter | attrgetter | None)
    is_method = isinstance(value, MethodDescriptorType) and value.__objclass__ in _PURE
    return is_constant or is_method or any(value is pure for pure in _PURE)


def _named_by(function: Any) -> list[Any]:
    """Return all that a function can reach but for its arguments, with ... for the unknown."""
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    held += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    known, waiting = function.__builtins__ | function.__globals__, [function.__code__]
    names: set[str] = set()
    while waiting:
        names.update(waiting[-1].co_names)
        for step in dis.get_instructions(waiting.pop()):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                held.append(known.get(step.argval, ...))
            elif step.opname in ("STORE_GLOBAL", "IMPORT_NAME") or (
                step.opname == "STORE_DEREF" and step.argval in function.__code__.co_freevars
            ):
                held.append(...)
            elif isinstance(step.argval, CodeType):
                waiting.append(step.argval)
    others = names - _READS_OF_A_RETRIEVER  # such as `add_documents`, which writes
    is_written = any(others & {*dir(value)} for value in held if is_a(value, "BaseRetriever"))
    return [*held, ...] if is_written else held
