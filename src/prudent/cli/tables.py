"""Results as plain tables, for a person."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prudent.study.evaluating import Evaluation


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def evaluation_lines(evaluation: "Evaluation") -> list[str]:
    from prudent.report.wording import ranking_table, summary

    return [summary(evaluation), "", *aligned(ranking_table(evaluation))]
