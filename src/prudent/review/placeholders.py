"""The check `placeholder`, which finds changes to what a program fills in or reads."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from unicodedata import normalize

import regex

from prudent.review import markup
from prudent.review.copies import is_usage, needs_translating
from prudent.review.findings import WORD, Finding, Pair, Severity, Side, Span, language_name
from prudent.review.markup import FILLED, Mark, blanked_outside, marks_in
from prudent.text.lexicon import babel_locale

_TAGS = ("opening", "closing", "void")
_PERCENTAGE = re.compile(r"\d ?%|% ?\d|percent|per cent", re.I)
_DATE_FIELD = re.compile(r"%[-_0^]?[EO]?[aAbBHIMyY](?![A-Za-z])")  # each locale has its own
_BRACKETED = re.compile("<[^<>]+>")
_HTML = {"a", "b", "br", "code", "div", "em", "hr", "i", "li", "p", "span", "strong", "u"}
_BREAKS = {"br", "nl", "wbr"}
_LINK = re.compile(r"""\('(?:href|src)', '[^'%{$]*'\)""")  # in a tag's key, with no placeholder
_CURRENCY = regex.compile(r"\p{Sc}|\bUSD\b")
_MONEY = re.compile("price|amount|cost|total|sum|fee|balance", re.I)
_STRAY_BRACE = re.compile("[{}]")


def placeholder_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    if markup.has_choices(src.text) or markup.has_choices(mt.text):
        expected, found = markup.parsed(src.text), markup.parsed(mt.text)
        if not isinstance(expected, str):
            if isinstance(found, str):
                yield _finding(mt, mt.whole, f"the ICU message does not parse: {found}")
                return
            yield from _argument_findings(pair, expected, found)
            yield from _branch_findings(pair, expected, found)
            # The branches may be more or fewer, so marks are not counted.
            in_words = [
                marks_in(blanked_outside(side.text, message.words))
                for side, message in ((src, expected), (mt, found))
            ]
            yield from _mark_findings(pair, *map(_in_any_place, in_words), counts=False)
            return
    is_format = any(mark.kind in ("printf", "positional") for mark in marks_in(src.text))
    marks = (marks_in(side.text, is_format=is_format) for side in (src, mt))
    findings = [*_mark_findings(pair, *marks, counts=True)]
    stray = None if findings or _STRAY_BRACE.search(src.prose) else _STRAY_BRACE.search(mt.prose)
    if stray and "{" in src.text:
        findings.append(
            _finding(mt, stray.span(), f"the brace {mt.quote(stray.span())} has no partner")
        )
    yield from findings


def _finding(side: Side, span: Span, reason: str, severity: Severity = "critical") -> Finding:
    return side.finding("placeholder", severity, span, reason)


def _in_any_place(marks: Sequence[Mark]) -> list[Mark]:
    return [m._replace(key=m.key.partition(":")[2]) if m.kind == "printf" else m for m in marks]


def _mark_findings(
    pair: Pair, expected: Sequence[Mark], found: Sequence[Mark], *, counts: bool
) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    expected, found = _true_marks(src, expected, mt), _true_marks(mt, found, src)
    if worded := _words_in_brackets(src, expected):
        yield from _bracketed_findings(pair, sorted(worded))
        worded |= _words_in_brackets(mt, found)
        expected, found = (
            [mark for mark in marks if mark not in worded] for marks in (expected, found)
        )
    expected, found = (_as_meant(pair, marks, expected, found) for marks in (expected, found))
    lost, added = _unmatched(expected, found, counts), _unmatched(found, expected, counts)
    is_cut = mt.prose.count("%") > src.prose.count("%")
    if pair.plural_for is not None and not (added or is_cut) and len(lost) == 1:
        lost = [mark for mark in lost if mark.kind not in FILLED]
    for kinds, called in ((FILLED, "placeholder"), (_TAGS, "tag"), (("address",), "address")):
        own = ([mark for mark in marks if mark.kind in kinds] for marks in (lost, added))
        for gone, new in zip_longest(*own):
            severity: Severity = "major" if _may_be_chosen(pair, gone, new, found) else "critical"
            if gone and new:
                reason = f"{mt.quote(new.span)} stands where the source has {src.quote(gone.span)}"
                ordered = gone.kind == new.kind == "printf" and len(expected) == len(found) > 1
                reason += "; number them, as in %2$s, to change their order" * ordered
            else:
                quoted = src.quote(gone.span) if gone else mt.quote(new.span)
                reason = f"{quoted} is {'missing' if gone else 'not in the source'}"
            yield _finding(
                mt if new else src, (new or gone).span, f"the {called} {reason}", severity
            )
    if (tag := _misplaced(found)) and not _misplaced(expected):
        yield _finding(mt, tag.span, f"the tags do not nest at {mt.quote(tag.span)}")
    plain = next((mark for mark in found if mark.kind == "printf"), None)
    if plain and _mixes_numbering(found) and not _mixes_numbering(expected):
        yield _finding(mt, plain.span, f"{mt.quote(plain.span)} has no number, and others have one")
    times = Counter(mark.key for mark in found) - Counter(mark.key for mark in expected)
    again = next((m for m in reversed(found) if m.key in times and m.kind in FILLED), None)
    if again and counts and not (lost or added):
        reason = f"the placeholder {mt.quote(again.span)} comes more often than in the source"
        yield _finding(mt, again.span, reason, "major")


def _as_meant(
    pair: Pair, marks: Sequence[Mark], expected: Sequence[Mark], found: Sequence[Mark]
) -> list[Mark]:
    """Return the marks without what a translator rightly changes.

    That is the language in a link, a raised ordinal ending, and a sign that only stands beside a
    placeholder, as the $ of ${price} may.
    """
    src, mt = pair.src, pair.mt
    due, used = {mark.key for mark in expected}, {mark.key for mark in found}
    is_bare = any(key[0] == "{" for key in due)
    is_text = {
        "#": True,
        "%": is_bare or bool(re.search("[%％٪]", mt.prose)),
        "$": is_bare or bool(_CURRENCY.search(mt.prose)),
    }
    languages = rf"(?<=[/=])(?:{src.language}|{mt.language})(?:[-_][a-zA-Z]{{2,4}})?\b[/.]?"
    meant = []
    for mark in marks:
        sign, bare = mark.key[0], mark.key[1:]
        if bare[:1] == "{" and is_text.get(sign) and bare in (used if mark.key in due else due):
            meant.append(mark._replace(key=bare))
        elif "://" in mark.key or _LINK.search(mark.key):
            meant.append(mark._replace(key=re.sub(languages, "", mark.key)))
        elif (
            mark.key not in ("sup []", "sup /") or "<sup" in src.text or not _is_closed(mark, found)
        ):
            meant.append(mark)
    return meant


def _may_be_chosen(pair: Pair, gone: Mark | None, new: Mark | None, found: Sequence[Mark]) -> bool:
    """Return whether a changed mark breaks nothing, so that a translator may have meant it."""
    if gone and new:
        is_relinked = _LINK.sub("", gone.key) == _LINK.sub("", new.key)
        is_price = gone.key == f"${new.key}" and bool(_MONEY.search(new.key))
        return gone.kind == "address" or is_relinked or is_price
    if new:  # An inline code has an id, and its tool refuses one that the source lacks.
        is_code = new.key[0] == "{" or "('id'" in new.key or new.key[0].isdigit()
        is_whole = _is_closed(new, found) or (new.kind != "closing" and _name(new) not in _HTML)
        is_tag = new.kind in _TAGS and not is_code and (is_whole or _name(new) in _BREAKS)
        return is_tag or new.kind == "address"
    assert gone is not None
    if gone.kind in _TAGS:
        return _name(gone) in _BREAKS
    is_kept = gone.key in "".join(normalize("NFKC", pair.mt.text).split())
    return is_kept and (gone.kind == "address" or (gone.key[1:].isalpha() and gone.key[0] == "$"))


def _name(tag: Mark) -> str:
    return tag.key.split()[0]


def _is_closed(tag: Mark, marks: Sequence[Mark]) -> bool:
    kinds = Counter(mark.kind for mark in marks if _name(mark) == _name(tag))
    return kinds["opening"] == kinds["closing"]


def _words_in_brackets(side: Side, marks: Sequence[Mark]) -> set[Mark]:
    """Return the marks such as <file> in a line of help, which are no tags of HTML."""
    tags = _HTML | {_name(mark) for mark in marks if mark.kind == "closing"}
    bare = (m for m in marks if m.kind == "opening" and "=" not in side.text[slice(*m.span)])
    return {mark for mark in bare if mark.key[0].isalpha() and _name(mark) not in tags}


def _bracketed_findings(pair: Pair, expected: Sequence[Mark]) -> Iterator[Finding]:
    """Report changed words in brackets. A program may only show them, so it is unsure."""
    src, mt = pair.src, pair.mt
    is_lost = len(_BRACKETED.findall(mt.text)) < len(_BRACKETED.findall(src.text))
    if not is_lost and (
        src.prose.lstrip()[:1].islower() or is_usage(src.text) or not src.prose.strip()
    ):
        return
    for mark in {mark.key: mark for mark in expected}.values():
        if src.text[slice(*mark.span)] in mt.text:
            continue
        reason = "is missing" if is_lost else "is changed, which is wrong if a program fills it in"
        severity: Severity = "critical" if is_lost and not is_usage(src.text) else "major"
        yield _finding(src, mark.span, f"{src.quote(mark.span)} {reason}", severity)


def _true_marks(side: Side, marks: Sequence[Mark], other: Side) -> list[Mark]:
    """Leave out what only looks like a mark, such as %5, which is Turkish for 5%."""
    if not marks:
        return []
    source = side.text if side.name == "src" else other.text
    is_date = bool(_DATE_FIELD.search(source)) and "%s" not in source
    is_share = _PERCENTAGE.search(other.prose) or side.language in ("tr", "eu")
    has_numbered = any(mark.kind == "numbered" for mark in marks_in(other.text))
    is_share = is_share and not has_numbered
    has_colon_marks = " :" in f" {other.text}"
    return [
        mark
        for mark in marks
        if mark.kind not in ("entity", "date")
        and not (is_date and mark.kind == "printf")
        and not (is_share and _may_be_share(side, mark, other))
        and not (side.name == "mt" and mark.key[0] == ":" and not has_colon_marks)
    ]


def _may_be_share(side: Side, mark: Mark, other: Side) -> bool:
    written = side.text[slice(*mark.span)]
    is_possible = side.name == "mt" or side.language in ("tr", "eu")
    is_possible |= mark.kind == "numbered" and side.locale is None and side.language != "en"
    return is_possible and bool(re.match(r"%\d+(?!\$)", written)) and written not in other.text


def _unmatched(marks: Sequence[Mark], others: Sequence[Mark], counts: bool) -> list[Mark]:
    """Return the marks that `others` lack. Each tag needs its own, but a placeholder may recur."""
    left = Counter(mark.key for mark in others)
    extra: dict[object, Mark] = {}
    for mark in marks:
        is_counted = counts and mark.kind in _TAGS
        if left[mark.key] <= 0:
            extra.setdefault(mark if is_counted else mark.key, mark)
        left[mark.key] -= is_counted
    return list(extra.values())


def _mixes_numbering(marks: Sequence[Mark]) -> bool:
    return {"printf", "positional"} <= {mark.kind for mark in marks}


def _misplaced(marks: Sequence[Mark]) -> Mark | None:
    paired = {_name(mark) for mark in marks if mark.kind == "closing"}
    opened: list[Mark] = []
    for mark in marks:
        if mark.kind == "opening" and _name(mark) in paired:
            opened.append(mark)
        elif mark.kind == "closing" and not (opened and _name(opened.pop()) == _name(mark)):
            return mark
    return opened[0] if opened else None


def _argument_findings(
    pair: Pair, expected: markup.Message, found: markup.Message
) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    known = {argument.name for argument in expected.arguments}
    kinds = {(argument.name, argument.kind) for argument in expected.arguments}
    for argument in found.arguments:
        name, kind = argument.name, argument.kind
        if name not in known:
            yield _finding(mt, argument.span, f"the argument “{name}” is not in the source")
        elif kind not in ("", "number", "plural") and (name, kind) not in kinds:
            yield _finding(mt, argument.span, f"the source does not format “{name}” as “{kind}”")
    shown = {a.name for a in found.arguments if a.is_usual and not a.branches}
    for argument in {
        a.name: a for a in expected.arguments if a.is_usual and not a.branches
    }.values():
        if argument.name not in shown:
            yield _finding(
                src, argument.span, f"the placeholder {src.quote(argument.span)} is missing"
            )


def _branch_findings(
    pair: Pair, expected: markup.Message, found: markup.Message
) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    chosen = {b for a in expected.arguments if a.kind == "select" for b in a.branches}
    for argument in found.arguments:
        is_select = argument.kind == "select"
        allowed = chosen if is_select else markup.CATEGORIES
        if odd := [b for b in argument.branches if b not in allowed and not b.startswith("=")]:
            yield _finding(
                mt, argument.span, f"the branch “{odd[0]}” is never taken: keep its keyword"
            )
        elif argument.kind == "plural" and (lacking := _forms_lacking(pair, argument)):
            reason = f"{language_name(mt.language)} also needs the plural form {lacking}"
            yield _finding(mt, argument.span, reason, "major")
    source_words = WORD.findall(blanked_outside(src.text, expected.words))
    is_kept = source_words == WORD.findall(blanked_outside(mt.text, found.words))
    is_foreign = src.language != mt.language or not pair.is_named
    if is_foreign and expected.words and is_kept and needs_translating(pair):
        yield _finding(mt, mt.whole, "the branches of the ICU message are left untranslated")


def _forms_lacking(pair: Pair, argument: markup.Argument) -> str:
    """Name the missing plural forms for everyday counts. French has one only for millions."""
    if not pair.is_named or (locale := babel_locale(pair.mt.locale)) is None:
        return ""
    counts = (count for count in range(1, 30) if f"={count}" not in argument.branches)
    needed = {locale.plural_form(count) for count in counts} - {*argument.branches}
    return " and ".join(f"“{form}”" for form in markup.CATEGORIES if form in needed)
