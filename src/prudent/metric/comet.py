"""COMET's own checkpoints, read without its package and without running their pickle's code."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml
from torch import Tensor
from transformers.initialization import no_init_weights

from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.metric.encoder import LayerEncoder
from prudent.metric.head import ACTIVATIONS, Head, Shape
from prudent.metric.predicting import Estimator
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders.texts import TextEncoder
from prudent.models.pytorch.linear import speed_up_linear_layers

SETTINGS_FILE, WEIGHTS_FILE = "hparams.yaml", "checkpoints/model.ckpt"

_READS_REFERENCE = {"regression_metric": True, "referenceless_regression_metric": False}
# COMET names its encoders as the hub did before they moved to their makers' accounts.
_MOVED = re.compile("xlm-roberta-(base|large)")


def load_comet(
    settings_file: Path, weights_file: Path, device: str | None, dtype: str | None
) -> Estimator:
    settings = _read_settings(settings_file)
    name = checks.text("pretrained_model", settings.get("pretrained_model"))
    name = f"FacebookAI/{name}" if _MOVED.fullmatch(name) and not Path(name).is_dir() else name
    weights = _read_weights(weights_file)
    config, place = hub.load_config(name), hub.pick_device(device)
    is_mixed = settings.get("layer", "mix") == "mix"
    mix = settings.get("layer_transformation", "softmax").replace("sparsemax_patch", "softmax")
    head = Head(
        Shape(
            layers=config.num_hidden_layers + 1,
            width=config.hidden_size,
            reference=_READS_REFERENCE[settings["class_identifier"]],
            hidden=checks.items("hidden_sizes", settings.get("hidden_sizes")),
            mix=mix if is_mixed else settings["layer"],
            activation=_activation(settings.get("activations", "Tanh")) or "Tanh",
            final_activation=_activation(settings.get("final_activation")),
            dropout=settings.get("dropout", 0.1),
        )
    )
    _fill(head, _head_weights(weights, head, weights_file), weights_file)
    with hub.explained(name), no_init_weights():
        network = transformers.AutoModel.from_config(config, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    network.pooler = None
    prefix = "encoder.model."
    own = {key.removeprefix(prefix): w for key, w in weights.items() if key.startswith(prefix)}
    _fill(network, own, weights_file, prefix)
    speed_up_linear_layers(network)
    texts = TextEncoder(name, network.to(place).eval(), tokenizer)
    texts.limit = config.max_position_embeddings - 4  # where COMET cuts
    layer_norm = is_mixed and bool(settings.get("layer_norm", True))
    encoder = LayerEncoder(texts, None, pool=settings["pool"], layer_norm=layer_norm, dtype=dtype)
    return Estimator(encoder, head.to(place).eval())


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not plain YAML: {' '.join(str(error).split())}") from error
    kind = settings.get("class_identifier") if isinstance(settings, dict) else None
    if kind not in _READS_REFERENCE:
        raise ModelError(
            f"{path} describes a {kind}; Prudent loads COMET's {' and '.join(_READS_REFERENCE)}, "
            "and not CometKiwi or XCOMET, which are another architecture"
        )
    checks.one_of("COMET pooling", settings.setdefault("pool", "avg"), ("avg", "cls"))
    return dict(settings)


def _read_weights(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{path} is damaged, or holds more than weights; Prudent will not run code from it"
        ) from error
    except (RuntimeError, EOFError, KeyError, IndexError, ValueError) as error:
        raise ModelError(f"{path} is damaged, or is not a checkpoint") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("state_dict"), dict):
        raise ModelError(f"{path} is not a COMET checkpoint: it has no state_dict")
    return dict(stored["state_dict"])


def _head_weights(weights: dict[str, Tensor], head: Head, path: Path) -> dict[str, Tensor]:
    """Under our names. The head's buffers keep their neutral values."""
    ours = [*(f"hidden.{number}" for number in range(len(head.hidden))), "output"]
    names = {
        f"{layer}.{part}": [f"estimator.ff.{3 * number}.{part}"]
        for number, layer in enumerate(ours)
        for part in ("weight", "bias")
    }
    if isinstance(head.shape.mix, str):
        each = range(head.shape.layers)
        names["layer_weights"] = [f"layerwise_attention.scalar_parameters.{n}" for n in each]
        names["gamma"] = ["layerwise_attention.gamma"]
    _require_all([key for keys in names.values() for key in keys if key not in weights], path)
    found = {name: torch.cat([weights[key] for key in keys]) for name, keys in names.items()}
    return head.state_dict() | found


def _fill(network: Any, weights: dict[str, Tensor], path: Path, prefix: str = "") -> None:
    due = network.state_dict()
    _require_all([prefix + name for name in due if name not in weights], path)
    for name, tensor in due.items():
        if weights[name].shape != tensor.shape:
            raise ModelError(
                f"{path} does not fit its {SETTINGS_FILE}: {prefix}{name} has the shape "
                f"{tuple(weights[name].shape)}, not {tuple(tensor.shape)}"
            )
    network.load_state_dict(
        {name: weights[name].to(t.dtype) for name, t in due.items()}, assign=True
    )


def _require_all(missing: list[str], path: Path) -> None:
    if missing:
        raise ModelError(f"{path} lacks {len(missing)} of its weights, such as {missing[0]}")


def _activation(name: object) -> str | None:
    spelled = {known.lower(): known for known in ACTIVATIONS}
    return spelled.get(str(name).lower(), str(name)) if name else None
