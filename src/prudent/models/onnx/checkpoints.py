"""A checkpoint's settings and weights, read without transformers or torch."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prudent.core.errors import ModelError
from prudent.models.identity import revision_of
from prudent.models.local import files
from prudent.models.local.decoding import Floats

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2", "I8": "i1", "I64": "<i8"}
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}
_ROOTS = ("bert.", "roberta.", "deberta.", "distilbert.", "model.")


class Checkpoint:
    """A model's files. The names of its weights leave out any prefix such as "bert."."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        files.require_model(name)
        self.name = name
        # Asked for by its commit, a file that is on disk costs no request.
        self._commit = None if Path(name).is_dir() else revision_of(name, revision) or revision
        config = self.stated("config.json")
        if not isinstance(config, dict):
            files.fetched(name, "config.json")  # which says why there is none
        self.config: dict[str, Any] = config
        self.revision = revision_of(name, self._commit)

    def stated(self, file: str) -> Any:
        return files.stated(self.name, file, self._commit)

    def path(self, file: str) -> str | None:
        return files.optional_file(self.name, file, self._commit)

    def why_unreadable(self) -> str | None:
        """Return why the checkpoint cannot be read, or None. This downloads its weights."""
        if "quantization_config" in self.config or "auto_map" in self.config:
            return "it is quantised, or brings code of its own"
        if not self.path("tokenizer.json"):
            return "it has no tokenizer.json"
        return None if self._shards else "its weights are not in safetensors"

    def has(self, name: str) -> bool:
        return name in self._tensors

    def shape(self, name: str) -> tuple[int, ...]:
        return self._mapped(name).shape

    def weight(self, name: str, rows: Any = slice(None)) -> Floats:
        """Return a weight in float32, reading only the rows that are asked for."""
        stored = self._mapped(name)[rows]
        if stored.dtype == np.uint16:  # bfloat16 is the upper half of a float32
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return np.asarray(stored, dtype=np.float32)

    def _mapped(self, name: str) -> NDArray[Any]:
        if name not in self._tensors:
            raise ModelError(
                f"'{self.name}' lacks the weights {name}; it was made for another task, or is "
                "incomplete"
            )
        return self._tensors[name]

    @cached_property
    def _shards(self) -> list[str]:
        if whole := self.path("model.safetensors"):
            return [whole]
        index = self.stated("model.safetensors.index.json") or {"weight_map": {}}
        paths = (self.path(Path(file).name) for file in sorted({*index["weight_map"].values()}))
        return [path for path in paths if path]

    @cached_property
    def _tensors(self) -> dict[str, NDArray[Any]]:
        with files.explained(self.name):
            return {_plain(n): array for s in self._shards for n, array in mapped(s).items()}


def mapped(path: str | Path) -> dict[str, NDArray[Any]]:
    """Memory-map a safetensors file. The library would copy arrays that are mostly never read."""
    content = np.memmap(path, mode="c").view(np.ndarray)
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    described = json.loads(content[8:start].tobytes())
    return {
        name: content[start:][slice(*of["data_offsets"])]
        .view(_STORED_AS[of["dtype"]])
        .reshape(of["shape"])
        for name, of in described.items()
        if name != "__metadata__" and of["dtype"] in _STORED_AS
    }


def _plain(name: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = name.replace(old, new)
    return next((name.removeprefix(root) for root in _ROOTS if name.startswith(root)), name)
