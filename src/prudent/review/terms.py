"""The check `term`, which finds a glossary's terms that are not translated as it says."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple, TypeAlias

from prudent.core import checks
from prudent.core.notes import warn_once
from prudent.formats.glossaries import Concept, read_glossary
from prudent.review.findings import UNSPACED, WORD, Finding, Pair, Side, Span
from prudent.text.lexicon import language_code
from prudent.text.words import stem, unaccented

GlossaryLike: TypeAlias = str | os.PathLike[str] | Mapping[str, str | Sequence[str]]

_FEW_ENDINGS = ("en", "de", "nl", "fr", "es", "pt", "it", "ca")
_VOWELS = "aeiouyаеёиоуыэюяійьъηοςαहािीुूेो"


class _Entry(NamedTuple):
    stems: tuple[str, ...]
    approved: tuple[str, ...]
    forbidden: tuple[str, ...]


class Glossary:
    """The approved and forbidden translations of terms, which match in any inflection."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        self._concepts = list(concepts)
        self._indexes: dict[object, dict[str, list[_Entry]]] = {}

    def findings(self, pair: Pair) -> Iterator[Finding]:
        src, mt = pair.src, pair.mt
        terms: dict[tuple[tuple[str, ...], ...], Span] = {}
        for span, entries in self._terms_in(pair):
            approved = tuple(dict.fromkeys(term for entry in entries for term in entry.approved))
            terms.setdefault((approved, sum((entry.forbidden for entry in entries), ())), span)
        allowed = [term for approved, _ in terms for term in approved]
        for (approved, forbidden), span in terms.items():
            wanted = " or ".join(f"“{term}”" for term in approved)
            uses = (_find_forbidden(term, allowed, mt) for term in forbidden)
            if used := next(filter(None, uses), None):
                reason = f"the glossary forbids {mt.quote(used)} for {src.quote(span)}"
                yield mt.finding(
                    "term", "major", used, reason + f"; it has {wanted}" * bool(wanted)
                )
            elif wanted and not any(_find_term(term, mt) for term in approved):
                reason = f"the glossary has {wanted} for {src.quote(span)}"
                yield src.finding("term", "major", span, reason)

    def _terms_in(self, pair: Pair) -> Iterator[tuple[Span, list[_Entry]]]:
        """Yield the source's terms. The longest wins, so "credit card" hides "card"."""
        index, words = self._index(pair), list(WORD.finditer(pair.src.prose))
        language = pair.src.language if pair.is_named else None
        stems = tuple(_source_stem(word[0], language) for word in words)
        place = 0
        while place < len(words):
            entries = index.get(stems[place], ())
            fitting = [e for e in entries if stems[place : place + len(e.stems)] == e.stems]
            length = max((len(entry.stems) for entry in fitting), default=1)
            if fitting:
                span = words[place].start(), words[place + length - 1].end()
                yield span, [entry for entry in fitting if len(entry.stems) == length]
            place += length

    def _index(self, pair: Pair) -> dict[str, list[_Entry]]:
        locales = (pair.src.locale, pair.mt.locale) if pair.is_named else (None, None)
        if locales not in self._indexes:
            index: dict[str, list[_Entry]] = {}
            language = pair.src.language if pair.is_named else None
            for concept in self._concepts:
                source, target = _language_keys(concept, *locales)
                entry = _Entry(
                    (), concept.approved.get(target, ()), concept.forbidden.get(target, ())
                )
                for term in (*concept.approved.get(source, ()), *concept.forbidden.get(source, ())):
                    stems = tuple(_source_stem(word, language) for word in WORD.findall(term))
                    if stems and (entry.approved or entry.forbidden):
                        index.setdefault(stems[0], []).append(entry._replace(stems=stems))
            if not index:
                which = f"{locales[0]} into {locales[1]}" if pair.is_named else "rows with no `lp`"
                warn_once(
                    f"the glossary has no terms for {which}, so the term check is skipped there"
                )
            self._indexes[locales] = index
        return self._indexes[locales]


def glossary_of(given: GlossaryLike | None) -> Glossary | None:
    """Return the glossary in a file, or in a dict from each term to its translations."""
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        return Glossary(read_glossary(os.fspath(given)))
    if not isinstance(given, Mapping):
        checks.refuse("`glossary`", "a file, or a dict from each term to its translation", given)
    concepts = []
    for term, approved in given.items():
        terms = checks.texts(
            "a term's translations", [approved] if isinstance(approved, str) else approved
        )
        concepts.append(Concept({"src": (checks.text("a term", term),), "mt": tuple(terms)}, {}))
    return Glossary(concepts)


def _language_keys(concept: Concept, source: str | None, target: str | None) -> tuple[str, str]:
    """Return a concept's keys for two languages. A region's own terms come first."""
    names = [*(concept.approved | concept.forbidden)]
    if "src" in names:
        return "src", "mt"
    if source is None or target is None:
        return (names[0], names[1]) if len(names) == 2 else ("", "")

    def nearest(locale: str) -> str:
        language = language_code(locale.partition("-")[0])
        own = [name for name in names if language_code(name.partition("-")[0]) == language]
        return min(own, key=lambda name: (name != locale, len(name)), default="")

    return nearest(source), nearest(target)


def _source_stem(word: str, language: str | None) -> str:
    """Return a source word's stem. An English stemmer would find "account" in "accountable"."""
    if word.isupper() and len(word) == 2:
        return word
    folded = word.casefold()
    if language not in (None, "en"):
        return stem(folded, language)
    for ending, base in (("ies", "y"), ("ss", "ss"), ("s", ""), ("ed", "")):
        if folded.endswith(ending) and len(folded) > len(ending) + 2:
            folded = folded.removesuffix(ending) + base
            break
    return folded.removesuffix("e") if len(folded) > 3 else folded


def _find_forbidden(term: str, allowed: Sequence[str], side: Side) -> Span | None:
    """Return where a term stands, but not as a part or a form of an approved one."""
    for other in allowed:
        if _find_term(term, side._replace(text=other, prose=other)):
            while (span := _find_term(other, side)) and side.at(span).strip():
                start, end = span
                side = side._replace(prose=side.prose[:start].ljust(end) + side.prose[end:])
    return _find_term(term, side)


def _find_term(term: str, side: Side) -> Span | None:
    """Return where a side has all of a term's words, in any order and inflection."""
    if UNSPACED.search(term) or side.language == "ko":
        base = term.removesuffix("する").removesuffix("하다") or term
        start = side.prose.lower().find(base.lower())
        if start < 0 and "".join(base.split()).lower() in "".join(side.prose.split()).lower():
            return side.whole
        return (start, start + len(base)) if start >= 0 else None
    words, spans = list(WORD.finditer(side.prose)), []
    for part in WORD.findall(term.casefold()):
        forms = (w.span() for w in words if _is_form(part, w[0].casefold(), side.language or ""))
        if (span := next(forms, None)) is None:
            return None
        spans.append(span)
    return (min(spans)[0], max(spans)[1]) if spans else None


def _is_form(term: str, word: str, language: str) -> bool:
    """Return whether a word is an inflection of a term, or a compound that holds it."""
    if term == word or stem(term, language) == stem(word, language):
        return True
    term, word = unaccented(term), unaccented(word)
    if len(term) > 3 and term in word:  # in a compound, or after a joined article
        return True
    if language in ("de", "nl") and len(term) > 5:
        bare = word.replace("ge", "", 1).replace("zu", "", 1)  # gespeichert, anzumelden
        if bare != word:
            return bare.startswith(term[:-2]) and len(bare) <= len(term) + 2
    shared = sum(1 for _ in takewhile(bool, map(eq, term, word)))
    dropped, added = term[shared:], len(word) - shared
    if language in _FEW_ENDINGS:
        return shared >= 3 and added <= 2 and len(dropped) <= (2 if shared > 4 else 1)
    has_vowel = any(letter in _VOWELS for letter in dropped)
    longest_ending = (3 if shared > 4 else 2) if has_vowel else 1
    return shared >= 3 and len(dropped) <= longest_ending and added <= (4 if shared > 3 else 3)
