"""Reading rows with a metric, in parts if need be, and putting its scores on people's scale."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from prudent.core.errors import InputError
from prudent.core.measures import pearson
from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.metric.external.protocol import OutsideModel
from prudent.metric.predicting import Prediction, Predictor
from prudent.review.coverage import aligned
from prudent.review.markup import readable

Texts = tuple[str, ...]  # a source, its translation, and any references

_PAUSE = re.compile(r"[,;:，；：、]\s*")
_SPACE = re.compile(r"\s+")
_SHORTEST_HALVED = 24  # characters

_LEAST_USEFUL_PPS = 0.1  # PPS


class Read(NamedTuple):
    """What a metric made of some rows.

    Attributes:
        prediction: For each row, that of its worst part.
        parts: Of each row, as the metric was given them.
        worst: Of each row, the place of that part.
    """

    prediction: Prediction
    parts: list[list[Segment]]
    worst: list[int]

    @property
    def deciding(self) -> list[Segment]:
        return [parts[place] for parts, place in zip(self.parts, self.worst, strict=True)]


def read_rows(predictor: Predictor, record: Mapping[str, Any], rows: Sequence[Segment]) -> Read:
    """Score each row by its worst part. Without `by_sentence`, only a long row has parts."""
    predictor.require_usable(rows)
    parted = _parted(predictor, rows, bool(record.get("by_sentence")))
    # Each part once for each reference; its score is their mean, as in COMET.
    asked = [
        [[_as_part(row, src, mt, ref) for ref in refs or [""]] for src, mt, *refs in parts]
        for row, parts in zip(rows, parted, strict=True)
    ]
    flat = [part for parts in asked for part in parts]
    found = predictor.predict([segment for part in flat for segment in part])
    sizes = np.array([len(part) for part in flat])
    starts = np.cumsum(sizes) - sizes
    means: list[Any] = [None if c is None else np.add.reduceat(c, starts) / sizes for c in found]
    firsts = [0, *accumulate(map(len, asked))]
    worst = [int(np.argmin(means[0][a:b])) for a, b in pairwise(firsts)]
    places = np.add(firsts[:-1], worst)
    columns: list[Any] = [c if c is None else c[places] for c in means]
    return Read(Prediction(*columns), [[part[0] for part in parts] for parts in asked], worst)


def first_parts(
    predictor: Predictor, record: Mapping[str, Any], rows: Sequence[Segment]
) -> list[Segment]:
    """Return each row's first part, without scoring it."""
    parted = _parted(predictor, rows, bool(record.get("by_sentence")))
    return [replace(row, src=parts[0][0]) for row, parts in zip(rows, parted, strict=True)]


def has_paragraphs(rows: Sequence[Segment]) -> bool:
    """Return whether at least a quarter of the rows have several sentences."""
    return 4 * sum(len(_sentences((row.src, row.mt))) > 1 for row in rows) >= len(rows)


def on_peoples_scale(
    predictor: Predictor, record: Mapping[str, Any], rows: Sequence[Segment], *, rescale: bool
) -> Predictor:
    """Return the predictor, with a least-squares line to people's scores if `rescale`.

    Without `rescale`, a note says if a line would help. Stored scores that fall as people's rise,
    as counts of errors do, are negated.
    """
    steady = replace(predictor, method="fixed", errors=None)
    said = read_rows(steady, record, rows).prediction.mean
    human = np.array([segment.score for segment in rows], dtype=float)
    # Beyond what chance gives, at about the 1% level.
    if pearson(said, human)[0] < -math.tanh(2.33 / math.sqrt(max(len(rows) - 3, 1))):
        if predictor.scores_text:
            raise InputError(
                "the metric's scores fall as people's rise; higher must mean better, so negate "
                "people's scores if they count errors"
            )
        warn_once(
            "base_score falls as people's scores rise, so lower is taken to be better there; "
            "this metric negates it"
        )
        predictor, said = _with_line(predictor, -1, 0), -said
    slope = float(np.cov(said, human, bias=True)[0, 1] / max(np.var(said), 1e-12))
    intercept = float(human.mean() - slope * said.mean())
    if rescale:
        if slope <= 0:
            raise InputError("the metric's scores do not rise with people's, so no line fits them")
        return _with_line(predictor, slope, intercept)
    if np.mean((human - said) ** 2) > 2 * np.mean((human - slope * said - intercept) ** 2):
        warn_once(
            "the metric's scores are on another scale than people's, so the intervals will be "
            "wide; `rescale` fits a line from one to the other"
        )
    return predictor


def scale_of(rows: Sequence[Segment]) -> list[float]:
    """Return the mean and the standard deviation of people's scores."""
    human = np.array([segment.score for segment in rows], dtype=float)
    return [float(human.mean()), float(human.std())]


def why_useless(record: Mapping[str, Any]) -> str | None:
    """Return why a metric's test rows do not show that it works, or None if they do."""
    if not isinstance(test := record.get("test"), Mapping):
        return None
    pps, span = test.get("pps"), test.get("intervals", {}).get("pps")
    rows = f"its {test.get('rows')} test rows"
    if pps is None:
        return f"its scores, or people's, do not vary on {rows}"
    if pps < _LEAST_USEFUL_PPS or not span or span[0] <= 0:
        within = f", 95% interval {span[0]:.2f} to {span[1]:.2f}" if span else ""
        return f"its scores are not shown to follow people's on {rows} (PPS {pps:.2f}{within})"
    return None


def _as_part(row: Segment, src: str, mt: str, ref: str) -> Segment:
    is_whole = (src, mt) == (row.src, row.mt) and ref in ("", row.ref) and not row.refs
    return row if is_whole else replace(row, src=src, mt=mt, ref=ref, refs=None)


def _parted(predictor: Predictor, rows: Sequence[Segment], by_sentence: bool) -> list[list[Texts]]:
    wholes: list[Texts] = [
        (row.src, row.mt, *((row.refs or [row.ref or ""]) if predictor.reads_references else ()))
        for row in rows
    ]
    if predictor.outside:
        return [[*_within_limit(predictor.outside, whole)] for whole in wholes]
    if not predictor.members:
        return [[whole[:3]] for whole in wholes]
    if by_sentence:
        wholes = [tuple(map(readable, whole)) for whole in wholes]
    long = set() if by_sentence else predictor.cut([*{text for whole in wholes for text in whole}])
    parted = [_sentences(w) if by_sentence or not long.isdisjoint(w) else [w] for w in wholes]
    may_be_long = by_sentence or long
    unsure = {text for parts in parted for part in parts for text in part} if may_be_long else set()
    while long := {text for text in predictor.cut([*unsure]) if len(text) > 1} if unsure else set():
        parted = [[half for part in parts for half in _halved(part, long)] for parts in parted]
        unsure = {text for parts in parted for part in parts for text in part} - (unsure - long)
    return parted


def _within_limit(model: OutsideModel, whole: Texts) -> Iterator[Texts]:
    """Yield parts that fit a model which reads a row's texts as one sequence."""
    src, mt, *refs = whole
    if not any(model.are_cut([Segment(src, mt, ref) for ref in refs or [""]])):
        yield whole
        return
    parts = _sentences(whole)
    for part in parts if len(parts) > 1 else _halved(whole, {max(whole, key=len)}):
        yield from _within_limit(model, part)


def _sentences(whole: Texts) -> list[Texts]:
    """Cut wherever a sentence of the source ends with one of every other text."""
    source, *others = whole
    cuts = []
    for text in others:
        paired = [
            (src[1], own[1])
            for src, own in aligned(source, text)
            if src[0] < src[1] and own[0] < own[1]
        ]
        cuts.append(dict(paired[:-1]))  # a sentence with no counterpart joins the next
    shared = sorted(set(cuts[0]).intersection(*cuts[1:]))
    ends = [shared, *([own[end] for end in shared] for own in cuts)]
    pieces = (
        [text[a:b].strip() for a, b in pairwise([0, *own, len(text)])]
        for text, own in zip(whole, ends, strict=True)
    )
    return list(zip(*pieces, strict=True))


def _halved(part: Texts, long: set[str]) -> Iterator[Texts]:
    if long.isdisjoint(part):
        yield part
        return
    halves = [_halves(t) if t in long or len(t) >= _SHORTEST_HALVED else (t, t) for t in part]
    yield from zip(*halves, strict=True)


def _halves(text: str) -> tuple[str, str]:
    """Cut a text at a pause near its middle, or else at a space."""
    middle, reach = len(text) // 2, len(text) // 8
    near = (p.finditer(text, middle - reach, middle + reach) for p in (_PAUSE, _SPACE))
    ends = next(filter(None, ([found.end() for found in some] for some in near)), [middle])
    cut = min(ends, key=lambda end: abs(end - middle))
    return text[:cut].strip(), text[cut:].strip()


def _with_line(predictor: Predictor, slope: float, intercept: float) -> Predictor:
    before, shift = predictor.line
    return replace(predictor, line=(slope * before, slope * shift + intercept))
