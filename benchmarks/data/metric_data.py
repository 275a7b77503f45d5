"""What the metric's benchmarks share: human scores, and metrics that are trained once and kept."""

import json
import time
from dataclasses import replace

import numpy as np

import prudent
from benchmarks.common import WORK, fast_dtype
from prudent.core.settings.defaults import DEFAULT_EMBEDDING_MODEL
from prudent.core.settings.metric import MetricSettings
from prudent.core.stats import interval, resamples
from prudent.metric.loading import opened
from prudent.metric.training import Trainer

DTYPE = fast_dtype()


def path_of(data, name):
    return next(data.glob(f"mt/{name}.jsonl*"))


def segments(data, *names):
    return [row for name in names for row in prudent.read_segments(path_of(data, name))]


def da(data, lp="ro-en"):
    return [segments(data, f"mlqe-pe.{lp}.{part}") for part in ("train", "dev", "test")]


def mqm(data):
    names = ("mqm2020-news.{}.train", "mqm2020-news.{}.dev", "mqm2021-news.{}")
    return [segments(data, name.format("en-de"), name.format("zh-en")) for name in names]


def on_kept_embeddings(metric):
    for encoder, _ in metric._predictor.estimators:
        encoder.keeps_on_disk = True
    return metric


class PooledTrainer(Trainer):
    """Heads that read no alignment and score a row whole, which dropout in an encoder can reach."""

    def _shape(self, reference):
        return replace(super()._shape(reference), aligned=False)

    def _way_of_scoring(self, fitted):
        return {}


def trained(name, train, dev, test, **settings):
    """The metric, and the CPU seconds that it took once its texts were encoded."""
    folder = WORK / f"metric-{name}"
    if not folder.exists():
        start = time.process_time()
        encoder = {} if "start" in settings else {"encoder": DEFAULT_EMBEDDING_MODEL}
        trainer = PooledTrainer(
            MetricSettings(variance_fit="ece", **encoder | settings), folder, dtype=DTYPE
        )
        trainer.train(train, dev, test)
        (folder / "seconds.json").write_text(json.dumps(time.process_time() - start))
    seconds = json.loads((folder / "seconds.json").read_text())
    return reopened(folder, DTYPE), seconds


def reopened(folder, dtype=None):
    return on_kept_embeddings(opened(folder, None, dtype, {}, to_train=True))


def default_on_mqm(data):
    """What `metric train` makes of MQM 2020 with no flags, and its folder."""
    if not (folder := WORK / "metric-mqm-default").exists():
        test = segments(data, "mqm2020-news.en-de.test", "mqm2020-news.zh-en.test")
        Trainer(MetricSettings(), folder).train(*mqm(data)[:2], test)
    return reopened(folder), folder


def as_method(metric, method, passes):
    """The same networks, read another way. It has yet to be calibrated for that."""
    return replace(metric, _predictor=replace(metric._predictor, method=method, passes=passes))


def sigmas(metric, rows):
    return np.array([found.sigma for found in metric.score(rows)])


def mean_with_interval(values, rows):
    drawn = np.concatenate([w @ values / w.sum(1) for w in resamples([r.src for r in rows])])
    return "{:.2f} ({:.2f} to {:.2f})".format(np.mean(values), *interval(drawn))
