"""From a model's name to a model, importing a runtime only when it is wanted."""

import os
import threading
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

from prudent.core import checks
from prudent.core.errors import MissingExtraError
from prudent.core.identity import ModelId, ModelSpec
from prudent.core.settings.base import settings_of
from prudent.core.settings.defaults import DEFAULT_MODEL
from prudent.core.settings.sampling import Sampling
from prudent.models.base import LanguageModel

ModelSource: TypeAlias = LanguageModel | ModelSpec
"""A model, or what to load when it is first wanted."""

RUNTIMES = {
    "pytorch": "prudent.models.pytorch.language.model",
    "remote": "prudent.models.remote.model",
}
"""Each module has `load(spec)`, and `identify(spec)`, which loads no weights."""

_loaded: dict[ModelSpec, LanguageModel] = {}
_loading = threading.Lock()


def load_model(name: str | os.PathLike[str] = DEFAULT_MODEL, **options: Any) -> LanguageModel:
    """Load a local model, or with `base_url` connect to an OpenAI-compatible endpoint.

    Args:
        name: A Hugging Face id or a folder; or the endpoint's name for the model.
        **options: `device`, `dtype`, `revision` and `batch_memory`; or `base_url`, `api_key_env`,
            `concurrency`, `timeout` and `retries`. Each is the flag of that name.
    """
    known = checks.fields_among("option", options, [*settings_of(ModelSpec)][1:])
    return load(ModelSpec(name=name, **known))  # type: ignore[arg-type]


def load(spec: ModelSpec) -> LanguageModel:
    model: LanguageModel = _runtime(spec).load(spec)
    return model


def model_for(source: ModelSource) -> LanguageModel:
    """Loaded once in each process."""
    if not isinstance(source, ModelSpec):
        return source
    with _loading:
        if source not in _loaded:
            _loaded[source] = load(source)
        return _loaded[source]


def identify(source: ModelSource) -> ModelId:
    """With its revision and dtype resolved. This checks that it exists."""
    model = _loaded.get(source, source) if isinstance(source, ModelSpec) else source
    if not isinstance(model, ModelSpec):
        return model.origin(Sampling()).id
    found: ModelId = _runtime(model).identify(model)
    return found


def _runtime(spec: ModelSpec) -> Any:
    if spec.base_url is None:
        require_local("a local model")
    return import_module(RUNTIMES[spec.runtime])


def forget_models() -> None:
    with _loading:
        _loaded.clear()


def require_local(purpose: str) -> None:
    if not has_local():
        raise MissingExtraError(purpose, "local")


def has_local() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))
