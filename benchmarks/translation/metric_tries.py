"""Ways to make `metric train` follow MQM 2021 better, and to make a worse reference raise sigma.

Each learns from MQM 2020. None is in the product, as none helped enough.
"""

import logging
import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from sklearn.linear_model import PoissonRegressor
from sklearn.preprocessing import StandardScaler

import prudent
from benchmarks.common import WORK, parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.translation.metric_default import in_part, references
from prudent.core.settings.metric import MetricSettings
from prudent.metric.fitting import Rows
from prudent.metric.training import Trainer
from prudent.review.checking import FLAGS


def pps(rows, values):
    pairs, human = np.array([row.lp for row in rows]), np.array([row.score for row in rows])
    return np.mean([np.corrcoef(values[pairs == lp], human[pairs == lp])[0, 1] for lp in {*pairs}])


def read(metric, segments):
    """Return the network's scores, and each row's cues, which include chrF, with its findings."""
    [estimator] = metric._predictor.estimators
    (rows := Rows(segments, True)).freeze(estimator)
    with torch.no_grad():
        inputs = [rows.inputs(own, estimator) for own in torch.arange(len(rows)).split(2000)]
        scores = torch.cat([estimator.head.eval()(own)[0] for own in inputs]).numpy()
        cues = torch.cat([estimator.head._raw_cues(own) for own in inputs]).numpy()
    found = prudent.check_translations(segments)
    flags = [[any(f.flag == flag for f in own) for flag in FLAGS] for own in found]
    return scores, np.hstack([cues, flags, [[row.lp == "zh-en"] for row in segments]])


def rate_times_length(metric, parts):
    scores, features = zip(*(read(metric, rows) for rows in parts), strict=True)
    features = [*map(StandardScaler().fit(features[0]).transform, features)]
    lengths = [np.array([len(row.mt) + 1 for row in rows]) / 100 for rows in parts]
    errors = -np.array([row.score for row in parts[0]])
    yield "The network", *(pps(parts[n], scores[n]) for n in (1, 2))
    for penalty in (0.03, 0.3, 3):
        fitted = PoissonRegressor(alpha=penalty, max_iter=300)
        fitted.fit(features[0], errors / lengths[0], lengths[0])
        own = [-fitted.predict(x) * length for x, length in zip(features, lengths, strict=True)]
        yield f"A rate times the length, ridge {penalty}", *(pps(parts[n], own[n]) for n in (1, 2))
        yield "Its mean with the network", *(pps(parts[n], own[n] + scores[n]) for n in (1, 2))


def with_worse_references(rows):
    """Give a third of the rows another system's translation as their reference."""
    luck, outputs = random.Random(0), defaultdict(list)
    for row in rows:
        outputs[row.src].append(row.mt)
    others = ([text for text in outputs[row.src] if text != row.mt] for row in rows)
    return [
        replace(row, ref=luck.choice(own), refs=None) if own and luck.random() < 1 / 3 else row
        for row, own in zip(rows, others, strict=True)
    ]


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
    train, development, news = parts = kept.mqm(data)
    found = rate_times_length(kept.default_on_mqm(data)[0], parts)
    table = ([name, *(f"{value:.3f}" for value in both)] for name, *both in found)
    print_table(["PPS", "2020's development rows", "2021"], table)
    if not (folder := WORK / "metric-worse-references").exists():
        trainer = Trainer(MetricSettings(), folder)
        trainer.train(*map(with_worse_references, (train, development)), news[:200])
    references(kept.reopened(folder), data, in_part(news, "test"))


if __name__ == "__main__":
    main()
