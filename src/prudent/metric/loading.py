"""From a metric's name to the metric: the default, a folder of ours, or a COMET checkpoint."""

import os
from pathlib import Path

from prudent.core import checks
from prudent.core.errors import ModelError
from prudent.formats.documents import RECORD
from prudent.metric.model import Metric
from prudent.models.loading import require_local

DEFAULT_METRIC = "default"


def load_metric(
    name: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
) -> Metric:
    """Load a translation metric.

    Args:
        name: A folder from `train_metric`; or a COMET checkpoint, as a folder, its .ckpt file or
            a Hugging Face id. By default the reference-free one that comes with Prudent.
        dtype: Of the encoder's matrix products. "bfloat16" blurs scores a little. It is faster
            where the processor has it, and slower elsewhere.
    """
    require_local("a translation metric")
    from prudent.metric import comet, storage
    from prudent.metric.predicting import Predictor

    path = folder_of(name)
    if (path / RECORD).is_file():
        return Metric(*storage.read_metric(path, device, dtype))
    estimator = comet.load_comet(*comet_files(str(name)), device, dtype)
    return Metric(Predictor(method="fixed", members=[estimator]), record={"base": str(name)})


def folder_of(name: str | os.PathLike[str] | None) -> Path:
    if name in (None, DEFAULT_METRIC):
        return Path(__file__).with_name("default")
    return Path(name if isinstance(name, os.PathLike) else checks.text("metric", name))


def comet_files(name: str) -> tuple[Path, Path]:
    from prudent.metric.comet import SETTINGS_FILE, WEIGHTS_FILE
    from prudent.models.pytorch import hub

    path = Path(name)
    found: list[str | Path | None]
    if path.is_file():
        found = [hub.optional_file(str(path.resolve().parents[1]), SETTINGS_FILE), path]
    elif path.is_dir():
        found = [hub.optional_file(name, file) for file in (SETTINGS_FILE, WEIGHTS_FILE)]
    elif name.count("/") == 1 and not name.startswith(("/", ".", "~")):
        found = [hub.fetched(name, file) for file in (SETTINGS_FILE, WEIGHTS_FILE)]
    else:
        raise ModelError(f"there is no metric folder '{name}'")
    if found[0] is None or found[1] is None:
        raise ModelError(
            f"'{name}' is no metric: it has neither our {RECORD}, nor COMET's {SETTINGS_FILE} "
            f"and {WEIGHTS_FILE}"
        )
    return Path(found[0]), Path(found[1])
