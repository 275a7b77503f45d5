"""Pools for the same prompts, from several files, as one pool a row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.formats.beliefs import belief_to_row
from prudent.formats.records import FailedEarlierError, Record, belief_of, failed_row


def merged_records(
    files: Sequence[tuple[str, Iterator[Record]]], columns: Mapping[str, str], n: int | None
) -> Iterator[Record]:
    """Row by row, with the first `n` samples of each file. `files` are names and their records."""
    names = [name for name, _ in files]
    for number, records in enumerate(zip_longest(*(records for _, records in files)), 1):
        if None in records:
            longer = next(place for place, record in enumerate(records) if record)
            total = number + sum(1 for _ in files[longer][1])
            raise InputError(
                f"{names[records.index(None)]} has {number - 1:,} rows and {names[longer]} has "
                f"{total:,}; files to merge need the same prompts in the same order"
            )
        beliefs: list[Belief] = []
        try:
            for name, record in zip(names, records, strict=True):
                try:
                    beliefs.append(_pool(record, columns, n, beliefs[:1]))
                except InputError as error:
                    raise InputError(f"{name}, {record.place}: {error}") from error
            yield records[0]._replace(content=belief_to_row(merge(beliefs)))
        except FailedEarlierError as failure:
            yield records[0]._replace(content=failed_row(failure.belief.id, str(failure)))


def merge(beliefs: Sequence[Belief]) -> Belief:
    """The first belief with everyone's samples, and no log-probabilities."""
    samples = [sample for belief in beliefs for sample in belief.samples]
    if any(sample.logprob is not None for sample in samples):
        warn_once("log-probabilities from several models do not compare, so merging drops them")
        samples = [replace(sample, logprob=None, token_logprobs=None) for sample in samples]
    candidates = None
    if any(belief.candidates is not None for belief in beliefs):
        candidates = tuple(
            t for b in beliefs for t in (b.texts if b.candidates is None else b.candidates)
        )
    extra = dict(beliefs[0].extra)
    for name in extra:
        lists = [belief.extra.get(name) for belief in beliefs]
        if all(
            isinstance(v, list) and len(v) >= len(b.samples)
            for v, b in zip(lists, beliefs, strict=True)
        ):
            extra[name] = [item for b in beliefs for item in b.extra[name][: len(b.samples)]]
    return replace(
        beliefs[0], samples=tuple(samples), candidates=candidates, origin=None, extra=extra
    )


def _pool(
    record: Record, columns: Mapping[str, str], n: int | None, first: Sequence[Belief]
) -> Belief:
    belief = belief_of(record, columns)
    for other in first:
        if belief.question.strip() and other.question.strip() not in ("", belief.question.strip()):
            raise InputError(
                f"the prompt is {belief.question[:60]!r}, and in the first file "
                f"{other.question[:60]!r}; put the rows in the same order"
            )
    return belief if n is None else belief.first(n)
