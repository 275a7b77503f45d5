"""The rules of gettext's format flags, such as `c-format`, as `msgfmt -c` applies them."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from xml.parsers import expat

from prudent.core.notes import warn_once


class _Syntax(NamedTuple):
    """How a programming language writes its placeholders.

    Attributes:
        form: Matches each one. An argument has a `type` and perhaps a `size`, or a `name` or
            `number`, or both; without those it is the next in turn. `any` marks one that takes
            any value, `nested` holds further ones, and `stray` begins a broken one.
        types: The types that take the same kind of value, in groups. Any other stands alone.
        spared: Which arguments the form for a few counts may leave out.
        mixes: Whether numbered and unnumbered arguments may stand together.
    """

    form: str
    types: str = ""
    spared: Literal["any", "last", "one", "named", "none"] = "any"
    mixes: bool = False


class _Argument(NamedTuple):
    kind: str
    written: str


_NUMBER = r"(?:(?P<number>0*[1-9]\d{0,8})\$)?"
_PLAIN_WIDTHS = r"\d*+(?:\.\d*+)?"
_WIDTHS = r"(?:\*|\d*+)(?:\.(?:\*|\d*+))?"
_NUMBERED_WIDTHS = _WIDTHS.replace(r"\*", r"\*(?:0*[1-9]\d{0,8}\$)?")
_NAME = r"[A-Za-z_]\w*+"
_STAR = re.compile(r"(?<!')\*(?:(\d+)\$)?")
_SIZES = {"L": "ll", "q": "ll", "Z": "z"}
_ANY = "any"
_UNUSUAL_IN_QT = re.compile(r"%(?:L\d|\d\d)")


def _printf(rest: str) -> str:
    return rf"%(?:%|{rest})|(?P<stray>%)"


_C = (
    rf"{_NUMBER}[-+ #0'I]*+{_NUMBERED_WIDTHS}(?:l(?=[eEfFgGaA]))?"
    r"(?P<size><PRI(?=[diouxX](?:MAX|PTR|(?:LEAST|FAST)?(?:8|16|32|64))>)|[hlLqjzZt]*+)"
    r"(?:[%m]|(?P<type>[diouxXeEfFgGaAcCsSpn@])(?P<macro>(?<=PRI.)\w+>)?)"
)
_C_TYPES = "di ouxX eEfFgGaA"
_KDE = _Syntax(r"%(?P<number>[1-9]\d{0,8})", spared="one")
_ONE_DIGIT = _Syntax(_printf(r"(?P<number>[1-9])"))
_SYNTAXES = {
    "c": _Syntax(_printf(_C.replace("@", "")), _C_TYPES, "last"),
    "objc": _Syntax(_printf(_C), _C_TYPES, "last"),
    "python": _Syntax(
        _printf(
            rf"(?:\((?P<name>(?:[^()]|\([^()]*\))*+)\))?[-+ #0]*+{_WIDTHS}"
            r"(?P<any>(?<=\.0)(?=[sr]))?[hlL]?(?:(?(name)(?!))%|(?P<type>[csriduoxXeEfgG%]))"
        ),
        "sr iduoxX eEfgG",
        "named",
    ),
    "python-brace": _Syntax(
        rf"\{{\{{|\}}\}}|\{{(?P<name>(?:{_NAME}|\d++)(?:\.{_NAME}|\[\w+\])*+"
        r"(?::(?:\{\w*\}|[^{}])*+)?)\}|(?P<stray>[{}])"
    ),
    "javascript": _Syntax(
        _printf(rf"{_NUMBER}[-+ 0I]*+{_PLAIN_WIDTHS}(?:%|(?P<type>[csbdoxXf]|(?P<any>j)))"), "bdoxX"
    ),
    "php": _Syntax(
        _printf(rf"{_NUMBER}(?:[-0 ]|'.)*+\d*+(?:\.\d+)?l?(?P<type>[bduoxXefcs])"),
        "bduoxX ef",
        mixes=True,
    ),
    "perl": _Syntax(
        _printf(
            rf"{_NUMBER}[-+ #0]*+{_NUMBERED_WIDTHS}(?:(?:ll|[hlLqV])(?=[csp]))?"
            r"(?P<size>ll|[LqV]|[hl](?![eEfFgG]))?(?:%|(?P<type>[csdiDuboxXUOeEfFgGpn_]))"
        ),
        "di uboxX eEfFgG",
        mixes=True,
    ),
    "perl-brace": _Syntax(rf"\{{(?P<name>{_NAME})\}}"),
    "ruby": _Syntax(
        _printf(
            rf"[-+ #0]*+{_NUMBER}(?:<(?P<name>[^>]{{0,200}})>)?[-+ #0]*+{_NUMBERED_WIDTHS}"
            r"(?:%|(?P<type>[diuoxXbBfgGeEaAcsp])|\{(?P<braced>[^}]{0,200})\})"
        ),
        "diuoxXbB fgGeEaA",
        "named",
    ),
    "lua": _Syntax(
        _printf(rf"{_PLAIN_WIDTHS}(?P<type>[cdiouxXaAeEfgGsq])"), "diouxX aAeEfgG", "none"
    ),
    "awk": _Syntax(
        _printf(rf"{_NUMBER}[-+ #0]*+{_NUMBERED_WIDTHS}(?:%|(?P<type>[csdiouxXeEfgG]))"), _C_TYPES
    ),
    "tcl": _Syntax(
        _printf(rf"{_NUMBER}[-+ #0]*+{_WIDTHS}(?:(?P<size>h)|l)?(?P<type>[csdiouxXeEfgG])"),
        _C_TYPES,
    ),
    "java": _Syntax(
        r"'[^']*+'?|\{(?P<number>\d{1,9})(?:(?P<any>)|,(?P<type>number|date|time|choice)"
        r"(?:(?<=number),(?:currency|percent|integer|[^{}#0']*+[#0][^{}']*+)|(?<=date|time),[^{}]*+"
        r"|(?<=choice)(?P<nested>(?:[,|][^{}|#<≤]++[#<≤](?:[^{}|]|\{[^{}]*\})*+)++))?)\}"
        r"|(?P<stray>[{}])",
        "number,choice date,time",
    ),
    "java-printf": _Syntax(
        _printf(
            rf"n|{_NUMBER}(?![-#]*+[+ 0,(][-#+ ,(\d.]*+[bBhHsScCtT%])[-#+ 0,(]*+\d*+"
            r"(?:%|(?:\.\d+(?![cCdoxXtT]))?"
            r"(?P<type>[bBhHsScCdoxXeEfgGaA]|[tT](?=[A-Za-z])))"
        ),
        "bBhHsS cC doxX eEfgGaA tT",
        mixes=True,
    ),
    "csharp": _Syntax(r"\{\{|\}\}|\{(?P<number>\d{1,9})(?:,-?\d+)?(?::[^}]*+)?\}|(?P<stray>[{}])"),
    "sh": _Syntax(rf"\$(?P<brace>\{{)?(?P<name>{_NAME})(?(brace)\}})|(?P<stray>\$)"),
    "qt": _Syntax(r"%L?(?P<number>\d\d?)", spared="none"),
    "qt-plural": _Syntax(r"%L?(?P<name>n)"),
    "kde": _KDE,
    "kde-kuit": _KDE,
    "smalltalk": _ONE_DIGIT,
    "ycp": _ONE_DIGIT,
}


def format_fault(flags: Iterable[str], source: str, translation: str, *, strict: bool) -> str:
    """Return why a translation does not fit its entry's format flags, or "" if it does.

    Args:
        strict: False for a plural form that few counts take, which may leave its number out.
    """
    for flag in flags:
        name = flag.removeprefix("possible-").removesuffix("-format")
        if not flag.endswith("-format") or name.startswith(("no-", "impossible-")):
            continue
        if name not in _SYNTAXES:
            warn_once(f"the rules of {flag} are not known, so only usual placeholders are checked")
        elif not isinstance(due := _arguments(name, source), str):
            found = _arguments(name, translation)
            faults = [found] if isinstance(found, str) else [*_changes(name, due, found, strict)]
            odd = _UNUSUAL_IN_QT.search(translation)
            if name == "qt" and odd and not _UNUSUAL_IN_QT.search(source):
                faults.append(f"“{odd[0]}” has an L or two digits, and the source has neither")
            if faults:
                return f"{faults[0]}, which {flag} does not allow"
    return ""


def _arguments(name: str, text: str) -> dict[int | str, _Argument] | str:
    """Return a text's arguments by their names or numbers, or else what is broken in it."""
    syntax, arguments = _SYNTAXES[name], dict[int | str, _Argument]()
    if name == "kde-kuit" and not _is_xml(text):
        return "the tags do not nest"
    ways, turn = set(), 0
    for found in _placeholders(syntax, text):
        if found.groupdict().get("stray"):
            return f"“{found.string[found.start() :][:12].strip()}” begins no valid placeholder"
        for key, kind in _taken(syntax, found):
            ways.add(type(key))
            turn += key is None
            key = turn if key is None else key
            if len(ways) > 1 and not syntax.mixes:
                return f"“{found[0]}” is not numbered or named as the placeholders before it are"
            if key not in arguments or arguments[key].kind == _ANY:
                arguments[key] = _Argument(kind, found[0])
            elif kind not in (_ANY, arguments[key].kind):
                return f"“{arguments[key].written}” and “{found[0]}” read one value in two ways"
    gaps = max((key for key in arguments if isinstance(key, int)), default=0) - len(arguments)
    if gaps > {"last": 0, "one": 1}.get(syntax.spared, gaps):
        return "the numbers of the placeholders have a gap"
    return arguments


def _placeholders(syntax: _Syntax, text: str) -> Iterator[re.Match[str]]:
    for found in re.finditer(syntax.form, text, re.A | re.S):
        yield found
        if nested := found.groupdict().get("nested"):
            yield from _placeholders(syntax, nested)


def _taken(syntax: _Syntax, found: re.Match[str]) -> Iterator[tuple[int | str | None, str]]:
    """Yield the key and the kind of each value that a placeholder takes. A width of * takes one."""
    parts = {group: text for group, text in found.groupdict().items() if text is not None}
    name, letter = parts.get("name", parts.get("braced")), parts.get("type", "")
    is_printf = syntax.form.startswith("%") and "type" in found.re.groupindex
    if is_printf and "braced" not in parts:
        for star in _STAR.finditer(found[0].replace(f"({name})", "")):
            yield int(star[1]) if star[1] else None, _kind(syntax, "d")
    if letter or name is not None or ("number" in parts and not is_printf):
        size = parts.get("size", "")
        kind = _kind(syntax, "s" if "braced" in parts else letter)
        kind += _SIZES.get(size, size) + parts.get("macro", "")
        yield int(parts["number"]) if "number" in parts else name, _ANY if "any" in parts else kind


def _kind(syntax: _Syntax, letter: str) -> str:
    return next((group for group in syntax.types.split() if letter and letter in group), letter)


def _changes(
    name: str, due: dict[int | str, _Argument], found: dict[int | str, _Argument], strict: bool
) -> Iterator[str]:
    for key, new in found.items():
        if (old := due.get(key)) is None:
            yield f"the placeholder “{new.written}” is not in the source"
        elif new.kind != old.kind and (
            strict or name == "java" or _ANY not in (new.kind, old.kind)
        ):
            yield f"the placeholder “{new.written}” stands where the source has “{old.written}”"
    lost = [key for key in due if key not in found]
    is_too_much = {"none": True, "one": len(lost) > 1, "named": int in map(type, lost)}
    if lost and (strict or is_too_much.get(_SYNTAXES[name].spared)):
        yield f"the placeholder “{due[lost[-1]].written}” is missing"


def _is_xml(text: str) -> bool:
    """Return whether KDE's markup is well formed. A lone & there marks a keyboard shortcut."""
    try:
        expat.ParserCreate().Parse(f"<kuit>{text.replace('&', '&amp;')}</kuit>", True)
    except expat.ExpatError:
        return False
    return True
