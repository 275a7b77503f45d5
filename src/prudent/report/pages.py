"""Filling a template and writing the page. Everything put into it is escaped."""

from pathlib import Path
from typing import Any, NamedTuple

from prudent.core.notes import kept_notes, printable
from prudent.core.scope import current_scope
from prudent.formats.documents import write_whole

OUR_PAGE = rb"<!doctype html>.*--paper: #fff; --ink: #1c2128;"
"""A pattern that tells a page which Prudent wrote from a user's own file."""
MOST_ROWS = 5000  # a browser slows down with more


class Line(NamedTuple):
    """A line of a chart. Its points are (x, y, weight), each from 0 to 1."""

    name: str
    style: str
    points: list[tuple[float, float, float]]


class Bar(NamedTuple):
    name: str
    rows: int
    style: str = ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Write a page, with the notes that the running command has given so far."""
    notes = [current_scope().respelled(note) for note in kept_notes()]
    write_whole(path, [rendered(template, notes=notes, **values).encode()])


def rendered(template: str, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("prudent.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return printable(environment.get_template(template).render(values))
