"""A source with its translation, and the name of their language pair."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import lru_cache
from typing import Any, TypeAlias

from prudent.core import checks
from prudent.core.errors import InputError

_LOCALE = re.compile(r"[a-z]{2,3}(?:-[a-z]{4})?(?:-(?:[a-z]{2}|\d{3}))?")
_BETWEEN = re.compile(r"\s*(?:-?>|→|[:/|,]|\sto\s|\s)\s*")
_REGIONS = ("us", "gb", "br", "pt", "cn", "tw", "hk", "mx", "ch", "at", "au", "in", "jp", "kr")
NO_SOURCE = "a score and no source; remove any row of totals"


def plain_name(name: str | None) -> str | None:
    """Return a name in lower case and with hyphens, which is how language pairs are stored."""
    return name.strip().lower().replace("_", "-") or None if name else None


@lru_cache(maxsize=1024)
def locales_in(name: str | None) -> tuple[str, str] | None:
    """Return the two locales in a name, such as ("en-us", "de-de"), or None if it has not two."""
    name = (name or "").strip()
    for halves in (_BETWEEN.split(name), name.split("-")):
        if found := _both(*halves) if len(halves) == 2 else None:
            return found
    parts = re.split("[-_]", name)
    cuts = {
        cut: found
        for cut in range(1, len(parts))
        if (found := _both("-".join(parts[:cut]), "-".join(parts[cut:])))
    }

    def doubt(cut: int) -> tuple[bool, bool, int]:
        """In pt-BR-en and en-de-ch the middle part may be a region or a language."""
        second = parts[cut]
        return second.isupper(), second.lower() in _REGIONS and second.lower() != "pt", cut

    return cuts[min(cuts, key=doubt)] if cuts else None


def language_pair(name: str | None) -> str | None:
    """Return the name of a language pair without scripts and regions, such as "en-de"."""
    if locales := locales_in(name):
        return "-".join(locale.partition("-")[0] for locale in locales)
    return plain_name(name)


@dataclass(frozen=True)
class Segment:
    """One translation to score, or to learn from.

    Attributes:
        src: The source.
        mt: The translation.
        ref: A reference translation.
        id: The user's name for the row.
        refs: Several references, which all count. `ref` is then the first.
        lp: The language pair, such as "ro-en". Of "en_US-de_DE" it keeps "en-de".
        locales: The two languages with their scripts and regions; by default as `lp` gave them.
        system: What made the translation.
        doc: The document that the source is from.
        score: People's score; higher is better.
        scores: Each annotator's. Their mean is `score`, unless that is given.
        base_score: Another metric's, for one of ours that only adds error bars.
        correct: A reviewer's verdict, for bounding what a review misses.
        plural_for: Of a plural form for one number alone: that number, which it may spell out.
        fault: Why the translation, as it was read, breaks the rules of its file's format.
    """

    src: str
    mt: str
    ref: str | None = None
    _: KW_ONLY
    id: str | int | None = None
    lp: str | None = None
    system: str | None = None
    doc: str | None = None
    score: float | None = None
    scores: tuple[float, ...] | None = None
    base_score: float | None = None
    refs: tuple[str, ...] | None = None
    locales: tuple[str, str] | None = None
    correct: bool | None = None
    plural_for: int | None = None
    fault: str | None = None

    def __post_init__(self) -> None:
        values = vars(self)
        if isinstance(values["ref"], list | tuple):
            values["refs"], values["ref"] = (*values["ref"], *(self.refs or ())), None
        for name in ("src", "mt", "ref", "lp", "system", "doc", "fault"):
            if name in ("src", "mt") or values[name] is not None:
                values[name] = checks.encodable(name, checks.text(name, values[name])).strip()
        kept = ">".join(checks.texts("locales", self.locales or ()))
        is_kept = language_pair(kept) == self.lp
        values["locales"] = locales_in(kept if is_kept else self.lp)
        values["lp"] = language_pair(self.lp)
        if self.refs is not None:
            others = (checks.encodable("refs", t).strip() for t in checks.texts("refs", self.refs))
            distinct = tuple(dict.fromkeys(filter(None, [self.ref, *others])))
            values["ref"] = distinct[0] if distinct else self.ref
            values["refs"] = distinct if len(distinct) > 1 else None
        values["correct"] = bool(self.correct) if self.correct in (True, False) else None
        if self.plural_for is not None:
            checks.whole("plural_for", self.plural_for, 0)
        if self.scores is not None:
            given = checks.items("scores", self.scores, "a list of numbers")
            values["scores"] = tuple(checks.number("each of scores", v, -1e9, 1e9) for v in given)
        if self.score is None and self.scores:
            values["score"] = sum(self.scores) / len(self.scores)
        for name in ("score", "base_score"):
            if values[name] is not None:
                values[name] = checks.number(name, values[name], -1e9, 1e9)


SEGMENT_FIELDS = tuple(field.name for field in fields(Segment))

SegmentLike: TypeAlias = Segment | Mapping[str, Any] | tuple[str, str] | tuple[str, str, str]


def segment_list(given: Iterable[SegmentLike], lp: str | None = None) -> list[Segment]:
    """Return the rows as segments. Rows that name no language pair are given `lp`."""
    expected = "a list of Segments, of dicts with src and mt, or of (src, mt) pairs"
    segments = []
    for place, item in enumerate(checks.items("segments", given, expected)):
        try:
            if isinstance(item, Mapping) and {"src", "mt"} <= item.keys():
                item = Segment(**{name: item[name] for name in SEGMENT_FIELDS if name in item})
            elif isinstance(item, tuple) and len(item) in (2, 3):
                item = Segment(*item)
        except InputError as error:
            raise InputError(f"segments[{place}]: {error}") from error
        if not isinstance(item, Segment):
            checks.refuse("segments", expected, item)
        segments.append(item if item.lp or not lp else replace(item, lp=lp))
    return segments


def require_field(segments: Iterable[Segment], name: str, why: str) -> None:
    for place, segment in enumerate(segments, 1):
        if getattr(segment, name) is None:
            raise InputError(f"{_named(segment, place)} has no {name}; {why}")


def require_labels(segments: Sequence[Segment], why: str) -> None:
    require_field(segments, "score", why)
    for place, segment in enumerate(segments, 1):
        if not segment.src:
            raise InputError(f"{_named(segment, place)} has {NO_SOURCE}")


def _both(source: str, target: str) -> tuple[str, str] | None:
    one, other = plain_name(source) or "", plain_name(target) or ""
    return (one, other) if _LOCALE.fullmatch(one) and _LOCALE.fullmatch(other) else None


def _named(segment: Segment, place: int) -> str:
    return f"segment {place if segment.id is None else segment.id}"
