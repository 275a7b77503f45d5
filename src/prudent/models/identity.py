"""Which version of a local model is at hand. Needs neither torch nor the network."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from prudent.formats.documents import fingerprint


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
