"""Loading a metric by name: a built-in one, a trained one's folder, or a large model."""

import os
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.identity import INT8, fingerprint
from prudent.core.notes import warn_once
from prudent.core.settings.metric import BUILT_IN_METRICS, DEFAULT_METRIC, ENDPOINT_SETTINGS
from prudent.formats.documents import RECORD
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.external.registry import load_outside
from prudent.metric.model import Metric
from prudent.metric.predicting import Predictor
from prudent.metric.rows import why_useless
from prudent.models.runtimes import require_encoders

DEFAULT = "default"


def load_metric(
    name: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
    **endpoint: Any,
) -> Metric:
    """Load a translation metric.

    Args:
        name: "labse-align", the default, or the smaller "minilm"; a folder from `train_metric`;
            a COMET, MetricX, CometKiwi or XCOMET checkpoint (the last two are non-commercial),
            as a folder or a Hugging Face id;
            or "mqm:MODEL", a chat model that is asked for errors.
        dtype: Of the encoder's matrix products: "float32", or the faster "int8" or "bfloat16",
            which blur scores a little. By default it is "int8" on a CPU for a metric that was
            made in it, as the default one was, and otherwise "float32".
        **endpoint: Of a chat model: `base_url`, `api_key_env`, `concurrency`, `timeout`, `retries`.
    """
    return opened(name, device, dtype, endpoint, to_train=False)


def opened(
    name: str | os.PathLike[str] | None,
    device: str | None,
    dtype: str | None,
    endpoint: dict[str, Any],
    *,
    to_train: bool,
) -> Metric:
    """Load a metric. With `to_train` its networks are in torch, whatever they could run on."""
    given = checks.fields_among("option", endpoint, ENDPOINT_SETTINGS)
    running = {
        k: v for k, v in {"device": device, "dtype": dtype, **given}.items() if v is not None
    }
    require_encoders("a translation metric")
    from prudent.metric.storage import read_metric

    path = folder_of(name)
    if (path / RECORD).is_file():
        metric = Metric(*read_metric(path, running, to_train=to_train))
        if why := why_useless(metric.record):
            warn_once(f"do not rely on the metric {name}: {why}")
        return metric
    found = load_outside(str(name), running)
    if isinstance(found, OutsideModel):
        predictor = Predictor(method="fixed", members=[], outside=found)
    else:
        predictor = Predictor(method="fixed", members=[found])
    return Metric(predictor, record={"base": str(name)})


def identity_of(name: str | None, metric: Metric) -> str:
    """Return a name for a loaded metric that changes whenever its scores may."""
    folder, predictor = folder_of(name), metric._predictor
    rounded = f"|{INT8}" * any(encoder.dtype == INT8 for encoder, _ in predictor.estimators)
    if (folder / RECORD).is_file():
        return f"{name}@{fingerprint(sorted(folder.rglob('*.*')))}{rounded}"
    if predictor.outside:
        return str(predictor.outside.id)
    from prudent.metric.comet import comet_files

    return f"{name}@{fingerprint(comet_files(str(name)))}"


def folder_of(name: str | os.PathLike[str] | None) -> Path:
    """Return the folder for a metric's name. A user's folder goes before a built-in one."""
    built_in = Path(__file__).with_name("built_in")
    if name in (None, DEFAULT):
        return built_in / DEFAULT_METRIC
    path = Path(name if isinstance(name, os.PathLike) else checks.text("metric", name))
    is_ours = name in BUILT_IN_METRICS and not (path / RECORD).is_file()
    return built_in / path if is_ours else path
