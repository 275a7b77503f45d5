"""Filling a template and writing the page. Everything put into it is escaped."""

from pathlib import Path
from typing import Any, NamedTuple

from prudent.core.printing import printable
from prudent.formats.documents import write_whole

OUR_PAGE = rb"<!doctype html>.*--paper: #fff; --ink: #1c2128;"
"""What tells our pages from a user's own."""


class Line(NamedTuple):
    """Of a chart. Points are (x, y, weight), each from 0 to 1."""

    name: str
    style: str
    points: list[tuple[float, float, float]]


def write_page(path: Path, template: str, **values: Any) -> None:
    write_whole(path, [rendered(template, **values).encode()])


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
