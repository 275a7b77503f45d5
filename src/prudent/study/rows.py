"""Readying observations for a count that carries a guarantee."""

from collections import Counter
from collections.abc import Sequence

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.split import digest
from prudent.study.blindness import NAMES_BOTH
from prudent.study.observing import Observation


def require_own_labels(observations: Sequence[Observation]) -> None:
    if misfits := [row for row in observations if row.label_mismatch]:
        raise InputError(
            f"the labels of {len(misfits):,} rows are for another text than is answered (id "
            f"{misfits[0].id}: {misfits[0].label_mismatch}); judge by references with `judge`, or "
            "mark the policy's own answers with `prudent label`"
        )


def with_sure_labels(observations: Sequence[Observation]) -> list[Observation]:
    """A missing label counts as wrong, since leaving it out could hide the hard cases."""
    answerable = [row for row in observations if row.abstain_reason is None and row.is_marked]
    require_own_labels(answerable)
    if missing := sum(row.correct is None for row in answerable):
        warn_once(f"{missing:,} answers have no verdict or mark, and count as wrong")
    for why, count in Counter(row.blind for row in answerable if row.blind).items():
        fate = "they count as wrong" if why == NAMES_BOTH else "it may pass wrong ones"
        warn_once(
            f"the judge is blind on {count:,} answers, as {why}, so {fate}; use `judge` exact or "
            "lm, or people's marks from `prudent label`"
        )
    return [r._replace(correct=bool(r.correct) and r.blind != NAMES_BOTH) for r in observations]


def tickets_of(rows: Sequence[Observation]) -> list[str]:
    """A digest for each that is as good as random. One row of a question has the question's own."""
    tickets, counts = [row.question for row in rows], Counter(row.question for row in rows)
    repeated = [place for place, question in enumerate(tickets) if counts[question] > 1]
    for place in sorted(repeated, key=lambda i: digest(rows[i].question, str(rows[i].id))):
        counts[question := rows[place].question] -= 1
        tickets[place] = digest(question, str(counts[question])) if counts[question] else question
    return tickets


def one_of_each_group(rows: Sequence[Observation]) -> list[Observation]:
    """Rows of one group are not independent, so its first stands for it."""
    return [*{row.group: row for row in reversed(rows)}.values()][::-1]
