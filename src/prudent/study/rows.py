"""Readying observations for a count that carries a guarantee."""

from collections.abc import Sequence

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.stats.split import digest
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
    answerable = [row for row in observations if row.abstain_reason is None]
    require_own_labels(answerable)
    if missing := sum(row.correct is None for row in answerable):
        warn_once(f"{missing:,} answers have no verdict or mark, and count as wrong")
    return [row._replace(correct=bool(row.correct)) for row in observations]


def one_of_each_group(observations: Sequence[Observation]) -> list[Observation]:
    """Rows of one group are not independent. A hash picks among them, blind to order and label."""
    ranked = sorted(observations, key=lambda row: digest(row.question, str(row.id), row.response))
    kept = list({row.group: row for row in ranked}.values())
    if len(kept) < len(observations):
        warn_once(
            f"rows that share a question or group are not independent, so {len(kept):,} of "
            f"{len(observations):,} count towards the bound: one of each"
        )
    return kept
