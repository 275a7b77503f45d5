"""The labelled long answers and grounded answers, and which of their rows are for development."""

import gzip
import hashlib
import json

import numpy as np

import prudent
from prudent.core.stats import interval, resamples

RAGTRUTH = ("qa", "summary", "data2txt")


def rows_of(data, name):
    with gzip.open(data / f"{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_for_development(row, one_in):
    return hashlib.sha256(str(row["id"]).encode()).digest()[0] % one_in == 0


def ragtruth(data, task, *, development):
    rows = rows_of(data, f"grounded/ragtruth_{task}")
    return [row for row in rows if is_for_development(row, 2) == development]


def with_claims(row, claims):
    prompt, extra = row.get("prompt"), {"claims": claims}
    return prudent.Belief(prompt, row["samples"], id=row["id"], response=row["answer"], extra=extra)


def wikibio(data):
    """Development passages, and the others. For a certificate, only a major error is false."""
    parts = [], []
    for row in rows_of(data, "long/wikibio_gpt3"):
        claims = [
            sentence | {"correct": sentence["label_human"] != "major_inaccurate"}
            for sentence in row["sentences"]
        ]
        parts[not is_for_development(row, 3)].append(with_claims(row, claims))
    return parts


def with_interval(measure, groups):
    """`measure` takes [resamples, rows] of weights. Groups are resampled whole."""
    low, high = interval(np.concatenate([measure(weights) for weights in resamples(groups)]))
    return f"{measure(np.ones((1, len(groups))))[0]:.3f} ({low:.3f} to {high:.3f})"
