"""Reading and annotating XLIFF 1.2 and 2, with what Trados, memoQ and Phrase add to it."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from prudent.core.notes import warn_once
from prudent.formats.localisation import elements
from prudent.formats.localisation.elements import Element
from prudent.formats.localisation.inline import texts_of
from prudent.formats.localisation.units import FAULT, OURS, Delivery, Edit, Source, Unit, pair_name
from prudent.formats.opening import File

_PLURALS = "x-gettext-plurals"
# The attribute in which a program keeps a segment's state, its confirmed states, and a lower one.
_OWN_STATES = (
    ("conf", ("Translated", "ApprovedTranslation", "ApprovedSignOff"), "Draft"),  # Trados
    (
        "status",
        ("ManuallyConfirmed", "Reviewer1Confirmed", "Proofread"),
        "PartiallyEdited",
    ),  # memoQ
    ("confirmed", (*map(str, range(1, 16)), "true"), "0"),  # Phrase, by step of the workflow
)


class _Place(NamedTuple):
    """A segment and the elements around it.

    Attributes:
        part: The name of one of a unit's several segments.
        states: The elements in which a program may keep its state and its lock.
    """

    unit: Element
    segment: Element
    group: Element
    src: Element | None
    mt: Element | None
    part: str
    states: list[Element]

    @property
    def is_locked(self) -> bool:
        return any(holder.get("locked") in ("true", "locked") for holder in self.states)


def read_xliff(file: File, encoding: str | None) -> Delivery:
    source, root = elements.parse(file, encoding, "xliff")
    units: list[Unit] = []
    places, parts, locked = [], root.children("file"), 0
    for number, part in enumerate(parts, 1):
        given = root.attributes | part.attributes
        name = given.get("original") or part.attributes.get("id") or str(number)
        for place, is_translated in _places(part, is_translated=True):
            src, mt = place.src, place.mt
            if place.is_locked or not is_translated:
                locked += 1
                continue
            if src is None:
                raise file.error(f"the <{place.segment.name}> has no <source>", place.segment.line)
            own = place.unit.attributes.get("id", str(len(units) + 1))
            row: dict[str, Any] = {
                "id": "/".join(filter(None, [name * (len(parts) > 1), own, place.part])),
                **dict(zip(("src", "mt", FAULT), texts_of(place.unit, src, mt), strict=True)),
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
    if locked:
        which = "segment is" if locked == 1 else "segments are"
        warn_once(f"{file.name}: {locked:,} {which} locked or not for translation, and left out")
    return Delivery(source, units, partial(_edits, source, places))


def _places(parent: Element, *, is_translated: bool) -> Iterator[tuple[_Place, bool]]:
    """Yield each segment, and whether it is for translation."""
    for child in parent.children("body", "group", "trans-unit", "unit"):
        stated = child.get("translate") or parent.get("translate")
        own = stated != "no" if stated else is_translated
        if child.name in ("body", "group"):
            yield from _places(child, is_translated=own)
        elif child.get("restype") != "x-gettext-domain-header":
            yield from ((place, own) for place in _segments(child, parent))


def _segments(unit: Element, group: Element) -> Iterator[_Place]:
    """Yield a unit's segments. In version 1.2 those are marks, or else the unit itself."""
    cut, target = unit.child("seg-source"), unit.child("target")
    due, found = _marked(cut), _marked(target)
    of_trados = {e.get("id"): e for e in unit.everything() if e.name == "seg"}
    if due and found.keys() <= due.keys() and (found or not (target and target.content)):
        for name, src in due.items():
            own = of_trados.get(name.replace("_x0020_", " "))  # a split segment is "1 a"
            states = [unit, own] if own else [unit]
            yield _Place(unit, unit, group, src, found.get(name), name * (len(due) > 1), states)
        return
    segments = unit.children("segment") if unit.name == "unit" else [unit]
    for number, segment in enumerate(segments, 1):
        part = segment.attributes.get("id", str(number)) * (len(segments) > 1)
        sides = cut if due else segment.child("source"), segment.child("target")
        yield _Place(unit, segment, group, *sides, part, [unit, *of_trados.values()])


def _marked(parent: Element | None) -> dict[str, Element]:
    marks = parent.everything() if parent else ()
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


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
    flagged = (place for place, own in zip(places, notes, strict=True) if own)
    for holder in dict.fromkeys(holder for place in flagged for holder in place.states):
        for name, confirmed, lower in _OWN_STATES:
            if holder.get(name) in confirmed:
                yield from elements.with_attributes(source, holder, **{holder.key_of(name): lower})
    for unit, said in of_units.items():
        yield from (_version_2_edits if unit.name == "unit" else _version_1_edits)(
            source, unit, said
        )


def _version_1_edits(source: Source, unit: Element, said: Sequence[str]) -> Iterator[Edit]:
    if said and (target := unit.child("target")):
        is_filled = texts_of(unit, target, None)[0].strip()
        state = "needs-review-translation" if is_filled else "needs-translation"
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
