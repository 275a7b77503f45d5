"""Reading and annotating XLIFF 1.2 and 2. Inline codes are read as tags that hold their id."""

import html
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from prudent.formats.localisation import elements
from prudent.formats.localisation.elements import Element
from prudent.formats.localisation.units import OURS, Delivery, Edit, Source, Unit, pair_name
from prudent.formats.opening import File

_PAIRED = ("g", "pc")
_CODES = ("x", "bx", "ex", "ph", "bpt", "ept", "it", "sc", "ec")
_PLACEHOLDER = re.compile(r"[$%]?\{\{?[\w.]{1,60}\}\}?|%[\w().@]{1,40}")
_PLURALS = "x-gettext-plurals"


class _Place(NamedTuple):
    """A segment and the elements around it. `part` names one of a unit's several segments."""

    unit: Element
    segment: Element
    group: Element
    src: Element | None
    mt: Element | None
    part: str = ""


def read_xliff(file: File, encoding: str | None) -> Delivery:
    source, root = elements.parse(file, encoding, "xliff")
    units: list[Unit] = []
    places, parts = [], root.children("file")
    for number, part in enumerate(parts, 1):
        given = root.attributes | part.attributes
        name = given.get("original") or part.attributes.get("id") or str(number)
        for place in _places(part, is_translated=True):
            src, mt = place.src, place.mt
            if src is None:
                raise file.error(f"the <{place.segment.name}> has no <source>", place.segment.line)
            own = place.unit.attributes.get("id", str(len(units) + 1))
            row: dict[str, Any] = {
                "id": "/".join(filter(None, [name * (len(parts) > 1), own, place.part])),
                "src": _inline(src),
                "mt": _inline(mt) if mt else "",
                "lp": pair_name(
                    given.get("source-language") or given.get("srcLang") or src.language,
                    given.get("target-language") or given.get("trgLang") or (mt or part).language,
                ),
                "doc": name,
            }
            is_plural = place.group.attributes.get("restype") == _PLURALS
            if is_plural and place.unit is place.group.child("trans-unit"):
                row["plural_for"] = 1
            units.append(Unit(place.segment.line, row))
            places.append(place)
    return Delivery(source, units, partial(_edits, source, places))


def _places(parent: Element, *, is_translated: bool) -> Iterator[_Place]:
    stated = parent.attributes.get("translate")
    is_translated = is_translated if stated is None else stated != "no"
    for child in parent.children("body", "group", "trans-unit", "unit"):
        if child.name in ("body", "group"):
            yield from _places(child, is_translated=is_translated)
        elif child.attributes.get("translate", "yes" if is_translated else "no") != "no":
            is_header = child.attributes.get("restype") == "x-gettext-domain-header"
            yield from () if is_header else _segments(child, parent)


def _segments(unit: Element, group: Element) -> Iterator[_Place]:
    """Yield a unit's segments. In version 1.2 those are marks, or else the unit itself."""
    due, found = _marked(unit.child("seg-source")), _marked(unit.child("target"))
    if len(due) > 1 and found and found.keys() <= due.keys():
        yield from (_Place(unit, unit, group, src, found.get(n), n) for n, src in due.items())
        return
    segments = unit.children("segment") if unit.name == "unit" else [unit]
    for number, segment in enumerate(segments, 1):
        part = segment.attributes.get("id", str(number)) * (len(segments) > 1)
        yield _Place(unit, segment, group, segment.child("source"), segment.child("target"), part)


def _marked(parent: Element | None) -> dict[str, Element]:
    marks = parent.descendants("mrk") if parent else ()
    return {m.attributes.get("mid", ""): m for m in marks if m.attributes.get("mtype") == "seg"}


def _inline(parent: Element) -> str:
    pieces = []
    for item in parent.content:
        if isinstance(item, str):
            pieces.append(item)
            continue
        given = item.attributes
        own = html.escape(given.get("id") or given.get("startRef") or given.get("rid") or "")
        if item.name in _PAIRED:
            pieces.append(f'<{item.name} id="{own}">{_inline(item)}</{item.name}>')
        elif item.name in _CODES:
            code = f' code="{item.text}"' if _PLACEHOLDER.fullmatch(item.text) else ""
            pieces.append(f'<{item.name} id="{own}"{code}/>')
        elif item.name == "cp":
            pieces.append(_character(given.get("hex", "")))
        elif given.get("mtype") != "x-sdl-deleted":
            pieces.append(_inline(item))
    return "".join(pieces)


def _character(code: str) -> str:
    try:
        return chr(min(int(code, 16), sys.maxunicode)).encode(errors="replace").decode()
    except ValueError:
        return "\ufffd"


def _edits(
    source: Source, places: Sequence[_Place], notes: Sequence[Sequence[str]]
) -> Iterator[Edit]:
    of_units: dict[Element, list[str]] = {}
    for place, own in zip(places, notes, strict=True):
        lead = f"segment {place.part}: " * bool(place.part)
        of_units.setdefault(place.unit, []).extend(lead + note for note in own)
        if own and place.unit.name == "unit":
            states = {"state": "initial", "subState": f"{OURS}:needs-review"}
            yield from elements.with_attributes(source, place.segment, **states)
    for unit, said in of_units.items():
        yield from (_version_2_edits if unit.name == "unit" else _version_1_edits)(
            source, unit, said
        )


def _version_1_edits(source: Source, unit: Element, said: Sequence[str]) -> Iterator[Edit]:
    if said and (target := unit.child("target")):
        state = "needs-review-translation" if _inline(target).strip() else "needs-translation"
        yield from elements.with_attributes(source, target, state=state)
    if said and unit.attributes.get("approved") == "yes":
        yield from elements.with_attributes(source, unit, approved="no")
    earlier = [note for note in unit.children("note") if note.attributes.get("from") == OURS]
    yield from (elements.removed(source, note) for note in earlier)
    notes = [elements.written(unit, "note", f' from="{OURS}"', text) for text in said]
    yield elements.after(source, unit.children("source", "seg-source", "target")[-1], notes)


def _version_2_edits(source: Source, unit: Element, said: Sequence[str]) -> Iterator[Edit]:
    notes = [elements.written(unit, "note", f' category="{OURS}"', text) for text in said]
    holder = unit.child("notes")
    held = holder.children("note") if holder else []
    kept = [note for note in held if note.attributes.get("category") != OURS]
    if kept:
        yield from (elements.removed(source, note) for note in held if note not in kept)
        yield elements.after(source, kept[-1], notes)
        return
    if holder and (held or notes):
        yield elements.removed(source, holder)
    if notes:
        whole = f"<{unit.prefix}notes>{''.join(notes)}</{unit.prefix}notes>"
        yield elements.before(
            source, unit.children("originalData", "segment", "ignorable")[0], [whole]
        )
