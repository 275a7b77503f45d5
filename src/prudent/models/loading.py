"""From a model's name to a model, importing a back end only when it is wanted."""

import os
import threading
from collections import Counter
from dataclasses import dataclass, fields
from importlib.util import find_spec
from typing import Any, TypeAlias

from prudent.core import checks
from prudent.core.errors import InputError, MissingExtraError
from prudent.core.settings.sampling import Sampling
from prudent.models.base import LanguageModel, usage_of

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_LOCAL_ONLY = ("dtype", "revision", "batch_memory")
_REMOTE_ONLY = ("api_key_env", "concurrency", "timeout", "retries")


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Which model, and how to run it. Unlike a model, this can be sent to a worker."""

    name: str = DEFAULT_MODEL
    device: str | None = None
    dtype: str | None = None
    revision: str | None = None
    batch_memory: float = 2.0
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    concurrency: int = 8
    timeout: float = 120.0
    retries: int = 5

    def __post_init__(self) -> None:
        checks.text("model", self.name)
        checks.number("batch_memory", self.batch_memory, 0)
        checks.whole("concurrency", self.concurrency, 1, 1024)
        checks.number("timeout", self.timeout, 0.001, 86_400)
        checks.whole("retries", self.retries, 0, 100)
        local = self.base_url is None
        for name in _REMOTE_ONLY if local else _LOCAL_ONLY:
            if getattr(self, name) != getattr(ModelSpec, name):
                raise InputError(f"{name} applies only {'with' if local else 'without'} a base URL")

    def load(self) -> LanguageModel:
        if self.base_url is not None:
            from prudent.models.remote.model import RemoteModel

            return RemoteModel(self)
        require_local("a local model")
        from prudent.models.pytorch.language.model import LocalModel

        return LocalModel.load(self)

    def resolve_revision(self) -> str | None:
        """Check that a local model exists, without loading its weights, and say which version."""
        if self.base_url is not None:
            return None
        require_local("a local model")
        from prudent.models import identity as revisions
        from prudent.models.pytorch import hub

        hub.pick_device(self.device)
        hub.load_config(self.name, self.revision)
        return revisions.revision_of(self.name, self.revision)


def load_model(name: str | os.PathLike[str] = DEFAULT_MODEL, **options: Any) -> LanguageModel:
    """Load a local model, or with `base_url` connect to an OpenAI-compatible endpoint.

    Args:
        name: A Hugging Face id or a folder; or the endpoint's name for the model.

    Keyword Args:
        device: Such as "cpu" or "cuda:1". By default CUDA where there is one.
        dtype: "float32", "float16" or "bfloat16". By default float32 on a CPU, else as stored.
        revision: A branch, tag or commit on the hub.
        batch_memory: Gigabytes that a batch's attention cache and logits may take (2).
        base_url: Such as "http://localhost:8000/v1".
        api_key_env: The environment variable that holds the key (OPENAI_API_KEY).
        concurrency: Requests in flight (8).
        timeout: Seconds that one request may take (120).
        retries: Further tries after a request fails for a passing reason (5).
    """
    known = [field.name for field in fields(ModelSpec) if field.name != "name"]
    path = os.fspath(name) if isinstance(name, os.PathLike) else name
    return ModelSpec(name=path, **checks.fields_among("option", options, known)).load()


ModelSource: TypeAlias = LanguageModel | ModelSpec
"""A model, or the options from which to load it when it is first wanted."""

_loaded: dict[ModelSpec, LanguageModel] = {}
_loading = threading.Lock()


def model_for(source: ModelSource) -> LanguageModel:
    """Loaded once in each process."""
    if not isinstance(source, ModelSpec):
        return source
    with _loading:
        if source not in _loaded:
            _loaded[source] = source.load()
        return _loaded[source]


def forget_models() -> None:
    with _loading:
        _loaded.clear()


def signature_of(source: ModelSource) -> str:
    """The model's name, with its revision or its endpoint. Weights are loaded only to fetch it."""
    if isinstance(source, ModelSpec) and source.base_url is None:
        require_local("a local model")
        from prudent.models.identity import revision_of

        revision = revision_of(source.name, source.revision) or source.resolve_revision()
        return f"{source.name}@{revision}"
    origin = model_for(source).origin(Sampling())
    return f"{origin.model}@{origin.revision or origin.endpoint}"


def usage_so_far() -> Counter[str]:
    """Of the endpoints that `model_for` has given out in this process."""
    return sum(map(usage_of, list(_loaded.values())), Counter())


def require_local(purpose: str) -> None:
    if not has_local():
        raise MissingExtraError(purpose, "local")


def has_local() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))
