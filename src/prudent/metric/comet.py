"""Reading COMET's checkpoints, without its package and without running a pickle's code."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
import transformers
import yaml
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from prudent.core import checks
from prudent.core.errors import InputError, ModelError
from prudent.formats.documents import RECORD
from prudent.metric.encoder import LayerEncoder
from prudent.metric.head import Head
from prudent.metric.shapes import ACTIVATIONS, Shape
from prudent.models.local.files import fetched, optional_file
from prudent.models.pytorch import hub
from prudent.models.pytorch.encoders import TextEncoder
from prudent.models.pytorch.hub import speed_up_linear_layers
from prudent.models.runtimes import note_licence

SETTINGS_FILE, WEIGHTS_FILE = "hparams.yaml", "checkpoints/model.ckpt"

# Each class, and what it takes a missing setting to be.
_CLASSES: dict[str, dict[str, Any]] = {
    "regression_metric": {},
    "referenceless_regression_metric": {},
    "unified_metric": {"layer_transformation": "sparsemax"},
    "xcomet_metric": {"layer_transformation": "sparsemax", "layer_norm": False},
}
# COMET names its encoders as the hub did before they moved to their makers' accounts.
_MOVED = re.compile("xlm-roberta-(base|large)")

Network = TypeVar("Network", bound=nn.Module)


def comet_files(name: str) -> tuple[Path, Path]:
    """Return the paths of the settings and the weights. Bad settings cost no download."""
    note_licence(name)
    path = Path(name).absolute()
    found: list[str | Path | None]
    if path.is_file():
        # In the hub's cache the file is a link, and its settings lie beside the link.
        folders = (str(own.parent.parent) for own in (path, path.resolve()))
        beside = (optional_file(folder, SETTINGS_FILE) for folder in folders)
        found = [next(filter(None, beside), None), path]
    elif path.is_dir():
        found = [optional_file(name, file) for file in (SETTINGS_FILE, WEIGHTS_FILE)]
    elif name.count("/") == 1 and not name.startswith(("/", ".", "~")):
        _read_settings(settings := Path(fetched(name, SETTINGS_FILE)))
        found = [settings, fetched(name, WEIGHTS_FILE)]
    else:
        raise ModelError(f"there is no metric folder '{name}'")
    if found[0] is None or found[1] is None:
        remedy = "; if it is MetricX, write metricx-24: or the like before it"
        raise ModelError(
            f"'{name}' is no metric: it has neither our {RECORD}, nor COMET's {SETTINGS_FILE} "
            f"and {WEIGHTS_FILE}{remedy * (path / 'config.json').is_file()}"
        )
    return Path(found[0]), Path(found[1])


@dataclass(frozen=True)
class Checkpoint:
    """A COMET checkpoint's settings and weights."""

    settings: dict[str, Any]
    weights: dict[str, Tensor]
    path: Path

    @classmethod
    def read(cls, settings_file: Path, weights_file: Path) -> Self:
        """Read a checkpoint. As in COMET, the settings stored with the weights mostly win."""
        beside, stored = _read_settings(settings_file), _read_pickle(weights_file)
        kind, own = beside["class_identifier"], stored.get("hyper_parameters")
        settings = _CLASSES[kind] | beside | (own if isinstance(own, dict) else {})
        settings["class_identifier"] = kind
        if "sparsemax_patch" in (s.get("layer_transformation") for s in (beside, settings)):
            settings["layer_transformation"] = "softmax"
        checkpoint = cls(settings, dict(stored["state_dict"]), weights_file)
        if checkpoint.is_unified:
            settings["layer"] = settings.get("sent_layer", "mix")
        return checkpoint

    @property
    def is_unified(self) -> bool:
        return self.settings["class_identifier"] in ("unified_metric", "xcomet_metric")

    def encoder(
        self, device: str | None, dtype: str | None, pool: str | None = None
    ) -> LayerEncoder:
        settings = self.settings
        pool = pool or checks.one_of("COMET pooling", settings.get("pool", "avg"), ("avg", "cls"))
        name = checks.text("pretrained_model", settings.get("pretrained_model"))
        name = f"FacebookAI/{name}" if _MOVED.fullmatch(name) and not Path(name).is_dir() else name
        config, place = hub.load_config(name), hub.pick_device(device)
        with hub.explained(name), no_init_weights():
            network = transformers.AutoModel.from_config(config, dtype=torch.float32)
        network.pooler = None
        speed_up_linear_layers(self.filled(network, "encoder.model."))
        texts = TextEncoder(name, network.to(place).eval(), hub.load_tokenizer(name))
        texts.limit = config.max_position_embeddings - 4  # where COMET cuts
        layer_norm = settings.get("layer", "mix") == "mix" and settings.get("layer_norm", True)
        return LayerEncoder(texts, None, pool=pool, layer_norm=bool(layer_norm), dtype=dtype)

    def shape(self, encoder: LayerEncoder) -> Shape:
        settings, layer = self.settings, self.settings.get("layer", "mix")
        return Shape(
            layers=encoder.layers,
            width=encoder.width,
            reference=settings["class_identifier"] == "regression_metric",
            hidden=checks.items("hidden_sizes", settings.get("hidden_sizes")),
            mix=settings.get("layer_transformation", "softmax") if layer == "mix" else layer,
            activation=_activation(settings.get("activations", "Tanh")) or "Tanh",
            final_activation=_activation(settings.get("final_activation")),
            dropout=settings.get("dropout", 0.1),
        )

    def mixing(self, shape: Shape) -> tuple[Tensor, Tensor]:
        """Return each layer's weight, and gamma."""
        if isinstance(shape.mix, int):
            return torch.zeros(shape.layers), torch.ones(1)
        names = [*(f"scalar_parameters.{n}" for n in range(shape.layers)), "gamma"]
        found = self._taken({f"layerwise_attention.{name}": torch.ones(1) for name in names})
        return torch.cat(found[:-1]), found[-1]

    def head(self, encoder: LayerEncoder) -> Head:
        """Return a regression metric's head, whose standardising buffers stay neutral."""
        head = Head(self.shape(encoder))
        for number, layer in enumerate([*head.hidden, head.output]):
            self.filled(layer, f"estimator.ff.{3 * number}.")
        head.layer_weights.data, head.gamma.data = self.mixing(head.shape)
        return head.to(encoder.device).eval()

    def filled(self, network: Network, prefix: str) -> Network:
        """Return the network, loaded with the weights whose names begin with `prefix`."""
        due = network.state_dict()
        found = self._taken({prefix + name: tensor for name, tensor in due.items()})
        network.load_state_dict(dict(zip(due, found, strict=True)), assign=True)
        return network

    def _taken(self, due: dict[str, Tensor]) -> list[Tensor]:
        if missing := [name for name in due if name not in self.weights]:
            raise ModelError(
                f"{self.path} lacks {len(missing)} of its weights, such as {missing[0]}"
            )
        for name, tensor in due.items():
            if self.weights[name].shape != tensor.shape:
                raise ModelError(
                    f"{self.path} does not fit its settings: {name} has the shape "
                    f"{tuple(self.weights[name].shape)}, not {tuple(tensor.shape)}"
                )
        return [self.weights[name].to(tensor.dtype) for name, tensor in due.items()]


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not plain YAML: {' '.join(str(error).split())}") from error
    kind = settings.get("class_identifier") if isinstance(settings, dict) else None
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise ModelError(f"{path} describes a {kind}; Prudent loads COMET's {', '.join(_CLASSES)}")
    return dict(settings)


def _read_pickle(path: Path) -> dict[str, Any]:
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
    return stored


def _activation(name: object) -> str | None:
    spelled = {known.lower(): known for known in ACTIVATIONS}
    return spelled.get(str(name).lower(), str(name)) if name else None
