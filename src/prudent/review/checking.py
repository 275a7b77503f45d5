"""Running every check on one translation."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.formats.localisation.units import is_key
from prudent.review.copies import (
    copy_findings,
    empty_findings,
    is_command,
    needs_translating,
    repetition_findings,
)
from prudent.review.coverage import aligned, length_findings, usual_ratio
from prudent.review.findings import Finding, Pair, Side, critical_flags
from prudent.review.language import language_findings
from prudent.review.markup import prose_of
from prudent.review.negation import negation_findings
from prudent.review.numbers import number_findings
from prudent.review.placeholders import placeholder_findings
from prudent.review.plurals import bar_findings, has_plural_forms, paired_forms
from prudent.review.terms import Glossary
from prudent.text import detect_language
from prudent.text.lexicon import language_code

_CHECKS: dict[tuple[str, ...], Callable[[Pair], Iterator[Finding]]] = {
    ("empty",): empty_findings,
    ("copy",): copy_findings,
    ("language",): language_findings,
    ("placeholder",): placeholder_findings,
    ("number",): number_findings,
    ("repetition",): repetition_findings,
    ("omission", "addition"): length_findings,
    ("negation",): negation_findings,
}
FLAGS = (*(flag for flags in _CHECKS for flag in flags), "term")
"""The name of every check, the gravest first."""

_NEED_NO_LANGUAGE = {"empty", "copy", "placeholder", "repetition"}
_NEED_NO_SOURCE = {"empty", "language", "repetition"}
_CREDITS = re.compile(r"translator[-_ ]credits\Z|(?:_: )?(?:NAME|EMAIL|ROLES?) OF TRANSLATORS\b")
_MOOT_AFTER = {  # a flag, and those that would then only say the same again
    "empty": set(FLAGS),
    "copy": {"language", "number", "negation", "omission", "addition", "term"},
    "language": {"negation", "term"},
    "repetition": {"addition"},
}


def findings_of(
    segment: Segment, glossary: Glossary | None = None, flags: Collection[str] = FLAGS
) -> list[Finding]:
    """Return what the checks in `flags` find in a translation, the critical findings first."""
    if _is_credits(segment):
        found = []
    elif segment.mt and has_plural_forms(segment):
        found = [*dict.fromkeys(_findings_by_form(segment, glossary, flags))]
    else:
        found = _findings(segment, glossary, flags)
    if "placeholder" in flags and segment.mt and not _is_credits(segment):
        found += bar_findings(segment)
    is_known = {"placeholder", "empty"}.intersection(critical_flags(found))
    if "placeholder" in flags and segment.fault and not is_known:
        whole = 0, len(segment.mt)
        found.append(Finding("placeholder", "critical", "mt", whole, segment.mt, segment.fault))
    return sorted(found, key=lambda finding: finding.severity != "critical")


def has_words_to_align(segment: Segment, findings: Collection[Finding]) -> bool:
    """Return whether it is worth looking for words that have no counterpart."""
    is_moot = segment.src == segment.mt or any(finding.flag in _MOOT_AFTER for finding in findings)
    is_code = is_command(segment.src) or is_key(segment.src) or _is_credits(segment)
    return not (is_moot or is_code or has_plural_forms(segment))


def is_rightly_kept(segment: Segment) -> bool:
    """Return whether a segment has nothing to translate: it is left as it is, or holds credits."""
    is_same = segment.src == segment.mt
    return _is_credits(segment) or (
        is_same and not needs_translating(pair_of(segment, guesses=False))
    )


def pair_of(segment: Segment, *, guesses: bool = True) -> Pair:
    """Prepare a segment for the checks. With `guesses`, languages that it lacks are detected."""
    source, translation = prose_of(segment.src), prose_of(segment.mt)
    locales: tuple[str | None, str | None] = (None, None)
    if named := segment.locales:
        locales = named
    elif guesses:
        which = (
            f"'{segment.lp}' is no language pair" if segment.lp else "rows name no language pair"
        )
        warn_once(
            f"{which}, so the language check is skipped, and the others go by a guess or are "
            "skipped too; name it, as in `lp` en-de"
        )
        locales = detect_language(source), detect_language(translation)
    home, abroad = (locale and language_code(locale.partition("-")[0]) for locale in locales)
    return Pair(
        Side("src", segment.src, source, home, locales[0]),
        Side("mt", segment.mt, translation, abroad, locales[1]),
        aligned(source, translation, usual_ratio(home, abroad)),
        is_named=named is not None,
        plural_for=segment.plural_for,
    )


def _findings(segment: Segment, glossary: Glossary | None, flags: Collection[str]) -> list[Finding]:
    pair = pair_of(segment, guesses=not _NEED_NO_LANGUAGE.issuperset(flags))
    found: list[Finding] = []
    wanted = set(flags) & {"empty", "placeholder"} if is_command(segment.src) else set(flags)
    if is_key(segment.src):
        wanted &= _NEED_NO_SOURCE
        if segment.mt.count(" ") > 2:
            warn_once(
                "some sources are keys or names in a program, so their translations are checked "
                "only for their language and for loops"
            )
    for names, check in (_CHECKS | ({("term",): glossary.findings} if glossary else {})).items():
        if wanted.isdisjoint(names):
            continue
        found += [finding for finding in check(pair) if finding.flag in wanted]
        wanted.difference_update(*(_MOOT_AFTER.get(finding.flag, ()) for finding in found))
    return found


def _findings_by_form(
    segment: Segment, glossary: Glossary | None, flags: Collection[str]
) -> Iterator[Finding]:
    for src, mt, count in paired_forms(segment):
        texts = segment.src[slice(*src)], segment.mt[slice(*mt)]
        form = replace(segment, src=texts[0], mt=texts[1], plural_for=count)
        for finding in _findings(form, glossary, flags):
            start = (src if finding.side == "src" else mt)[0]
            yield replace(finding, span=(start + finding.span[0], start + finding.span[1]))


def _is_credits(segment: Segment) -> bool:
    """Return whether the row is where GNOME's or KDE's translators put their own names."""
    return any(_CREDITS.match(text) for text in (segment.src, str(segment.id)))
