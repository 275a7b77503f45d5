"""Whether 90% intervals cover 90%, over 200 splits by source, and the figures of `minilm`."""

import logging

import numpy as np

from benchmarks.common import parser, print_table
from benchmarks.data import metric_data as kept
from prudent.core.stats import number_distinct
from prudent.metric.intervals import ErrorBars, Errors, conformal_factor, ece
from prudent.metric.model import errors_on
from prudent.report.translations import figures_table

SPLITS = 200
PAIRS = ("ro-en", "et-en", "ne-en", "en-de")


def resplit(metric, rows, *, constant=False, how="ece"):
    """A sixth of the sources fit the variance, a third calibrate, and half are tested."""
    errors, spreads, means, _ = errors_on(metric, rows)
    spreads = np.ones_like(spreads) if constant else spreads
    sources, source_of = number_distinct(row.src for row in rows)
    found = []
    for seed in range(SPLITS):
        place = np.random.default_rng(seed).permutation(len(sources))[source_of] / len(sources)
        fitting, held_out = (
            Errors(errors[own], spreads[own], means[own], [None] * own.sum())
            for own in (place < 1 / 6, (place >= 1 / 6) & (place < 1 / 2))
        )
        bars = ErrorBars.fit(fitting, held_out, how)
        tested, sigmas = (own[place >= 1 / 2] for own in (errors, bars.sigma(spreads, means, "*")))
        reach = conformal_factor(bars.ratios["*"], 0.9) * sigmas
        found.append([(np.abs(tested) <= reach).mean(), 2 * reach.mean(), ece(tested, sigmas)])
    return np.mean(found, 0)


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
    default = kept.reopened("minilm", kept.DTYPE)
    tests = kept.segments(data, *(f"mlqe-pe.{lp}.test" for lp in (*PAIRS, "ru-en")))
    header, *rows = figures_table(default.evaluate(tests, all_rows=True).to_dict())
    print_table(header, rows)

    da, mqm = kept.da(data), kept.mqm(data)
    alone, _ = kept.trained("da-train-alone", da[0], (), da[2], reference_free=True)
    print("Calibrated on a tenth of the training set, and not on the development set:\n")
    header, *rows = figures_table(alone.record["test"])
    print_table(header, rows)

    runs = {"hts, ro-en": (kept.trained("da-hts", *da, reference_free=True)[0], da[1] + da[2])}
    for lp in PAIRS:
        runs[f"minilm, {lp}"] = (default, [row for part in kept.da(data, lp)[1:] for row in part])
    runs["minilm, ru-en"] = (default, [row for row in tests if row.lp == "ru-en"])
    for lp in ("en-de", "zh-en"):
        own = [row for row in mqm[2] if row.lp == lp]
        runs[f"hts, MQM 2021 {lp}"] = (kept.trained("mqm-hts", *mqm)[0], own)
    table = []
    for name, (metric, rows) in runs.items():
        ours, fixed = resplit(metric, rows), resplit(metric, rows, constant=True)
        table.append(
            [name, *("{:.1%} | {:.2f} | {:.3f}".format(*found) for found in (ours, fixed))]
        )
    titles = ["Coverage", "Width", "ECE"]
    print_table(["Metric and data", *titles, *(f"Fixed: {title}" for title in titles)], table)


if __name__ == "__main__":
    main()
