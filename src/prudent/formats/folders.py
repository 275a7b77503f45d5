"""Writing a trained model's folder. Nothing in it that Prudent did not write is ever lost."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from prudent.core.errors import InputError
from prudent.core.identity import fingerprint
from prudent.formats.documents import RECORD, copy_access, set_aside, write_document

_KINDS = ("metric", "structure", "tuned model")
# What a record that lists no files stands for.
_USUAL_FILES = (
    *("config.json", "generation_config.json", "model.safetensors", "model.safetensors.index.json"),
    *("model-?????-of-?????.safetensors", "tokenizer.json", "tokenizer_config.json"),
    *("chat_template.jinja", "modules.json", "sentence_bert_config.json"),
)


def require_replaceable(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Before the training, not after."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"cannot write {folder}: there is no folder {folder.parent}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    is_free = overwrite or not folder.exists() or not any(folder.iterdir())
    if not is_free and _record_in(folder).get("kind") != kind:
        raise InputError(
            f"{folder} exists and is not a {kind} of Prudent's; choose another, or add "
            "`overwrite`, which keeps the files that Prudent did not write"
        )


def partial_folder(output: Path) -> Path:
    """Where an unfinished training keeps what it needs to resume."""
    return output.resolve().with_name(f".{output.resolve().name}.partial")


@contextmanager
def replacing(folder: Path, kind: str, version: int, record: dict[str, Any]) -> Iterator[Path]:
    """A draft to fill. Only if that succeeds do its files, and then `record`, replace ours."""
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(".new", f".{folder.name}.", folder.parent) as name:
        yield (draft := Path(name))
        files = _files_in(draft)
        listed = {name: fingerprint([path]) for name, path in files.items()}
        write_document(draft / RECORD, kind, version, record | {"files": listed})
        for name in [*files, RECORD]:
            copy_access(folder / name, draft / name)
        folder.mkdir(exist_ok=True)
        for path in _ours(folder):
            path.unlink()
            if path.parent != folder and not any(path.parent.iterdir()):
                path.parent.rmdir()
        for name in [*files, RECORD]:
            for parent in reversed(Path(name).parents[:-1]):
                if (folder / parent).is_symlink() or not (folder / parent).is_dir():
                    set_aside(folder / parent)
                    (folder / parent).mkdir()
            set_aside(folder / name)
            shutil.move(draft / name, folder / name)


def _record_in(folder: Path) -> dict[str, Any]:
    """Empty unless it is a model's record: a user may keep a policy under that name."""
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
        if record.get("kind") in _KINDS and "format_version" in record:
            return record
    return {}


def _files_in(folder: Path) -> dict[str, Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _ours(folder: Path) -> list[Path]:
    """The record and the files that it lists, but for those that were edited since."""
    if not (record := _record_in(folder)):
        return []
    files = _files_in(folder)
    if isinstance(listed := record.get("files"), dict):
        ours = [n for n in files.keys() & listed.keys() if listed[n] == fingerprint([files[n]])]
    else:
        places = ("encoder-?/", "encoder-??/") if record["kind"] == "metric" else ("", "1_Pooling/")
        usual = [place + name for place in places for name in _USUAL_FILES] + ["heads.safetensors"]
        ours = [name for name in files if any(fnmatch(name, pattern) for pattern in usual)]
    return [*(files[name] for name in ours), folder / RECORD]
