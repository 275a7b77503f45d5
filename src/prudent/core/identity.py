"""The identity of a model, the settings that load it, and comparing stored identities."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting
from prudent.core.settings.defaults import DEFAULT_MODEL

DTYPES = ("float32", "float16", "bfloat16")
INT8 = "int8"
FOLDER = "folder-"

_LOCAL_ONLY = ("dtype", "revision", "batch_memory", "runtime")
_REMOTE_ONLY = ("api_key_env", "concurrency", "timeout", "retries")
_SECOND_RECIPE = re.compile(r"folder-v2-([0-9a-f]+)-[0-9a-f]+")


@dataclass(frozen=True)
class ModelId:
    """Everything that can change a model's output. A field that is not known is None.

    Attributes:
        revision: Of a local model: its hub commit, or a fingerprint of its folder.
        endpoint: Of a remote model: its base URL.
    """

    name: str
    revision: str | None = None
    dtype: str | None = None
    endpoint: str | None = None

    @property
    def runtime(self) -> str | None:
        """The runtime that the model needs, or None for a user's own client or function.

        In any other dtype the local runtimes draw from one distribution, so none is recorded.
        """
        if self.endpoint or self.dtype == INT8:
            return "remote" if self.endpoint else "onnx"
        return "pytorch" if self.dtype or self.revision else None

    def __str__(self) -> str:
        return f"{self.name}@{self.revision or self.endpoint}"

    def to_dict(self) -> dict[str, str | None]:
        """Return the identity in the form that certificates and runs store."""
        return {"model": self.name} | {n: v for n, v in vars(self).items() if n != "name"}


def stored_id(stored: Mapping[str, Any]) -> ModelId:
    known = {name: stored.get(name) for name in ("revision", "dtype", "endpoint")}
    parts = {name: checks.text(name, value) for name, value in known.items() if value is not None}
    return ModelId(checks.text("model", stored.get("model")), **parts)


@dataclass(frozen=True, kw_only=True)
class ModelSpec(Settings):
    """Which model to load, and how to run it. Unlike a model, this can be sent to a worker."""

    name: str = setting(
        DEFAULT_MODEL,
        "The model: a Hugging Face id, a folder, or the name of a model at an endpoint.",
        called="model",
    )
    device: str | None = setting(
        None,
        "Where local models run, such as cpu, cuda:1, or auto for all GPUs. By default a GPU is "
        "used if there is one.",
    )
    dtype: str | None = setting(
        None,
        "The number format of a local model. By default a CPU uses int8 for the default model and "
        "float32 for others, and a GPU uses the stored format.",
        choices=(*DTYPES, INT8),
    )
    revision: str | None = setting(
        None, "The branch, tag or commit of the model on the Hugging Face hub."
    )
    batch_memory: float | None = setting(
        None,
        "The gigabytes that a local model may use for one batch's cache and logits. By default "
        "this is 2 on a CPU, and it follows the free memory on a GPU.",
        low=0,
    )
    runtime: str | None = setting(
        None,
        "The library that runs a local model. By default int8 runs on onnx and the rest on "
        "pytorch.",
        choices=("pytorch", "onnx", "vllm"),
    )
    base_url: str | None = setting(
        None, "The address of the OpenAI-compatible endpoint that serves the model.", metavar="URL"
    )
    api_key_env: str = setting(
        "OPENAI_API_KEY",
        "The environment variable that holds the API key for the model.",
        metavar="NAME",
    )
    concurrency: int = setting(
        8, "The most requests to have open at the endpoint at once.", low=1, high=1024
    )
    timeout: float = setting(
        120.0,
        "The seconds to wait for the endpoint's reply to one request.",
        low=0.001,
        high=86_400,
    )
    retries: int = setting(
        5, "How often to repeat a request to the endpoint after a temporary failure.", high=100
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        local = self.base_url is None
        for name in _REMOTE_ONLY if local else _LOCAL_ONLY:
            if getattr(self, name) != getattr(ModelSpec, name):
                raise InputError(
                    f"`{name}` applies only {'with' if local else 'without'} a base URL"
                )

    @classmethod
    def of(cls, id: ModelId, *, device: str | None, flag: str = "base_url") -> Self:
        """Return the spec that loads exactly this model.

        A model at an endpoint is refused, because a stored file must never decide where keys and
        prompts are sent.
        """
        if id.endpoint:
            raise InputError(f"{id.name} is at an endpoint; add `{flag}` {id.endpoint}")
        commit = None if (id.revision or "").startswith(FOLDER) else id.revision
        return cls(name=id.name, revision=commit, dtype=id.dtype, device=device)


def is_same(before: object, now: object) -> bool:
    """Return whether a stored value matches the current one.

    Older files hold a shorter fingerprint of a model's folder, which is compared with that part of
    the current fingerprint.
    """
    if isinstance(before, str) and isinstance(now, str) and before != now:
        first_before, first_now = (_SECOND_RECIPE.sub(r"folder-\1", t) for t in (before, now))
        return before in (now, first_now) or first_before == now
    return before == now


def difference(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """Describe the first setting that differs, or return None if all are the same.

    Older files lack the dtypes of judges, which are then not compared.
    """
    for name in {**before, **now}:
        was, value = before.get(name), now.get(name)
        if not is_same(was, value) and (name in before or not name.endswith(" dtype")):
            return f"{name} {was!r}, not {value!r}"
    return None


def fingerprint(files: Iterable[Path], *, whole: bool = False) -> str:
    """Return a digest of the files. Unless `whole`, only 4 MiB of each is sampled."""
    digest = hashlib.blake2b(digest_size=10)
    for path in files:
        # Reading gigabytes would take long, and training changes weights throughout.
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, 4096 if whole else max(size // 1024, 4096)):
                file.seek(offset)
                digest.update(file.read(4096))
    return digest.hexdigest()
