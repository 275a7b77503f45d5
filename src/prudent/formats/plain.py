"""Plain text: one prompt a line, or blocks of candidates as mbrs and comet-mbr read them."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from prudent.core.errors import InputError
from prudent.formats.opening import File
from prudent.formats.records import Record


class Companions(NamedTuple):
    """Files that line up with a file of blocks.

    Attributes:
        source: A prompt for each block.
        samples: A block of voters for each; the blocks themselves are then only candidates.
        logprobs: A number for each voter.
        references: Each has a gold answer for each block.
    """

    source: File | None = None
    samples: File | None = None
    logprobs: File | None = None
    references: tuple[File, ...] = ()

    @property
    def files(self) -> list[File]:
        return [file for file in (*self[:3], *self.references) if file is not None]


def prompt_records(file: File) -> Iterator[Record]:
    """A blank line keeps its place, so that results line up; those at the end are not rows."""
    total, blank_at_end = _count(file)
    for number, line in enumerate(islice(file.lines(), total - blank_at_end), 1):
        yield Record(number, f"line {number}", {"prompt": line.strip()})


def block_records(file: File, n: int | None, beside: Companions) -> Iterator[Record]:
    """Each `n` lines are one prompt's samples. A blank line is an empty sample."""
    if n is None:
        raise file.error("plain text needs `n`, the number of lines that belong to each prompt")
    blocks, voters = _layout(file, n, beside)
    lines, golds = file.lines(), [gold.lines() for gold in beside.references]
    sources, votes = (side.lines() if side else None for side in (beside.source, beside.samples))
    logprobs = _numbers(beside.logprobs) if beside.logprobs else None
    for block in range(blocks):
        row: dict[str, Any] = {"prompt": next(sources).strip() if sources else None}
        row["samples"] = [line.strip() for line in islice(lines, n)]
        if votes:
            row |= {
                "candidates": row["samples"],
                "samples": [v.strip() for v in islice(votes, voters)],
            }
        if logprobs:
            row["samples"] = [{"text": text, "logprob": next(logprobs)} for text in row["samples"]]
        if golds:
            row["references"] = [next(gold).strip() for gold in golds]
        yield Record(block + 1, f"line {block * n + 1}", row)


def _layout(file: File, n: int, beside: Companions) -> tuple[int, int]:
    """How many blocks there are and how many voters each has, once every count is found to fit."""
    total, blank_at_end = _count(file)
    hint = f" ({blank_at_end} at its end are blank, and count)" if blank_at_end else ""
    if (source := beside.source) is not None and (prompts := _count(source)[0]) * n != total:
        raise file.error(
            f"{source.name} has {prompts:,} lines, so at {n:,} each {prompts * n:,} lines are "
            f"expected, and {total:,} were found{hint}"
        )
    if total % n:
        raise file.error(f"its {total:,} lines{hint} do not divide into blocks of {n:,}")
    blocks, votes = total // n, _count(beside.samples)[0] if beside.samples else total
    if beside.samples and blocks and (votes % blocks or not votes):
        raise beside.samples.error(f"its {votes:,} lines do not divide among {blocks:,} prompts")
    if beside.logprobs and (found := _count(beside.logprobs)[0]) != votes:
        raise beside.logprobs.error(f"it has {found:,} lines, and there are {votes:,} samples")
    for gold in beside.references:
        if (found := _count(gold)[0]) != blocks:
            raise gold.error(
                f"it has {found:,} lines, and there are {blocks:,} prompts; --references are gold "
                "answers, one a line, and pseudo-references go in --samples"
            )
    return blocks, votes // max(1, blocks)


def _numbers(file: File) -> Iterator[float]:
    for number, line in enumerate(file.lines(), 1):
        try:
            value = float(line.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not -math.inf < value < 1e-3:
            raise InputError(
                f"{file.name}, line {number}: {line.strip()[:40]!r} is not a log-probability"
            )
        yield value


def _count(file: File) -> tuple[int, int]:
    total = blank_at_end = 0
    for line in file.lines():
        total += 1
        blank_at_end = 0 if line.strip() else blank_at_end + 1
    return total, blank_at_end
