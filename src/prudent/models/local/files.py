"""A model's files, in a folder or on the hub."""

import errno
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download

from prudent.core import checks
from prudent.core.errors import InputError, ModelError, PrudentError
from prudent.models.identity import pinned
from prudent.models.runtimes import note_licence


def require_model(name: str) -> None:
    if not checks.text("model", name).strip():
        raise InputError("the model's name is empty; give a Hugging Face id or a folder")
    if Path(name).is_dir():
        if not (Path(name) / "config.json").is_file():
            raise ModelError(f"the folder '{name}' holds no model: it has no config.json")
    elif name.startswith(("/", ".", "~")) or Path(name).exists():
        raise ModelError(f"there is no model folder '{name}'")
    note_licence(name)


def optional_file(name: str, file: str, revision: str | None = None) -> str | None:
    """Return the path of one of a model's files, or None if the model has no such file."""
    if Path(name).is_dir():
        return str(Path(name, file)) if Path(name, file).is_file() else None
    with explained(name):
        try:
            return hf_hub_download(name, file, revision=pinned(name, revision))
        except hub_errors.EntryNotFoundError:
            return None


def fetched(name: str, file: str) -> str:
    """Return the path of a file that a model on the hub must have."""
    with explained(name):
        try:
            return str(hf_hub_download(name, file, revision=pinned(name)))
        except hub_errors.RemoteEntryNotFoundError as error:
            raise ModelError(f"'{name}' has no {file}") from error


def stated(name: str, file: str, revision: str | None = None) -> Any:
    """Return the content of one of a model's JSON files, or None if it has no such file."""
    path = optional_file(name, file, revision)
    with explained(name):
        return None if path is None else json.loads(Path(path).read_bytes())


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn any failure to load the model into a `ModelError` that names the cause."""
    try:
        yield
    except PrudentError:
        raise
    except Exception as error:
        raise ModelError(_explain(name, error)) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def longest_text(name: str, revision: str | None) -> int | None:
    """Return the most tokens that a sentence-transformers model reads, if it states that."""
    return (stated(name, "sentence_bert_config.json", revision) or {}).get("max_seq_length")


def pooling_of(name: str, revision: str | None) -> str:
    """Return how a sentence encoder pools its tokens: "mean" or "cls"."""
    pooling = "mean"
    for module in stated(name, "modules.json", revision) or ():
        kind = str(module["type"]).rpartition(".")[2]
        if kind == "Pooling":
            own = stated(name, f"{module['path']}/config.json", revision) or {}
            modes = [key.split("_")[2] for key, on in own.items() if on is True and "mode_" in key]
            pooling = str(own.get("pooling_mode") or "+".join(modes) or "mean")
        if pooling not in ("mean", "cls") or kind not in ("Transformer", "Pooling", "Normalize"):
            raise ModelError(
                f"'{name}' ends in {pooling if kind == 'Pooling' else kind} layers, which Prudent "
                "does not run; choose a model that pools by the mean or the first token"
            )
    return pooling


def _explain(name: str, error: BaseException) -> str:
    """Describe a failure by its causes, as transformers reports most as an unknown model."""
    for cause in _causes(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return f"the disk filled up while fetching '{name}'; free space or set HF_HOME"
        if isinstance(cause, hub_errors.GatedRepoError):
            return f"'{name}' is gated; accept its terms on huggingface.co and set HF_TOKEN"
        if isinstance(cause, hub_errors.RevisionNotFoundError):
            return f"'{name}' has no such revision"
        if isinstance(cause, hub_errors.HFValidationError) or status in (401, 403, 404):
            return (
                f"unknown model '{name}': it is not a folder, and Hugging Face has no such model "
                "open to you; check the spelling, or set HF_TOKEN if it is private"
            )
    if any(isinstance(cause, hub_errors.LocalEntryNotFoundError) for cause in _causes(error)):
        return f"'{name}' is not a folder or a downloaded model, and Hugging Face is out of reach"
    return f"could not load '{name}': {first_line(error)}"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
