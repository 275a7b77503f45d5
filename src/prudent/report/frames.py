"""Results as a pandas table."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError


def to_frame(results: object) -> Any:
    """A pandas DataFrame of any of Prudent's results, or of a list of them.

    An evaluation gives a row for each quantifier or language pair, and a comparison one for each
    system. It needs pandas.
    """
    if not find_spec("pandas"):
        raise InputError("to_frame needs pandas: pip install pandas")
    return import_module("pandas").DataFrame(_rows_of(results))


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
        return identity | dict(result.to_dict())
    row = {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    return row | ({"samples": list(result.texts)} if hasattr(result, "texts") else {})
