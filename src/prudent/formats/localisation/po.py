"""Reading and annotating gettext's PO files, with a row for each entry or plural form."""

import gettext
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from prudent.formats.localisation.units import (
    OURS,
    Delivery,
    Edit,
    Source,
    Unit,
    pair_name,
    source_of,
)
from prudent.formats.opening import File

_DECLARATION = rb'"Content-Type:[^"\n]*charset=(?!CHARSET)([\w.:-]{1,40})'
_OPENING = re.compile(r'(?:\s*#[^\n]*\n)*+\s*(?:msgctxt|msgid)\s+"')
_STRING = re.compile(r'(?:(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)\s+)?"(?:[^"\\]|\\.)*+"')
_OTHER_BREAKS = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")  # polib would end a line at them
_PLACEHOLDER = re.compile(r"[%{]")
_COUNTS_TRIED = 200


def looks_like_po(file: File) -> bool:
    return b"msgid" in file.head and bool(_OPENING.match(file.opening_text))


def read_po(file: File, encoding: str | None) -> Delivery:
    import polib

    source = source_of(file, encoding, _DECLARATION)
    text = source.data.decode().removeprefix("\ufeff")
    lines = [_OTHER_BREAKS.sub(" ", line).strip() for line in text.split("\n")]
    first = _first_entry(file, lines)
    try:
        # Comments are left out, and a second line keeps polib from taking the text for a path.
        catalogue = polib.pofile(
            "".join(f"{line * (line[:1] != '#')}\n" for line in lines), encoding="utf-8"
        )
    except OSError as error:
        line = re.search(r"line (\d+)", str(error))
        cause = "not valid PO: this line is out of place"
        raise file.error(cause, int(line[1]) if line else None) from error
    header = catalogue.metadata
    forms = _plural_forms(file, header.get("Plural-Forms", ""), lines)
    named = pair_name(header.get("X-Source-Language", "en"), header.get("Language"))
    lp = {"lp" if "X-Source-Language" in header else "usual_lp": named}
    units = []
    for entry in catalogue:
        start = entry.linenum or first  # polib gives the first entry none
        units += [Unit(start, row | lp) for row in _rows(entry, forms) if entry.msgid]
    return Delivery(source, units, partial(_edits, source, [unit.line for unit in units]))


def _first_entry(file: File, lines: Sequence[str]) -> int:
    """Return the first entry's line, and refuse broken lines that polib would accept."""
    starts, last = [], "msgstr"
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        if (found := _STRING.fullmatch(line)) is None:
            raise file.error("not valid PO: expected a keyword and one string in quotes", number)
        if found[1] in ("msgctxt", "msgid") and last.startswith("msgstr"):
            starts.append(number)
        last = found[1] or last
    if not last.startswith("msgstr"):
        raise file.error("not valid PO: the entry has no msgstr", max(starts, default=1))
    return min(starts, default=1)


def _plural_forms(file: File, header: str, lines: Sequence[str]) -> list[list[int]]:
    """Return, for each plural form, the counts that take it."""
    stated = re.search(r"nplurals\s*=\s*(\d)\s*;\s*plural\s*=([^;]+)", header)
    if stated is None:
        return []
    try:
        form_of = gettext.c2py(stated[2].strip())
        taken = [form_of(count) for count in range(_COUNTS_TRIED)]
    except (ValueError, ArithmeticError) as error:
        line = next((n for n, text in enumerate(lines, 1) if "Plural-Forms" in text), None)
        raise file.error(f"the Plural-Forms cannot be read: {error}", line) from error
    return [[n for n, own in enumerate(taken) if own == form] for form in range(int(stated[1]))]


def _rows(entry: Any, forms: Sequence[Sequence[int]]) -> Iterator[dict[str, Any]]:
    name = f"{entry.msgctxt}|{entry.msgid}" if entry.msgctxt else entry.msgid
    if not entry.msgid_plural:
        yield {"id": name, "src": entry.msgid, "mt": entry.msgstr}
        return
    for form in range(max(len(forms), max(entry.msgstr_plural, default=0) + 1)):
        counts = forms[form] if form < len(forms) else [1] * (form == 0)
        mt = entry.msgstr_plural.get(form, "")
        is_exact = 0 < len(counts) <= 2  # French has one form for 0 and 1
        # Russian's first form also serves 21, so it needs the number that "One file" lacks.
        needed = _PLACEHOLDER.findall(mt if is_exact else entry.msgid_plural)
        lacks_number = len(_PLACEHOLDER.findall(entry.msgid)) < len(needed)
        is_singular = 1 in counts and len(counts) < _COUNTS_TRIED and not lacks_number
        row = {"id": f"{name}[{form}]", "src": entry.msgid if is_singular else entry.msgid_plural}
        yield row | {"mt": mt, "plural_for": counts[-1] if is_exact else None}


def _edits(source: Source, starts: Sequence[int], notes: Sequence[Sequence[str]]) -> Iterator[Edit]:
    lines = source.data.removeprefix("\ufeff".encode()).split(b"\n")
    first = len(source.data) - sum(map(len, lines)) - len(lines) + 1
    at = [*accumulate((len(line) + 1 for line in lines), initial=first)]
    of_entries: dict[int, list[list[str]]] = {}
    for start, own in zip(starts, notes, strict=True):
        of_entries.setdefault(start - 1, []).append(list(own))
    for start, forms in of_entries.items():
        end = "\r\n" if lines[start].endswith(b"\r") else "\n"
        top = start
        while top and lines[top - 1].lstrip().startswith(b"#") and b"#~" not in lines[top - 1][:3]:
            top -= 1
        comments = {place: lines[place].decode().strip() for place in range(top, start)}
        said = [
            f"form {n}: " * (len(forms) > 1) + note for n, own in enumerate(forms) for note in own
        ]
        written = "".join(f"# {OURS}: {note}{end}" for note in said)
        plain = written.replace("“", '"').replace("”", '"')
        if not source.encoding.lower().startswith("utf"):
            written = plain.encode(source.encoding, "replace").decode(source.encoding)
        yield Edit(at[top], at[top], written)
        yield from (
            Edit(at[n], at[n + 1], "") for n, c in comments.items() if c.startswith(f"# {OURS}: ")
        )
        flags = [place for place, comment in comments.items() if comment.startswith("#,")]
        if not said or any(re.search(r"\bfuzzy\b", comments[place]) for place in flags):
            continue
        if flags:
            after = at[flags[0]] + lines[flags[0]].index(b"#,") + 2
            yield Edit(after, after, " fuzzy,")
        else:
            place = next((n for n, comment in comments.items() if comment.startswith("#|")), start)
            yield Edit(at[place], at[place], f"#, fuzzy{end}")
