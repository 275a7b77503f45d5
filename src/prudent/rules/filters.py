"""Candidates that should never be chosen. They are still samples, and still vote."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from prudent.core.belief import Belief
from prudent.core.errors import InputError
from prudent.core.identity import fingerprint
from prudent.core.segment import Segment
from prudent.core.settings.policy import Choosing
from prudent.core.text import is_copy

if TYPE_CHECKING:
    from prudent.review.findings import Finding
    from prudent.review.terms import Glossary

_GRAVEST_FIRST = (
    *("empty", "cut-off", "copy", "language", "placeholder", "number", "repetition"),
    *("omission", "addition", "negation", "term"),
)
CHECKS = {"checks", *_GRAVEST_FIRST[3:]}

_PLACEHOLDER = re.compile(
    r"\{\{[^{}]{1,80}\}\}|\$?\{[\w.:,!#-]{0,80}\}|%(?:\d+\$|\(\w+\))?[\d.]*[sdif@](?![^\W\d_])"
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w:-]*)(?:\s[^<>]{0,500})?(/?)>")


def breaks_markup(source: str, text: str) -> bool:
    """As policies stored without `checks` tell it. Never change this."""

    def marks(of: str) -> Counter[object]:
        return Counter([*_PLACEHOLDER.findall(of), *(tag[:2] for tag in _TAG.findall(of))])

    return marks(text) != marks(source) or (_nests(source) and not _nests(text))


def _nests(text: str) -> bool:
    tags = [(closes, name) for closes, name, _ in _TAG.findall(text)]
    paired = {name for closes, name in tags if closes}
    opened: list[str] = []
    for closes, name in tags:
        if closes and opened[-1:] != [name]:
            return False
        if closes:
            opened.pop()
        elif name in paired:
            opened.append(name)
    return not opened


def dropped_texts(
    belief: Belief, candidates: Sequence[str], choosing: Choosing
) -> tuple[set[str], list[str]]:
    """With notes. The gravest filter goes first, and one that would leave nothing is passed."""
    texts, asked = set(candidates), set(choosing.drop)
    if belief.prompt is None and asked - {"cut-off", "empty"}:
        raise InputError("filters such as copy and markup need the source; give it with --source")
    failing: dict[str, set[str]] = {name: set() for name in _GRAVEST_FIRST}
    notes = []
    if "cut-off" in asked:
        whole = {sample.text for sample in belief.samples if not sample.is_cut_off}
        failing["cut-off"] = texts & (set(belief.texts) - whole)
    if asked & {"empty", "checks"}:
        failing["empty"] = {text for text in texts if not text.strip()}
    if "copy" in asked:
        failing["copy"] = {text for text in texts if is_copy(belief.question, text)}
    if choosing.checks:
        notes = _add_findings(failing, belief, texts, choosing)
    else:
        broken = {t for t in texts if "markup" in asked and breaks_markup(belief.question, t)}
        failing = {"all at once": broken.union(*failing.values())}
    left, passed_over = set(texts), []
    for name, own in failing.items():
        if left <= own:
            passed_over.append(name)
        else:
            left -= own
    if count := sum(text not in left for text in candidates):
        notes.append(f"{count:,} of {len(candidates):,} candidates were filtered out")
        notes += [f"all the others fail the filter {name}" for name in passed_over]
    elif passed_over:
        notes.append("every candidate fails the filters, so none was dropped")
    return texts - left, notes


def _add_findings(
    failing: dict[str, set[str]], belief: Belief, texts: set[str], how: Choosing
) -> list[str]:
    """A check that is named drops all that it flags, and any other only what is critical."""
    from prudent.review.checking import FLAGS

    named = {"placeholder" if name == "markup" else name for name in how.drop} & (
        CHECKS - {"checks"}
    )
    if how.glossary is not None:
        named.add("term")
    elif "term" in named:
        raise InputError("the filter term needs `glossary`")
    wanted = FLAGS if "checks" in how.drop else tuple(sorted(named))
    own = belief.extra.get("lp")
    lp, notes = own if isinstance(own, str) and own else how.lp, []
    if lp is None and "language" in wanted:
        lp = _usual_pair(belief.question, belief.texts)
        if lp is None and "language" in named:
            raise InputError("the filter language needs `lp`, or a field lp in each row")
        notes = [f"no `lp` is given, so the pair is taken to be {lp}, as in most samples"] * bool(
            lp
        )
    glossary = None if how.glossary is None else _glossary(how.glossary, _changed_at(how.glossary))
    for text in texts:
        for found in _findings(belief.question, text, lp, glossary, wanted):
            if found.severity == "critical" or found.flag in named:
                failing[found.flag].add(text)
    return notes


@lru_cache(maxsize=4096)  # a rule asks twice
def _findings(
    source: str, text: str, lp: str | None, glossary: "Glossary | None", wanted: tuple[str, ...]
) -> "list[Finding]":
    from prudent.review.checking import findings_of

    source, text = (side.encode(errors="replace").decode() for side in (source, text))
    return findings_of(Segment(source, text, lp=lp), glossary, wanted)


@lru_cache(maxsize=64)
def _usual_pair(source: str, samples: tuple[str, ...]) -> str | None:
    """Samples that stay in the source's language have no say."""
    from prudent.text import detect_language

    home = detect_language(source)
    counts: Counter[str] = Counter()
    for text, times in Counter(samples).items():
        if (language := detect_language(text)) and language != home:
            counts[language] += times
    for language, count in counts.most_common(1):
        if home and 2 * count > counts.total():
            return f"{home}-{language}"
    return None


def glossary_signature(path: str) -> str:
    """Of its content, on which a certificate rests. This checks that it can be read."""
    _glossary(path, _changed_at(path))
    return fingerprint([Path(path)], whole=True)


def _changed_at(path: str) -> int | None:
    return Path(path).stat().st_mtime_ns if Path(path).is_file() else None


@lru_cache(maxsize=4)
def _glossary(path: str, _changed: int | None) -> "Glossary | None":
    from prudent.review.terms import glossary_of

    return glossary_of(path)
