"""What a rule is given and returns, and the filters on what it may choose."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.identity import fingerprint
from prudent.core.segment import Segment
from prudent.core.settings.policy import Choosing
from prudent.readers.chain import Chain
from prudent.text.normalise import is_copy
from prudent.utilities.protocol import Utility

if TYPE_CHECKING:
    from prudent.review.findings import Finding
    from prudent.review.terms import Glossary

_GRAVEST_FIRST = (
    *("empty", "cut-off", "copy", "language", "placeholder", "number", "repetition"),
    *("omission", "addition", "negation", "term"),
)
CHECKS = {"checks", *_GRAVEST_FIRST[3:]}

TIE = 1e-12  # relative; equal sums taken in another order differ by less than this


@dataclass(frozen=True, kw_only=True)
class RuleOptions:
    """What a rule is handed. Utilities and meaning are loaded only by the rules that call them.

    Attributes:
        resamples: Whether to work out how sure the pick is, where the rule can.
    """

    utility: Callable[[], Utility]
    coarse: Callable[[], Utility]
    meaning: Callable[[], Chain]
    choosing: Choosing
    diagonal: bool
    seed: int
    device: str | None
    resamples: bool


class Ranking(NamedTuple):
    """What a rule returns for one belief. Each list has an entry for each candidate.

    Attributes:
        scores: Larger is better; None for a candidate, or for all, that the rule did not score.
        tiers: A higher tier beats any score, as a finalist beats a candidate dropped earlier.
    """

    scores: Sequence[float | None] | None
    signature: str
    tiers: Sequence[float] | None = None
    utility_calls: int = 0
    win_shares: Sequence[float] | None = None
    clusters: Sequence[int] | None = None
    notes: Sequence[str] = ()


Rule: TypeAlias = Callable[[Sequence[Belief], RuleOptions], list[Ranking]]


@dataclass(frozen=True)
class Decision:
    """The response that a rule chose.

    Attributes:
        text: The chosen candidate.
        index: Its place among the candidates, from 0. A tie goes to the lowest.
        score: Its score; None for leave-one-out MBR over a single sample.
        margin: Its lead over the best other text that was scored the same way, if there is one.
        win_share: The share of bootstrap resamples of the samples in which it wins. None where
            the rule does not score every pair, or the samples do not vote by count.
        utility_calls: The pairs of distinct texts that the utility scored.
        signature: The rule and every setting that affects the scores.
        notes: Anything else to know, such as that texts were cut at an encoder's limit.
        scores: Every candidate's, in the candidates' order; None for one that was not scored.
        ranking: The candidates' places, best first, without those that were filtered out.
        clusters: Each candidate's, under the rule structure-clusters.
    """

    text: str
    index: int
    score: float | None
    margin: float | None
    win_share: float | None
    utility_calls: int
    signature: str
    notes: tuple[str, ...]
    scores: tuple[float | None, ...] = field(repr=False)
    ranking: tuple[int, ...] = field(repr=False)
    clusters: tuple[int, ...] | None = field(repr=False)


def candidates_of(belief: Belief) -> tuple[str, ...]:
    return belief.texts if belief.candidates is None else belief.candidates


def is_tied(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return abs(one - other) <= TIE * abs(one)


def barred_texts(belief: Belief, options: RuleOptions) -> tuple[set[str], list[str]]:
    """Return the candidates that the filters drop, and notes for the user.

    The gravest filter goes first, and one that would leave no candidate is passed over.
    """
    if not options.choosing.drop:
        return set(), []
    texts = set(candidates := candidates_of(belief))
    failing, notes = _failing(belief, texts, options.choosing)
    left, passed_over = set(texts), []
    for name, own in failing.items():
        if left <= own.keys():
            passed_over.append(name)
        else:
            left -= own.keys()
    if count := sum(text not in left for text in candidates):
        notes.append(f"{count:,} of {len(candidates):,} candidates were filtered out")
        notes += [f"all the others fail the filter {name}" for name in passed_over]
    elif passed_over:
        notes.append("every candidate fails the filters, so none was dropped")
    return texts - left, notes


def why_barred(belief: Belief, texts: set[str], how: Choosing) -> dict[str, list[str]]:
    """Return, for each of these candidates, what the filters have against it."""
    failing = _failing(belief, texts, how)[0] if texts else {}
    return {t: [f"{name}: {own[t]}" for name, own in failing.items() if t in own] for t in texts}


def glossary_signature(path: str) -> str:
    """Check that a glossary can be read, and return a digest of its content for a certificate."""
    _glossary(path, _changed_at(path))
    return fingerprint([Path(path)], whole=True)


def _failing(
    belief: Belief, texts: set[str], how: Choosing
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Return the texts that fail each filter, with the reason for each, and notes for the user."""
    asked = set(how.drop)
    if belief.prompt is None and asked - {"cut-off", "empty"}:
        raise InputError("filters such as copy and markup need the source; give it with --source")
    failing: dict[str, dict[str, str]] = {name: {} for name in _GRAVEST_FIRST}
    if "cut-off" in asked:
        cut = set(belief.texts) - {
            sample.text for sample in belief.samples if not sample.is_cut_off
        }
        failing["cut-off"] = dict.fromkeys(texts & cut, "it ends at the limit on length")
    if asked & {"empty", "checks"}:
        failing["empty"] = {text: "it has no text" for text in texts if not text.strip()}
    if "copy" in asked:
        failing["copy"] = {t: "it repeats the source" for t in texts if is_copy(belief.question, t)}
    asks_checks = asked & {"markup", *CHECKS}
    return failing, _add_findings(failing, belief, texts, how) if asks_checks else []


def _add_findings(
    failing: dict[str, dict[str, str]], belief: Belief, texts: set[str], how: Choosing
) -> list[str]:
    """Add to `failing` all that a named check flags, and what any other finds critical."""
    from prudent.review.checking import FLAGS

    named = {"placeholder" if name == "markup" else name for name in how.drop}
    named &= CHECKS - {"checks"}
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
        if lp:
            notes.append(f"no `lp` is given, so the pair is taken to be {lp}, as in most samples")
    glossary = None if how.glossary is None else _glossary(how.glossary, _changed_at(how.glossary))
    for text in texts:
        for found in _findings(belief.question, text, lp, glossary, wanted):
            if found.severity == "critical" or found.flag in named:
                failing[found.flag].setdefault(text, found.reason)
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
    """Guess the language pair from the samples, leaving out those in the source's language."""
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


def _changed_at(path: str) -> int | None:
    return Path(path).stat().st_mtime_ns if Path(path).is_file() else None


@lru_cache(maxsize=4)
def _glossary(path: str, _changed: int | None) -> "Glossary | None":
    from prudent.review.terms import glossary_of

    return glossary_of(path)
