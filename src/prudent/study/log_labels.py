"""Which of a log's replies to label next, and which of its labels make a random sample.

Each reply has a random ticket, and the unlabelled replies are offered in the order of their
tickets. So a labelled reply shows that every older reply with a lower ticket was offered before it.
If such a reply has no label, somebody skipped it, and it counts as wrong. This needs no record of
what was offered, and holds however the log grows between the rounds of labelling.
"""

from bisect import bisect, insort
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from prudent.beliefs.belief import Belief, conversation_of
from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats import DIGEST_LENGTH, digest
from prudent.formats.logs import Log, LoggedReply, append_label
from prudent.formats.opening import File
from prudent.formats.records import belief_of, errors_at
from prudent.guarantees.calibration import Calibration
from prudent.study.marks import (
    LabellingItem,
    LabellingProgress,
    LabellingQueue,
    Mark,
    Marking,
    require_unedited,
)
from prudent.study.queues import answer_item, marks_needed, rough_progress

MOST_OFFERED = 2000
_MOST_SKIPPED = 20  # a label that is further than this down the queue was not given in its turn


class RandomSample(NamedTuple):
    """The labels that count by ticket, and how many replies were skipped or labelled too early."""

    labels: dict[str, bool]
    skipped: int
    out_of_turn: int


def random_sample(tickets: Sequence[str], labels: Mapping[str, bool]) -> RandomSample:
    """Return the sample that these labels make, given the replies' tickets, oldest first."""
    waiting: list[int] = []
    counted, skipped, last = [], [], max(labels, default="")
    for place in sorted(range(len(tickets)), key=tickets.__getitem__):
        if tickets[place] > last:
            break
        if tickets[place] not in labels:
            insort(waiting, place)
        elif (older := bisect(waiting, place)) <= _MOST_SKIPPED:
            counted.append(place)
            skipped += waiting[:older]
            del waiting[:older]
    out_of_turn = sum(ticket in labels for ticket in tickets) - len(counted)
    if skipped:
        # A skip shows only beside a newer label that comes later in the queue. The few labels
        # with no such successor would have vanished if skipped, so keeping them would flatter.
        newest = -1
        for place in counted[::-1]:
            if place > newest:
                newest = place
                counted.remove(place)
    found = {tickets[place]: labels[tickets[place]] for place in counted}
    found |= {tickets[place]: False for place in skipped}
    return RandomSample(found, len(skipped), out_of_turn)


def keep_sample(log: Log, marks: Mapping[str, Mark], columns: Mapping[str, str]) -> None:
    """Narrow the log to its random sample of labelled replies, before anything is spent on it."""
    replies, tickets = log.replies, [reply.ticket for reply in log.replies]
    sample = random_sample(tickets, log.labels | _labels_in(log, marks, columns))
    feedback = [log.feedback[t] for t in tickets if t in log.feedback and t not in sample.labels]
    volunteered = (
        f"{len(feedback):,} replies have only feedback that nobody asked for, of which "
        f"{feedback.count(False):,} say wrong; that is no random sample, so it is not counted"
    )
    early = (
        f"{sample.out_of_turn:,} labels are for replies whose turn has not come, and wait for it"
    )
    notes = [volunteered] * bool(feedback) + [early] * bool(sample.out_of_turn)
    if not sample.labels:
        raise log.file.error(
            f"none of its {len(replies):,} replies has a label that counts"
            + "".join(f" ({note})" for note in notes)
            + "; mark a random sample with `prudent label`, and give the sheet as `marks`"
        )
    if sample.skipped:
        notes.append(
            f"{sample.skipped:,} replies were skipped in labelling, and count as wrong until they "
            "have a label; `prudent label` offers them first"
        )
    for note in notes:
        warn_once(note)
    log.replies = [r for r, ticket in zip(replies, tickets, strict=True) if ticket in sample.labels]
    log.labels = sample.labels


def next_replies(log: Log, count: int, done: Mapping[str, object] = {}) -> list[LoggedReply]:
    """Return the replies whose turn it is, leaving out those whose tickets are `done`."""
    queue = sorted((reply.ticket, reply) for reply in log.replies)
    return [r for ticket, r in queue if ticket not in log.labels and ticket not in done][:count]


def beliefs_of(
    log: Log, replies: Sequence[LoggedReply], columns: Mapping[str, str]
) -> list[Belief]:
    """Return the rows of some of a log's replies, in the order that is given."""
    found, every = {}, log.replies
    log.replies = sorted(replies)
    for reply, record in zip(log.replies, log.records(), strict=True):
        with errors_at(log.file.name, record.place):
            found[reply] = belief_of(record, columns)
    log.replies = every
    return [found[reply] for reply in replies]


def log_queue(log: Log, marks: Mapping[str, Mark], columns: Mapping[str, str]) -> LabellingQueue:
    """Return the replies to mark. Those with `marks` from an earlier round come first."""
    marked = _labels_in(log, marks, columns)
    listed = {_ticket_in(key) for key in marks}
    fresh = next_replies(log, MOST_OFFERED, marked)
    rest = {reply for reply in log.replies if reply.ticket in listed}.difference(fresh)
    replies = sorted([*rest, *fresh], key=lambda r: (r.ticket not in marked, r.ticket))
    if not replies:
        raise log.file.error("it has no reply that still needs a label")
    items = []
    for reply, belief in zip(replies, beliefs_of(log, replies, columns), strict=True):
        said = belief.response or ""
        cells = {
            "correct": {True: "yes", False: "no", None: ""}[marked.get(reply.ticket)],
            "response": said,
            "prompt": conversation_of(belief),
            "context": belief.context or "",
            "known answers": " | ".join(belief.references or ()),
            "id": str(belief.id),
            "key": f"k{reply.ticket}-{digest(said)[:8]}",
        }
        items.append(answer_item(cells, belief))

    def outlook(given: Mapping[str, bool], risk: float) -> LabellingProgress:
        """Count the marks without reading them, so that stopping cannot spoil the certificate."""
        count = len({*map(_ticket_in, given), *log.labels})
        left = len(log.replies) - count
        return rough_progress(count, *marks_needed(risk), max(left, 0), "marks")

    return LabellingQueue("answer", items, outlook)


class LogMarking(Marking):
    """Marks the replies of a log that is still growing, and saves each mark in it as a label."""

    def __init__(self, path: Path, calibration: Calibration | None) -> None:
        empty = LabellingQueue("answer", [], lambda *_: LabellingProgress(0, ""))
        super().__init__(empty, path, *filter(None, [calibration.risk if calibration else None]))

    def state(self, place: int | None = None) -> dict[str, Any]:
        """With no `place`, as when the page opens, first take in the replies that have arrived."""
        if place is None:
            with self._lock:
                log = Log(File("the log", self.sheet, "utf-8"), is_own=True)
                if next_replies(log, 1) or not self._marks:
                    fresh = log_queue(log, {}, {})
                    marked = [item for item in self.queue.items if item.key in self._marks]
                    self._take(fresh._replace(items=[*marked, *fresh.items]))
        return super().state(place)

    def _among_processes(self) -> AbstractContextManager[object]:
        return nullcontext()  # the log has its own lock, and a label never removes another

    def _catch_up(self) -> None:
        pass

    def _save(self, item: LabellingItem, correct: bool) -> None:
        append_label(self.sheet, item.cells["id"], correct, offered=True)


def _labels_in(log: Log, marks: Mapping[str, Mark], columns: Mapping[str, str]) -> dict[str, bool]:
    """Return a sheet's marks by ticket, after checking that they are for this log's replies."""
    given = {
        _ticket_in(key): (key, mark) for key, mark in marks.items() if mark.correct is not None
    }
    replies = [reply for reply in log.replies if reply.ticket in given] if given else []
    if given and not replies:
        raise InputError(
            f"the sheet marks none of the replies in {log.file.name}; give its own log"
        )
    for reply, belief in zip(replies, beliefs_of(log, replies, columns), strict=True):
        key, mark = given[reply.ticket]
        if not key.endswith(digest(belief.response or "")[:8]):
            raise InputError(
                f"{mark.place}: the reply {belief.id} in {log.file.name} is not the one that was "
                "marked; give the log that the sheet was made from"
            )
        require_unedited(mark, belief.response or "")
    return {reply.ticket: bool(given[reply.ticket][1].correct) for reply in replies}


def _ticket_in(key: str) -> str:
    return key[1 : DIGEST_LENGTH + 1]
