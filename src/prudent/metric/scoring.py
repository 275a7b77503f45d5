"""Giving rows their scores, findings, sigmas and intervals."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from prudent import text
from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.core.settings.defaults import DEFAULT_METRIC_ENCODER
from prudent.core.settings.metric import DEFAULT_DEPTH, IntervalSettings
from prudent.metric.intervals import ErrorBars, conformal_factor
from prudent.metric.novelty import SURVEYED, are_novel, some_sources
from prudent.metric.predicting import Predictor
from prudent.metric.results import SegmentScore
from prudent.metric.rows import first_parts, read_rows
from prudent.review.checking import findings_of, has_words_to_align, is_rightly_kept
from prudent.review.coverage import stretch_findings
from prudent.review.findings import Finding, critical_flags, flags_of
from prudent.review.markup import located
from prudent.review.terms import Glossary

READING = "reading version"
"""The name under which a record holds the `text.VERSION` that its error bars were fitted with."""

_CEILING, _LEAST_FALL, _SOFTNESS = 0.75, 0.5, 0.25  # in standard deviations of people's scores
_FEWEST_FLAGGED, _LEAST_SHARE = 10, 0.25

_ALWAYS_SCORED_LOW = {"empty", "copy"}  # even by a metric that ignores the checks


class Estimate(NamedTuple):
    """A score before any cap, the method's raw spread, and the two variances that make it up.

    Attributes:
        is_usual: Whether the row is of the kind that an interval's promise is about.
        is_kept: It had nothing to translate, and so cannot be poor.
    """

    mean: float
    spread: float
    aleatoric: float | None
    epistemic: float | None
    is_usual: bool
    is_kept: bool


class Bounding:
    """Adds sigmas, intervals and novelty to the scores of one file."""

    def __init__(
        self, bars: ErrorBars, asking: IntervalSettings, record: Mapping[str, Any]
    ) -> None:
        self._bars, self._asking, self._record = bars, asking, record
        self._is_outdated = reads_text(record) and record.get(READING) != text.VERSION
        self._basis = cache(self._basis_of)
        self._novel: list[str | None] = []

    def survey(self, predictor: Predictor, rows: Iterable[Segment]) -> list[str | None]:
        """Find the pairs whose sources in this file are unlike the calibration rows as a whole."""
        promised = (row for row in rows if self._is_promised(row.lp))
        if self._bars.usual is None or len(some := some_sources(promised, SURVEYED)) < 2:
            return []
        parts = first_parts(predictor, self._record, some)
        shares, _ = self._bars.usual.novelty(parts, predictor.source_vectors(parts))
        pairs = np.array([row.lp for row in parts], object)
        self._novel = [lp for lp in dict.fromkeys(pairs) if are_novel(shares[pairs == lp])]
        for lp in self._novel:
            warn_once(
                f"the intervals have no guarantee: these {f'{lp} ' if lp else ''}sources are "
                "unlike those that the metric was calibrated on (see `novelty`); calibrate it on "
                "text like this with `prudent metric calibrate`"
            )
        return self._novel

    def novelty_of(
        self, predictor: Predictor, rows: Sequence[Segment]
    ) -> list[tuple[float | None, bool]]:
        """Return each row's novelty, and whether it is far outside the calibration rows."""
        if self._bars.usual is None:
            return [(None, False)] * len(rows)
        shares, is_far = self._bars.usual.novelty(rows, predictor.source_vectors(rows))
        return list(zip(shares.tolist(), is_far.tolist(), strict=True))

    def added(self, found: SegmentScore, raw: Estimate) -> SegmentScore:
        bars, below = self._bars, self._asking.below
        _, spread, aleatoric, epistemic, is_usual, is_kept = raw
        group, factor, is_borrowed = self._basis(found.lp)
        sigma, b = float(bars.sigma(spread, raw.mean, group)), float(bars.factor(raw.mean, group))
        fall = raw.mean - found.score if bars.curves else 0.0  # an error, if the check is wrong
        is_promised = self._is_promised(found.lp) and found.lp not in self._novel
        chance = review = None
        if below is not None:
            chance = 0.0 if is_kept else bars.chance_below(group, (below - found.score) / sigma)
            review = not is_kept and (chance >= self._asking.review_above or bool(found.flags))
        return replace(
            found,
            sigma=math.hypot(sigma, fall),
            low=found.score - factor * sigma,
            high=raw.mean + factor * sigma,  # a check may be wrong, so a cap only widens it
            guaranteed=is_promised and is_usual and not is_kept,
            borrowed=is_borrowed,
            aleatoric=None if aleatoric is None else b * aleatoric**0.5,
            epistemic=None if epistemic is None else b * epistemic**0.5,
            chance_below=chance,
            review=review,
        )

    def _is_promised(self, lp: str | None) -> bool:
        return not (self._basis(lp)[2] or self._is_outdated)

    def _basis_of(self, lp: str | None) -> tuple[str, float, bool]:
        """Return a pair's group, the sigmas that its interval reaches, and whether it borrows."""
        group, borrows = self._bars.group_for(lp, self._asking.coverage, self._asking.per_pair)
        factor = conformal_factor(self._bars.ratios[group], self._asking.coverage)
        if self._is_outdated:
            warn_once(
                "the intervals have no guarantee: the metric was calibrated when Prudent read "
                "sentences and values differently; see `prudent metric calibrate`"
            )
        elif borrows:
            warn_once(
                f"the intervals are borrowed, and have no guarantee: {borrows}; see "
                "`prudent metric calibrate`"
            )
        return group, factor, borrows is not None


def scores_of(
    predictor: Predictor,
    record: Mapping[str, Any],
    rows: Sequence[Segment],
    bounding: Bounding | None,
    glossary: Glossary | None,
) -> Iterator[SegmentScore]:
    """Yield each row's score and findings, with error bars if there is a `bounding`."""
    if not predictor.reads_references and any(row.ref for row in rows):
        warn_once("this metric is reference-free, so the references are not read")
    is_checked = record.get("follows_checks")
    read = read_rows(predictor, record, rows)
    scale = record.get("scale") if is_checked and predictor.members else None
    means, spreads, aleatoric, epistemic = read.prediction[:4]
    novelties = bounding.novelty_of(predictor, read.deciding) if bounding else []
    for place, (row, parts) in enumerate(zip(rows, read.parts, strict=True)):
        mean, findings = float(means[place]), findings_of(row, glossary)
        findings += _unmatched_findings(predictor, row, parts, findings)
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
            is_usual=is_known and not (critical if is_checked else critical - _ALWAYS_SCORED_LOW),
            is_kept=not findings and is_rightly_kept(row),
        )
        yield bounding.added(replace(score, novelty=novelty), estimate)


def reads_text(record: Mapping[str, Any]) -> bool:
    """Return whether a metric's scores rest on how Prudent reads sentences and values."""
    return bool(record.get("follows_checks") or record.get("by_sentence"))


def fitted_cap(predictor: Predictor, record: Mapping[str, Any], rows: Sequence[Segment]) -> float:
    """Return the share of the cap, from scored rows that the networks did not learn from."""
    if not (flagged := [row for row in rows if critical_flags(findings_of(row, None))]):
        return 1.0
    said = read_rows(predictor, record, flagged).prediction.mean
    return cap_share(said.tolist(), [row.score or 0 for row in flagged], record["scale"])


def capped(score: float, scale: Sequence[float]) -> float:
    """Return a score lowered under a ceiling. The cap is soft, so capped rows keep their order.

    Args:
        scale: The mean and the standard deviation of people's scores.
    """
    mean, deviation = scale[0], max(scale[1], 1e-9)
    width = _SOFTNESS * deviation
    bounds = score - _LEAST_FALL * deviation, mean - _CEILING * deviation
    return -width * float(np.logaddexp(-bounds[0] / width, -bounds[1] / width))


def cap_share(said: Sequence[float], human: Sequence[float], scale: Sequence[float]) -> float:
    """Return how much of the cap people's scores of flagged rows bear out, by least squares.

    Some raters hardly mind a changed number. It still costs a part, so that the same translation
    with the right number ranks above.
    """
    if len(said) < _FEWEST_FLAGGED:
        return 1.0
    falls = np.array([score - capped(score, scale) for score in said])
    return float(np.clip(falls @ np.subtract(said, human) / (falls @ falls), _LEAST_SHARE, 1))


def _unmatched_findings(
    predictor: Predictor, row: Segment, parts: Sequence[Segment], earlier: Sequence[Finding]
) -> list[Finding]:
    """Return findings for stretches of tokens that have no match on the other side."""
    if not (_has_default_encoder(predictor) and has_words_to_align(row, earlier)):
        return []
    texts, found = predictor.members[0].encoder.texts, []
    for part, runs in zip(parts, predictor.unmatched(parts), strict=True):
        for name, side, (start, end) in (("src", part.src, runs[:2]), ("mt", part.mt, runs[2:])):
            if start < end:
                spans = texts.token_spans(side)
                new = stretch_findings(row, name, side, (spans[start][0], spans[end - 1][1]))
                found += [finding for finding in new if not _is_reported(finding, earlier)]
    return found


def _has_default_encoder(predictor: Predictor) -> bool:
    """Return whether the encoder is the default one, unchanged and not in training."""
    if not predictor.members:
        return False
    encoder, head = predictor.members[0]
    is_default = (encoder.signature or "").startswith(f"{DEFAULT_METRIC_ENCODER}@")
    is_default = is_default and encoder.layers == DEFAULT_DEPTH + 1
    return is_default and head.shape.aligned and not encoder.keeps_on_disk


def _is_reported(new: Finding, earlier: Sequence[Finding]) -> bool:
    """Return whether an earlier finding covers this one, in a span under twice as wide."""
    start, end = new.span
    spans = (old.span for old in earlier if (old.flag, old.side) == (new.flag, new.side))
    return any(a < end and start < b and b - a < 2 * (end - start) for a, b in spans)
