"""Loading transformers checkpoints onto a device, and feeding them batches."""

import math
import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch import Tensor, nn

from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.core.identity import DTYPES
from prudent.core.threads import worker_number
from prudent.models.identity import pinned
from prudent.models.local import files
from prudent.models.local.files import first_line, require_model
from prudent.models.local.lengths import like_lengths

_TOKENS_ON_CPU = 1024  # more would fall out of the processor's cache
_TOKENS_ON_GPU = 32_768

_FEW_ROWS = 32

AUTO = "auto"  # as a device: a language model is spread over the GPUs


def pick_device(name: str | None) -> torch.device:
    """Check and return the named device. The default is CUDA where there is a GPU."""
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


def load_tokenizer(
    name: str, revision: str | None = None, kind: Any = transformers.AutoTokenizer
) -> Any:
    """Return a tokenizer that cuts text as its tokenizer.json says, which every runtime follows.

    transformers rebuilds a tokenizer from its class, and so loses steps that only the file has.
    """
    with explained(name):
        tokenizer = kind.from_pretrained(name, **source_of(name, revision))
        if tokenizer.is_fast and (path := files.optional_file(name, "tokenizer.json", revision)):
            stored = tokenizers.Tokenizer.from_file(path)
            for step in ("normalizer", "pre_tokenizer", "model", "decoder"):
                setattr(tokenizer.backend_tokenizer, step, getattr(stored, step))
        return tokenizer


def free_bytes(device: torch.device) -> int:
    """Return a GPU's free memory, with what torch has set aside and is not using."""
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def usual_dtype(config: Any, device: torch.device) -> str:
    """Return the stored dtype on a GPU, and float32 on a CPU, where half precision is slow."""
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
    """Return the network, ready to run, and its tokenizer."""
    dtype = checks.one_of("dtype", dtype or usual_dtype(config, device), DTYPES)
    own = (tokenizer_name, None) if tokenizer_name else (name, revision)
    tokenizer = load_tokenizer(*own, tokenizer_class)
    remedy = f"the weights of '{name}' do not fit; use a smaller model, or another `device`"
    with explained(name), memory_explained(remedy):
        # By default, `train` and `eval` on a GPU would fetch kernels from the hub and run them.
        source = source_of(name, revision) | {"use_kernels": False}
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
    return bool(load_tokenizer(name, revision).chat_template)


@contextmanager
def memory_explained(remedy: str) -> Iterator[None]:
    """Turn running out of memory into a message that says what to lower."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if _is_out_of_memory(error):
            raise ModelError(f"out of memory; {remedy}") from error
        raise


@contextmanager
def as_obstacle() -> Iterator[None]:
    """Turn a failure into a `NotImplementedError`, which asks for a plainer way to be taken.

    Any architecture, compiler or driver can arrive here, and fail in any way.
    """
    try:
        with quietly():
            yield
    except Exception as error:
        if isinstance(error, NotImplementedError) or _is_out_of_memory(error):
            raise
        cause = f"{type(error).__name__}: {first_line(error)[:120]}"
        raise NotImplementedError(f"a trial run raised {cause}") from error


def _is_out_of_memory(error: Exception) -> bool:
    said = re.search("out of memory|t allocate|to allocate|ALLOC_FAILED", str(error))
    return isinstance(error, MemoryError) or bool(said)


def wants_half(device: torch.device) -> bool:
    return device.type == "cuda"


def wants_kernels(device: torch.device) -> bool:
    """Return whether Prudent's own GPU kernels are to be tried on this device."""
    return device.type == "cuda" and os.environ.get("PRUDENT_KERNELS") != "0"


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers' warnings and progress bars, as Prudent reports what matters."""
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


def token_budget(device: torch.device) -> int:
    """Return the most tokens for one forward pass, padding included."""
    return _TOKENS_ON_CPU if device.type == "cpu" else _TOKENS_ON_GPU


def padded_batches(
    tokenizer: Any, encoded: Mapping[str, Sequence[Any]], device: torch.device, share: float = 1
) -> Iterator[tuple[list[int], Any]]:
    """Yield each batch's indices among the texts, and inputs within `share` of the budget."""
    for batch in like_lengths(
        [len(ids) for ids in encoded["input_ids"]], int(share * token_budget(device))
    ):
        columns = {name: [values[i] for i in batch] for name, values in encoded.items()}
        yield batch, tokenizer.pad(columns, return_tensors="pt", verbose=False).to(device)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `torch.nn.functional.linear`, through oneDNN where that is faster.

    torch uses MKL, which on AMD processors is slow with few rows, and at half speed with many if
    the processor has AVX-512. The choice goes by the processor and not by timing, so that runs
    repeat.
    """
    if (
        inputs.is_cpu
        and 0 < inputs.numel() <= _most_rows_for_onednn() * weight.shape[1]
        and inputs.dtype == weight.dtype == torch.float32
        and weight.is_contiguous()
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    ):
        return nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def speed_up_linear_layers(network: nn.Module) -> None:
    """Make a network's linear layers use `linear`. Their weights are not copied or changed."""
    for module in network.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


@cache
def _most_rows_for_onednn() -> float:
    if not (
        torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available() and _is_amd()
    ):
        return 0
    return math.inf if torch.backends.cpu.get_cpu_capability() == "AVX512" else _FEW_ROWS


def _is_amd() -> bool:
    try:
        with Path("/proc/cpuinfo").open() as described:
            return "AuthenticAMD" in described.read(256)
    except OSError:
        return "AuthenticAMD" in platform.processor()


def _keep_freed_memory() -> None:
    """Spare each pass on a CPU the page faults of fetching its activations' memory anew.

    glibc returns to the system any block larger than the largest that it has seen freed, up to
    32 MB. Freeing one of about that size teaches it to keep the smaller ones.
    """
    torch.empty(31 << 20, dtype=torch.uint8)
