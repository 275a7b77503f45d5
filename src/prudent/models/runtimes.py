"""Choosing among the installed runtimes, and warning of a model's licence."""

import re
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from prudent.core.errors import InputError, MissingExtraError
from prudent.core.identity import INT8, ModelSpec
from prudent.core.notes import warn_once
from prudent.core.settings.defaults import CHECKED_IN_INT8

_PACKAGES = {
    "local": ("torch", "transformers"),
    "onnx": ("onnxruntime", "tokenizers", "huggingface_hub", "safetensors"),
    "vllm": ("vllm",),
}
_DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/kfd"), Path("/dev/dxg"))

_NON_COMMERCIAL = {
    r"comet-?kiwi|xcomet": "CC BY-NC-SA 4.0",
    r"nllb-(?:200|moe)": "CC BY-NC 4.0",
}


def has(extra: str) -> bool:
    return all(map(find_spec, _PACKAGES[extra]))


def require(extra: str, purpose: str) -> None:
    if not has(extra):
        raise MissingExtraError(purpose, extra)


def has_encoders() -> bool:
    return has("onnx") or has("local")


def require_encoders(purpose: str) -> None:
    if not has_encoders():
        raise MissingExtraError(purpose, "onnx")


def onnx_suits(device: str | None) -> bool:
    """Return whether ONNX Runtime is installed and the work is for the CPU.

    torch is imported to look for a GPU only if the machine has a GPU driver.
    """
    if not has("onnx") or device not in (None, "auto"):
        return has("onnx") and device == "cpu"
    if not (has("local") and (shutil.which("nvidia-smi") or any(map(Path.exists, _DRIVERS)))):
        return True
    import torch

    return not torch.cuda.is_available()


def settled(spec: ModelSpec) -> ModelSpec:
    """Return a local model's spec with its runtime filled in, and its dtype if that is int8."""
    runtime, dtype = spec.runtime, spec.dtype
    is_checked = spec.name in CHECKED_IN_INT8 and spec.revision is None
    if dtype is None and runtime in (None, "onnx") and is_checked and onnx_suits(spec.device):
        dtype = INT8
    if dtype == INT8 and runtime not in (None, "onnx"):
        raise InputError(f"int8 runs on the `runtime` onnx; for {runtime}, give another `dtype`")
    if runtime is None:
        runtime = "onnx" if dtype == INT8 or (has("onnx") and not has("local")) else "pytorch"
    purpose = "int8" if dtype == INT8 else f"the runtime {runtime}"
    require(*(("local", "a local model") if runtime == "pytorch" else (runtime, purpose)))
    return replace(spec, runtime=runtime, dtype=dtype)


def note_licence(name: str) -> None:
    """Warn if a hub id or a path names a non-commercial model. A renamed copy is missed."""
    for family, licence in _NON_COMMERCIAL.items():
        if re.search(family, name, re.IGNORECASE):
            warn_once(
                f"'{name}' belongs to a family of models under the licence {licence}, which "
                "forbids commercial use; see docs/licences.md"
            )
