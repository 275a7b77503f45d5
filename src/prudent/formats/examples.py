"""Texts with a label each, to train on: one a row, or a list of them in a row, such as turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.files import Input
from prudent.formats.columns import plain_name
from prudent.formats.reading import reading
from prudent.formats.records import parse_json

_LABELS = ("label", "act", "structure", "kind", "class")


class Example(NamedTuple):
    text: str
    label: str
    row: int


def read_examples(settings: Input, text: str = "text", label: str | None = None) -> list[Example]:
    labels = _LABELS if label is None else (plain_name(label),)
    examples = []
    with reading(replace(settings, columns={"prompt": text})) as reader:
        for record in reader.records():
            try:
                content = record.content
                row = parse_json(content) if isinstance(content, str | bytes) else content
                name = plain_name(text) if row is not content else "prompt"
                found = list(_labelled(row, (name, plain_name(text)), labels))
                if not found:
                    raise InputError(
                        f"there is no '{text}' with a '{labels[0]}'; see --text and --label"
                    )
            except InputError as error:
                raise InputError(reader.locate(record, error)) from error
            examples += [Example(*pair, record.number) for pair in found]
    return examples


def _labelled(row: Any, texts: Sequence[str], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not isinstance(row, Mapping):
        return
    fields = {plain_name(name): value for name, value in row.items()}
    text, label = (next((n for n in names if n in fields), None) for names in (texts, labels))
    if text and label:
        if fields[label] in (None, "") or not isinstance(fields[label], str | int | float):
            checks.refuse(label, "a name or a number", fields[label])
        yield checks.text("the text", fields[text]), str(fields[label]).strip()
        return
    for items in fields.values():
        for item in items if isinstance(items, list) else [items]:
            yield from _labelled(item, texts, labels)
