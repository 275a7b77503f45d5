"""Training a translation metric from Python."""

import os
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.segment import SegmentLike, segment_list
from prudent.core.settings.metric import MetricSettings
from prudent.metric.model import Metric
from prudent.models.loading import require_local


def train_metric(
    segments: Iterable[SegmentLike],
    output: str | os.PathLike[str] | None = None,
    *,
    calibration: Iterable[SegmentLike] = (),
    test: Iterable[SegmentLike] = (),
    device: str | None = None,
    dtype: str | None = None,
    **settings: Any,
) -> Metric:
    """Fit and calibrate a metric on segments that people scored.

    Args:
        output: A folder to save it in. An interrupted training with one resumes.
        calibration: Segments to calibrate on, in place of a part of `segments`.
        test: Segments to report on in the metric's `record`, in place of such a part.
        **settings: The flags of `prudent metric train`, such as `method="dup"`,
            `reference_free=True` or `base="Unbabel/wmt22-comet-da"`.
    """
    chosen = checks.fields_among(
        "setting", settings, [field.name for field in fields(MetricSettings)]
    )
    chosen |= {name: os.fspath(path) for name, path in chosen.items() if isinstance(path, Path)}
    training = MetricSettings(**chosen)
    require_local("training a metric")
    from prudent.metric.training import Trainer

    trainer = Trainer(training, None if output is None else Path(output), device, dtype)
    return trainer.train(*map(segment_list, (segments, calibration, test)))
