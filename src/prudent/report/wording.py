"""An evaluation in words and cells, for the terminal and the page alike."""

from prudent.core.stats.bootstrap import Interval
from prudent.study.evaluating import MEASURES, Evaluation


def summary(evaluation: Evaluation) -> str:
    unseen = f" Another {evaluation.held_out:,} stay unseen, to certify on." * bool(
        evaluation.held_out
    )
    return (
        f"Of {evaluation.rows:,} responses, {evaluation.accuracy:.1%} are right by the "
        f"{evaluation.labels}.{unseen}"
    )


def ranking_table(evaluation: Evaluation) -> list[list[str]]:
    """The header, then a row for each quantifier."""
    rest = [name.capitalize() if name == "brier" else name.upper() for name in MEASURES[1:]]
    rows = [["Quantifier", "AUROC", "95% interval", "Gap to best, 95%", *rest]]
    for name, found in evaluation.quantifiers.items():
        gap = None if name == evaluation.best else found.intervals.get("auroc_gap")
        auroc, *others = (_number(getattr(found, measure)) for measure in MEASURES)
        rows.append(
            [name, auroc, _span(found.intervals.get("auroc"), ""), _span(gap, "+"), *others]
        )
    return rows


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _span(span: Interval | None, sign: str) -> str:
    return "-" if span is None else f"{span[0]:{sign}.3f} to {span[1]:{sign}.3f}"
