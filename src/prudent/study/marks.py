"""People's marks on a policy's answers, from a sheet or one at a time.

A key ties each mark to one question and one text. Each row draws a ticket by a hash, and the
sheet is in their order, so that its top is a fair sample of the rows. An answer that many rows give
stands at the first of their tickets.
"""

import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notes import printable, warn_once
from prudent.core.settings.files import Input
from prudent.core.stats import DIGEST_LENGTH, digest
from prudent.formats.documents import read_document, write_document
from prudent.formats.fields import stored
from prudent.formats.output import unguard, write_sheet
from prudent.formats.reading import reading
from prudent.formats.records import belief_of
from prudent.formats.segments import verdict_in
from prudent.judges import matching
from prudent.study.counting import tickets_of
from prudent.study.observing import SHEET_KEY, Observation, Observed

_USUAL_RISK = 0.1
_CHOICES = "labelling choice"
_NUMBER = re.compile(r"\s*[-+]?[\d,]*\.?\d+\s*")

HeadedTexts = Sequence[tuple[str, str]]
"""Pairs of a heading and a text."""


class Mark(NamedTuple):
    place: str
    response: str
    correct: bool | None


def answer_cells(observations: Sequence[Observation]) -> list[dict[str, str]]:
    """Return a sheet's row for each answer that a policy could give, without its confidence."""
    rows = {key_of(row): row for row in observations if row.abstain_reason is None}
    if silent := sum(row.abstain_reason is not None for row in observations):
        warn_once(f"{silent:,} responses are cut off, blank or refused, and need no mark")
    if not rows:
        raise InputError("there is no answer to mark")
    places = first_tickets(observations)
    return [
        {
            "correct": "",
            "response": row.response,
            "prompt": row.prompt,
            "context": row.context or "",
            "known answers": " | ".join(row.references),
            "id": str(row.id),
            "key": key,
        }
        for key, row in sorted(rows.items(), key=lambda item: places[item[0]])
    ]


def read_marks(
    path: str, encoding: str | None = None, *, may_be_blank: bool = False
) -> dict[str, Mark]:
    marks: dict[str, Mark] = {}
    with reading(Input(path=path, encoding=encoding)) as reader:
        for record in reader.records():
            try:
                row = belief_of(record, {})
                key = str(stored(row, "key")).strip()
                if not SHEET_KEY.fullmatch(key):
                    raise InputError("its key is not one that `prudent label` wrote; restore it")
                if key in marks and marks[key].correct != row.correct:
                    raise InputError(f"this answer is marked otherwise at {marks[key].place}")
            except InputError as error:
                raise InputError(reader.locate(record, error)) from error
            place = f"{reader.file.name}, {record.place}"
            said = row.response or str(row.extra.get("claim", ""))
            marks[key] = Mark(place, unguard(said), row.correct)
    if not may_be_blank and all(mark.correct is None for mark in marks.values()):
        raise InputError(f"{path} has no marks; put yes or no in its column 'correct'")
    return marks


def with_marks(observed: Observed, marks: Mapping[str, Mark]) -> Observed:
    """Label the rows down to the last one that is marked. A gap above it stays unlabelled."""
    rows = observed.observations
    question_of = {key: key[1 : DIGEST_LENGTH + 1] for key in marks}
    listed = {question: key for key, question in question_of.items()}
    if listed.keys().isdisjoint(row.question for row in rows):
        raise InputError("the sheet has none of these questions; give the beliefs it was made from")
    places = first_tickets(rows)
    last = max(places.get(k, question_of[k]) for k, m in marks.items() if m.correct is not None)
    unreached = sum(place > last for place in places.values())
    if unreached and observed.observer.labelling is None:
        warn_once(f"{unreached:,} answers below the sheet's last mark are left out")
    labelled = []
    for row, ticket in zip(rows, tickets_of(rows), strict=True):
        row = row._replace(judged=row.correct, correct=None, blind=None)
        if unreached and ticket > last:
            row = row._replace(is_marked=False)
        elif (mark := marks.get(key_of(row))) is not None:
            require_unedited(mark, row.response)
            row = row._replace(correct=mark.correct)
        elif row.question in listed and row.abstain_reason is None:
            marked, said = marks[listed[row.question]].response, row.response[:60]
            row = row._replace(
                label_mismatch=f"{marked[:60]!r} was marked, and the policy says {said!r}"
            )
        labelled.append(row)
    return observed._replace(observations=labelled, has_marks=True)


def first_tickets(rows: Sequence[Observation]) -> dict[str, str]:
    """Return the first ticket of each answer to mark, which is its place in the sheet."""
    drawn = [
        (t, key_of(r)) for t, r in zip(tickets_of(rows), rows, strict=True) if not r.abstain_reason
    ]
    return {key: ticket for ticket, key in sorted(drawn, reverse=True)}


def key_of(row: Observation) -> str:
    """Return an answer's key. Its first letter keeps spreadsheets from reading it as a number."""
    return f"k{row.question}-{digest(row.response)[:8]}"


def require_unedited(mark: Mark, response: str) -> None:
    """Refuse a mark on an edited response. Saving a sheet may respace it or respell a number."""
    is_number = _NUMBER.fullmatch(mark.response) and _NUMBER.fullmatch(response)
    measure = matching.number if is_number else matching.exact
    if mark.correct is not None and not measure(printable(mark.response), printable(response)):
        raise InputError(
            f"{mark.place}: the response was {response[:60]!r} and now reads "
            f"{mark.response[:60]!r}; a mark must be for the policy's own text, so restore it"
        )


class LabellingItem(NamedTuple):
    """A text to be `judged`, with what is shown `before` and `after` it, and its row in a sheet.

    `evidence` gives parts of the text, each with what to look at for it. It gives no verdict, which
    would sway the mark.
    """

    cells: Mapping[str, str]
    before: HeadedTexts
    judged: tuple[str, str]
    after: HeadedTexts = ()
    evidence: Callable[[], HeadedTexts] = tuple

    @property
    def key(self) -> str:
        return self.cells["key"]


class LabellingProgress(NamedTuple):
    """The `share` that is done of the marks that a certificate likely takes, and that in words."""

    share: float
    text: str


class LabellingQueue(NamedTuple):
    """What there is to mark, in the order that keeps the marked part a fair sample."""

    kind: str
    items: Sequence[LabellingItem]
    outlook: Callable[[Mapping[str, bool], float], LabellingProgress]


class MarkedElsewhereError(InputError):
    """An item got another mark after the page had shown it."""


class Marking:
    """A person's progress through a queue. Nothing can be skipped, as a gap counts as wrong."""

    def __init__(self, queue: LabellingQueue, sheet: Path, risk: float = _USUAL_RISK) -> None:
        self.sheet, self.risk = sheet, risk
        self._take(queue)
        self._rows: dict[str, dict[str, str]] = {}
        self._marks: dict[str, bool] = {}
        self._read_at: tuple[int, int, int] | None = None
        self._lock = threading.RLock()
        self._catch_up()
        self._choices = sheet.with_name(f"{sheet.name}.risk.json")
        if self._choices.exists():
            kept = read_document(self._choices, _CHOICES, 1).get("risk")
            self.risk = checks.number(f"the risk in {self._choices}", kept, 0, 1)

    def keep_risk(self, risk: float) -> None:
        """Remember the error rate that the person aims for, also after a restart."""
        with self._lock:
            write_document(self._choices, _CHOICES, 1, {"risk": risk})
            self.risk = risk

    def state(self, place: int | None = None) -> dict[str, Any]:
        """Return what the page shows of one item, which is at most the first that has no mark."""
        with self._lock:
            self._catch_up()
            items, reached = self.queue.items, self._first_unmarked()
            place = reached if place is None else max(0, min(place, reached))
            item = items[place] if place < len(items) else None
            texts = {
                name: getattr(item, name, None) for name in ("key", "before", "judged", "after")
            }
            return {
                "kind": self.queue.kind,
                "place": place,
                "total": len(items),
                "marked": len(self._marks),
                "item": item and texts | {"evidence": item.evidence()},
                "correct": item and self._marks.get(item.key),
                "sheet": str(self.sheet),
            }

    def mark(self, key: str, correct: bool, was: bool | None = None) -> dict[str, Any]:
        """Save one mark in place of the one that `was` there, and return the next item's state."""
        with self._lock, self._among_processes():
            self._catch_up()
            if (place := self._places.get(key)) is None or place > self._first_unmarked():
                raise InputError("that is not the next item to mark; reload the page")
            if (now := self._marks.get(key)) not in (None, was, correct):
                raise MarkedElsewhereError(
                    f"this {self.queue.kind} was marked {'right' if now else 'wrong'} in another "
                    "tab or program. That mark is kept, unless you now mark it again"
                )
            self._save(self.queue.items[place], correct)
            self._marks[key] = correct
            return self.state(self._first_unmarked() if was is None else place + 1)

    def outlook(self, risk: float) -> LabellingProgress:
        with self._lock:
            marks = dict(self._marks)
        return self.queue.outlook(marks, risk)

    def _take(self, queue: LabellingQueue) -> None:
        self.queue = queue
        self._places = {item.key: place for place, item in enumerate(queue.items)}

    def _among_processes(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        sheet = self.sheet.resolve()
        return FileLock(sheet.with_name(f".{sheet.name}.lock"))

    def _save(self, item: LabellingItem, correct: bool) -> None:
        row = self._rows.get(item.key) or dict(item.cells)
        rows = self._rows | {item.key: row | {"correct": "yes" if correct else "no"}}
        columns = [*{name: None for own in rows.values() for name in own}]
        cells = [[own.get(name, "") for name in columns] for own in rows.values()]
        write_sheet(self.sheet, columns, cells)
        self._rows, self._read_at = rows, self._stamp()

    def _first_unmarked(self) -> int:
        unmarked = (place for key, place in self._places.items() if key not in self._marks)
        return next(unmarked, len(self._places))

    def _stamp(self) -> tuple[int, int, int] | None:
        found = self.sheet.stat() if self.sheet.exists() else None
        return (found.st_ino, found.st_mtime_ns, found.st_size) if found and found.st_size else None

    def _catch_up(self) -> None:
        """Read the sheet again if a person has edited it. Columns that they added are kept."""
        if (stamp := self._stamp()) in (None, self._read_at):
            return
        rows, marks = {}, {}
        with reading(Input(path=str(self.sheet), columns={"prompt": "key"})) as reader:
            for place, row in reader.rows():
                if (key := str(row.get("key")).strip()) not in self._places or key in rows:
                    raise InputError(
                        f"{self.sheet}, {place}: this row is for no {self.queue.kind} of these, or "
                        "repeats one; give the file and flags that the sheet was made from, or "
                        "choose another `output`"
                    )
                rows[key] = {name: str(unguard(cell or "")) for name, cell in row.items()}
                if (verdict := verdict_in(row, None)) is not None:
                    marks[key] = verdict
        self._rows, self._marks, self._read_at = rows, marks, stamp
