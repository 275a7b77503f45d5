"""Choosing the rows of a translated delivery that a person must read, worst first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.settings.metric import ReviewSettings
from prudent.guarantees.thresholds import are_from_the_top, require_enough_bad, rows_to_read
from prudent.metric.results import SegmentScore
from prudent.review.checking import is_rightly_kept
from prudent.review.findings import Finding, critical_flags

_BEYOND_A_SCORE = ("term", "placeholder")


@dataclass(frozen=True)
class Review:
    """Which translations to read.

    Attributes:
        scores: One for each segment, in their order, with its `rank` and whether to `review` it.
        to_read: The places of those to read, from 0, worst first.
        summary: What was found, and any promise, in words.
    """

    scores: list[SegmentScore]
    to_read: list[int]
    summary: str

    def __str__(self) -> str:
        return self.summary

    def to_dict(self) -> dict[str, Any]:
        """As JSON types."""
        return vars(self) | {"scores": [score.to_dict() for score in self.scores]}


def labels_of(
    segments: Sequence[Segment], asked: ReviewSettings, below: float | None
) -> dict[int, bool]:
    """Return whether each labelled row is bad. Too few labels are refused before any scoring."""
    if asked.miss_rate is None:
        return {}
    labels = {}
    for place, segment in enumerate(segments):
        if segment.correct is not None:
            labels[place] = not segment.correct
        elif segment.score is not None and below is not None:
            labels[place] = segment.score < below
    if not labels:
        raise InputError(
            "`miss_rate` needs labels on some rows drawn at random: true or false in a column "
            "correct or bad, or people's score with `below`; `labels` takes them from another file"
        )
    require_enough_bad(sum(labels.values()), asked.most_missed, asked.delta)
    return labels


def review_of(
    segments: Sequence[Segment],
    scores: Sequence[SegmentScore],
    asked: ReviewSettings,
    labels: dict[int, bool],
) -> Review:
    """Rank the rows and choose those to read: by miss rate, by share, or else by their flags."""
    order = sorted(range(len(scores)), key=lambda i: _urgency(segments[i], scores[i]))
    ranks = {place: rank for rank, place in enumerate(order, 1)}
    critical = sum(bool(critical_flags(score.findings)) for score in scores)
    promise = ""
    if labels:
        bad = [ranks[place] for place, is_bad in labels.items() if is_bad]
        good = [ranks[place] for place, is_bad in labels.items() if not is_bad]
        _require_random(bad, good, len(order))
        chosen = order[: max(rows_to_read(bad, asked.most_missed, asked.delta), critical)]
        promise = (
            f" With {100 * (1 - asked.delta):g}% confidence, at most {100 * asked.most_missed:g}% "
            f"of the bad rows are then left unread, if the {len(labels):,} labelled rows "
            f"({len(bad):,} bad) were drawn at random."
        )
        _note_if_reversed(bad, good)
    elif asked.review is not None:
        chosen = order[: asked.rows_of(len(order))]
        if (beyond := critical - len(chosen)) > 0:
            promise = f" {_rows(beyond, 'more ')} with a critical finding did not fit; read more."
    else:
        chosen = [place for place in order if scores[place].review or scores[place].flags]
    read = set(chosen)
    ranked = [replace(s, rank=ranks[i], review=i in read) for i, s in enumerate(scores)]
    findings = [score.findings for score in scores]
    return Review(ranked, chosen, summary_of(findings, chosen) + promise)


def summary_of(findings: Sequence[Sequence[Finding]], chosen: Sequence[int]) -> str:
    total = len(findings)
    counts = Counter(flag for own in findings for flag in {finding.flag: 0 for finding in own})
    critical = sum(bool(critical_flags(own)) for own in findings)
    kinds = ", ".join(f"{flag} {count:,}" for flag, count in counts.most_common())
    flagged = _rows(sum(map(bool, findings)))
    found = f"The checks flag {flagged} ({kinds}), {critical:,} of them critically."
    found = found if counts else "The checks find nothing."
    if not chosen:
        return f"Of {_rows(total)}, none is marked for review. {found}"
    return f"To read: {len(chosen):,} of {_rows(total)} ({len(chosen) / total:.1%}). {found}"


def gravity(findings: Sequence[Finding]) -> int:
    """Return 0 for critical findings, 1 for other findings, and 2 for none."""
    return 0 if critical_flags(findings) else 1 if findings else 2


def _urgency(segment: Segment, score: SegmentScore) -> tuple[int, float, float]:
    # A score hardly sees a term or a placeholder, but it is the better judge of other doubts.
    findings = [f for f in score.findings if f.severity == "critical" or f.flag in _BEYOND_A_SCORE]
    tier = gravity(findings) + (not score.findings and is_rightly_kept(segment))
    return tier, -(score.chance_below or 0), score.score


def _rows(count: int, kind: str = "") -> str:
    return f"{count:,} {kind}row{'s' * (count != 1)}"


def _require_random(bad: Sequence[int], good: Sequence[int], total: int) -> None:
    """Refuse labels of only the rows that a review chose, as they cannot show what it missed."""
    if are_from_the_top(good, total) and are_from_the_top([*bad, *good], total):
        raise InputError(
            "the labelled rows are mostly among the worst ranked, so they were not drawn at "
            "random and cannot tell what a review misses; label rows drawn from the whole delivery"
        )


def _note_if_reversed(bad: Sequence[int], good: Sequence[int]) -> None:
    if len(good) >= 10 and sum(bad) / len(bad) > sum(good) / len(good):
        warn_once(
            "the rows labelled bad rank better than the others; true must mean that a row is "
            "right, unless its column is named bad"
        )
