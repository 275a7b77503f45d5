"""Dividing scored segments among the stages of training, so that no two share a source."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from prudent.core.cache import key_of
from prudent.core.errors import InputError
from prudent.core.notes import logger
from prudent.core.segment import Segment
from prudent.core.settings.metric import DEFAULT_COVERAGE
from prudent.core.text import normalise
from prudent.metric.intervals import fewest_for

FITTING, ERRORS, STOPPING = "fitting", "error-fitting", "stopping"
VARIANCE, CALIBRATION, TEST = "variance-fitting", "calibration", "test"
FEWEST = {CALIBRATION: fewest_for(DEFAULT_COVERAGE)}

_FEWEST_DOCUMENTS = 20
_MOST_FOR_STOPPING = 2000


def source_key(segment: Segment) -> int:
    """Stands for the source without revealing it."""
    return int.from_bytes(key_of(normalise(segment.src))[:7])


def divide(
    segments: Sequence[Segment], shares: Mapping[str, float], seen: Collection[int] = ()
) -> dict[str, list[Segment]]:
    """The first part gets what the others leave, and every source that a model has `seen`.

    Groups are taken in the order of a hash, so neither the order of rows nor a seed matters.
    """
    keys = [source_key(segment) for segment in segments]
    groups = _groups(segments, keys)
    sizes = Counter(groups)
    barred = {group for group, key in zip(groups, keys, strict=True) if key in seen}
    free = sorted(sizes.keys() - barred, key=lambda group: key_of(str(group)))
    first, *others = shares
    part_of: dict[int, str] = {}
    for name in others:
        wanted = max(shares[name] / sum(shares.values()) * len(segments), FEWEST.get(name, 2))
        wanted = min(wanted, _MOST_FOR_STOPPING) if name == STOPPING else wanted
        while free and wanted > 0:
            wanted -= sizes[free[-1]]
            part_of[free.pop()] = name
    parts: dict[str, list[Segment]] = {name: [] for name in shares}
    for group, _, segment in sorted(zip(groups, keys, segments, strict=True), key=_in_order):
        parts[part_of.get(group, first)].append(segment)
    if any(len(rows) < FEWEST.get(name, 2) for name, rows in parts.items()):
        needs = ", ".join(f"{FEWEST.get(name, 2)} for {name}" for name in shares)
        known = f", {len(barred):,} of them already learned from" if barred else ""
        raise InputError(
            f"too few rows: {len(segments):,} from {len(sizes):,} sources or documents{known}; "
            f"it takes at least {needs}, no two of these sharing a source"
        )
    return parts


def for_calibrating(segments: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """Two thirds for the intervals, and one to fit the variance on."""
    found = divide(segments, {CALIBRATION: 2, VARIANCE: 1})
    return found[CALIBRATION], found[VARIANCE]


def without_sources(segments: Sequence[Segment], keys: Collection[int], why: str) -> list[Segment]:
    kept = [segment for segment in segments if source_key(segment) not in keys]
    if not kept:
        raise InputError(f"no row is left: every source {why}")
    if left_out := len(segments) - len(kept):
        logger.warning(f"left out {left_out:,} of {len(segments):,} rows, whose source {why}")
    return kept


def _in_order(row: tuple[int, int, Segment]) -> tuple[object, ...]:
    group, key, segment = row
    return group, key, segment.mt, segment.score or 0


def _groups(segments: Sequence[Segment], keys: Sequence[int]) -> list[int]:
    """By document where there are enough. Two that share a source are one group."""
    if len({segment.doc for segment in segments if segment.doc}) < _FEWEST_DOCUMENTS:
        return list(keys)
    leader = {key: key for key in keys}

    def find(key: int) -> int:
        while leader[key] != key:
            leader[key] = leader[leader[key]]
            key = leader[key]
        return key

    first_in: dict[str, int] = {}
    for segment, key in zip(segments, keys, strict=True):
        if segment.doc:
            low, high = sorted((find(key), find(first_in.setdefault(segment.doc, key))))
            leader[high] = low
    return [find(key) for key in keys]
