"""An answer read in the light of its question: what it adds, and whether it says yes or no."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from prudent.compare.meaning import cues
from prudent.compare.meaning.facts import Fact, FactIndex
from prudent.compare.meaning.plain import plain_sentences
from prudent.compare.meaning.questions import (
    Question,
    asking_part,
    option_of,
    question_of,
    stance_of,
)
from prudent.compare.meaning.tokens import DENIAL, Clause, Token, clauses_of, tokens_of, word_token
from prudent.core.text import word_count
from prudent.text import detect_language
from prudent.text.words import unaccented

NAME_WEIGHT = 3
_LATER_SENTENCES = 0.3
_FULL_STOPS = tuple(".!。！।")


@dataclass(frozen=True, eq=False)
class Statement:
    """One answer. Each is read once, however many it is compared with.

    Attributes:
        texts: Its sentences, less markup and courtesy. `text` is all of them.
        lead: Its key sentence, the first that adds to the question.
        terms: The words that it adds, by weight.
        stance: Yes or no, where that can be told.
        option: Which of the question's "A or B" it names first.
    """

    question: Question
    language: str
    texts: tuple[str, ...]
    text: str
    sentences: tuple[tuple[Token, ...], ...]
    lead: tuple[Token, ...]
    clauses: tuple[Clause, ...]
    keys: frozenset[str]
    terms: dict[str, float]
    facts: tuple[Fact, ...]
    stance: bool | None
    option: int | None

    @cached_property
    def fact_index(self) -> FactIndex:
        return FactIndex(self.facts)

    @cached_property
    def is_sentence(self) -> bool:
        """Not a bare phrase: it takes up the question, or has a few words and a full stop."""
        echoed = len({t.key for s in self.sentences for t in s if t.is_asked and t.is_content})
        is_closed = any(text.endswith(_FULL_STOPS) for text in self.texts)
        return echoed > 1 or (is_closed and (echoed > 0 or word_count(self.text[:200]) > 4))


def statement_of(question: str, answer: str) -> Statement:
    """Of a long prompt, only the end is the question."""
    return (_read_long if len(answer) > 4000 else _read_short)(asking_part(question), answer)


def _read(prompt: str, answer: str) -> Statement:
    texts = plain_sentences(answer)
    language = detect_language(" ".join(texts[:9]), prompt) or "en"
    question = question_of(prompt, language)
    sentences = [
        _marked([*_unprefixed(tokens_of(text, language), question, language)], question.keys)
        for text in texts
    ]
    first, last = _key_sentences(texts, sentences, question)
    clauses = [
        clause
        for place, sentence in enumerate(sentences)
        for clause in clauses_of(sentence, place <= last)
    ]
    lead = tuple(token for sentence in sentences[first : last + 1] for token in sentence)
    terms: dict[str, float] = {}
    for place, sentence in enumerate(sentences):
        for term, weight in _terms(sentence):
            terms.setdefault(term, weight * (1 if place <= last else _LATER_SENTENCES))
    tokens = [token for sentence in sentences for token in sentence]
    return Statement(
        question,
        language,
        tuple(texts),
        " ".join(texts),
        tuple(sentences),
        lead,
        tuple(clauses),
        frozenset(token.key for token in tokens),
        terms,
        tuple(dict.fromkeys(token.fact for token in tokens if token.fact)),
        stance_of(texts, clauses, tokens, question, answer),
        option_of(tokens, clauses, question),
    )


_read_short, _read_long = lru_cache(maxsize=2048)(_read), lru_cache(maxsize=16)(_read)


def _unprefixed(tokens: Sequence[Token], question: Question, language: str) -> Iterator[Token]:
    """Where the question is whether it is refundable, "unrefundable" is a denial."""
    for token in tokens:
        prefixed = not token.is_name and cues.NEGATIVE_PREFIX.fullmatch(token.word)
        base = prefixed and word_token(prefixed[1] or prefixed[2], language, True)
        if base and (base.key in question.keys or base.key in cues.AFFIRMS):
            yield from (Token(DENIAL), base)
        else:
            yield token


def _marked(tokens: Sequence[Token], asked: frozenset[str]) -> tuple[Token, ...]:
    """A character is the question's only together with a neighbour."""
    keys = ["", *(token.key for token in tokens), ""]
    return tuple(
        token._replace(is_asked=True)
        if (
            before + token.key in asked or token.key + after in asked
            if token.is_character
            else token.key in asked or (token.word and unaccented(token.word) in asked)
        )
        else token
        for before, token, after in zip(keys, tokens, keys[2:], strict=False)
    )


def _key_sentences(
    texts: Sequence[str], sentences: Sequence[Sequence[Token]], question: Question
) -> tuple[int, int]:
    """The first and last place. A lead-in that ends in a colon takes its list with it."""
    adding = [i for i, sentence in enumerate(sentences) if any(t.is_new for t in sentence)]
    if question.asks_figure:
        adding = [i for i in adding if any(t.fact and t.is_new for t in sentences[i])] or adding
    first = adding[0] if adding else 0
    is_list = any(text.endswith((":", "：")) for text in texts[max(first - 1, 0) : first + 1])
    return first, len(texts) - 1 if is_list else first


def _terms(sentence: Sequence[Token]) -> Iterator[tuple[str, float]]:
    """New words, and each pair of new characters. Facts are matched by value, apart."""
    for token in sentence:
        if not (token.is_asked or token.fact or token.is_character) and token.rarity > 0.7:
            yield token.key, token.rarity * (NAME_WEIGHT if token.is_name else 1)
    for is_run, group in groupby(
        sentence, lambda t: t.is_character and t.rarity > 0.5 and not t.is_asked
    ):
        if is_run:
            run = list(group)
            yield from ((a.key + b.key, a.rarity + b.rarity) for a, b in pairwise(run))
            if len(run) == 1:
                yield run[0].key, run[0].rarity
