"""Grouping the samples to draw into batches that fit in memory. Knows sizes only."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias


class Job(NamedTuple):
    """Some of the samples of one request."""

    request: int
    prompt: list[int]
    positions: range
    room: int = 0  # tokens to think in


Fits: TypeAlias = Callable[[Sequence[Job]], bool]


def batches(jobs: Sequence[Job], fits: Fits, *, divisible: bool) -> Iterator[list[Job]]:
    """Prompts of like length go together. A job that is too big and cannot be cut goes alone."""
    batch: list[Job] = []
    for job in sorted(jobs, key=lambda job: len(job.prompt)):
        for piece in _pieces(job, fits) if divisible else [job]:
            if batch and not fits([*batch, piece]):
                yield batch
                batch = []
            batch.append(piece)
    if batch:
        yield batch


def _pieces(job: Job, fits: Fits) -> Iterator[Job]:
    size = len(job.positions)
    while size > 1 and not fits([job._replace(positions=job.positions[:size])]):
        size = (size + 1) // 2
    for start in range(0, len(job.positions), size):
        yield job._replace(positions=job.positions[start : start + size])
