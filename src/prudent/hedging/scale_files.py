"""A user's own scale, from a table of phrases or a JSON object."""

import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.files import Input
from prudent.formats.columns import number_in, plain_name
from prudent.formats.reading import reading
from prudent.formats.records import parse_json
from prudent.hedging.scales import SCALES, Phrase, Scale

_MAX_BYTES = 1 << 20


def resolved_scale(given: object) -> str | Scale:
    """A built-in scale's name stays one. A file is read now, so that a policy holds its content."""
    if isinstance(given, Scale):
        return given
    if isinstance(given, Mapping):
        return _scale(given)
    if not isinstance(given, os.PathLike):
        name = checks.text("scale", given)
        if name in SCALES or not (Path(name).suffix or Path(name).exists()):
            return checks.one_of("scale", name, SCALES)
    return _read(Path(given))  # type: ignore[arg-type]


def _read(path: Path) -> Scale:
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over a scale's limit of {_MAX_BYTES:,} bytes")
    layout = None if path.suffix.lower() in (".json", ".jsonl", ".xlsx", ".tsv") else "csv"
    header_has = {"prompt": "phrase"}  # finds the header below any title
    with reading(Input(path=str(path), input_format=layout, columns=header_has)) as reader:
        is_json = reader.format == "json"
        content = reader.file.opening_text if is_json else [row for _, row in reader.rows()]
    try:
        stored = parse_json(content) if isinstance(content, str) else content
        return _scale({"phrases": stored} if isinstance(stored, list) else stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _scale(stored: object) -> Scale:
    own = checks.fields_among("scale setting", stored, [field.name for field in fields(Scale)])
    rows = [_row(row) for row in checks.items("phrases", own.pop("phrases", ()))]
    rows.sort(key=lambda row: row["high"])
    unit = 100 if rows and rows[-1]["high"] == 100 else 1
    phrases, reached = [], 0.0
    for row in rows:
        if abs(row.get("low", reached) - reached) > 1e-9:
            raise InputError(
                f"'{row['phrase']}' begins at {row['low']:g} and the phrase before it ends at "
                f"{reached:g}; ranges must meet, with no gap or overlap"
            )
        reached, value = row["high"], row["value"] / unit if "value" in row else None
        phrases.append(Phrase(row["phrase"], reached / unit, value, row.get("adverb")))
    return Scale(tuple(phrases), **own)


def _row(row: object) -> dict[str, Any]:
    cells = row.items() if isinstance(row, Mapping) else ()
    own = {plain_name(name): cell for name, cell in cells if cell not in ("", None)}
    if not {"phrase", "high"} <= own.keys():
        checks.refuse("each row", "one with a phrase and a high, the top of its range", row)
    for name in own.keys() & {"low", "high", "value"}:
        own[name] = checks.number(f"{name} of '{own['phrase']}'", number_in(own[name]), 0, 100)
    return own
