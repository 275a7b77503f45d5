"""Files that hold one JSON object with a kind and a format version, such as a policy."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.formats.migrate import migrate

RECORD = "prudent.json"  # in the folder of a model that we tuned
TUNED_MODEL = ("tuned model", 1)  # its kind and format version

_MAX_BYTES = 64 << 20


def require_known_version(kind: str, version: object, newest: int) -> None:
    if checks.whole("format_version", version, 1) > newest:
        raise InputError(
            f"this {kind} has format version {version} and this Prudent reads up to {newest}; "
            "upgrade Prudent"
        )


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """Return the object's fields in the newest format, less its kind and version."""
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
    """Free this name, keeping whatever has it."""
    if os.path.lexists(path):
        names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        logger.warning(f"{path} may not be Prudent's own, so it is kept as {kept.name}")


def require_not_input(path: Path | None, inputs: Sequence[Path]) -> None:
    if path is not None and path.is_file() and any(map(path.samefile, inputs)):
        raise InputError(f"the output {path} is also an input; choose another output")


def require_writable(path: Path | None, *sources: object, ours: bytes | None = b"") -> None:
    """Before the work. A file is replaced only if the pattern `ours` begins it; None fits none."""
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
