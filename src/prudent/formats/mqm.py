"""Raw MQM annotations, one error a row, as one scored row a translation (Freitag, 2021)."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.formats.columns import plain_name

_COLUMNS = {"system", "rater", "source", "target", "category", "severity"}
_WEIGHTS = {"major": 5.0, "minor": 1.0, "neutral": 0.0, "no_error": 0.0}
_SPAN_MARK = re.compile("</?v>")


def is_annotation(row: Mapping[str, Any]) -> bool:
    return {plain_name(name) for name in row} >= _COLUMNS


def scored_rows(
    name: str, rows: Iterable[tuple[str, Mapping[str, Any]]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """A rater's score is minus the sum of their errors' weights."""
    found: dict[tuple[str, ...], tuple[str, dict[str, Any], Counter[str]]] = {}
    for place, cells in rows:
        row = {plain_name(key): "" if cell is None else str(cell) for key, cell in cells.items()}
        src, mt = (_SPAN_MARK.sub("", row[side]) for side in ("source", "target"))
        where = (row.get("doc", ""), row.get("seg_id") or row.get("globalsegid") or src)
        texts = {"src": src, "mt": mt, "system": row["system"], "doc": row.get("doc")}
        _, _, raters = found.setdefault((row["system"], *where), (place, texts, Counter()))
        try:
            raters[row["rater"]] -= _weight(row["category"].lower(), plain_name(row["severity"]))  # type: ignore[assignment]
        except InputError as error:
            raise InputError(f"{name}, {place}: {error}") from error
    for place, texts, raters in found.values():
        yield place, texts | {"scores": [round(score, 6) for score in raters.values()]}


def _weight(category: str, severity: str) -> float:
    if category.startswith("non-translation"):
        return 25.0
    if (severity, category) == ("minor", "fluency/punctuation"):
        return 0.1
    return _WEIGHTS[checks.one_of("MQM severity", severity, _WEIGHTS)]
