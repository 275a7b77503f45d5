"""Finding which version of a model is at hand, without loading its weights."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path

from prudent.core.cache import key_of
from prudent.core.errors import ModelError
from prudent.core.identity import FOLDER, ModelId, fingerprint, is_same
from prudent.core.settings.defaults import PINNED_COMMITS

_ADAPTER = "adapter_config.json"
# What turns text into ids and ends a response, and what says how to pool or probe the states.
_BESIDE_WEIGHTS = (
    *("tokenizer*", "special_tokens_map.json", "added_tokens.json", "vocab*", "merges.txt"),
    *("*.model", "*.spm", "*.tiktoken", "chat_template.*", "additional_chat_templates/*"),
    *("generation_config.json", "prudent.json", "modules.json", "sentence_bert_config.json"),
    "?_Pooling/config.json",
)


def pinned(name: str, revision: str | None = None) -> str | None:
    """Return the revision to load: the one that was asked for, or else a default model's commit."""
    return revision or (None if Path(name).is_dir() else PINNED_COMMITS.get(name))


def revision_of(name: str, revision: str | None = None) -> str | None:
    """Return a model's hub commit or its folder's fingerprint, or None if not downloaded."""
    if not (folder := Path(name)).is_dir():
        from huggingface_hub import try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(name, "config.json", revision=pinned(name, revision))
        except ValueError:  # not a hub id at all, which loading will say
            return None
        return Path(cached).parent.name if isinstance(cached, str) else None
    files = sorted(folder.iterdir())
    weights = [p for p in files if p.name == "config.json" or p.suffix in (".safetensors", ".bin")]
    beside = sorted({p for pattern in _BESIDE_WEIGHTS for p in folder.glob(pattern) if p.is_file()})
    digests = [f"{p.name}:{_digest(p.resolve(), p.stat().st_ctime_ns)}" for p in beside]
    if base := base_of_adapter(name):
        digests += [(folder / _ADAPTER).read_text("utf-8"), str(revision_of(*base))]
    return f"{FOLDER}v2-{fingerprint(weights)}-{key_of(*digests)[:10].hex()}"


def base_of_adapter(name: str) -> tuple[str, str | None] | None:
    """Return the name and revision of the base model, if the folder holds only a PEFT adapter."""
    folder = Path(name)
    if not (folder / _ADAPTER).is_file() or (folder / "config.json").is_file():
        return None
    try:
        stored = json.loads((folder / _ADAPTER).read_bytes())
        base, revision = stored["base_model_name_or_path"], stored.get("revision")
    except (ValueError, KeyError, TypeError):
        base = revision = None
    if not (base and isinstance(base, str)) or Path(base, _ADAPTER).is_file():
        raise ModelError(f"the adapter in '{name}' names no whole model as its base")
    return base, revision


def has_changed(id: ModelId) -> bool:
    """Return whether the model's folder now holds another model. A hub commit never changes."""
    is_folder = (id.revision or "").startswith(FOLDER)
    return is_folder and not (Path(id.name).is_dir() and is_same(id.revision, revision_of(id.name)))


@lru_cache(maxsize=256)
def _digest(path: Path, _changed: int) -> str:
    """Hash a whole file. `_changed` is its time of change, which keeps the cache fresh."""
    return hashlib.blake2b(path.read_bytes()).hexdigest()
