"""The summary that `decide` gives of a corpus, and the page that `decide --report` writes."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prudent.beliefs.belief import Belief
from prudent.core.stats import Scores
from prudent.report.pages import MOST_ROWS, Bar, counted, write_page
from prudent.rules.protocol import Decision, candidates_of
from prudent.study import picks
from prudent.utilities.protocol import Utility, checked_matrix

ROWS_DRAWN = 10

_MOST_TEXTS = 32
_MOST_CLUSTERS = 6
_LEAST_SILHOUETTE = 0.2
_CLEARNESS = ("Clear: it wins 80% or more", "Close: 50% to 80%", "A toss-up: under 50%")
_TERMS = {
    "Picks": "The chosen texts, scored against your references. Higher is better.",
    "Mean sample": "What taking any one sample would score.",
    "Oracle": "What the best text of each row would score. No way of choosing can beat it.",
    "Picks less the mean sample": "The gain from choosing. It is real if its interval is above 0.",
    "Cluster optimality": "How often the pick is the best text of its own kind.",
    "CORC": "How well texts of the pick's kind are put in order, from -1 to 1.",
    "The pick's share of wins": "How often the same text wins when the samples are drawn again.",
    "Utility calls a row": "How many pairs of texts were compared, which is the cost.",
}


class Entry(NamedTuple):
    text: str
    copies: int
    score: float | None
    is_pick: bool


class HeatMap(NamedTuple):
    """The utilities of a row's distinct candidates against each other, ordered by cluster."""

    id: str | int | None
    prompt: str
    decision: Decision
    entries: list[Entry]
    left_out: int
    cells: list[list[tuple[float, float]]]  # a utility, and its shade from 0 to 1
    span: tuple[float, float]
    clusters: list[tuple[int, int]]  # a start and a size


def summary_table(
    summaries: Sequence[Mapping[str, Any]], metric: Utility, *, is_pooled: bool
) -> list[list[str]]:
    """Return a header, and a row for each figure that the summaries support."""
    estimates = []
    if scored := [summary["references"] for summary in summaries if "references" in summary]:
        name = metric.signature.partition("|")[0]
        kind = f"corpus {name}" if is_pooled else f"mean {name}"
        estimates = [e._replace(name=f"{e.name}, {kind}") for e in picks.corpus_scores(scored)]
    titles = {
        "optimal": "Cluster optimality",
        "corc": "CORC",
        "win_share": "The pick's share of wins",
        "calls": "Utility calls a row",
    }
    estimates += picks.means_of({t: [a.get(key) for a in summaries] for key, t in titles.items()})
    rows = [
        [name, _figure(value), " to ".join(map(_figure, span)) if span else "-", f"{count:,}"]
        for name, value, span, count in estimates
    ]
    return [["", "Value", "95% interval", "Rows"], *rows]


def write_report(
    path: Path,
    table: Sequence[Sequence[str]],
    summaries: Sequence[Mapping[str, Any]],
    decided: Sequence[tuple[Belief, Decision]],
    utility: Utility,
) -> None:
    maps = [_heat_map(belief, decision, utility) for belief, decision in decided]
    failed = [summary for summary in summaries if "error" in summary]
    done = [summary for summary in summaries if "error" not in summary]
    known = np.array([row["win_share"] for row in done if row["win_share"] is not None])
    rows = sorted(((n, row) for n, row in enumerate(done) if "best" in row), key=_sureness)
    counts = np.histogram(known, [0, 0.5, 0.8, 1])[0][::-1].tolist()
    found = [f"Each of {counted(len(done), 'row')} got one text, chosen among its samples."]
    if len(known):
        found.append(f"In {counts[0]:,} the choice is clear, and in {counts[2]:,} it is a toss-up.")
    if removed := sum(len(row.get("removed", ())) for row in done):
        found.append(f"The filters removed {counted(removed, 'candidate')}.")
    found += [f"{counted(len(failed), 'row')} failed."] * bool(failed)
    figures = {name.partition(",")[0]: (name, value) for name, value, *_ in table[1:]}
    if "Picks" in figures:
        (name, own), (_, usual) = figures["Picks"], figures["Mean sample"]
        found.append(
            f"Against your references the picks score {own} ({name.partition(', ')[2]}), where a "
            f"sample taken at random scores {usual}."
        )
    write_page(
        path,
        "decisions.html",
        finding=" ".join(found),
        bars=[*map(Bar, _CLEARNESS, counts, ("strong", "mixed", "weak"))] if len(known) else [],
        table=table,
        terms={name: said for name, said in _TERMS.items() if name in figures},
        maps=maps,
        rows=rows[:MOST_ROWS],
        done=len(done),
        failed=failed[:MOST_ROWS],
        figure=_figure,
    )


def _sureness(numbered: tuple[int, Mapping[str, Any]]) -> tuple[float, ...]:
    """Order by the share of wins, then by the lead. A pick with no rival has neither."""
    return tuple(math.inf if (v := numbered[1][n]) is None else v for n in ("win_share", "margin"))


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{2 if abs(value) >= 10 else 3}f}"


def _heat_map(belief: Belief, decision: Decision, utility: Utility) -> HeatMap:
    candidates = candidates_of(belief)
    firsts: dict[str, int] = {}
    for place in decision.ranking:
        firsts.setdefault(candidates[place], place)
    # Evenly through the ranking, so that a large pool shows its weaker kinds too.
    steps = np.unique(np.linspace(0, len(firsts) - 1, _MOST_TEXTS).round().astype(int))
    places = np.array([*firsts.values()])[steps].tolist()
    texts = [candidates[place] for place in places]
    matrix = checked_matrix(utility, texts, texts, belief.question)
    others = matrix[~np.eye(len(texts), dtype=bool) & ~np.isnan(matrix)]
    low, high = (others.min(), others.max()) if len(others) else (0.0, 0.0)
    shades = np.nan_to_num((matrix - low) / (high - low or 1)).clip(0, 1)
    labels = [decision.clusters[p] for p in places] if decision.clusters else _clusters(shades)
    order = sorted(range(len(texts)), key=lambda row: labels.index(labels[row]))
    sizes = [labels.count(label) for label in dict.fromkeys(labels)]
    return HeatMap(
        belief.id,
        belief.question,
        decision,
        [
            Entry(texts[r], candidates.count(texts[r]), decision.scores[places[r]], not r)
            for r in order
        ],
        len(firsts) - len(texts),
        [[(matrix[r, c], shades[r, c]) for c in order] for r in order],
        (low, high),
        [(sum(sizes[:k]), size) for k, size in enumerate(sizes)] if len(sizes) > 1 else [],
    )


def _clusters(likeness: Scores) -> list[int]:
    """Cluster by average linkage, and cut where the silhouette is best if it is good enough."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from sklearn.metrics import silhouette_score

    best, labels = _LEAST_SILHOUETTE, [0] * len(likeness)
    distances = 1 - (likeness + likeness.T) / 2
    np.fill_diagonal(distances, 0)
    for count in range(2, min(_MOST_CLUSTERS, len(likeness) - 1) + 1):
        tree = linkage(distances[np.triu_indices(len(distances), 1)], "average")
        cut = fcluster(tree, count, "maxclust")
        if (
            cut.max() > 1
            and (score := silhouette_score(distances, cut, metric="precomputed")) > best
        ):
            best, labels = score, cut.tolist()
    return labels
