"""The kinds of file that translation tools write. Each one's module is imported on use."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

from prudent.core.settings.files import Input
from prudent.formats.opening import File
from prudent.formats.records import Record

if TYPE_CHECKING:
    from prudent.formats.localisation.units import Delivery

SUFFIXES = {
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
    "tmx": (".tmx",),
    "po": (".po", ".pot"),
}


def delivery_of(kind: str, file: File, encoding: str | None) -> "Delivery":
    read = getattr(import_module(f"{__package__}.{kind}"), f"read_{kind}")
    delivery: Delivery = read(file, encoding)
    return delivery


def is_of_kind(kind: str, file: File) -> bool:
    from prudent.formats.localisation import elements, po

    return po.looks_like_po(file) if kind == "po" else elements.root_name(file) == kind


def delivery_records(kind: str, file: File, how: Input) -> Iterator[Record]:
    for number, unit in enumerate(delivery_of(kind, file, how.encoding).units, 1):
        yield Record(number, f"line {unit.line}", json.dumps(unit.row))
