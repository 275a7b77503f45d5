"""Turning results into a data frame, or into a table in a notebook."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.notebook import Bar, html
from prudent.policy.answer import Answer

_LIBRARIES = ("pandas", "polars", "datasets")
_SHOWN = ("id", "prompt", "text", "confidence", "samples", "score", "win_share", "reason")
_MOST_SHOWN = 31

Result = TypeVar("Result")


class Results(list[Result]):
    """A list that shows as a table in a notebook."""

    def _repr_html_(self) -> str:
        rows = _rows_of(self[:_MOST_SHOWN])
        names = [name for name in _SHOWN if any(row.get(name) is not None for row in rows)]
        cells = [[_cell(name, row.get(name)) for name in names] for row in rows]
        return html(f"{len(self):,} rows", names, [*cells, *[()] * (len(self) - len(cells))])


def to_frame(results: object, library: str | None = None) -> Any:
    """Return a data frame of any of Prudent's results, or of a list of them.

    An evaluation gives a row for each quantifier or language pair, and a comparison one for each
    system.

    Args:
        library: pandas, polars or datasets; by default the first of them that is installed.
    """
    wanted = _LIBRARIES if library is None else [checks.one_of("library", library, _LIBRARIES)]
    if (name := next(filter(find_spec, wanted), None)) is None:
        raise InputError(f"to_frame needs {wanted[0]}: pip install {wanted[0]}")
    rows, module = _rows_of(results), import_module(name)
    if name == "pandas":
        return module.DataFrame(rows)
    names = dict.fromkeys(key for row in rows for key in row)
    columns = {key: _of_one_type([row.get(key) for row in rows]) for key in names}
    return (
        module.DataFrame(columns, strict=False)
        if name == "polars"
        else module.Dataset.from_dict(columns)
    )


def _of_one_type(cells: list[Any]) -> list[Any]:
    """Return a column of one type, as Arrow needs. Objects and mixed values become JSON."""

    def kind(cell: Any) -> str:
        if isinstance(cell, list | tuple):
            return "list" if all(type(item) is str for item in cell) else "object"
        return "number" if type(cell) in (int, float) else type(cell).__name__

    kinds = {kind(cell) for cell in cells if cell is not None}
    if len(kinds) <= 1 and kinds <= {"list", "number", "str", "bool", "float64"}:
        return cells
    dump = partial(json.dumps, ensure_ascii=False, default=str)
    return [cell if isinstance(cell, str | None) else dump(cell) for cell in cells]


def _cell(name: str, value: Any) -> object:
    if name == "prompt" and isinstance(value, list | tuple):
        return Belief(value).question
    if name == "samples":
        return " | ".join(text for text, _ in Counter(value).most_common(3))
    return Bar(value) if name in ("confidence", "win_share") and value is not None else value


def _rows_of(results: Any) -> list[dict[str, Any]]:
    for name, key in (("quantifiers", "quantifier"), ("pairs", "lp")):
        if isinstance(parts := getattr(results, name, None), Mapping):
            return [{key: label, **_row(part)} for label, part in parts.items()]
    results = getattr(results, "systems", results)
    return [_row(result) for result in (results if isinstance(results, Iterable) else [results])]


def _row(result: Any) -> dict[str, Any]:
    if not is_dataclass(result):
        checks.refuse("results", "one of Prudent's results, or a list of them", result)
    if hasattr(result, "to_dict"):
        identity = {"id": result.belief.id} if hasattr(result, "belief") else {}
        row = identity | dict(result.to_dict())
        if isinstance(result, Answer):  # so that these are there to filter and sum by
            row.pop("usage", None)
            spent = {n: v for n, v in vars(result.usage).items() if n != "estimated"}
            row |= {"response": result.response, "error": result.error, **spent}
            row |= {name: v for name, v in result.belief.extra.items() if name not in row}
        return row
    row = {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    return row | ({"samples": list(result.texts)} if hasattr(result, "texts") else {})
