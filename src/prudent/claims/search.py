"""Finding the sentences of a sample or a context that bear on a claim, in bounded time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

from prudent.claims.terms import ClaimTerms, Figure

_LOOKED_AT = 60  # postings a search, so that its time does not grow with the text
_WEIGHED = 8
_SHORT_TEXT = 20  # sentences
_WORTH_ADDING = 0.12
_OTHER_SUBJECT = 0.5
_SAME_BUT_A_WORD = 0.7
_ASKED_WEIGHT, _SUBJECT_WEIGHT = 0.5, 2.0
_LEAST_TOPIC, _CLEAR_TOPIC, _TOPIC_LEAD = 0.3, 0.5, 0.2


class SearchResult(NamedTuple):
    """What a search found for a claim. Each recall is a share of the claim's weight.

    Attributes:
        places: The nearest sentence, and one more if it adds enough.
        nearest: The recall of the nearest sentence.
        recall: The recall of both sentences together.
        lacking: The claim's terms that neither sentence has.
        rival: A sentence that has another figure in the place of one of the claim's.
        turned: The share of what the claim and the nearest share that only one of them denies;
            1 if one has the opposite of the other's word.
        rests_on_zero: The two are about the same thing, which a 0 in one of them denies. NLI models
            misread such a 0, so they are not asked.
    """

    places: tuple[int, ...] = ()
    nearest: float = 0
    recall: float = 0
    lacking: frozenset[str] = frozenset()
    rival: int | None = None
    turned: float = 0
    rests_on_zero: bool = False


class SentenceIndex:
    """A text's sentences, indexed by their terms."""

    def __init__(self, sentences: Sequence[ClaimTerms]) -> None:
        self.sentences = sentences
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for place, sentence in enumerate(sentences):
            for key in {
                *sentence.terms,
                *sentence.subject,
                *sentence.scope,
                *_values(sentence.figures),
            }:
                self._holders[key].append(place)

    def has(self, key: str) -> bool:
        return key in self._holders

    def states(self, figure: Figure) -> bool:
        near = self.near((*_values([figure]), *figure.clause))
        return self.has(figure.key) or any(_states(self.sentences[p], figure) for p in near)

    @cached_property
    def texts(self) -> dict[str, int]:
        return {sentence.text: place for place, sentence in enumerate(self.sentences)}

    def about(self, words: Collection[str]) -> list[ClaimTerms]:
        """Return the sentences nearest to these words; of a short text, the others follow."""
        rest = range(len(self.sentences)) if len(self.sentences) <= _SHORT_TEXT else ()
        return [self.sentences[place] for place in dict.fromkeys([*self.near(words), *rest])]

    def near(self, words: Collection[str]) -> list[int]:
        """Return the places of the few sentences that have most of these words."""
        return self._near(dict.fromkeys(words, 1.0))

    def find(self, claim: ClaimTerms, asked: Collection[str] = ()) -> SearchResult:
        """Return a claim's nearest sentences. The question's terms tell what a figure is about."""
        total = sum(claim.terms.values())
        hints = dict.fromkeys([*claim.subject, *claim.scope, *asked], 0.3)
        near = self._near(hints | claim.terms | dict.fromkeys(_values(claim.figures), 1.0))
        if not (total and near):
            return SearchResult(lacking=frozenset(claim.terms))
        shared = {place: self._shared(claim, place) for place in near}

        def recall(place: int, among: Collection[str]) -> float:
            own = self.sentences[place]
            is_other = (
                claim.subject
                and own.subject
                and claim.subject.isdisjoint({*own.terms, *own.subject})
            )
            weight = sum(claim.terms[key] for key in sorted(shared[place]) if key in among) / total
            return weight * (_OTHER_SUBJECT if is_other else 1)

        def fit(place: int) -> float:
            own = self.sentences[place]
            hinted = sum(
                key in own.terms or key in own.scope or key in own.subject for key in hints
            )
            return (
                recall(place, claim.terms)
                + 0.1 * hinted / (len(hints) or 1)
                - 1e-4 * len(own.terms)
            )

        first = max(near, key=fit)
        lacking = claim.terms.keys() - shared[first]
        second = max(near, key=lambda place: (recall(place, lacking), -abs(place - first)))
        nearest, added = recall(first, claim.terms), recall(second, lacking)
        places = (first, second) if added >= _WORTH_ADDING else (first,)
        sentence, common = self.sentences[first], shared[first] - claim.subject
        zeroed = _zeroed(claim, sentence) & common, _zeroed(sentence, claim) & common
        denied, denied_there = claim.denied | zeroed[0], sentence.denied | zeroed[1]
        if bool(denied) == bool(denied_there):
            turned = float(nearest >= _SAME_BUT_A_WORD and _are_opposite(claim, sentence))
        else:
            turned = _denied_share(claim, common, denied | denied_there)
        return SearchResult(
            places,
            nearest,
            nearest + added * (len(places) - 1),
            frozenset(lacking - shared[places[-1]]),
            self._rival(claim, near, asked),
            turned,
            any(zeroed) and nearest >= _SAME_BUT_A_WORD,
        )

    def _near(self, weights: Mapping[str, float]) -> list[int]:
        """Return the best places. Rare terms find sentences, and common ones only add to scores."""
        scores: defaultdict[int, float] = defaultdict(float)
        known = sorted((len(self._holders[key]), key) for key in weights if key in self._holders)
        for count, key in known:
            if not scores or len(scores) + count <= _LOOKED_AT:
                for place in self._holders[key][:_LOOKED_AT]:
                    scores[place] += weights[key]
            else:
                for place in scores:
                    own = self.sentences[place]
                    scores[place] += weights[key] * (key in own.terms or key in own.scope)
        return nlargest(_WEIGHED, scores, key=lambda place: (scores[place], -place))

    def _shared(self, claim: ClaimTerms, place: int) -> set[str]:
        own = self.sentences[place]
        words = {k for k in claim.terms if k in own.terms or k in own.subject or k in own.scope}
        return words | {figure.key for figure in claim.figures if _states(own, figure)}

    def _rival(self, claim: ClaimTerms, near: Sequence[int], asked: Collection[str]) -> int | None:
        """Return a sentence that ties the words around a claim's figure to another figure."""
        figures = {figure.key for figure in claim.figures}
        topic = dict.fromkeys(sorted([*claim.scope, *asked]), _ASKED_WEIGHT)
        topic |= {key: weight for key, weight in claim.terms.items() if key not in figures}
        topic |= dict.fromkeys(sorted(claim.subject), _SUBJECT_WEIGHT)
        for figure in (figure for figure in claim.figures if figure.key not in asked):
            clause = {k: w for k, w in topic.items() if k in figure.clause - claim.subject} or topic
            own, rivals = [], [(0.0, 0)]
            for place in near:
                sentence = self.sentences[place]
                whole = _share(topic, {*sentence.terms, *sentence.subject, *sentence.scope})
                is_stated = _states(sentence, figure)
                own += [whole / 2] * is_stated
                for other in sentence.figures:
                    fit = (whole + _share(clause, other.clause | sentence.subject)) / 2
                    is_swap = other.fact.kind == figure.fact.kind != "number"
                    if figure.is_stated_by(other):
                        own.append(fit if other.clause else whole)
                    elif (is_swap or not is_stated) and _are_rivals(figure, other, claim):
                        rivals.append((fit, place))
            fit, place = max(rivals)
            least = _CLEAR_TOPIC if own or self.has(figure.key) else _LEAST_TOPIC
            if fit >= max(least, max(own, default=0) + _TOPIC_LEAD):
                return place
        return None


def _zeroed(one: ClaimTerms, other: ClaimTerms) -> frozenset[str]:
    """Return the words that a 0 denies in one sentence, unless the other has a figure for them."""
    rest = [figure for figure in one.figures if figure.fact.written != (0,)] if one.zeroed else ()
    return one.zeroed if all(figure.is_among(rest) for figure in other.figures) else frozenset()


def _denied_share(claim: ClaimTerms, shared: set[str], denied: frozenset[str]) -> float:
    turned = sum(claim.terms[key] for key in sorted(shared & denied))
    return turned / sum(claim.terms[key] for key in sorted(shared)) if turned else 0


def _are_opposite(claim: ClaimTerms, sentence: ClaimTerms) -> bool:
    own, theirs = claim.poles - sentence.poles, sentence.poles - claim.poles
    return any(-pole in theirs for pole in own)


def _are_rivals(figure: Figure, other: Figure, claim: ClaimTerms) -> bool:
    """Return whether two figures compete. A number with no unit must share its clause's words."""
    own, theirs, shared = figure.fact, other.fact, figure.clause & other.clause
    kinds = {own.kind, theirs.kind}
    if "number" in kinds:
        fewer = min(len(figure.clause), len(other.clause))
        is_alike = own.rivals(theirs) and 2 * len(shared) >= fewer and "year" not in kinds
    else:
        is_alike = own.rivals(theirs)
    is_anothers = any(
        sibling.is_stated_by(other) and sibling.clause & other.clause >= shared
        for sibling in claim.figures
    )
    return is_alike and not is_anothers


def _share(weights: Mapping[str, float], among: Collection[str]) -> float:
    total = sum(weights.values())
    return sum(w for key, w in weights.items() if key in among) / total if total else 0.0


def _states(sentence: ClaimTerms, figure: Figure) -> bool:
    return figure.is_among(sentence.figures)


def _values(figures: Iterable[Figure]) -> list[str]:
    """Return keys that find the figures, whatever units they have or lack."""
    return [f"={value:g}" for figure in figures for value in figure.fact.written]
