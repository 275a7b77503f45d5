"""Every method of the metric on DA and MQM scores, the case studies, and what sigma follows."""

import gzip
import json
import logging
import random
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.common import WORK, parser, print_table
from benchmarks.data import metric_data as kept
from prudent.metric.encoder import LayerEncoder
from prudent.metric.loading import opened

TRAINED = ("fixed", "ensemble", "hts", "kl", "dup")
READ_AS = {"head-dropout": "fixed", "mc-dropout": "fixed", "hts-mcd": "hts"}
ENCODING_AGAIN = ("mc-dropout", "hts-mcd")


def share_noisy_passes(passes):
    """The two methods with dropout in the encoder read the same passes, which are dear."""
    pooled, drawn, asked = LayerEncoder.pooled, {}, Counter()

    def shared(encoder, texts):
        if not encoder.network.training:
            return pooled(encoder, texts)
        asked[tuple(texts)] += 1
        key = (tuple(texts), asked[tuple(texts)] % passes)
        if key not in drawn:
            drawn[key] = pooled(encoder, texts).half()
        return drawn[key].float()

    LayerEncoder.pooled = shared


def few(rows, sources, systems=4):
    """The same few sources of each language pair for every method, by a few systems each."""
    by_source = {}
    for row in rows:
        by_source.setdefault(row.lp, {}).setdefault(row.src, []).append(row)
    chance = random.Random(0)
    groups = [g for own in by_source.values() for g in chance.sample([*own.values()], sources)]
    return [row for group in groups for row in chance.sample(group, min(systems, len(group)))]


def methods_on(name, parts, few_to_calibrate, passes, **settings):
    metrics, seconds = {}, {}
    kept.trained(f"{name}-encoding", *parts, epochs=1, **settings)  # so that no method pays for it
    for method in TRAINED:
        metrics[method], seconds[method] = kept.trained(
            f"{name}-{method}", *parts, method=method, **settings
        )
    for method, base in READ_AS.items():
        is_dear = method in ENCODING_AGAIN
        read = kept.as_method(metrics[base], method, passes if is_dear else 100)
        metrics[method] = read.calibrate(
            few_to_calibrate if is_dear else parts[1], variance_fit="ece"
        )
        seconds[method] = seconds[base]
    return metrics, seconds


def table(metrics, seconds, test, sample):
    rows = []
    runs = [(method, test) for method in metrics if method not in ENCODING_AGAIN]
    for method, own in [*runs, *((method, sample) for method in (*ENCODING_AGAIN, "hts"))]:
        found = metrics[method].evaluate(own, all_rows=True)
        ups, pps = (
            "none"
            if getattr(found, name) is None
            else "{:.3f} ({:.2f} to {:.2f})".format(getattr(found, name), *found.intervals[name])
            for name in ("ups", "pps")
        )
        figures = [f"{found.ece:.3f}", f"{found.sharpness:.3g}", pps, f"{found.coverage:.1%}"]
        baseline = f"{found.length_ups:.2f}, {found.length_pps:.2f}"
        rows.append([method, len(own), ups, *figures, baseline, f"{seconds[method]:.0f}"])
    titles = ["UPS", "ECE", "Sharpness", "PPS", "Coverage", "Length alone: UPS, PPS"]
    print_table(["Method", "Rows", *titles, "Training, CPU s"], rows)


def inference_cost(test):
    rows = []
    for method in (*TRAINED, *READ_AS):
        folder = WORK / f"metric-da-{READ_AS.get(method, method)}"
        metric = opened(folder, None, kept.DTYPE, {}, to_train=True)
        metric.score(test[-4:])
        metric = kept.as_method(metric, method, 100)
        start = time.process_time()
        metric.score(test[:12])
        rows.append([method, f"{(time.process_time() - start) / 12 * 1000:.0f}"])
    print_table(["Method", "CPU ms a segment (100 passes)"], rows)


def reference_pairs(data, rows):
    """Each row with its source's best and worst reference, where people scored those apart."""
    with gzip.open(kept.path_of(data, "mqm2021-news.en-de")) as file:
        stored = {row["id"]: row for row in map(json.loads, file)}
    pairs = []
    for row in (row for row in rows if row.id in stored):
        ranked = sorted(zip(stored[row.id]["ref_scores"], stored[row.id]["refs"], strict=True))
        if ranked[-1][0] > ranked[0][0]:
            pairs.append([replace(row, ref=ranked[end][1], refs=None) for end in (-1, 0)])
    return [list(side) for side in zip(*pairs, strict=True)]


def case_studies(data, metrics, news, few_news, sources):
    ted = kept.segments(data, "mqm2021-ted.en-de", "mqm2021-ted.zh-en")
    rows = []
    for method, metric in metrics.items():
        domains = (few_news, few(ted, sources)) if method in ENCODING_AGAIN else (news, ted)
        sharpness = [kept.mean_with_interval(kept.sigmas(metric, d) ** 2, d) for d in domains]
        better, worse = reference_pairs(data, domains[0])
        gaps = kept.sigmas(metric, worse) - kept.sigmas(metric, better)
        wins = np.where(np.abs(gaps) < 1e-9, 0.5, gaps > 0)
        rows.append([method, *sharpness, kept.mean_with_interval(wins, better)])
    print_table(["Method", "Sharpness, news", "Sharpness, TED", "Better reference is surer"], rows)


def what_sigma_follows(metrics, parts, sample):
    rows = []
    for method in [name for name in metrics if name != "fixed"]:
        test = sample if method in ENCODING_AGAIN else parts[2]
        sigma = kept.sigmas(metrics[method], test)
        causes = ([len(row.mt) for row in test], [np.std(row.scores) for row in test])
        rows.append([method, *(f"{np.corrcoef(sigma, cause)[0, 1]:.2f}" for cause in causes)])
    print_table(["Method", "r with length", "r with annotators' disagreement"], rows)
    train, dev, test = parts
    rows = []
    for size in (440, 1750, len(train)):
        settings = {"method": "hts", "members": 3, "reference_free": True}
        metric, _ = kept.trained(f"da-{size}", train[:size], dev, test, **settings)
        raw, found = metric._predictor.predict(test), metric.evaluate(test, all_rows=True)
        means = [np.sqrt(raw.epistemic).mean(), np.sqrt(raw.aleatoric).mean()]
        figures = [*means, kept.sigmas(metric, test).mean(), found.pps, found.ups, found.ece]
        rows.append([size, *(f"{figure:.3f}" for figure in figures)])
    titles = ["Raw epistemic", "Raw aleatoric", "Sigma", "PPS", "UPS", "ECE"]
    print_table(["Training rows (3 hts heads)", *titles], rows)


def other_ways(data):
    """Three things that might raise hts on MQM."""
    parts, rows = kept.mqm(data), []
    kept.trained("da2021", kept.segments(data, "da2021-news.ru-en"), (), ())
    for name, settings in {
        "da-then-mqm": {"start": WORK / "metric-da2021"},
        "mqm-five-heads": {"members": 5},
        "mqm-xlm-roberta-base": {"encoder": "FacebookAI/xlm-roberta-base"},
    }.items():
        metric, _ = kept.trained(name, *parts, **settings)
        dev, test = (metric.evaluate(part, all_rows=True) for part in parts[1:])
        spans = (
            "{:.3f} ({:.2f} to {:.2f})".format(getattr(test, n), *test.intervals[n])
            for n in ("pps", "ups")
        )
        rows.append([name, f"{dev.pps:.3f}", *spans])
    print_table(["hts", "PPS, 2020 development", "PPS", "UPS"], rows)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=("da", "mqm", "more"))
    arguments.add_argument("--passes", type=int, default=12, help="of dropout in the encoder")
    arguments.add_argument("--sources", type=int, default=32, help="a pair, for those, in MQM")
    asked = arguments.parse_args()
    logging.disable(logging.WARNING)
    if asked.only in (None, "da"):
        parts = kept.da(asked.data)
        kept.trained("da-encoding", *parts, epochs=1, reference_free=True)
        for method in TRAINED:
            kept.trained(f"da-{method}", *parts, method=method, reference_free=True)
        inference_cost(parts[2])
    share_noisy_passes(asked.passes)
    if asked.only in (None, "da"):
        sample = few(parts[2], 8 * asked.sources)
        few_dev = few(parts[1], 4 * asked.sources)
        metrics, seconds = methods_on("da", parts, few_dev, asked.passes, reference_free=True)
        table(metrics, seconds, parts[2], sample)
        what_sigma_follows(metrics, parts, sample)
    if asked.only in (None, "mqm"):
        parts = kept.mqm(asked.data)
        sample = few(parts[2], asked.sources)
        metrics, seconds = methods_on("mqm", parts, few(parts[1], asked.sources // 2), asked.passes)
        table(metrics, seconds, parts[2], sample)
        case_studies(asked.data, metrics, parts[2], sample, asked.sources)
    if asked.only in (None, "more"):
        other_ways(asked.data)


if __name__ == "__main__":
    main()
