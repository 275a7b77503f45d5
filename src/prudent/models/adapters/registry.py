"""Picking the adapter for the object that a user gave as a model."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelSpec
from prudent.models.adapters import clients, functions, langchain
from prudent.models.adapters.chains import is_a
from prudent.models.adapters.clients import AnthropicTransport
from prudent.models.protocol import LanguageModel, Variation
from prudent.models.remote.model import RemoteModel

# What each endpoint or function has taught, so that the next call need not learn it again.
_learned: WeakKeyDictionary[Any, dict[object, Any]] = WeakKeyDictionary()
_remembering = threading.Lock()


def adapt(
    given: Any, name: str | None, options: Mapping[str, Any], replied_as: str | None = None
) -> LanguageModel:
    """Wrap a client, chain or function. `replied_as` is the model name in one of its replies."""
    name = None if name is None else checks.text("`model_name`", name)
    if transport := _transport_for(given):
        _require_among(options, ("concurrency", "timeout", "retries"), "a client")
        return _remote(given, transport, name, options, replied_as)
    is_runnable = is_a(given, "Runnable")
    if not is_runnable and (not callable(given) or isinstance(given, type)):
        what = f"the class {given.__name__}" if isinstance(given, type) else type(given).__name__
        raise InputError(  # which is not shown, as it may hold a key
            "the model must be a name, a client, a LangChain model or a function from messages to "
            f"text, not {what}"
        )
    _require_among(options, ("concurrency",), "a function or a LangChain model")
    at_once = ModelSpec(base_url="", **options).concurrency
    if is_runnable:
        return langchain.LangChainModel(given, name or langchain.name_of(given), at_once)
    name = name or functions.name_of(given)
    owner = getattr(given, "__self__", given)  # a bound method is a new object each time
    return functions.FunctionModel(given, name, at_once, _remembered(owner, name, Variation()))


def _remembered(owner: Any, key: object, first: Any) -> Any:
    """Return what was stored for this object and key, storing `first` if nothing was."""
    with _remembering, suppress(TypeError):  # not every object can be weakly held
        return _learned.setdefault(owner, {}).setdefault(key, first)
    return first


def _transport_for(given: Any) -> type[clients.ClientTransport] | None:
    inner = given.func if isinstance(given, partial) else given
    library = getattr(inner, "__module__", None) or getattr(inner, "__name__", "")
    if str(library).partition(".")[0] == "litellm":
        return clients.LiteTransport
    if any(kind.__module__.startswith("anthropic.") for kind in type(given).__mro__):
        return AnthropicTransport if hasattr(given, "post") else None
    is_like_openai = not callable(given) and hasattr(getattr(given, "chat", None), "completions")
    return clients.ClientTransport if is_like_openai else None


def _remote(
    client: Any,
    transport: type[clients.ClientTransport],
    name: str | None,
    options: Mapping[str, Any],
    replied_as: str | None,
) -> RemoteModel:
    url = clients.url_of(client)
    if transport is clients.LiteTransport:  # a reply does not say which provider it came from
        own = getattr(client, "keywords", {})
        name = name or own.get("model")
        url = clients.without_credentials(
            own.get("api_base") or own.get("base_url") or "http://litellm"
        )
    elif clients.is_azure(client):  # a reply names the model, and a request its deployment
        name = name or clients.deployment_of(client)
    else:
        name = name or replied_as
    if not name:
        which = "deployment" if clients.is_azure(client) else "model"
        raise InputError(f"say which {which} the client is to call, with `model_name`")
    spec = ModelSpec(name=name, base_url=url, **options)
    return RemoteModel(spec, transport(spec, client), _remembered(client, (name, url), {}))


def _require_among(options: Mapping[str, Any], known: tuple[str, ...], what: str) -> None:
    for name in options.keys() - known:
        raise InputError(f"`{name}` does not apply to {what}; set it there")
