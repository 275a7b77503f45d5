"""The scores, evaluations and comparisons that a metric returns."""

from dataclasses import asdict, astuple, dataclass
from typing import Any, Self

from prudent.core.notebook import html
from prudent.core.stats import Interval
from prudent.review.findings import Finding


@dataclass(frozen=True, kw_only=True)
class SegmentScore:
    """One translation's score. The fields about error are None until a metric is calibrated.

    Attributes:
        sigma: The standard deviation of people's score around `score`.
        low: With `high`, the conformal interval for people's score.
        guaranteed: Whether calibration covered this language pair, and paragraphs if this is one,
            and the row has no critical finding and is not far outside the calibration rows. The
            interval then keeps its promise on text like that which it was calibrated on.
        aleatoric: The part of sigma that is noise in the data, where the method can tell.
        epistemic: The part that is the model's ignorance, where the method can tell.
        flags: The checks that found something, such as "number".
        chance_below: That people's score is under the quality given as `below`.
        review: Whether that chance is high, or the row is flagged; or, of ranked rows, whether it
            is among those to read.
        rank: Its place in a review, from 1 for the worst.
        findings: What the checks found, each with a span and a reason.
        weakest: Of a paragraph: the span of the sentence whose score it got.
        novelty: How unlike the calibration rows its source is: the share of them that are more
            usual, at equal length. None where the metric has no record of them.
        borrowed: Whether the interval rests on the errors of other language pairs, as the metric
            has too few of this one. It is then never guaranteed.
    """

    id: str | int | None
    system: str | None
    lp: str | None
    score: float
    sigma: float | None = None
    low: float | None = None
    high: float | None = None
    guaranteed: bool = False
    aleatoric: float | None = None
    epistemic: float | None = None
    flags: tuple[str, ...] = ()
    chance_below: float | None = None
    review: bool | None = None
    rank: int | None = None
    findings: tuple[Finding, ...] = ()
    weakest: tuple[int, int] | None = None
    novelty: float | None = None
    borrowed: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types."""
        findings, weakest = [f.to_dict() for f in self.findings], self.weakest and [*self.weakest]
        return vars(self) | {"flags": list(self.flags), "findings": findings, "weakest": weakest}

    @classmethod
    def _from_dict(cls, row: dict[str, Any]) -> Self:
        """Return the score that `to_dict` described."""
        findings = tuple(Finding(**own | {"span": tuple(own["span"])}) for own in row["findings"])
        flags, weakest = tuple(row["flags"]), row["weakest"] and tuple(row["weakest"])
        typed: dict[str, Any] = {"flags": flags, "findings": findings, "weakest": weakest}
        return cls(**row | typed)


@dataclass(frozen=True, kw_only=True)
class Figures:
    """How well a metric did on some segments. None stands for undefined.

    Attributes:
        pps: Pearson's r between people's scores and the metric's.
        ups: Pearson's r between the metric's absolute errors and its sigmas.
        length_pps: With `length_ups`, the same for the translation's length alone.
        sharpness: The mean of sigma squared.
        coverage: The share of people's scores inside the intervals, whose mean is `width` wide.
        intervals: 95% bootstrap intervals of those figures, over sources.
    """

    rows: int
    pps: float | None
    ups: float | None
    ece: float | None
    sharpness: float | None
    nll: float | None
    coverage: float | None
    width: float | None
    length_pps: float | None
    length_ups: float | None
    intervals: dict[str, Interval]


@dataclass(frozen=True, kw_only=True)
class MetricEvaluation(Figures):
    """The means over language pairs, and each pair's own figures."""

    target_coverage: float
    pairs: dict[str, Figures]

    def _repr_html_(self) -> str:
        names = ("rows", "pps", "ups", "ece", "sharpness", "nll", "coverage")
        rows = [(lp, *(getattr(found, name) for name in names)) for lp, found in self.pairs.items()]
        return html("Against people's scores", ("lp", *names), rows)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types."""
        return asdict(self)


@dataclass(frozen=True)
class SystemScore:
    """A system's mean score, with its 95% bootstrap interval, and its number of flagged rows."""

    system: str
    score: float
    low: float
    high: float
    flagged: int


@dataclass(frozen=True)
class Difference:
    """How far `better` is ahead, with the paired 95% interval. Significant if it is over 0."""

    better: str
    worse: str
    difference: float
    low: float
    high: float
    significant: bool


@dataclass(frozen=True)
class Comparison:
    """Systems on the segments that all of them translated, best first."""

    segments: int
    systems: list[SystemScore]
    differences: list[Difference]

    def _repr_html_(self) -> str:
        header = ("system", "score", "low", "high", "flagged")
        return html(f"On {self.segments:,} segments", header, map(astuple, self.systems))

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types."""
        return asdict(self)
