"""Which of a user's columns or fields are ours, by the names that people usually give them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from prudent.core.errors import InputError

# Where several are present, the earliest is taken and the others pass through.
_USUAL_NAMES = {
    "id": ("id", "uid", "qid", "question_id"),
    "prompt": ("prompt", "question", "messages", "query", "src", "source", "original", "input"),
    "context": ("context", "passage"),
    "references": (
        *("references", "reference", "refs", "ref"),
        *("gold_answers", "gold_answer", "gold", "answers", "answer"),
    ),
    "samples": ("samples", "generations", "hypotheses", "completions", "responses", "outputs"),
    "sample": ("sample", "candidate", "hypothesis", "hyp", "mt", "translation", "generation"),
    "candidates": ("candidates",),
    "response": ("response",),
    "correct": ("correct",),
}
FIELDS = tuple(_USUAL_NAMES)

_TRUTH = dict.fromkeys(("true", "yes", "y", "1", "correct", "right"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "0", "incorrect", "wrong"), False)


def plain_name(name: object) -> str:
    """A column's name without its case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", str(name)).strip().casefold())


def truth_in(value: object) -> bool | None:
    """None if the value is no usual spelling of true or false."""
    if not isinstance(value, str | int | float):
        return None
    return _TRUTH.get(str(value).strip().lower().removesuffix(".0"))


def number_in(cell: Any) -> Any:
    """A number as people write it in a table; None for a gap. Anything else is left as it is."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return float(cell.replace(",", ".").replace("−", "-")) if cell.strip() else None
    return cell


def match_columns(names: tuple[str, ...], chosen: Mapping[str, str]) -> dict[str, str]:
    """For each of our fields that is present, the user's name for it."""
    return _match(names, tuple(chosen.items()))


@lru_cache(maxsize=64)
def _match(names: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return match_names(names, dict(chosen), _USUAL_NAMES)


def match_names(
    names: Sequence[str], chosen: Mapping[str, str], usual_names: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    spelled = {plain_name(name): name for name in reversed(names) if name}
    spelled |= {name: name for name in names if name}
    found = {f: spelled[key] for f, name in chosen.items() if (key := plain_name(name)) in spelled}
    for field, usual in usual_names.items():
        free = [spelled[n] for n in usual if n in spelled and spelled[n] not in found.values()]
        if free and field not in chosen:
            found[field] = free[0]
    return found


def require_chosen(
    names: Iterable[str], found: Mapping[str, str], chosen: Mapping[str, str]
) -> None:
    for field, name in chosen.items():
        if name and field not in found:
            raise InputError(f"there is no '{name}' to take as {field}, only {', '.join(names)}")


def standard_row(row: dict[str, Any], chosen: Mapping[str, str]) -> dict[str, Any]:
    """A JSON row under our field names."""
    if "format_version" in row and isinstance(row.get("extra"), dict):
        wanted = {plain_name(name) for name in chosen.values()}
        lifted = {name: v for name, v in row["extra"].items() if plain_name(name) in wanted}
        row = lifted | row
    found = match_columns(tuple(row), chosen)
    require_chosen(row, found, chosen)
    found = {field: name for field, name in found.items() if field != "sample" or field in chosen}
    values = {field: row[name] for field, name in found.items()}
    if found.get("references", "references") != "references":
        values["references"] = _gold_answers(values["references"])
    if "sample" in values:
        values["samples"] = [values.pop("sample")]
    return settle(values, {name: v for name, v in row.items() if name not in found.values()})


def settle(values: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Our fields, in the types that we store, beside the fields that pass through."""
    values = {field: value for field, value in values.items() if value == value}  # NaN is a gap
    if (correct := truth_in(values.get("correct"))) is not None:
        values["correct"] = correct
    if type(response := values.get("response")) in (int, float):  # as a spreadsheet stores "7"
        values["response"] = str(response)
    if isinstance(identity := values.get("id"), float) and identity.is_integer():
        values["id"] = int(identity)
    # A column that has one of our names, and was passed over, must not be taken for that field.
    kept = {
        f"{name}_" if name in FIELDS and name != "sample" else name: v for name, v in others.items()
    }
    return kept | values


def _gold_answers(value: Any) -> Any:
    if isinstance(value, dict):  # as in SQuAD
        value = value.get("text", value)
    if value is None or value != value:
        return None
    answers = value if isinstance(value, list) else [value]
    answers = [item.get("text", item) if isinstance(item, dict) else item for item in answers]
    return [str(item) if isinstance(item, int | float) else item for item in answers]
