"""Writing files and model folders safely, and reading the JSON documents that describe them."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import fingerprint
from prudent.core.notes import logger
from prudent.formats.migrate import files_before_lists, migrate

RECORD = "prudent.json"  # in the folder of a model that we tuned
TUNED_MODEL = ("tuned model", 1)  # its kind and format version
TUNED_READER = ("reader", 1)

_MAX_BYTES = 64 << 20

_KINDS = ("metric", "reader", "structure", "tuned model")


def require_known_version(kind: str, version: object, newest: int) -> None:
    if checks.whole("format_version", version, 1) > newest:
        raise InputError(
            f"this {kind} has format version {version} and this Prudent reads up to {newest}; "
            "upgrade Prudent"
        )


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Return a stored document's fields in the newest format, without its kind and version."""
    try:
        with path.open("rb") as file:
            stored = json.loads(file.read(_MAX_BYTES))  # finds the encoding and any BOM itself
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a {kind}: it is not valid JSON ({error})") from error
    if not isinstance(stored, dict) or stored.pop("kind", None) != kind:
        raise InputError(f'{path} is not a {kind}: it lacks "kind": "{kind}"')
    try:
        require_known_version(kind, version := stored.pop("format_version", None), newest)
        return migrate(kind, version, stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: a field is missing or malformed ({error})") from error


def write_document(path: Path, kind: str, version: int, values: dict[str, Any]) -> None:
    text = json.dumps({"kind": kind, "format_version": version, **values}, indent=2)
    if len(text) >= _MAX_BYTES:
        raise InputError(f"cannot write {path}: it is over the limit of {_MAX_BYTES:,} bytes")
    write_whole(path, [f"{text}\n".encode()])


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """Replace the file in one step, so that a failure leaves the old one as it was.

    A link is followed, the permissions are kept, and a pipe or a device is written into.
    """
    try:
        if is_stream(path):
            with path.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _replace(Path(os.path.realpath(path)), pieces)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Return whether the path names a pipe or a device, which cannot be replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the permissions of the file it will replace, and its owners where allowed."""
    if not old.is_file():
        return
    status = old.stat()
    for owners in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError, AttributeError):  # Windows has no chown
            os.chown(new, *owners)
    with suppress(PermissionError):  # some file systems have no permissions to set
        shutil.copystat(old, new)  # which takes an access control list along
        os.utime(new)


def set_aside(path: Path) -> None:
    """Rename whatever is at this path, so that the path is free and nothing is lost."""
    if os.path.lexists(path):
        names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        logger.warning(f"{path} may not be Prudent's own, so it is kept as {kept.name}")


def require_not_input(path: Path | None, inputs: Sequence[Path]) -> None:
    if path is not None and path.is_file() and any(map(path.samefile, inputs)):
        raise InputError(f"the output {path} is also an input; choose another output")


def require_writable(path: Path | None, *sources: object, ours: bytes | None = b"") -> None:
    """Refuse an output path that cannot be written, or that holds something to keep.

    A file may be replaced only if it begins with the pattern `ours`, which None never matches.
    """
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: name a file in a folder that exists")
    named = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    require_not_input(path, [source for source in named if source.is_file()])
    if path.is_file() and path.stat().st_size:
        if ours is None:
            raise InputError(f"{path} exists; add `overwrite` to replace it and all that it holds")
        with path.open("rb") as file:
            if not re.match(ours, file.read(4096), re.DOTALL):
                raise InputError(f"{path} exists and is not from this command; choose another name")


def require_replaceable(folder: Path, kind: str, *, overwrite: bool) -> None:
    """Refuse a folder that a trained model may not replace. Call this before training."""
    if not folder.resolve().parent.is_dir():
        raise InputError(f"cannot write {folder}: there is no folder {folder.parent}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    is_free = overwrite or not folder.exists() or not any(folder.iterdir())
    if not is_free and record_in(folder).get("kind") != kind:
        raise InputError(
            f"{folder} exists and is not a {kind} of Prudent's; choose another, or add "
            "`overwrite`, which keeps the files that Prudent did not write"
        )


def partial_folder(output: Path) -> Path:
    """Return the folder where an unfinished training keeps what it needs to resume."""
    return output.resolve().with_name(f".{output.resolve().name}.partial")


@contextmanager
def replacing(folder: Path, kind: str, version: int, record: dict[str, Any]) -> Iterator[Path]:
    """Yield a draft folder. If the block succeeds, its files and `record` replace Prudent's."""
    folder = folder.resolve()
    with tempfile.TemporaryDirectory(".new", f".{folder.name}.", folder.parent) as name:
        yield (draft := Path(name))
        files = _files_in(draft)
        listed = {name: fingerprint([path]) for name, path in files.items()}
        write_document(draft / RECORD, kind, version, record | {"files": listed})
        for name in [*files, RECORD]:
            copy_access(folder / name, draft / name)
        folder.mkdir(exist_ok=True)
        for path in _files_we_wrote(folder):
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


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            copy_access(path, draft)
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def record_in(folder: Path) -> dict[str, Any]:
    """Return the folder's model record, or {} if that file is absent or is something else."""
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
        if record.get("kind") in _KINDS and "format_version" in record:
            return record
    return {}


def _files_in(folder: Path) -> dict[str, Path]:
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _files_we_wrote(folder: Path) -> list[Path]:
    """Return the record and the files that it lists, except those that were edited since."""
    if not (record := record_in(folder)):
        return []
    files = _files_in(folder)
    if isinstance(listed := record.get("files"), dict):
        ours = [n for n in files.keys() & listed.keys() if listed[n] == fingerprint([files[n]])]
    else:
        ours = files_before_lists(record["kind"], files)
    return [*(files[name] for name in ours), folder / RECORD]
