"""Reading a glossary from TBX, or from a table with a column for each language."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.core.settings.files import Input
from prudent.formats.columns import match_names
from prudent.formats.grids import delimited_grids
from prudent.formats.localisation import elements
from prudent.formats.opening import File
from prudent.formats.reading import reading

_USUAL_NAMES = {
    "src": ("src", "source", "source_term", "term", "original", "source_text"),
    "mt": ("mt", "target", "target_term", "translation", "tgt", "target_text"),
}
_ROOTS = ("tbx", "martif")
_FORBIDDEN = re.compile(  # with all but its letters left out
    "(?:deprecated|superseded|forbidden|prohibited|rejected|banned|blacklisted|obsolete|notallowed"
    "|notrecommended|notapproved|do(?:not|nt)use|nottobeused|verboten|gesperrt|nichtverwenden"
    "|interdit|prohibido)(?:term)?(?:admnsts)?"
)


class Concept(NamedTuple):
    """A concept's terms by locale, such as "de-ch", or else under "src" and "mt"."""

    approved: dict[str, tuple[str, ...]]
    forbidden: dict[str, tuple[str, ...]]


def read_glossary(path: str) -> list[Concept]:
    with reading(Input(path=path)) as reader:
        file = reader.file
        if file.suffix == ".tbx" or elements.root_name(file):
            concepts = list(_tbx(file))
        elif reader.format in ("csv", "tsv", "lines"):
            concepts = list(_table(file, _cells(file)))
        else:
            rows = [row for _, row in reader.rows()]
            names = [*dict.fromkeys(chain.from_iterable(rows))]
            concepts = list(_table(file, [names, *([row.get(n) for n in names] for row in rows)]))
        if not concepts:
            raise file.error("it holds no terms")
        return concepts


def _tbx(file: File) -> Iterator[Concept]:
    for entry in elements.parse(file, None, *_ROOTS)[1].descendants("termEntry", "conceptEntry"):
        concept = Concept({}, {})
        for section in entry.children("langSet", "langSec"):
            if not section.language:
                raise file.error(f"the <{section.name}> has no xml:lang", section.line)
            locale = section.language.lower().replace("_", "-")
            for group in section.children("tig", "ntig", "termSec"):
                is_forbidden = any(map(_forbids, group.everything()))
                terms = concept.forbidden if is_forbidden else concept.approved
                found = filter(None, (term.text.strip() for term in group.descendants("term")))
                terms[locale] = (*terms.get(locale, ()), *found)
        yield concept


def _forbids(note: elements.Element) -> bool:
    """Return whether a field forbids its term, by its value or as a switch that is on."""
    if note.name == "term" or note.children():
        return False
    said = note.attributes.get("type", note.name), note.text
    kind, value = (re.sub(r"[\W_]", "", text).lower() for text in said)
    if _FORBIDDEN.fullmatch(kind) or kind == "isforbidden":
        return value in ("true", "yes", "1")
    # A remark such as "Do not use in headings" forbids nothing.
    return bool((_FORBIDDEN.match if "status" in kind else _FORBIDDEN.fullmatch)(value))


def _cells(file: File) -> list[list[Any]]:
    """Return the rows under the separator that gives the most of them two cells or more."""
    tables, failure = [], None
    for grid in delimited_grids(file):
        try:
            tables.append([cells for _, cells in grid.cells() if any(cells)])
        except InputError as error:
            failure = failure or error
    best = max(tables, key=lambda rows: sum(len(cells) > 1 for cells in rows), default=[])
    if failure and not any(len(cells) > 1 for cells in best):
        raise failure
    return best


def _table(file: File, rows: Sequence[Sequence[Any]]) -> Iterator[Concept]:
    filled = [[str(cell or "").strip() for cell in cells] for cells in rows]
    filled = [cells for cells in filled if sum(map(bool, cells)) > 1]  # not a title
    if not filled:
        raise file.error("a glossary needs two columns: a term, and its translation")
    columns = _columns(filled[0])
    if not columns:
        warn_once(
            f"{file.name} has no header such as source,target or en,de, so its first column is "
            "taken as the terms and its second as their translations"
        )
    for cells in filled[bool(columns) :]:
        places = (columns or {"src": 0, "mt": 1}).items()
        terms = {name: cells[place].split("|") for name, place in places if place < len(cells)}
        yield Concept({n: tuple(filter(None, map(str.strip, t))) for n, t in terms.items()}, {})


def _columns(header: Sequence[str]) -> Mapping[str, int]:
    """Return the place of each language's column, or {} if the row is no header."""
    from babel import Locale

    if len(found := match_names(header, {}, _USUAL_NAMES)) == 2:
        return {field: header.index(name) for field, name in found.items()}
    known = Locale("en").languages
    codes = {name.lower(): code for code, name in known.items() if "_" not in code}
    columns = {}
    for place, cell in enumerate(header):
        name = cell.lower().replace("_", "-")
        is_locale = re.fullmatch(r"[a-z]{2}(?:-\w{2,4}){0,2}", name) and name[:2] in known
        if name in codes or is_locale:
            columns[codes.get(name, name)] = place
    if len(columns) > 2 and columns.get("id") == 0 and header[0].lower() == "id":
        del columns["id"]  # a column of ids, and not Indonesian
    return columns if len(columns) > 1 else {}
