"""Files that hold one JSON object with a kind and a format version, such as a policy."""

import hashlib
import json
import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import logger

RECORD = "prudent.json"  # in the folder of a model that we tuned
TUNED_MODEL = ("tuned model", 1)  # its kind and format version

_MAX_BYTES = 16 << 20


def require_known_version(kind: str, version: object, newest: int) -> None:
    if checks.whole("format_version", version, 1) > newest:
        raise InputError(
            f"this {kind} has format version {version} and this Prudent reads up to {newest}; "
            "upgrade Prudent"
        )


def read_document(path: Path, kind: str, newest: int) -> dict[str, Any]:
    """The object's fields, less its kind and version."""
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
        require_known_version(kind, stored.pop("format_version", None), newest)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return stored


def write_document(path: Path, kind: str, version: int, values: dict[str, Any]) -> None:
    text = json.dumps({"kind": kind, "format_version": version, **values}, indent=2)
    write_whole(path, [f"{text}\n".encode()])


def write_whole(path: Path, pieces: Iterable[bytes]) -> None:
    """Replace the file in one step, so that a failure leaves the old one as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def set_aside(path: Path) -> None:
    """Free this name, keeping whatever has it."""
    if os.path.lexists(path):
        names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        logger.warning(f"{path} may not be Prudent's own, so it is kept as {kept.name}")


def fingerprint(files: Iterable[Path]) -> str:
    digest = hashlib.blake2b(digest_size=10)
    for path in files:
        # Reading gigabytes would take long, and training changes weights throughout.
        size = path.stat().st_size
        with path.open("rb") as file:
            for offset in range(0, size, max(size // 1024, 4096)):
                file.seek(offset)
                digest.update(file.read(4096))
    return digest.hexdigest()
