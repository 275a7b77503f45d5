"""Running every check on one translation."""

from collections.abc import Callable, Collection, Iterator

from prudent.core.notes import warn_once
from prudent.core.segment import Segment
from prudent.review.copies import (
    copy_findings,
    empty_findings,
    is_command,
    needs_translating,
    repetition_findings,
)
from prudent.review.coverage import aligned, length_findings, usual_ratio
from prudent.review.findings import Finding, Pair, Side
from prudent.review.language import language_findings
from prudent.review.markup import prose_of
from prudent.review.negation import negation_findings
from prudent.review.numbers import number_findings
from prudent.review.placeholders import placeholder_findings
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
    pair = pair_of(segment, guesses=not _NEED_NO_LANGUAGE.issuperset(flags))
    found: list[Finding] = []
    wanted = set(flags) & {"empty", "placeholder"} if is_command(segment.src) else set(flags)
    for names, check in (_CHECKS | ({("term",): glossary.findings} if glossary else {})).items():
        if wanted.isdisjoint(names):
            continue
        found += [finding for finding in check(pair) if finding.flag in wanted]
        wanted.difference_update(*(_MOOT_AFTER.get(finding.flag, ()) for finding in found))
    return sorted(found, key=lambda finding: finding.severity != "critical")


def has_words_to_align(segment: Segment, findings: Collection[Finding]) -> bool:
    """Return whether it is worth looking for words that have no counterpart."""
    is_moot = any(finding.flag in _MOOT_AFTER for finding in findings)
    return not (is_moot or segment.src == segment.mt or is_command(segment.src))


def is_rightly_kept(segment: Segment) -> bool:
    """Return whether a segment has nothing to translate, and was left as it is."""
    return segment.src == segment.mt and not needs_translating(pair_of(segment, guesses=False))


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
