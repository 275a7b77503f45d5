"""A built-in metric on sets that it was neither fitted nor chosen on, with no reference."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks.common import parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.data import metric_rows as chosen
from prudent.core.measures import pearson
from prudent.core.stats import interval, resamples


def scores(metric, rows):
    """With the checks, as a user gets them; and those of the network alone."""
    bare = replace(metric, record={**metric.record, "scale": None})
    return [np.array([found.score for found in own.score(rows)]) for own in (metric, bare)]


def with_interval(value, drawn):
    return "{:.3f} ({:.3f} to {:.3f})".format(value, *interval(drawn))


def wmt22(metric, data, share):
    table = []
    for name in chosen.WMT22:
        rows = chosen.of_some_sources(kept.segments(data, name), share)
        said = [*scores(metric, rows), [-len(row.mt) for row in rows]]
        human = [row.score for row in rows]
        table.append([len(rows), *(stats.spearmanr(own, human).statistic for own in said)])
    names = [*(name.partition(".")[2] for name in chosen.WMT22), "Mean"]
    table.append([sum(row[0] for row in table), *np.mean(table, 0)[1:]])
    print_table(
        ["WMT22 DA, Spearman", "Rows", "Score", "Without checks", "Length alone"],
        ([n, row[0], *(f"{r:.3f}" for r in row[1:])] for n, row in zip(names, table, strict=True)),
    )


def wmt23(metric, data, share):
    table, drawn = [], []
    for name in chosen.WMT23:
        stored = {row["id"]: row["metrics"]["CometKiwi"] for row in chosen.records(data, name)}
        rows = chosen.some(
            chosen.of_some_sources(kept.segments(data, name), share**0.5), share**0.5
        )
        human = np.array([row.score for row in rows])
        kiwi = np.array([stored[row.id] for row in rows])
        said = [*scores(metric, rows), np.array([-len(row.mt) for row in rows]), kiwi]
        table.append([len(rows), *(pearson(own, human)[0] for own in said)])
        weights = resamples([row.src for row in rows])
        drawn.append(
            np.concatenate([pearson(said[0], human, w) - pearson(kiwi, human, w) for w in weights])
        )
    names = [*(name.partition(".")[2] for name in chosen.WMT23), "Mean"]
    table.append([sum(row[0] for row in table), *np.mean(table, 0)[1:]])
    print_table(
        [
            "WMT23 MQM, Pearson",
            "Rows",
            "Score",
            "Without checks",
            "Length alone",
            "CometKiwi",
            "Gain",
        ],
        (
            [name, row[0], *(f"{r:.3f}" for r in row[1:]), with_interval(row[1] - row[4], gains)]
            for name, row, gains in zip(names, table, [*drawn, np.mean(drawn, 0)], strict=True)
        ),
    )


def demetr(metric, data, share):
    pairs = [pair for pair in chosen.demetr_pairs(data) if chosen.lot(pair[1].src) < share]
    said = np.array(scores(metric, [row for _, *both in pairs for row in both]))
    by_kind = defaultdict(list)
    for (kind, *_), in_order in zip(pairs, (said[:, ::2] > said[:, 1::2]).T, strict=True):
        by_kind[kind].append(in_order)
    table = [[kind, len(own), *np.mean(own, 0)] for kind, own in sorted(by_kind.items())]
    table.append(["Mean", len(pairs), *np.mean([row[2:] for row in table], 0)])
    print_table(
        ["DEMETR, critical", "Pairs", "In order", "Without checks"],
        ([*row[:2], *(f"{share:.3f}" for share in row[2:])] for row in table),
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--metric")
    for name, share in (("wmt22", 1), ("wmt23", 0.12), ("demetr", 0.25)):
        arguments.add_argument(f"--{name}", type=float, default=share, help="the share of its rows")
    given = arguments.parse_args()
    logging.disable(logging.WARNING)
    metric = kept.reopened(given.metric)
    for measure in (wmt22, wmt23, demetr):
        if share := getattr(given, measure.__name__):
            measure(metric, given.data, share)


if __name__ == "__main__":
    main()
