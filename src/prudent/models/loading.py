"""Loading a model by name. A runtime is imported only when a model needs it."""

import os
import threading
from dataclasses import replace
from importlib import import_module
from typing import Any, TypeAlias, cast

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import INT8, ModelId, ModelSpec
from prudent.core.settings.base import settings_of
from prudent.core.settings.defaults import DEFAULT_MODEL
from prudent.core.settings.sampling import Sampling
from prudent.models.protocol import LanguageModel
from prudent.models.runtimes import require, settled

ModelSource: TypeAlias = LanguageModel | ModelSpec
"""A model, or what to load when it is first wanted."""

RUNTIMES = {
    "pytorch": "prudent.models.pytorch.model",
    "onnx": "prudent.models.onnx.model",
    "vllm": "prudent.models.vllm",
    "remote": "prudent.models.remote.model",
}
"""Each module has `load(spec)`, and `identify(spec)`, which loads no weights."""

_loaded: dict[ModelSpec, LanguageModel] = {}
_loading = threading.Lock()


def load_model(name: Any = DEFAULT_MODEL, **options: Any) -> LanguageModel:
    """Load a local model, connect to an endpoint at `base_url`, or wrap a client or a function.

    Args:
        name: A Hugging Face id or a folder; the endpoint's name for the model; or an OpenAI, Azure,
            Anthropic or LiteLLM client, a LangChain model, or a function from messages to text.
        **options: `device`, `dtype`, `runtime`, `revision` and `batch_memory`; or `base_url`,
            `api_key_env`, `concurrency`, `timeout` and `retries`. Each is the flag of that name.
            A client also needs `model_name`.
    """
    if not isinstance(name, str | os.PathLike | None):
        return own_model(name, options.pop("model_name", None), options)
    known = checks.fields_among("option", options, [*settings_of(ModelSpec)][1:])
    return load(ModelSpec(name=name, **known))  # type: ignore[arg-type]


def own_model(
    given: Any, name: str | None = None, options: Any = None, replied_as: str | None = None
) -> LanguageModel:
    """Wrap a user's client, chain or function as a model. A model is returned unchanged."""
    if not (hasattr(given, "draw") and hasattr(given, "origin")):
        from prudent.models.adapters.registry import adapt

        return adapt(given, name, options or {}, replied_as)
    for option in [*(options or ()), *(["model_name"] if name else [])]:
        raise InputError(f"`{option}` applies to a model's name, not to a model")
    model: LanguageModel = given
    return model


def load(spec: ModelSpec) -> LanguageModel:
    runtime, ready = _runtime(spec)
    model = runtime.load(ready)
    if spec.base_url is None:
        model.spec = spec
    return cast(LanguageModel, model)


def kept_to(source: ModelSource, known: ModelId | None) -> ModelSource:
    """Return the source in the dtype of a stored identity, unless the user chose a dtype."""
    spec = source if isinstance(source, ModelSpec) else getattr(source, "spec", None)
    if not (known and known.dtype and isinstance(spec, ModelSpec)) or spec.dtype or spec.base_url:
        return source
    if spec.name != known.name or (known.dtype == INT8) == (settled(spec).dtype == INT8):
        return source
    return replace(spec, dtype=known.dtype)


def model_for(source: ModelSource) -> LanguageModel:
    """Return the model for a source, loading it at most once in each process."""
    if not isinstance(source, ModelSpec):
        return source
    with _loading:
        if source not in _loaded:
            _loaded[source] = load(source)
        return _loaded[source]


def requests_at_once(source: ModelSource | None) -> int:
    """Return how many requests the model may have in flight, or 0 if it sends none."""
    if isinstance(source, ModelSpec):
        return source.concurrency if source.base_url else 0
    is_ours = type(source).__module__.startswith("prudent.")  # another's may not be safe on threads
    return getattr(source, "concurrency", 0) if is_ours else 0


def searches(source: ModelSource | None) -> bool:
    """Return whether the model can do beam search and epsilon sampling."""
    if isinstance(source, ModelSpec):
        return not source.base_url and source.runtime != "vllm"
    return hasattr(source, "hidden_states")


def identify(source: ModelSource) -> ModelId:
    """Return a model's identity with revision and dtype resolved, checking that it exists."""
    model = _loaded.get(source, source) if isinstance(source, ModelSpec) else source
    if not isinstance(model, ModelSpec):
        return model.origin(Sampling()).id
    runtime, ready = _runtime(model)
    return cast(ModelId, runtime.identify(ready))


def forget_models() -> None:
    with _loading:
        _loaded.clear()


def require_local(purpose: str) -> None:
    require("local", purpose)


def _runtime(spec: ModelSpec) -> tuple[Any, ModelSpec]:
    ready = spec if spec.base_url is not None else settled(spec)
    return import_module(RUNTIMES[ready.runtime or "remote"]), ready
