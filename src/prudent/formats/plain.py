"""Reading plain text: prompts, blocks of candidates, and what translation decoders print."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple

from prudent.core.notes import warn_once
from prudent.formats.opening import File
from prudent.formats.records import Record, failed_row

_N_BEST = re.compile(r"\s*(\d{1,12})\s*\|\|\|(.*)", re.DOTALL)
_FAIRSEQ = re.compile(r"([STHDP])-(\d{1,12})(?:\t(.*)|\s*)", re.DOTALL)
_FAIRSEQ_HYPOTHESIS = re.compile(r"(?:^|\r)[HD]-\d+\t-?(?:\d|inf)", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")  # of a log that was saved from a terminal
_SUBWORDS = re.compile("@@ |▁")
_SCORE_CAVEAT = "the decoder's score stands for the log-probability"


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


class Line(NamedTuple):
    """A line that a decoder printed about the sentence `id`. `kind` is fairseq's letter."""

    id: int
    number: int
    kind: str
    text: str


def prompt_records(file: File) -> Iterator[Record]:
    """Yield each line as a prompt. Blank lines keep their place, except at the end."""
    total, blank_at_end = _count_lines(file)
    for number, line in enumerate(islice(file.lines(), total - blank_at_end), 1):
        yield Record(number, f"line {number}", {"prompt": line.strip()})


def block_records(file: File, n: int | None, beside: Companions) -> Iterator[Record]:
    """Yield each `n` lines as one prompt's samples. A blank line is an empty sample."""
    if n is None:
        raise file.error("plain text needs `n`, the number of lines that belong to each prompt")
    blocks, voters = _block_counts(file, n, beside)
    lines, golds = file.lines(), [gold.lines() for gold in beside.references]
    sources, votes = (side.lines() if side else None for side in (beside.source, beside.samples))
    logprobs = _logprobs_in(beside.logprobs) if beside.logprobs else None
    for block in range(blocks):
        row: dict[str, Any] = {"prompt": next(sources).strip() if sources else None}
        row["samples"] = [line.strip() for line in islice(lines, n)]
        if votes:
            row["candidates"] = row["samples"]
            row["samples"] = [vote.strip() for vote in islice(votes, voters)]
        if logprobs:
            row["samples"] = [{"text": text, "logprob": next(logprobs)} for text in row["samples"]]
        if golds:
            row["references"] = [next(gold).strip() for gold in golds]
        yield Record(block + 1, f"line {block * n + 1}", row)


def is_n_best(file: File) -> bool:
    """Return whether most opening lines are n-best entries, so that a stray one is refused."""
    lines = [line for line in re.split("[\r\n]+", file.opening_text, maxsplit=20)[:20] if line]
    return 2 * sum(bool(_N_BEST.match(line)) for line in lines) >= max(1, len(lines))


def is_fairseq(file: File) -> bool:
    return bool(_FAIRSEQ_HYPOTHESIS.search(file.opening_text))


def n_best_records(file: File, beside: Companions) -> Iterator[Record]:
    return _decoder_records(file, beside, _n_best_lines, _n_best_row)


def fairseq_records(file: File, beside: Companions) -> Iterator[Record]:
    return _decoder_records(file, beside, _fairseq_lines, _fairseq_row)


def _block_counts(file: File, n: int, beside: Companions) -> tuple[int, int]:
    """Check that all line counts fit, and return the number of blocks and of voters in each."""
    total, blank_at_end = _count_lines(file)
    hint = f" ({blank_at_end} at its end are blank, and count)" if blank_at_end else ""
    if (source := beside.source) is not None and (prompts := _count_lines(source)[0]) * n != total:
        raise file.error(
            f"{source.name} has {prompts:,} lines, so at {n:,} each {prompts * n:,} lines are "
            f"expected, and {total:,} were found{hint}"
        )
    if total % n:
        raise file.error(f"its {total:,} lines{hint} do not divide into blocks of {n:,}")
    blocks, votes = total // n, _count_lines(beside.samples)[0] if beside.samples else total
    if beside.samples and blocks and (votes % blocks or not votes):
        raise beside.samples.error(f"its {votes:,} lines do not divide among {blocks:,} prompts")
    if beside.logprobs and (found := _count_lines(beside.logprobs)[0]) != votes:
        raise beside.logprobs.error(f"it has {found:,} lines, and there are {votes:,} samples")
    for gold in beside.references:
        if (found := _count_lines(gold)[0]) != blocks:
            raise gold.error(
                f"it has {found:,} lines, and there are {blocks:,} prompts; --references are gold "
                "answers, one a line, and pseudo-references go in --samples"
            )
    return blocks, votes // max(1, blocks)


def _logprobs_in(file: File) -> Iterator[float]:
    for number, line in enumerate(file.lines(), 1):
        try:
            value = float(line.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not -math.inf < value < 1e-3:
            raise file.error(f"{line.strip()[:40]!r} is not a log-probability", number)
        yield value


def _count_lines(file: File) -> tuple[int, int]:
    """Return the number of lines, and of blank lines at the end."""
    total = blank_at_end = 0
    for line in file.lines():
        total += 1
        blank_at_end = 0 if line.strip() else blank_at_end + 1
    return total, blank_at_end


def _decoder_records(
    file: File,
    beside: Companions,
    lines_of: Callable[[File], Iterator[Line]],
    row_of: Callable[[File, list[Line]], dict[str, Any]],
) -> Iterator[Record]:
    """Yield records in the order of their ids. Only an unsorted file is held in memory."""
    ids = [identity for identity, _ in groupby(line.id for line in lines_of(file))]
    lines: Iterable[Line] = lines_of(file)
    if any(first > second for first, second in pairwise(ids)):
        lines = sorted(lines)
    groups = (list(group) for _, group in groupby(lines, lambda line: line.id))
    present = set(ids)
    sources = beside.source.lines() if beside.source else None
    golds = [gold.lines() for gold in beside.references]
    for number, identity in enumerate(_all_ids(file, present, beside), 1):
        place, row = f"id {identity}", {}
        if identity in present:
            group = next(groups)
            place, row = f"line {group[0].number}", row_of(file, group)
        if not row.get("samples"):
            row |= failed_row(identity, "the decoder printed no hypothesis for it")
        if sources:
            row["prompt"] = next(sources).strip()
        if golds:
            row["references"] = [next(gold).strip() for gold in golds]
        yield Record(number, place, row | {"id": identity})


def _all_ids(file: File, present: set[int], beside: Companions) -> Iterable[int]:
    """Return the ids to yield: one for each line of the companion files, if there are any."""
    if not present:
        return ()
    low, high = min(present), max(present)
    if not beside.files:
        if missing := high - low + 1 - len(present):
            warn_once(
                f"{file.name} lacks {missing:,} of the ids from {low} to {high}; with --source "
                "they keep their places"
            )
        return sorted(present)
    counts = {side: sum(1 for _ in side.lines()) for side in beside.files}
    count = counts[beside.files[0]]
    first = int(low > 0 and high == count)  # a few tools count from 1
    for side, lines in counts.items():
        if high - first >= lines:
            raise side.error(f"it has {lines:,} lines, and the ids in {file.name} go up to {high}")
        if lines != count:
            raise side.error(f"it has {lines:,} lines, and {beside.files[0].name} has {count:,}")
    return range(first, first + count)


def _n_best_lines(file: File) -> Iterator[Line]:
    for number, line in enumerate(file.lines(), 1):
        if found := _N_BEST.match(line):
            yield Line(int(found[1]), number, "", found[2])
        elif line.strip():
            raise file.error("a line of an n-best list is such as '0 ||| text ||| -1.2'", number)


def _n_best_row(_: File, lines: list[Line]) -> dict[str, Any]:
    samples: list[dict[str, Any]] = []
    for line in lines:
        text, *fields = line.text.split("|||")
        samples.append({"text": _whole_words(text)})
        for field in fields:  # features and alignments are no single number
            with suppress(ValueError):
                samples[-1]["score"] = float(field)
    if all(-math.inf < sample.get("score", 1) <= 0 for sample in samples):
        samples = [
            {"text": s["text"], "logprob": s["score"], "caveat": _SCORE_CAVEAT} for s in samples
        ]
    return {"samples": samples}


def _fairseq_lines(file: File) -> Iterator[Line]:
    """Yield the lines about sentences, skipping the log, alignments and timings."""
    for number, line in enumerate(file.lines(), 1):
        if found := _FAIRSEQ.fullmatch(_COLOURS.sub("", line)):
            yield Line(int(found[2]), number, found[1], found[3] or "")


def _fairseq_row(file: File, lines: list[Line]) -> dict[str, Any]:
    """Return the row for one id.

    S is the source, T the reference, H a hypothesis, D the detokenised hypothesis, and P its
    tokens' scores.
    """
    kinds = {kind: [line for line in lines if line.kind == kind] for kind in "STHDP"}
    if len({line.text.strip() for line in kinds["S"]}) > 1:
        raise file.error("this id has another source further up", kinds["S"][-1].number)
    written = kinds["D"] or kinds["H"]
    if len(written) < len(kinds["H"]):
        raise file.error("a hypothesis has no D line; is the file cut short?", lines[-1].number)
    samples = []
    for place, line in enumerate(written):
        score, _, text = line.text.partition("\t")
        sample: dict[str, Any] = {"text": _whole_words(text)}
        has_tokens = len(kinds["P"]) == len(written)
        scored = kinds["P"][place] if has_tokens else line._replace(text=score)
        try:
            logs = [float(bits) * math.log(2) for bits in scored.text.split()]
        except ValueError:
            raise file.error("a score is no number", scored.number) from None
        if logs and all(-math.inf < value <= 0 for value in logs):
            stand_in = {"logprob": logs[0], "caveat": _SCORE_CAVEAT}
            sample |= {"token_logprobs": logs} if has_tokens else stand_in
        samples.append(sample)
    prompt, gold = (next((line.text.strip() for line in kinds[kind]), None) for kind in "ST")
    return {"prompt": prompt, "samples": samples, "references": [gold] if gold else None}


def _whole_words(text: str) -> str:
    if _SUBWORDS.search(text):
        warn_once("the hypotheses are still cut into subwords, and are compared as they are")
    return text.strip()
