"""Where an interrupted training left off, saved after each epoch. Importing needs torch."""

import json
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from prudent.core.notes import warn_once
from prudent.formats.documents import write_whole
from prudent.formats.folders import partial_folder

Tensors = dict[str, Tensor]


class Checkpoints:
    """Beside the output folder. `fingerprint` stands for the data and every setting."""

    def __init__(self, output: Path | None, fingerprint: str) -> None:
        self._folder = output and partial_folder(output)
        self._fingerprint = fingerprint

    def load(self, stage: str) -> tuple[dict[str, Any], dict[str, Tensors]] | None:
        if self._folder is None or not (path := self._path(stage)).is_file():
            return None
        groups: dict[str, Tensors] = {}
        with safetensors.safe_open(path, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key)
        warn_once("resuming where an earlier run of this training stopped")
        return progress, groups

    def save(self, stage: str, progress: dict[str, Any], groups: dict[str, Tensors]) -> None:
        if self._folder is not None:
            self._folder.mkdir(exist_ok=True)
            flat = {f"{group}/{n}": t for group, own in groups.items() for n, t in own.items()}
            stored = safetensors.torch.save(flat, {"progress": json.dumps(progress)})
            write_whole(self._path(stage), [stored])

    def discard(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, stage: str) -> Path:
        return Path(self._folder or "", f"{self._fingerprint}-{stage}.safetensors")
