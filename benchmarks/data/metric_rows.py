"""Which rows the built-in metric learns from, was chosen on, and is tested on.

Each part goes by a hash of the text, so it is the same in any copy of the data.
"""

import gzip
import json
import zlib

from benchmarks.data.check_data import DEMETR_LANGUAGES
from benchmarks.data.metric_data import path_of, segments
from prudent import Segment

DA_PAIRS = ("ro-en", "ne-en", "en-de", "et-en")
CALIBRATED_PAIRS = (*DA_PAIRS, "ru-en")  # all the direct assessments that are openly licensed
LEFT_OUT = "et-en"  # of every choice; the shipped heads were fitted on it afterwards
MQM_SHARES = {
    "mqm2020-news.zh-en.train": 0.12,
    "mqm2020-news.en-de.train": 0.1,
    "mqm2021-news.zh-en": 0.12,
    "mqm2021-news.en-de": 0.1,
    "mqm2021-ted.zh-en": 0.1,
    "mqm2021-ted.en-de": 0.1,
}
WMT22 = [f"qe2022-da.{lp}" for lp in ("en-cs", "en-ja", "en-mr", "en-yo", "km-en", "ps-en")]
WMT23 = ["mqm2023.he-en", "mqm2023.zh-en"]


def lot(*texts):
    """From 0 to 1."""
    return zlib.crc32("\n".join(texts).encode()) / 2**32


def some(rows, share):
    return [row for row in rows if lot(row.src, row.mt) < share]


def of_some_sources(rows, share):
    return [row for row in rows if lot(row.src) < share]


def da_rows(data, lp):
    return segments(data, f"mlqe-pe.{lp}.train")


def mqm_rows(data, name):
    return some(of_some_sources(segments(data, name), 0.5), 2 * MQM_SHARES[name])


def good_ones(rows):
    """Some of those that people found little wrong with, to be damaged."""
    is_good = (lambda s: s >= -0.5) if rows[0].system else (lambda s: s > 0.3)
    rows = [row for row in rows if row.system or lot(row.src, row.mt) >= 0.1]
    return [row for row in rows if is_good(row.score) and lot(row.mt) < 0.7]


def records(data, name):
    with gzip.open(path_of(data, name), "rt", encoding="utf-8", newline="\n") as lines:
        return [json.loads(line) for line in lines]


def lp_of(row):
    return f"{DEMETR_LANGUAGES[row['lang']]}-en"


def demetr_pairs(data):
    """(kind, the good translation, the broken one), for each critical error."""
    return [
        (
            broken["kind"],
            *(Segment(row["src"], mt, lp=lp_of(row)) for mt in (row["mt"], broken["text"])),
        )
        for row in records(data, "demetr")
        for broken in row["broken"]
        if broken["severity"] == "critical"
    ]
