"""Reading and annotating TMX, with a row for each translation of each unit."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from prudent.formats.localisation import elements
from prudent.formats.localisation.elements import Element
from prudent.formats.localisation.units import OURS, Delivery, Edit, Source, Unit, pair_name
from prudent.formats.opening import File

_CODES = ("bpt", "ept", "ph", "it", "ut")
_KNOWN_CODE = re.compile(r"</?[A-Za-z][^<>]*>|\{\{?[\w.]*\}\}?|%[\w$().@]{1,40}")
_STATE = f"x-{OURS}-state"


def read_tmx(file: File, encoding: str | None) -> Delivery:
    source, root = elements.parse(file, encoding, "tmx")
    header = root.child("header")
    usual = header.attributes.get("srclang", "") if header else ""
    read = [(unit, *_sides(file, unit, usual)) for unit in root.descendants("tu")]
    counts = Counter(target.language for *_, targets in read for target in targets)
    commonest = max(counts, key=counts.__getitem__, default=None)
    units, holders = [], []
    for number, (unit, original, targets) in enumerate(read, 1):
        for target in [*targets, *[None] * (not targets)]:
            language = target.language if target else commonest
            row = {
                "id": unit.attributes.get("tuid", str(number))
                + f"/{language}" * (len(targets) > 1),
                "src": _text(file, original),
                "mt": _text(file, target) if target else "",
                "lp": pair_name(original.language, language),
            }
            units.append(Unit((target or unit).line, row))
            holders.append(target or unit)
    return Delivery(source, units, partial(_edits, source, holders))


def _sides(file: File, unit: Element, usual: str) -> tuple[Element, list[Element]]:
    """Return a unit's source and its translations. Under *all*, the source is the first."""
    variants = unit.children("tuv")
    if not variants:
        raise file.error("the <tu> has no <tuv>", unit.line)
    due = unit.attributes.get("srclang", usual).lower().replace("_", "-")

    def distance(variant: Element) -> tuple[bool, bool]:
        own = (variant.language or "").lower().replace("_", "-")
        return own != due, own.partition("-")[0] != due.partition("-")[0]

    original = min(variants, key=distance)
    if all(distance(original)) and due not in ("", "*all*"):
        raise file.error(f"the <tu> has no <tuv> in its source language, {due}", unit.line)
    return original, [variant for variant in variants if variant is not original]


def _text(file: File, variant: Element) -> str:
    if (segment := variant.child("seg")) is None:
        raise file.error("the <tuv> has no <seg>", variant.line)
    return _inline(segment)


def _inline(parent: Element) -> str:
    """Return the text with each code as its content, since codes are renumbered by language."""
    pieces = []
    for item in parent.content:
        if isinstance(item, str):
            pieces.append(item)
        elif item.name not in _CODES:
            pieces.append(_inline(item))
        else:
            pieces.append(item.text if _KNOWN_CODE.fullmatch(item.text) else f"<{item.name}/>")
    return "".join(pieces)


def _edits(
    source: Source, holders: Sequence[Element], notes: Sequence[Sequence[str]]
) -> Iterator[Edit]:
    for holder, own in zip(holders, notes, strict=True):
        for child in holder.children("note", "prop"):
            if child.attributes.get("type") == _STATE or child.text.startswith(f"{OURS}: "):
                yield elements.removed(source, child)
        if own:
            added = [elements.written(holder, "note", "", f"{OURS}: {note}") for note in own]
            added.append(elements.written(holder, "prop", f' type="{_STATE}"', "needs-review"))
            yield elements.before(source, holder.children("seg", "tuv")[0], added)
