"""BLEURT checkpoints in bleurt-pytorch's layout, read as the BERT or RemBERT that they are."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

from prudent.models.local.files import optional_file
from prudent.models.pytorch import hub

_SHAPE = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "hidden_act"),
    *("intermediate_size", "max_position_embeddings", "type_vocab_size", "layer_norm_eps"),
)


def load_if_bleurt(name: str, device: torch.device, revision: str | None) -> tuple[Any, Any] | None:
    """The network and its tokenizer; None for a model of any other type."""
    try:
        stored = json.loads(Path(optional_file(name, "config.json", revision) or "").read_bytes())
    except (OSError, ValueError):  # the ordinary way of loading says what is wrong
        return None
    if not isinstance(stored, dict) or stored.get("model_type") != "bleurt":
        return None
    shape: dict[str, Any] = {key: stored[key] for key in _SHAPE if key in stored} | {
        "num_labels": 1
    }
    config: Any = transformers.BertConfig(**shape)
    renamed = {r"^bleurt\.": "bert."}
    if width := stored.get("embedding_size"):
        config = transformers.RemBertConfig(**shape, input_embedding_size=width)
        renamed = {r"^bleurt\.": "rembert.", "embedding_projection": "embedding_hidden_mapping_in"}
    is_wordpiece = optional_file(name, "spm.model", revision) is None
    return hub.load_checkpoint(
        transformers.AutoModelForSequenceClassification,
        name,
        config,
        device,
        revision=revision,
        dtype="float32",
        tokenizer_class=transformers.BertTokenizer
        if is_wordpiece
        else transformers.DebertaV2Tokenizer,
        key_mapping=renamed,
    )
