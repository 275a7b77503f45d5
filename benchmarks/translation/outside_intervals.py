"""Error bars over the stored scores of large models, on WMT23's MQM rows."""

import logging
from dataclasses import replace

import prudent
from benchmarks.common import parser, print_table
from benchmarks.data import metric_data as kept
from benchmarks.data import metric_rows as chosen
from benchmarks.translation.metric_intervals import resplit

MODELS = ("CometKiwi", "XCOMET-XXL", "MetricX-23", "MetricX-23-QE", "GEMBA-MQM")


def main():
    data = parser(__doc__).parse_args().data
    logging.disable(logging.WARNING)
    table = {model: [model] for model in MODELS}
    for name in chosen.WMT23:
        stored = {row["id"]: row["metrics"] for row in chosen.records(data, name)}
        segments = kept.segments(data, name)
        for model in MODELS:
            rows = [replace(row, base_score=stored[row.id][model]) for row in segments]
            fitting = chosen.of_some_sources(rows, 0.1)
            metric = prudent.train_metric(fitting, base="base_score", method="fixed", rescale=True)
            others = [row for row in rows if chosen.lot(row.src) >= 0.1]
            table[model].append("{:.1%}, {:.1f}".format(*resplit(metric, others)[:2]))
    print_table(
        ["Coverage and width", *(n.partition(".")[2] for n in chosen.WMT23)], table.values()
    )


if __name__ == "__main__":
    main()
