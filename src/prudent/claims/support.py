"""How a belief's other samples bear on each claim. Only a sample's nearest sentences are read."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import mode
from typing import NamedTuple

from prudent.claims.cutting import Piece, language_of_claims, source_pieces
from prudent.claims.evidence import ParsedClaim, parse_claim, yes_or_no
from prudent.claims.search import SentenceIndex
from prudent.claims.terms import ClaimTerms, terms_of
from prudent.core.errors import InputError
from prudent.readers.facts import Fact
from prudent.readers.protocol import CONTRADICTION, ENTAILMENT, ClaimWithPassages, Reader

MOST_CHECKS = 1_000_000

_NO_RECALL, _FULL_RECALL = 0.1, 0.8
_WORTH_READING = 0.35  # with less recall a sentence is about something else
_CLEAR_TURN = _WORTH_QUOTING = 0.5
_SOUND_ANSWER, _POOLING, _FEWEST_OTHERS = 0.6, 2.5, 2
_MOST_OF_IT = 0.7
_LACKING_FIGURE, _LACKING_NAME = 0.5, 0.75


class Support(NamedTuple):
    """How the other samples bear on one claim.

    Attributes:
        supporting: The share of samples that support the claim. `contradicting` is the opposite.
        recurring: The share that say such a thing, whatever their figures, names and denials.
        evidence: The sentence that speaks most for the claim. `against` speaks most against it.
        disputed: A figure that is the only part of the claim which most samples do not bear out.
    """

    supporting: float
    contradicting: float
    recurring: float
    evidence: str | None
    against: str | None
    disputed: Fact | None

    @property
    def silent(self) -> float:
        return max(0.0, 1 - self.supporting - self.contradicting)


class _Match(NamedTuple):
    """How one sample bears on one claim. `is_open` is set where a reader has something to add."""

    supporting: float
    contradicting: float
    evidence: str
    nearness: float = 1
    is_open: bool = False
    only_lacks: Fact | None = None
    places: Collection[int] = ()  # of the sample's sentences that `evidence` is read from
    quote: str = ""  # those sentences as they were written


def supports(
    pieces: Sequence[Piece], samples: Sequence[str], question: str, reader: Reader
) -> list[Support]:
    """Return how the samples bear on each claim of one answer."""
    counts = Counter(samples)
    if len(pieces) * len(counts) > MOST_CHECKS:
        raise InputError(
            f"{len(pieces):,} claims times {len(counts):,} samples is over the limit of "
            f"{MOST_CHECKS:,}"
        )
    language = language_of_claims(pieces)
    claims = [parse_claim(piece, question, language) for piece in pieces]
    by_claim = [*map(list, zip(*(_matches(claims, s, language) for s in counts), strict=True))]
    _ask_reader(claims, by_claim, reader, question, is_english=language == "en")
    found = [_summed(*own, counts.values()) for own in zip(claims, by_claim, strict=True)]
    strict, loose = _pooled([f.supporting for f in found]), _pooled([f.recurring for f in found])
    return [
        own._replace(supporting=supporting, recurring=recurring)
        for own, supporting, recurring in zip(found, strict, loose, strict=True)
    ]


def _matches(claims: Sequence[ParsedClaim], sample: str, language: str) -> list[_Match]:
    pieces = source_pieces(sample)
    source = SentenceIndex([terms_of(p.standalone, language, p.subject, p.scope) for p in pieces])
    is_yes, opening = yes_or_no(sample)
    reply = _Match(is_yes, not is_yes, opening.strip()) if opening else None
    found = [reply if reply and said.is_reply else _match(said, source) for said in claims]
    return [m._replace(quote=_quote(sample, pieces, m.places) or m.evidence) for m in found]


def _quote(sample: str, pieces: Sequence[Piece], places: Collection[int]) -> str:
    """Return some sentences as the sample has them, with an ellipsis for what lies between."""
    quote, reached = "", None
    for piece in map(pieces.__getitem__, sorted(places)):
        if reached is not None:
            quote += gap if not (gap := sample[reached : piece.start]).strip() else " … "
        quote += piece.statement if piece.is_cell else sample[piece.start : piece.end]
        reached = piece.end
    return quote


def _match(said: ParsedClaim, source: SentenceIndex) -> _Match:
    claim, sentences = said.content, source.sentences
    own = source.texts.get(claim.text)
    if own is not None and sentences[own].scope == claim.scope:
        return _Match(1, 0, claim.text, places=[own])
    found = source.find(claim, said.asked)
    nearness = min(1, max(0, (found.recall - _NO_RECALL) / (_FULL_RECALL - _NO_RECALL)))
    figure = _only_lacking(claim, found.lacking)
    if found.rival is not None:
        return _Match(0, 1, sentences[found.rival].text, nearness, False, figure, [found.rival])
    evidence = " ".join(sentences[place].text for place in sorted(found.places))
    share = nearness * _LACKING_NAME ** len(found.lacking & claim.names)
    share *= _LACKING_FIGURE ** len(found.lacking & {figure.key for figure in claim.figures})
    is_turned, is_near = found.turned >= _CLEAR_TURN, found.recall >= _WORTH_READING
    is_near &= not found.rests_on_zero
    return _Match(
        share * (not is_turned),
        share * is_turned,
        evidence,
        nearness,
        is_near,
        figure,
        found.places,
    )


def _only_lacking(claim: ClaimTerms, lacking: frozenset[str]) -> Fact | None:
    """Return the claim's one figure that a sample lacks, if the sample has the rest."""
    figures = {figure.key: figure.fact for figure in claim.figures if figure.key in lacking}
    words = {key: weight for key, weight in claim.terms.items() if key not in figures}
    found = math.fsum(weight for key, weight in words.items() if key not in lacking)
    is_rest_there = found >= _MOST_OF_IT * sum(words.values()) and lacking.isdisjoint(claim.names)
    return figures.popitem()[1] if len(figures) == 1 and is_rest_there else None


def _ask_reader(
    claims: Sequence[ParsedClaim],
    by_claim: list[list[_Match]],
    reader: Reader,
    question: str,
    *,
    is_english: bool,
) -> None:
    """Update open matches. Entailment adds support in other words, and contradiction takes it."""
    asked = [(c, s) for c, own in enumerate(by_claim) for s, m in enumerate(own) if m.is_open]
    items = [
        ClaimWithPassages(claims[c].hypothesis, (by_claim[c][s].evidence,), question, is_english)
        for c, s in asked
    ]
    for (c, s), row in zip(asked, reader.supports(items).tolist(), strict=True):
        if math.isnan(row[ENTAILMENT]):
            continue
        match = by_claim[c][s]
        supporting = max(row[ENTAILMENT], match.supporting * (1 - row[CONTRADICTION]))
        contradicting = min(1 - supporting, row[CONTRADICTION] * match.nearness)
        by_claim[c][s] = match._replace(supporting=supporting, contradicting=contradicting)


def _summed(said: ParsedClaim, matches: Sequence[_Match], counts: Collection[int]) -> Support:
    def share(amounts: Iterable[float]) -> float:
        return math.fsum(a * count for a, count in zip(amounts, counts, strict=True)) / sum(counts)

    def quoted(amounts: list[float]) -> str | None:
        most = max(amounts)
        return matches[amounts.index(most)].quote if most >= _WORTH_QUOTING else None

    agreeing, opposed = [m.supporting for m in matches], [m.contradicting for m in matches]
    if said.is_denial:
        agreeing, opposed = opposed, agreeing
    recurring = share(map(max, agreeing, (m.nearness * (not said.is_reply) for m in matches)))
    lacking = [m.only_lacks for m in matches if m.supporting < _MOST_OF_IT]
    figure = mode(lacking or [None])
    disputed = figure if lacking.count(figure) >= _MOST_OF_IT * len(lacking) else None
    quotes = quoted(agreeing), quoted(opposed)
    return Support(share(agreeing), share(opposed), recurring, *quotes, disputed)


def _pooled(shares: Sequence[float]) -> list[float]:
    """Mark partial support down where the answer's other claims have little support.

    A model that invents some of an answer more often invents the rest. Shares of 0 and 1 stay.
    """
    total, others = sum(shares), len(shares) - 1
    if others < _FEWEST_OTHERS:
        return list(shares)
    doubts = (max(0, _SOUND_ANSWER - (total - share) / others) for share in shares)
    return [s ** math.exp(_POOLING * doubt) for s, doubt in zip(shares, doubts, strict=True)]
