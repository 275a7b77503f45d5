"""Loading transformers checkpoints, with failures put in plain words. Importing needs torch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.core.identity import DTYPES
from prudent.core.threads import worker_number
from prudent.models.identity import pinned
from prudent.models.local import files
from prudent.models.local.files import first_line, require_model
from prudent.models.pytorch.linear import speed_up_linear_layers

AUTO = "auto"  # as a device: a language model is spread over the GPUs


def pick_device(name: str | None) -> torch.device:
    """The named device, checked; by default CUDA where there is one."""
    if name in (None, AUTO, "cuda") and torch.cuda.is_available():
        worker = worker_number()  # to each process, a bare "cuda" is the first GPU
        return torch.device(
            "cuda" if worker is None else f"cuda:{worker % torch.cuda.device_count()}"
        )
    if name is None or name == AUTO:
        return torch.device("cpu")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(
            f"device '{name}' cannot be used ({first_line(error)[:120]}); try 'cpu'"
        ) from error
    return torch.device(name)


def source_of(name: str, revision: str | None = None) -> dict[str, Any]:
    """Return the arguments that every `from_pretrained` takes, with a default model pinned."""
    return {"revision": pinned(name, revision), "trust_remote_code": False}


def load_config(name: str, revision: str | None = None) -> Any:
    require_model(name)
    with explained(name):
        return transformers.AutoConfig.from_pretrained(name, **source_of(name, revision))


def usual_dtype(config: Any, device: torch.device) -> str:
    """Half precision is slow on most CPUs and blurs log-probabilities."""
    stored = str(config.dtype).removeprefix("torch.")
    return stored if device.type != "cpu" and stored in DTYPES else "float32"


def load_checkpoint(
    auto_class: Any,
    name: str,
    config: Any,
    device: torch.device,
    *,
    revision: str | None = None,
    dtype: str | None = None,
    tokenizer_class: Any = transformers.AutoTokenizer,
    tokenizer_name: str | None = None,
    **loading: Any,
) -> tuple[Any, Any]:
    """The network, ready to run, and its tokenizer."""
    dtype = checks.one_of("dtype", dtype or usual_dtype(config, device), DTYPES)
    with explained(name):
        source = source_of(name, revision)
        own = source_of(tokenizer_name) if tokenizer_name else source
        tokenizer = tokenizer_class.from_pretrained(tokenizer_name or name, **own)
        network, report = auto_class.from_pretrained(
            name, config=config, dtype=dtype, output_loading_info=True, **source, **loading
        )
        # A bare encoder's pooler is made afresh from most checkpoints, and nothing here reads it.
        if missing := sorted(key for key in report["missing_keys"] if key[:7] != "pooler."):
            raise ModelError(
                f"'{name}' lacks {len(missing)} of the weights of a {type(network).__name__} "
                f"(such as {missing[0]}); it was made for another task, or is incomplete"
            )
        _keep_freed_memory()
        speed_up_linear_layers(network)
        return (network if "device_map" in loading else network.to(device)).eval(), tokenizer


def has_chat_template(name: str, revision: str | None) -> bool:
    with explained(name):
        source = source_of(name, revision)
        return bool(transformers.AutoTokenizer.from_pretrained(name, **source).chat_template)


def _keep_freed_memory() -> None:
    """Spare each pass on a CPU the page faults of fetching its activations' memory anew.

    glibc returns to the system any block larger than the largest that it has seen freed, up to
    32 MB. Freeing one of about that size teaches it to keep the smaller ones.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


@contextmanager
def memory_explained(remedy: str) -> Iterator[None]:
    """Turn running out of memory into a message that says what to lower."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or re.search("out of memory|allocate", str(error)):
            raise ModelError(f"out of memory; {remedy}") from error
        raise


@contextmanager
def quietly() -> Iterator[None]:
    """Hush transformers' warnings and bars, where we report what matters ourselves."""
    logs = transformers.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    hook = logs.set_tqdm_hook(lambda bar, args, options: bar(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        logs.set_tqdm_hook(hook)
        logs.set_verbosity(verbosity)


@contextmanager
def explained(name: str) -> Iterator[None]:
    with files.explained(name), quietly():
        yield
