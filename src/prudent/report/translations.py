"""Tables and pages of a metric's figures, and of the rows that a reviewer should read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prudent.core.segment import Segment
from prudent.core.stats import Scores
from prudent.metric.evaluating import UNNAMED_PAIR
from prudent.metric.intervals import LEVELS, reliability
from prudent.metric.results import Comparison, MetricEvaluation, SegmentScore
from prudent.report.pages import Bar, Line, write_page
from prudent.review.findings import Finding, Span

_COLUMNS = {
    "pps": "PPS",
    "length_pps": "by length",
    "ups": "UPS",
    "length_ups": "by length",
    "ece": "ECE",
    "sharpness": "Sharpness",
    "nll": "NLL",
    "coverage": "Coverage",
    "width": "Width",
}
_MOST_LINES, _MOST_MISSES, _BINS, _MOST_DOTS = 4, 8, 10, 600
_FOLLOWS = (
    (0.7, "follows people's scores closely"),
    (0.4, "follows people's scores fairly well"),
    (0.1, "follows people's scores only loosely"),
    (-2, "does not follow people's scores"),
)
_STYLES = {"critical": "weak", "major": "mixed"}
_BY_SCORE = ("a low score", "")


class Item(NamedTuple):
    """A row to read. It has no score if only the checks were run."""

    segment: Segment
    findings: Sequence[Finding]
    score: SegmentScore | None = None


def figures_table(evaluation: Mapping[str, Any]) -> list[list[str]]:
    """Return a header and a row for each language pair, from `MetricEvaluation.to_dict`."""
    rows = dict(evaluation["pairs"]) | (
        {"mean": evaluation} if len(evaluation["pairs"]) > 1 else {}
    )
    return [
        ["Pair", "Rows", *_COLUMNS.values()],
        *(
            [name, f"{found['rows']:,}", *(_figure(found, column) for column in _COLUMNS)]
            for name, found in rows.items()
        ),
    ]


def systems_table(comparison: Comparison) -> list[list[str]]:
    best = {gap.worse: gap for gap in comparison.differences[: len(comparison.systems) - 1]}
    rows = [
        ["System", "Score (95% interval)", "Behind the best (paired)", "Significant", "Flagged"]
    ]
    for found in comparison.systems:
        gap = best.get(found.system)
        behind = f"{gap.difference:.3f} ({gap.low:.3f} to {gap.high:.3f})" if gap else ""
        verdict = ("yes" if gap.significant else "no") if gap else ""
        score = f"{found.score:.3f} ({found.low:.3f} to {found.high:.3f})"
        rows.append([found.system, score, behind, verdict, f"{found.flagged:,}"])
    return rows


def write_report(
    path: Path,
    evaluation: MetricEvaluation,
    segments: Sequence[Segment],
    scores: Sequence[SegmentScore],
) -> None:
    human = np.array([segment.score for segment in segments], dtype=float)
    said, sigma, low, high = np.array([(s.score, s.sigma, s.low, s.high) for s in scores], float).T
    pairs = np.array([segment.lp or UNNAMED_PAIR for segment in segments])
    largest = sorted(evaluation.pairs, key=lambda lp: -evaluation.pairs[lp].rows)[:_MOST_LINES]
    levels, by_sigma = [], []
    for number, lp in enumerate(largest if evaluation.ece is not None else ()):
        own, style = pairs == lp, f"series-{number}"
        held = reliability((human - said)[own], sigma[own])
        levels.append(Line(lp, style, [(x, y, 0) for x, y in zip(LEVELS, held, strict=True)]))
        inside = ((low <= human) & (human <= high))[own][np.argsort(sigma[own], kind="stable")]
        bins = np.array_split(inside, min(_BINS, len(inside)))
        points = [((place + 0.5) / len(bins), rows.mean(), 0.02) for place, rows in enumerate(bins)]
        by_sigma.append(Line(lp, style, points))
    target = evaluation.target_coverage
    worst = np.argsort(-np.abs(human - said) / np.nan_to_num(sigma, nan=1))[:_MOST_MISSES]
    write_page(
        path,
        "metric.html",
        finding=_finding(evaluation),
        scatter=_scatter(said, human),
        table=figures_table(evaluation.to_dict()),
        unguaranteed=sorted({s.lp or UNNAMED_PAIR for s in scores if not s.guaranteed}),
        levels=levels,
        by_sigma=[*by_sigma, Line("promised", "guide", [(0, target, 0), (1, target, 0)])],
        misses=[(segments[place], scores[place]) for place in worst],
    )


def notes_on(item: Item) -> list[str]:
    """Return the reasons why a row should be read."""
    notes = [f"{found.flag} ({found.severity}): {found.reason}" for found in item.findings]
    return notes or [f"score: {_why_scored_low(item)}"]


def write_review(path: Path, summary: str, items: Sequence[Item]) -> None:
    """Write the reviewer's page. The items are given worst first."""
    cards = [
        {
            "segment": item.segment,
            "findings": item.findings,
            "by_score": _why_scored_low(item),
            "score": item.score,
            **{side: list(_highlighted(item, side)) for side in ("src", "mt")},
        }
        for item in items
    ]
    causes = Counter(
        (item.findings[0].flag, _STYLES[item.findings[0].severity]) if item.findings else _BY_SCORE
        for item in items
    )
    bars = [Bar(_bar_title(*cause), count, cause[1]) for cause, count in causes.most_common()]
    write_page(path, "review.html", finding=summary, bars=bars, cards=cards, styles=_STYLES)


def _bar_title(flag: str, style: str) -> str:
    return flag.capitalize() + {"weak": ", critical", "mixed": ", major"}.get(style, "")


def _why_scored_low(item: Item) -> str:
    if (score := item.score) is None:
        return ""
    said = f"no check fired, but its score of {score.score:.2f} is among the lowest"
    if score.chance_below is not None:
        said = f"no check fired, but it has a {score.chance_below:.0%} chance of being too poor"
    if score.weakest:
        said += f"; its weakest part is “{item.segment.mt[slice(*score.weakest)][:120]}”"
    return said


def _highlighted(item: Item, side: str) -> Iterator[tuple[str, str | None]]:
    """Yield one side's text in stretches, each with the style of its gravest finding."""
    text: str = getattr(item.segment, side)
    marks: list[tuple[Span, str]] = [
        (found.span, _STYLES[found.severity]) for found in item.findings if found.side == side
    ]
    if side == "mt" and item.score and item.score.weakest and not item.findings:
        marks.append((item.score.weakest, _STYLES["major"]))
    for start, end in pairwise(sorted({0, len(text), *(end for span, _ in marks for end in span)})):
        yield text[start:end], next((style for (a, b), style in marks if a <= start < b), None)


def _figure(found: Mapping[str, Any], name: str) -> str:
    if found[name] is None:
        return "-"
    span = found["intervals"].get(name) if name in ("pps", "ups") else None
    shown = f"{found[name]:.1%}" if name == "coverage" else f"{found[name]:.3f}"
    return f"{shown} ({span[0]:.2f} to {span[1]:.2f})" if span else shown


def _finding(evaluation: MetricEvaluation) -> str:
    if (pps := evaluation.pps) is None:
        found = "These rows cannot show whether the metric follows people's scores"
    else:
        how = next(words for least, words in _FOLLOWS if pps >= least)
        found = f"The metric {how} (a correlation of {pps:.2f}, where 1 is perfect)"
    if evaluation.coverage is None:
        return f"{found}. It has no error bars."
    aim = f"{100 * evaluation.target_coverage:g}%"
    return f"{found}. Its intervals aim to hold {aim} of them, and hold {evaluation.coverage:.0%}."


def _scatter(said: Scores, human: Scores) -> list[list[float]]:
    """Return points for some of the rows, with both scores on one scale from 0 to 1."""
    both = np.c_[said, human][:: -(-len(said) // _MOST_DOTS)]
    points: list[list[float]] = ((both - both.min()) / (np.ptp(both) or 1)).tolist()
    return points
