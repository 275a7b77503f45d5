"""Which version of a local model is at hand. Needs neither torch nor the network."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import try_to_load_from_cache


def revision_of(name: str, revision: str | None = None) -> str | None:
    """Its hub commit, or a fingerprint of its folder; None if it has not been downloaded."""
    if not Path(name).is_dir():
        try:
            cached = try_to_load_from_cache(name, "config.json", revision=revision)
        except ValueError:  # not a hub id at all, which loading will say
            return None
        return Path(cached).parent.name if isinstance(cached, str) else None
    files = sorted(Path(name).iterdir())
    weights = [p for p in files if p.name == "config.json" or p.suffix in (".safetensors", ".bin")]
    return f"folder-{fingerprint(weights)}"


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
