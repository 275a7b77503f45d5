"""Long answers cut at their claims, and the page that `hedge --report` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from prudent.report.pages import write_page

ROWS_SHOWN = 200


class Piece(NamedTuple):
    """`level` is strong, mixed, weak or unchecked; None between claims."""

    text: str
    level: str | None = None
    claim: Mapping[str, Any] | None = None


def pieces_of(response: str, claims: Sequence[Mapping[str, Any]]) -> list[Piece]:
    pieces, reached = [], 0
    for claim in claims:
        support = claim["support"]
        level = (
            "unchecked"
            if support is None
            else ("weak", "mixed", "strong")[min(2, int(3 * support))]
        )
        pieces += [Piece(response[reached : claim["start"]]), Piece(claim["text"], level, claim)]
        reached = claim["end"]
    return [*pieces, Piece(response[reached:])]


def write_report(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Of `Answer.to_dict`s."""
    shown = [(row, pieces_of(row.get("response", ""), row.get("claims", ()))) for row in rows]
    write_page(path, "answers.html", rows=shown[:ROWS_SHOWN], total=len(rows))
