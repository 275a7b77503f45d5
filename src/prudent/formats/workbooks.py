"""Reading the cells of an xlsx workbook as a person sees them, by Excel's number formats."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from prudent.core.errors import InputError
from prudent.core.notes import warn_once
from prudent.formats.columns import Shown, text_of
from prudent.formats.grids import Cells, Covered, Grid
from prudent.formats.opening import File

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]0+|y+|m+|d+|h+|s+(?:\.0+)?|.',
    re.IGNORECASE | re.DOTALL,
)
_LOCALE = re.compile(r"\[\$([^-\]]*)-?([^\]]*)\]")
_ENGLISH = re.compile(r"|en(-.*)?|[0-9a-f]{0,2}09", re.IGNORECASE)
_FRACTION = re.compile(r"(?:([#0,]+) +)?[#0?]+ */ *(?:([#?]+)|([1-9]\d*))")
_DIGITS = {"0", "#", "?"}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)

Moment = datetime.date | datetime.time | datetime.timedelta

_MAX_UNZIPPED_BYTES = 500_000_000  # a workbook's shared strings are all held in memory
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)""")
_WIDEST_MERGE = 256  # columns
# Excel shows the first two as the reader's own country does; programs write the others.
_UNCHOSEN_DATES = ("mm-dd-yy", "m/d/yy h:mm", "yyyy-mm-dd h:mm:ss", "yyyy-mm-dd hh:mm:ss")


def workbook_grids(file: File) -> list[Grid]:
    """Return a grid for each sheet."""
    with file.binary() as stream:
        sheets = _workbook(file, stream, formulas=False).worksheets
    return [
        Grid(partial(_sheet, file, s.title), "row", s.title, True, s.sheet_state != "visible")
        for s in sheets
    ]


def _workbook(file: File, stream: Any, *, formulas: bool) -> Any:
    import openpyxl

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
        if size <= _MAX_UNZIPPED_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about features that we do not read
                return openpyxl.load_workbook(stream, read_only=True, data_only=not formulas)
    except Exception as error:  # openpyxl lets its parsers' many errors through
        raise file.error(f"not a readable xlsx workbook ({error})") from error
    raise file.error(
        f"it unzips to {size:,} bytes; the limit is {_MAX_UNZIPPED_BYTES:,}; save it as CSV"
    )


def _sheet(file: File, name: str) -> Cells:
    with file.binary() as first, file.binary() as second:
        sheets = [_workbook(file, first, formulas=False), _workbook(file, second, formulas=True)]
        sheets = [book[name] for book in sheets]
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs state them wrongly
        try:
            rows = zip(*(sheet.iter_rows() for sheet in sheets), strict=True)
            texts = ([_cell(file, *pair) for pair in zip(*row, strict=True)] for row in rows)
            yield from _with_merges(enumerate(texts, 1), _merges(sheets[0]))
        except Exception as error:
            raise file.error(f"sheet '{name}': {error}") from error


def _merges(sheet: Any) -> Iterator[tuple[int, int, int, int]]:
    """Yield merged ranges as (left, top, right, bottom), which read-only openpyxl omits."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:
        unread = b""
        while piece := source.read(1 << 20):
            tags, _, unread = (unread[-100:] + piece).rpartition(b">")
            yield from (range_boundaries(span.decode()) for span in _MERGE.findall(tags))  # type: ignore[misc]


def _with_merges(rows: Cells, merges: Iterator[tuple[int, int, int, int]]) -> Cells:
    starting: dict[int, list[tuple[int, int, int]]] = {}
    for left, top, right, bottom in merges:
        starting.setdefault(top, []).append((left - 1, min(right, left + _WIDEST_MERGE), bottom))
    covering: dict[int, tuple[Covered, int]] = {}  # by column, with its last row
    for number, cells in rows:
        covering = {column: cover for column, cover in covering.items() if cover[1] >= number}
        own = set()
        for left, right, bottom in starting.get(number, ()):
            if left < len(cells) and cells[left]:
                own.add(left)
                for column in range(left, right):
                    covered = Covered(cells[left])
                    covered.cell, covered.sideways = cells[left], column > left
                    covering[column] = (covered, bottom)
        cells += [""] * (max(covering, default=-1) + 1 - len(cells))
        for column in covering.keys() - own:
            cells[column] = covering[column][0]
        yield number, cells


def _cell(file: File, result: Any, written: Any) -> str:
    value = result.value
    if value is None and written.data_type == "f" and result.data_type == "n":
        raise InputError(
            f"cell {written.coordinate} is a formula with no stored result; open and save the "
            "workbook, or make the cell text"
        )
    if result.data_type == "e":
        warn_once(f"{file.name}: cells that show the error {value} are read as blank")
        return ""
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value).strip()
    code = result.number_format or "General"
    code = code.replace(')_("$"', ');_("$"').replace(")_(@", ");_(@")  # openpyxl's Accounting
    if isinstance(value, int | float):
        return _number(value, code)
    is_chosen = code.lower().replace("\\", "") not in _UNCHOSEN_DATES
    if is_chosen and (shown := _shown_moment(value, code)):
        return shown
    is_day = isinstance(value, datetime.datetime) and value.time() == datetime.time()
    text = str(value.date() if is_day else value)
    if is_chosen:
        warn_once(f"{file.name}: dates in the format {code} are read in the form 2026-01-31")
    return text


def _number(value: float, code: str) -> str:
    exact = Decimal(f"{value:.15g}" if isinstance(value, float) else value)  # as spreadsheets do
    text = None if code in ("General", "@") else _shown_number(exact, code)
    if not text or not re.search(r"\d", text) or (value < 0 and not re.search("[-−(]", text)):
        # Also where the format hides the number or its sign.
        return str(text_of(float(exact) if isinstance(value, float) else value))
    shown = Shown(text)
    shown.number = value
    return shown


def _shown_number(value: Decimal, code: str) -> str | None:
    """Return a number as the format shows it, or None if it has conditions or no digits."""
    sections = _sections(code)[:3]
    if any(re.match(r"\[[<>=]", token) for section in sections for token in section):
        return None
    place = 1 if value < 0 else 2 if value == 0 else 0
    tokens = sections[place if place < len(sections) else 0]
    sign = "-" if value < 0 and len(sections) == 1 else ""
    marks = [i for i, t in enumerate(tokens) if t in _DIGITS or t.lower() == "general"]
    if not marks:
        return None
    start, end = marks[0] - (tokens[marks[0] - 1 : marks[0]] == ["."]), marks[-1] + 1
    while end < len(tokens) and re.fullmatch(r"[\d,./]|[eE][+-]0+", tokens[end]):
        end += 1
    digits = _digits(abs(value) * 100 ** tokens.count("%"), tokens[start:end])
    sign = sign if re.search("[1-9]", digits) else ""
    return _single_spaced(
        [sign, *map(_literal, tokens[:start]), digits, *map(_literal, tokens[end:])]
    )


def _shown_moment(value: Moment, code: str) -> str | None:
    """Return a date or time as the format shows it, or None if its names are not English."""
    tokens = _sections(code)[0]
    locales = [found[2] for token in tokens if (found := _LOCALE.fullmatch(token))]
    has_names = any(token.lower()[:3] in ("mmm", "ddd") for token in tokens)
    if has_names and not all(map(_ENGLISH.fullmatch, locales)):
        return None
    day = datetime.datetime(1899, 12, 30)
    if isinstance(value, datetime.timedelta):
        if not 0 <= value.days < 2_000_000:
            return None
        moment = day + value
    elif isinstance(value, datetime.time):
        moment = datetime.datetime.combine(day, value)
    else:
        moment = datetime.datetime.fromisoformat(value.isoformat())
    if places := [len(token.partition(".")[2]) for token in tokens if token[0] in "sS"]:
        moment += datetime.timedelta(seconds=0.5 / 10 ** places[0]) * (moment.year < 9999)
    is_twelve = any(token.lower() in ("am/pm", "a/p") for token in tokens)
    kinds = {i: m[1] for i, t in enumerate(tokens) if (m := re.match(r"\[?([ymdhs])", t.lower()))}
    order, pieces = ["", *kinds.values(), ""], [*map(_literal, tokens)]
    for rank, (place, kind) in enumerate(kinds.items(), 1):
        token = tokens[place]
        if re.fullmatch(r"\[(h+|m+|s+)\]", token.lower()):
            elapsed = int((moment - day).total_seconds()) // _SECONDS_IN[kind]
            pieces[place] = f"{elapsed:0{len(token) - 2}}"
        elif token[0] != "[":
            is_minute = kind == "m" and (order[rank - 1] == "h" or order[rank + 1] == "s")
            pieces[place] = _date_part(
                moment, token.lower(), is_minute=is_minute, is_twelve=is_twelve
            )
    for place, token in enumerate(tokens):
        if token.lower() in ("am/pm", "a/p"):
            halves = (token.upper() if token[1] != "/" else token).split("/")
            pieces[place] = halves[moment.hour >= 12]
    return _single_spaced(pieces)


def _date_part(moment: datetime.datetime, token: str, *, is_minute: bool, is_twelve: bool) -> str:
    kind, width = token[0], token.count(token[0])
    if kind == "y":
        return str(moment.year) if width > 2 else f"{moment.year % 100:02}"
    if kind in "md" and width > 2:
        name = _MONTHS[moment.month - 1] if kind == "m" else _DAYS[moment.weekday()]
        return name[:3] if width == 3 else name[0] if token == "mmmmm" else name
    number = {
        "m": moment.minute if is_minute else moment.month,
        "d": moment.day,
        "h": (moment.hour + 11) % 12 + 1 if is_twelve else moment.hour,
        "s": moment.second,
    }[kind]
    decimals = f".{moment.microsecond:06}"[: len(token) - width]
    return f"{number:0{min(width, 2)}}{decimals}"


def _digits(value: Decimal, tokens: list[str]) -> str:
    pattern = "".join(" " if token == "\\ " else token for token in tokens)
    if pattern.lower() == "general":
        return f"{value.normalize():f}"
    if found := _FRACTION.fullmatch(pattern):
        return _fraction(Fraction(value), *found.groups())
    exponent = ""
    if power := re.fullmatch(r"([eE])([+-])(0+)", tokens[-1]):
        tokens, step = tokens[:-1], max(1, len(re.match(r"[0#?]*", pattern)[0]))  # type: ignore[index]
        places = len(re.findall("[0#?]", "".join(tokens).partition(".")[2]))
        size = value.adjusted() // step * step if value else 0
        size += step * (_rounded(value.scaleb(-size), places) >= 10**step)
        sign = "-" if size < 0 else power[2].strip("-")
        value, exponent = value.scaleb(-size), f"{power[1]}{sign}{abs(size):0{len(power[3])}}"
    while tokens[-1] == ",":  # each stands for a thousand
        tokens, value = tokens[:-1], value / 1000
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], [token for token in tokens[point + 1 :] if token in _DIGITS]
    whole, _, decimals = f"{_rounded(value, len(after)):f}".partition(".")
    decimals = decimals.rstrip("0").ljust("".join(after).rfind("0") + 1, "0")
    return _integer_part(whole, before) + "." * (point < len(tokens)) + decimals + exponent


def _integer_part(digits: str, tokens: list[str]) -> str:
    """Fill the digit places from the right, as in 000-00-0000. The first takes what is left."""
    places = "".join(token for token in tokens if token in _DIGITS)
    digits = digits.lstrip("0").zfill(len(places.lstrip("#?")))
    if "," in tokens or not places:
        return re.sub(r"(?<=\d)(?=(\d{3})+$)", "," if places else "", digits)
    pieces, left = [], len(places)
    for token in reversed(tokens):
        if token in _DIGITS:
            left -= 1
            piece, digits = (digits[-1:], digits[:-1]) if left else (digits, "")
        pieces.append(piece if token in _DIGITS else _literal(token))
    return "".join(reversed(pieces))


def _fraction(value: Fraction, mixed: str | None, places: str | None, fixed: str | None) -> str:
    below = int(fixed or value.limit_denominator(10 ** len(places or "") - 1).denominator)
    above = int(value * below + Fraction(1, 2))
    if not mixed:
        return f"{above}/{below}"
    whole, above = divmod(above, below)
    return f"{whole or ''} {above}/{below}".strip() if above else str(whole)


def _rounded(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), context=_EXACT)


def _sections(code: str) -> list[list[str]]:
    """Split a format into the tokens for positive numbers, negative ones, zero and text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if found := _LOCALE.fullmatch(token):
        return found[1]
    if token[0] in "_*[":  # padding, or a colour
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def _single_spaced(pieces: list[str]) -> str:
    return " ".join("".join(pieces).split())
