"""Reading and annotating gettext's PO files, with a row for each entry or plural form."""

import gettext
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from prudent.formats.localisation.format_strings import format_fault
from prudent.formats.localisation.units import (
    FAULT,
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
_COUNTS_TRIED, _OFTEN = 1001, 5  # as in msgfmt, a form that this many take must show its number
_RANGE = re.compile(r"range: *(\d{1,9})\.\.(\d{1,9})")
_SCRIPT = "|/|"  # KDE's translators may add a program after it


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
        comments = (lines[place] for place in _comments_above(lines, start - 1))
        flags = [f.strip() for line in comments if line[:2] == "#," for f in line[2:].split(",")]
        units += [Unit(start, row | lp) for row in _rows(entry, forms, flags) if entry.msgid]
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


def _comments_above(lines: Sequence[str], start: int) -> range:
    """Return the places of an entry's comments, from which blank lines may part it."""
    top = start
    for place in range(start - 1, -1, -1):
        if lines[place][:1] not in ("#", "") or lines[place].startswith("#~"):
            break
        top = place if lines[place] else top
    return range(top, start)


def _rows(
    entry: Any, forms: Sequence[Sequence[int]], flags: Sequence[str]
) -> Iterator[dict[str, Any]]:
    name = f"{entry.msgctxt}|{entry.msgid}" if entry.msgctxt else entry.msgid
    if not entry.msgid_plural:
        fault = _fault(entry, entry.msgstr, flags, strict=True)
        yield {"id": name, "src": entry.msgid, "mt": entry.msgstr.split(_SCRIPT)[0], FAULT: fault}
        return
    for form in range(max(len(forms), max(entry.msgstr_plural, default=0) + 1)):
        counts = forms[form] if form < len(forms) else [1] * (form == 0)
        mt = entry.msgstr_plural.get(form, "")
        fault = _fault(entry, mt, flags, strict=_is_strict(entry, forms, form, flags))
        if forms and form >= len(forms):
            fault = f"the header's Plural-Forms has only {len(forms)} forms"
        elif forms and form not in entry.msgstr_plural:
            fault = f"the header's Plural-Forms has {len(forms)} forms"
        elif forms and not (counts or mt or fault):
            continue  # no count takes it, as with Transifex's form for fractions
        is_exact = 0 < len(counts) <= 2  # French has one form for 0 and 1
        # Russian's first form also serves 21, so it needs the number that "One file" lacks.
        needed = _PLACEHOLDER.findall(mt if is_exact else entry.msgid_plural)
        lacks_number = len(_PLACEHOLDER.findall(entry.msgid)) < len(needed)
        is_singular = 1 in counts and len(counts) < _COUNTS_TRIED and not lacks_number
        row = {"id": f"{name}[{form}]", "src": entry.msgid if is_singular else entry.msgid_plural}
        row |= {"mt": mt.split(_SCRIPT)[0], FAULT: fault}
        yield row | {"plural_for": counts[-1] if is_exact else None}


def _is_strict(entry: Any, forms: Sequence[Sequence[int]], form: int, flags: Sequence[str]) -> bool:
    """Return whether a plural form must have every placeholder."""
    counts = forms[form] if form < len(forms) else []
    if stated := _RANGE.search(",".join(flags)):
        counts = counts if sum(int(stated[1]) <= n <= int(stated[2]) for n in counts) > 1 else []
    return len(entry.msgstr_plural) == 1 or len(counts) >= _OFTEN


def _fault(entry: Any, text: str, flags: Sequence[str], *, strict: bool) -> str | None:
    """Return why `msgfmt -c` would refuse one of an entry's translations, if it would."""
    source = entry.msgid_plural or entry.msgid
    for verb, has in (("begin", str.startswith), ("end", str.endswith)):
        if has(entry.msgid, "\n") != has(source, "\n"):
            return f"only one of msgid and msgid_plural {verb}s with a line break"
        if has(source, "\n") != has(text, "\n"):
            which = "the translation" if has(text, "\n") else "the source"
            return f"only {which} {verb}s with a line break, which gettext does not allow"
    return format_fault(flags, source, text, strict=strict) or None


def _edits(source: Source, starts: Sequence[int], notes: Sequence[Sequence[str]]) -> Iterator[Edit]:
    lines = source.data.removeprefix("\ufeff".encode()).split(b"\n")
    first = len(source.data) - sum(map(len, lines)) - len(lines) + 1
    at = [*accumulate((len(line) + 1 for line in lines), initial=first)]
    stripped = [line.decode().strip() for line in lines]
    of_entries: dict[int, list[list[str]]] = {}
    for start, own in zip(starts, notes, strict=True):
        of_entries.setdefault(start - 1, []).append(list(own))
    for start, forms in of_entries.items():
        end = "\r\n" if lines[start].endswith(b"\r") else "\n"
        comments = {place: stripped[place] for place in _comments_above(stripped, start)}
        top = min(comments, default=start)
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
