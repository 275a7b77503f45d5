"""Scores, findings and error bars for some rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.metric.bounding import Bounding, Estimate
from prudent.metric.capping import cap_share, capped
from prudent.metric.results import SegmentScore
from prudent.metric.rows import read_rows
from prudent.metric.unmatched import unmatched_findings
from prudent.review.checking import findings_of, is_rightly_kept
from prudent.review.findings import critical_flags, flags_of
from prudent.review.markup import located
from prudent.review.terms import Glossary

if TYPE_CHECKING:
    from prudent.metric.predicting import Predictor

_UNMISTAKABLE = {"empty", "copy"}  # a metric that ignores the checks still scores these rightly


def fitted_cap(predictor: "Predictor", record: Mapping[str, Any], rows: Sequence[Segment]) -> float:
    """From scored rows that the networks did not learn from."""
    if not (flagged := [row for row in rows if critical_flags(findings_of(row, None))]):
        return 1.0
    said = read_rows(
        predictor, flagged, by_sentence=bool(record.get("by_sentence"))
    ).prediction.mean
    return cap_share(said.tolist(), [row.score or 0 for row in flagged], record["scale"])


def scores_of(
    predictor: "Predictor",
    record: Mapping[str, Any],
    rows: Sequence[Segment],
    bounding: Bounding | None,
    glossary: Glossary | None,
) -> Iterator[SegmentScore]:
    if not predictor.reads_references and any(row.ref for row in rows):
        warn_once("this metric is reference-free, so the references are not read")
    is_checked = record.get("follows_checks")
    read = read_rows(predictor, rows, by_sentence=bool(record.get("by_sentence")))
    scale = record.get("scale") if is_checked and predictor.members else None
    means, spreads, aleatoric, epistemic = read.prediction[:4]
    novelties = bounding.novelty_of(predictor, read.deciding) if bounding else []
    for place, (row, parts) in enumerate(zip(rows, read.parts, strict=True)):
        mean, findings = float(means[place]), findings_of(row, glossary)
        findings += unmatched_findings(predictor, row, parts, findings)
        critical = set(critical_flags(findings))
        fall = record.get("cap", 1) * (mean - capped(mean, scale)) if scale and critical else 0
        score = SegmentScore(
            id=row.id,
            system=row.system,
            lp=row.lp,
            score=mean - fall,
            flags=flags_of(findings),
            findings=tuple(findings),
            weakest=located(parts[read.worst[place]].mt, row.mt) if len(parts) > 1 else None,
        )
        if bounding is None:
            yield score
            continue
        novelty, is_far = novelties[place]
        is_known = not is_far and (len(parts) == 1 or bool(record.get("paragraphs")))
        estimate = Estimate(
            mean,
            float(spreads[place]),
            aleatoric=None if aleatoric is None else float(aleatoric[place]),
            epistemic=None if epistemic is None else float(epistemic[place]),
            is_usual=is_known and not (critical if is_checked else critical - _UNMISTAKABLE),
            is_kept=not findings and is_rightly_kept(row),
        )
        yield bounding.added(replace(score, novelty=novelty), estimate, row.locales)
