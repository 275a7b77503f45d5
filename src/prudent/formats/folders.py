"""Writing a trained model's folder, so that a failure leaves an earlier one whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prudent.errors import InputError
from prudent.formats.documents import RECORD


def require_replaceable(folder: Path) -> None:
    """Before the training, not after."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"cannot write {folder}: there is no folder {folder.parent}")
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not (folder / RECORD).is_file():
        raise InputError(f"{folder} exists and is not a model that Prudent tuned; choose another")


def partial_folder(output: Path) -> Path:
    """Where an unfinished training keeps what it needs to resume."""
    return output.resolve().with_name(f".{output.resolve().name}.partial")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A new folder to fill, which then takes this one's place."""
    folder = folder.resolve()
    draft, old = (folder.with_name(f".{folder.name}.{os.getpid()}.{end}") for end in ("new", "old"))
    draft.mkdir()
    try:
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
