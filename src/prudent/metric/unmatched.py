"""Findings from the tokens that a metric aligned while it scored."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prudent.core.segment import Segment
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import DEFAULT_DEPTH
from prudent.review.checking import has_words_to_align
from prudent.review.findings import Finding
from prudent.review.stretches import stretch_findings

if TYPE_CHECKING:
    from prudent.metric.predicting import Predictor


def unmatched_findings(
    predictor: "Predictor", row: Segment, parts: Sequence[Segment], earlier: Sequence[Finding]
) -> list[Finding]:
    if not (_has_known_limits(predictor) and has_words_to_align(row, earlier)):
        return []
    texts, found = predictor.members[0].encoder.texts, []
    for part, runs in zip(parts, predictor.unmatched(parts), strict=True):
        for name, text, (start, end) in (("src", part.src, runs[:2]), ("mt", part.mt, runs[2:])):
            if start < end:
                spans = texts.token_spans(text)
                new = stretch_findings(row, name, text, (spans[start][0], spans[end - 1][1]))
                found += [finding for finding in new if not _is_said(finding, earlier)]
    return found


def _has_known_limits(predictor: "Predictor") -> bool:
    """The default encoder as it was published. Training reads no findings, and keeps no tokens."""
    if not predictor.members:
        return False
    encoder, head = predictor.members[0]
    is_default = (encoder.signature or "").startswith(f"{DEFAULT_METRIC_ENCODER}@")
    is_default = is_default and encoder.layers == DEFAULT_DEPTH + 1
    return is_default and head.shape.aligned and not encoder.keeps_on_disk


def _is_said(new: Finding, earlier: Sequence[Finding]) -> bool:
    """A span that holds it counts, unless that is so wide that this one helps."""
    start, end = new.span
    spans = (old.span for old in earlier if (old.flag, old.side) == (new.flag, new.side))
    return any(a < end and start < b and b - a < 2 * (end - start) for a, b in spans)
