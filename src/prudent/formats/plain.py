"""Plain text: one prompt a line, or blocks of candidates as mbrs and comet-mbr read them."""

from collections.abc import Iterator
from itertools import islice

from prudent.formats.opening import File
from prudent.formats.records import Record


def prompt_records(file: File) -> Iterator[Record]:
    """A blank line keeps its place, so that results line up; those at the end are not rows."""
    total, blank_at_end = _count(file)
    for number, line in enumerate(islice(file.lines(), total - blank_at_end), 1):
        yield Record(number, f"line {number}", {"prompt": line.strip()})


def block_records(file: File, n: int | None, source: File | None) -> Iterator[Record]:
    """Each `n` lines are one prompt's samples. A blank line is an empty sample."""
    total, blank_at_end = _count(file)
    if n is None:
        raise file.error("plain text needs -n, the number of lines that belong to each prompt")
    hint = f" ({blank_at_end} at its end are blank, and count)" if blank_at_end else ""
    if source is not None and (prompts := _count(source)[0]) * n != total:
        raise file.error(
            f"{source.name} has {prompts:,} lines, so at {n:,} each {prompts * n:,} lines are "
            f"expected, and {total:,} were found{hint}"
        )
    if total % n:
        raise file.error(f"its {total:,} lines{hint} do not divide into blocks of {n:,}")
    lines, sources = file.lines(), source.lines() if source else None
    for block in range(total // n):
        samples = [line.strip() for line in islice(lines, n)]
        prompt = next(sources).strip() if sources else None
        yield Record(block + 1, f"line {block * n + 1}", {"prompt": prompt, "samples": samples})


def _count(file: File) -> tuple[int, int]:
    total = blank_at_end = 0
    for line in file.lines():
        total += 1
        blank_at_end = 0 if line.strip() else blank_at_end + 1
    return total, blank_at_end
