"""Collecting people's labels, on a sheet or on a web page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from prudent.api.arguments import FileName, input_for
from prudent.api.observing import Rows, is_by_claims, observed_in, shared_among
from prudent.api.translations import segments_in
from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.scope import current_scope
from prudent.core.settings.base import taken
from prudent.core.settings.files import SegmentInput, TableSettings
from prudent.formats.documents import require_writable
from prudent.formats.logs import append_label
from prudent.formats.output import require_sheet_name, write_sheet
from prudent.formats.reading import reading
from prudent.formats.registry import DELIVERY_SUFFIXES
from prudent.study import claims, log_labels, queues
from prudent.study.marks import LabellingQueue, Marking, read_marks
from prudent.study.observing import Observer


class Desk(NamedTuple):
    """What the labelling page needs. `next_step` gives the command that uses the marks."""

    marking: Marking
    next_step: Callable[[float], str]


def label(
    beliefs: Rows, output: FileName | None = None, *, overwrite: bool = False, **settings: Any
) -> int:
    """Write a sheet of a policy's answers for people to mark, and say how many there are.

    Args:
        output: An xlsx, CSV or TSV file; by default CSV on standard output.
        **settings: Those that `calibrate` will be given with the sheet as `marks`. For a log,
            `marks` names an earlier sheet, whose marks are copied into the new one. With
            `runs=True`, the rows are agents' finished runs.
    """
    return len(write_queue(beliefs, output, overwrite=overwrite, **settings).items)


def next_to_label(log: FileName, count: int = 20) -> list[Belief]:
    """Return the logged replies to label next, so that the labels make a random sample.

    Each has an `id`, a `prompt`, a `response` and any `context`. The same ones are returned until
    `add_label` has their labels.
    """
    checks.whole("`count`", count, 1)
    with reading(input_for(log, {})) as reader:
        if reader.log is None or not reader.log.is_own:
            raise reader.file.error("it is no log that Prudent wrote; use `prudent label` for it")
        return log_labels.beliefs_of(reader.log, log_labels.next_replies(reader.log, count), {})


def add_label(log: FileName, reply_id: str, correct: bool, *, offered: bool = False) -> None:
    """Record in a log whether one of its replies was right. A later label replaces an earlier one.

    Args:
        offered: True if the reply came from `next_to_label`, or if you label every reply. Any other
            label, such as a user's thumbs-down, is kept as feedback and never certifies or audits.
    """
    flags = checks.flag("`correct`", correct), checks.flag("`offered`", offered)
    append_label(Path(log), checks.text("`reply_id`", reply_id), flags[0], offered=flags[1])


def write_queue(
    rows: Rows, output: FileName | None = None, *, overwrite: bool = False, **settings: Any
) -> LabellingQueue:
    require_sheet_name(path := None if output is None else Path(output))
    require_writable(path, rows, ours=b"" if overwrite else None)
    queue = _queue_of(rows, settings, quantifiers=None)
    write_sheet(path, [*queue.items[0].cells], [[*item.cells.values()] for item in queue.items])
    return queue


def desk_for(file: str, sheet: Path, **settings: Any) -> Desk:
    if sheet.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"the page saves after every mark, into a .csv or .tsv; rename {sheet}")
    require_writable(sheet, file)
    if "marks" in settings:
        raise InputError("`serve` goes on with the sheet that `output` names; leave out `marks`")
    begun = sheet if sheet.is_file() and sheet.stat().st_size else None
    queue, scope = _queue_of(file, dict(settings), (), begun), current_scope()
    settings.pop("translations", None)

    def next_step(risk: float) -> str:
        if queue.kind == "translation":
            return scope.call("metric score", file, {"miss_rate": risk, "labels": sheet} | settings)
        asked = {"risk": risk, "marks": sheet} | settings | {"output": "policy.json"}
        return scope.call("calibrate", file, asked)

    return Desk(Marking(queue, sheet), next_step)


def _queue_of(
    rows: Rows, settings: dict[str, Any], quantifiers: tuple[()] | None, begun: Path | None = None
) -> LabellingQueue:
    group = settings.pop("group", None)
    if settings.pop("runs", False):
        from prudent.api.runs import usable_runs
        from prudent.study.run_labels import run_queue

        how = taken(TableSettings, settings)
        for name in settings:
            current_scope().unused(f"`{name}` does not apply to `runs`")
        return run_queue(usable_runs(rows, group, how, keeps_messages=True))
    settings |= {"group": group} if group else {}
    is_named = isinstance(rows, str | Path)
    is_delivery = is_named and str(rows).lower().endswith(sum(DELIVERY_SUFFIXES.values(), ()))
    if settings.pop("translations", False) or is_delivery:
        how = taken(SegmentInput, settings)
        for name in settings:
            current_scope().unused(f"`{name}` does not apply to translations")
        return queues.translation_queue(segments_in([str(rows)], **how))
    by_claims = is_by_claims(settings.get("policy"), settings)
    earlier = settings.pop("marks", None)
    if isinstance(rows, str | Path) and str(rows) != "-" and not by_claims:
        with reading(layout := input_for(rows, dict(settings))) as reader:
            if reader.log is not None:
                sheet = earlier or begun
                marks = read_marks(str(sheet), may_be_blank=True) if sheet else {}
                return log_labels.log_queue(reader.log, marks, layout.columns)
    if earlier:
        raise InputError("`marks` carries an earlier sheet over for a log, and this is not one")
    kind, names = (claims.ClaimObserver, None) if by_claims else (Observer, quantifiers)
    shared = shared_among(settings)
    observed = observed_in(rows, names, settings, *shared, kind=kind, keeps_text=True)
    return (queues.claim_queue if by_claims else queues.answer_queue)(observed)
