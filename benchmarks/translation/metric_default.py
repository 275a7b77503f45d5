"""What `metric train` gives with no flags: on MQM and DA, in a new domain, and by reference.

A hash of the source gives half of MQM 2021 to choosing novelty's form, and half to its test.
"""

import logging
import zlib

import numpy as np

from benchmarks.common import WORK, parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.translation.metric_intervals import resplit
from benchmarks.translation.metric_methods import reference_pairs
from prudent.core.measures import ranking_measures
from prudent.core.settings.metric import MetricSettings
from prudent.core.stats import interval, resamples
from prudent.metric.training import Trainer


def in_part(rows, part):
    return [row for row in rows if zlib.crc32(row.src.encode()) % 2 == (part == "test")]


def figures(name, metric, rows):
    found = metric.evaluate(rows, all_rows=True)
    spans = (
        "{:.3f} ({:.3f} to {:.3f})".format(getattr(found, n), *found.intervals[n])
        for n in ("pps", "ups")
    )
    return [name, len(rows), *spans, f"{found.ece:.3f}", f"{found.coverage:.1%}"]


def at_equal_length(news, ted):
    """Distinct sources, as many of each domain in each tenth of each pair's lengths."""
    matched = [], []
    for lp in sorted({row.lp for row in news}):
        domains = [[*{r.src: r for r in rows if r.lp == lp}.values()] for rows in (news, ted)]
        edges = np.quantile([len(r.src) for rows in domains for r in rows], np.linspace(0, 1, 11))
        for tenth in range(10):
            own = [
                [r for r in rows if np.searchsorted(edges[1:-1], len(r.src)) == tenth]
                for rows in domains
            ]
            for side, rows in zip(matched, own, strict=True):
                side += rows[: min(map(len, own))]
    return matched


def new_domain(metric, news, ted):
    news, ted = at_equal_length(news, ted)
    rows, is_ted = news + ted, np.arange(2 * len(news)) >= len(news)
    found = metric.score(rows)
    weights = np.vstack([np.ones(len(rows)), *resamples(range(len(rows)))])
    table = []
    for name, values in {
        "Novelty": [score.novelty for score in found],
        "Sigma": [score.sigma for score in found],
        "Shortness": [-len(row.src) for row in rows],
    }.items():
        values = np.array(values, float)
        aurocs = ranking_measures(-values, is_ted, weights)["auroc"]
        auroc = "{:.3f} ({:.3f} to {:.3f})".format(aurocs[0], *interval(aurocs[1:]))
        table.append([name, auroc, *(f"{values[own].mean():.2f}" for own in (~is_ted, is_ted))])
    print_table([f"{len(news)} sources of each", "AUROC", "Mean, news", "Mean, TED"], table)


def references(metric, data, rows):
    better, worse = reference_pairs(data, rows)
    gaps = kept.sigmas(metric, worse) - kept.sigmas(metric, better)
    wins = kept.mean_with_interval(np.where(np.abs(gaps) < 1e-9, 0.5, gaps > 0), better)
    print(f"The better reference is surer in {wins} of {len(better):,} pairs\n")


def on_pair(data, lp):
    parts = kept.da(data, lp)
    if not (folder := WORK / f"metric-{lp}-default").exists():
        Trainer(MetricSettings(reference_free=True), folder).train(*parts)
    metric = kept.reopened(folder)
    coverage, _, ece = resplit(metric, parts[1] + parts[2], how="curve")
    print(f"{lp}, over random splits: ECE {ece:.3f}, coverage {coverage:.1%}\n")
    return figures(f"{lp}, as published", metric, parts[2])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=("dev", "test"), default="test")
    arguments.add_argument("--only", choices=("da", "mqm"))
    asked = arguments.parse_args()
    logging.disable(logging.WARNING)
    table = [on_pair(asked.data, lp) for lp in ("ro-en", "et-en", "ne-en") * (asked.only != "mqm")]
    if asked.only != "da":
        metric, news = kept.default_on_mqm(asked.data)[0], kept.mqm(asked.data)[2]
        ted = kept.segments(asked.data, "mqm2021-ted.en-de", "mqm2021-ted.zh-en")
        new_domain(metric, in_part(news, asked.part), in_part(ted, asked.part))
        references(metric, asked.data, in_part(news, asked.part))
        table.append(figures("MQM 2021", metric, news))
    print_table(["Data", "Rows", "PPS", "UPS", "ECE", "Coverage of 90%"], table)


if __name__ == "__main__":
    main()
