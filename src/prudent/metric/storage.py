"""A metric's folder: a record, its heads, and any encoder that is not on the hub as it is."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from prudent.core import checks
from prudent.core.errors import InputError, PrudentError
from prudent.core.identity import INT8, stored_id
from prudent.core.settings.metric import METHODS
from prudent.formats.documents import RECORD, read_document, replacing, require_replaceable
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.external.registry import local_options, reload_outside
from prudent.metric.intervals import ErrorBars
from prudent.metric.novelty import UsualSources
from prudent.metric.onnx import PlainEncoder, PlainHead
from prudent.metric.predicting import Predictor
from prudent.metric.shapes import Estimator, Shape
from prudent.models.encoders import for_onnx
from prudent.models.runtimes import onnx_suits, require

FORMAT_VERSION = 4
_WEIGHTS = "heads.safetensors"


class Stored(NamedTuple):
    """The fields of a `Metric`."""

    predictor: Predictor
    bars: ErrorBars | None
    learned: frozenset[int]
    calibrated: frozenset[int]
    record: Mapping[str, Any]


def save_metric(metric: Stored, folder: Path, *, overwrite: bool) -> None:
    require_replaceable(folder, "metric", overwrite=overwrite)
    predictor, bars = metric.predictor, metric.bars
    encoders = list(dict.fromkeys(encoder for encoder, _ in predictor.estimators))
    tensors: dict[str, Any] = {
        f"head{number}/{name}": np.ascontiguousarray(encoder.numbers(tensor), np.float32)
        for number, (encoder, head) in enumerate(predictor.estimators)
        for name, tensor in head.state_dict().items()
    }
    for name, sources in (("learned", metric.learned), ("calibrated", metric.calibrated)):
        tensors[f"sources/{name}"] = np.array(sorted(sources), np.int64)
    tensors |= {f"ratios/{lp}": ratios for lp, ratios in bars.ratios.items()} if bars else {}
    tensors |= {f"curves/{lp}": curve for lp, curve in bars.curves.items()} if bars else {}
    for name, array in bars.usual.arrays().items() if bars and bars.usual else ():
        tensors[f"usual/{name}"] = array
    stored: dict[str, Any] = {}
    with replacing(folder, "metric", FORMAT_VERSION, stored) as draft:
        stored |= {
            **{name: getattr(predictor, name) for name in ("method", "passes", "dup_loss", "line")},
            "encoders": [_save_encoder(e, draft, f"encoder-{n}") for n, e in enumerate(encoders)],
            "heads": [
                {"encoder": encoders.index(encoder), **asdict(head.shape)}
                for encoder, head in predictor.estimators
            ],
            "outside": predictor.outside and _save_outside(predictor.outside),
            "variances": bars and bars.variances,
            "ratios": bars and {lp: f"ratios/{lp}" for lp in bars.ratios},
            "record": metric.record,
        }
        (draft / _WEIGHTS).write_bytes(safetensors.numpy.save(tensors))


def read_metric(folder: Path, running: Mapping[str, Any], *, to_train: bool = False) -> Stored:
    """Read a metric's folder. `running` holds fields of a `ModelSpec`, such as the device."""
    stored = read_document(folder / RECORD, "metric", FORMAT_VERSION)
    try:
        groups: dict[str, dict[str, Any]] = {}
        tensors = safetensors.numpy.load((folder / _WEIGHTS).read_bytes())
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        outside = _load_outside(stored["outside"], running) if stored.get("outside") else None
        device, dtype = local_options(running, has_outside=bool(outside))
        has_dropout = METHODS[checks.one_of("method", stored["method"], METHODS)].dropout
        if dtype is None and any(e.get("dtype") == INT8 for e in stored["encoders"]):
            dtype = INT8 if onnx_suits(device) else None
        if dtype == INT8 and has_dropout == "everywhere":
            raise InputError("int8 has no dropout, which this metric needs; give another `dtype`")
        is_plain = not (to_train or has_dropout) and dtype in (None, "float32", INT8)
        encoders, is_plain = _load_encoders(stored["encoders"], folder, device, dtype, is_plain)
        estimators = []
        for number, shape in enumerate(stored["heads"]):
            encoder = encoders[shape.pop("encoder")]
            made = Shape(**shape), groups[f"head{number}"]
            head = PlainHead(*made) if is_plain else _head(*made, encoder)
            estimators.append(Estimator(encoder, head))
        predictor = Predictor(
            method=stored["method"],
            members=[e for e in estimators if not e.head.shape.reads_score],
            outside=outside,
            errors=next((e for e in estimators if e.head.shape.reads_score), None),
            passes=checks.whole("passes", stored["passes"], 1, 10_000),
            dup_loss=stored["dup_loss"],
            line=(float(stored["line"][0]), float(stored["line"][1])),
        )
        bars = None
        if stored["variances"]:
            variances = {lp: (float(a), float(b)) for lp, (a, b) in stored["variances"].items()}
            arrays = groups.get("usual") or _beside_built_in(folder)
            usual = UsualSources.from_arrays(arrays) if arrays else None
            ratios = {lp: tensors[name] for lp, name in sorted(stored["ratios"].items())}
            bars = ErrorBars(variances, ratios, usual, groups.get("curves", {}))
        learned, calibrated = (
            frozenset(groups["sources"][n].tolist()) for n in ("learned", "calibrated")
        )
        return Stored(predictor, bars, learned, calibrated, stored["record"])
    except PrudentError:
        raise
    except Exception as error:  # whatever is missing or malformed, the remedy is the same
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"the metric in {folder} is damaged or incomplete: {cause}") from error


def sources_file(folder: Path) -> Path:
    """Return the path of a built-in metric's usual sources, which lie beside its folder."""
    return folder.with_name(f"{folder.name}.sources.safetensors")


def _beside_built_in(folder: Path) -> dict[str, Any]:
    path, is_ours = sources_file(folder), folder.parent == Path(__file__).with_name("built_in")
    return safetensors.numpy.load_file(path) if is_ours and path.exists() else {}


def _save_outside(model: OutsideModel) -> dict[str, Any]:
    return model.id.to_dict() | {"reads_reference": model.reads_reference}


def _load_outside(stored: dict[str, Any], running: Mapping[str, Any]) -> OutsideModel:
    model, reads_reference = reload_outside(stored_id(stored), running), stored["reads_reference"]
    return model if reads_reference is None else model.reading(reads_reference)


def _save_encoder(encoder: Any, folder: Path, subfolder: str) -> dict[str, Any]:
    settings = {
        "pool": encoder.pool,
        "layer_norm": encoder.layer_norm,
        "limit": encoder.texts.limit,
        "depth": encoder.layers - 1,
        **({"dtype": INT8} if encoder.dtype == INT8 else {}),
    }
    name, _, revision = (encoder.signature or "@folder-").rpartition("@")
    if not revision.startswith("folder-"):
        return settings | {"name": name, "revision": revision}
    encoder.save(folder / subfolder)
    return settings | {"folder": subfolder}


def _load_encoders(
    stored: list[dict[str, Any]],
    folder: Path,
    device: str | None,
    dtype: str | None,
    may_be_plain: bool,
) -> tuple[list[Any], bool]:
    """Return the encoders, and whether they run on ONNX Runtime."""
    names = [str(folder / Path(e["folder"]).name) if "folder" in e else e["name"] for e in stored]
    named = list(zip(names, stored, strict=True))
    plain = dtype or "float32"
    found = [may_be_plain and for_onnx(n, device, plain, e.get("revision")) for n, e in named]
    encoders: list[Any] = []
    for (name, own), checkpoint in zip(named, found, strict=True):
        if checkpoint and all(found):
            encoders.append(PlainEncoder(checkpoint, own.get("depth"), plain))
        else:
            require("local", "a metric with dropout, or in half precision,")
            from prudent.metric.encoder import LayerEncoder

            encoders.append(
                LayerEncoder.load(name, device, dtype, own.get("revision"), own.get("depth"))
            )
        encoders[-1].pool, encoders[-1].layer_norm = own["pool"], own["layer_norm"]
        encoders[-1].texts.limit = own["limit"]
    return encoders, all(found)


def _head(shape: Shape, weights: Mapping[str, Any], encoder: Any) -> Any:
    from prudent.metric.head import Head

    head = Head(shape)
    head.load_state_dict({name: encoder.array(array) for name, array in weights.items()})
    return head.to(encoder.device).eval()
