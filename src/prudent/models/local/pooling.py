"""How a sentence encoder's makers pool its tokens."""

from prudent.core.errors import ModelError
from prudent.models.local.files import stated


def longest_text(name: str, revision: str | None) -> int | None:
    """In tokens, where they state it."""
    return (stated(name, "sentence_bert_config.json", revision) or {}).get("max_seq_length")


def pooling_of(name: str, revision: str | None) -> str:
    """mean or cls."""
    pooling = "mean"
    for module in stated(name, "modules.json", revision) or ():
        kind = str(module["type"]).rpartition(".")[2]
        if kind == "Pooling":
            own = stated(name, f"{module['path']}/config.json", revision) or {}
            modes = [key.split("_")[2] for key, on in own.items() if on is True and "mode_" in key]
            pooling = str(own.get("pooling_mode") or "+".join(modes) or "mean")
        if pooling not in ("mean", "cls") or kind not in ("Transformer", "Pooling", "Normalize"):
            raise ModelError(
                f"'{name}' ends in {pooling if kind == 'Pooling' else kind} layers, which Prudent "
                "does not run; choose a model that pools by the mean or the first token"
            )
    return pooling
