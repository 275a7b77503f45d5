"""An answer read in the light of its question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from prudent.readers.courtesies import plain_sentences
from prudent.readers.facts import Fact, FactIndex
from prudent.readers.protocol import AnswerPair
from prudent.readers.tokens import (
    AFFIRMS,
    APOLOGY,
    ASKS_FIGURE,
    ASKS_NAME,
    ASKS_WHAT,
    ASKS_WHAT_IN,
    ASKS_WHETHER,
    ASSENT,
    DENIAL,
    FORBIDS,
    IF,
    LIMITS,
    NEGATIVE_PREFIX,
    NO,
    OR,
    REGRET,
    SHORT_YES,
    YES,
    Clause,
    Token,
    clauses_of,
    tokens_of,
    word_token,
)
from prudent.text import detect_language
from prudent.text.normalise import word_count
from prudent.text.sentences import sentence_texts
from prudent.text.words import unaccented

_QUESTION_CHARACTERS = 600


class Question(NamedTuple):
    """`gist` is its `content` less a closing condition, such as "if I leave"."""

    keys: frozenset[str]
    content: frozenset[str]
    gist: frozenset[str]
    names: frozenset[str]
    options: tuple[frozenset[str], ...]
    asks_whether: bool
    asks_figure: bool
    asks_name: bool


def asking_part(prompt: str) -> str:
    """The last line that asks, since a passage pasted beside it would hold every answer."""
    if len(prompt := prompt.strip()) <= _QUESTION_CHARACTERS:
        return prompt
    lines = prompt.splitlines()
    line = next(
        (line for line in reversed(lines) if line.rstrip().endswith(("?", "？"))), lines[-1]
    )
    return line if len(line) < _QUESTION_CHARACTERS else sentence_texts(line[-300:])[-1]


@lru_cache(maxsize=256)
def question_of(prompt: str, language: str) -> Question:
    text = " ".join(plain_sentences(prompt.replace("?", "").replace("？", "")))
    tokens = tokens_of(text, language)
    keys = {key for token in tokens for key in (token.key, unaccented(token.word))}
    keys |= {a.key + b.key for a, b in pairwise(tokens) if a.is_character and b.is_character}
    options = _options(tokens)
    if language == "en":
        asks_whether = bool(ASKS_WHETHER.search(text)) and not re.match("(?i)wh|how", text)
    else:
        is_question = prompt.endswith(("?", "？", "؟", "吗", "か", "か。"))
        asks_whether = is_question and language in ASKS_WHAT_IN
        asks_whether = asks_whether and not ASKS_WHAT.search(text)
    content = frozenset(token.key for token in tokens if token.is_content)
    main = takewhile(lambda token: token.word not in IF, tokens)
    return Question(
        frozenset(keys),
        content,
        content & {token.key for token in main} or content,
        frozenset(token.key for token in tokens if token.is_name or token.fact),
        options,
        asks_whether,
        bool(ASKS_FIGURE.search(text)),
        bool(ASKS_NAME.search(text)) and not asks_whether,
    )


def _options(tokens: Sequence[Token]) -> tuple[frozenset[str], ...]:
    """What is peculiar to each side of an "or"."""
    place = next((i for i, token in enumerate(tokens) if token.word in OR), None)
    if place is None:
        return ()
    sides = []
    for side in (tokens[:place][::-1], tokens[place + 1 :]):
        runs = (
            list(run) for is_content, run in groupby(side, lambda t: t.is_content) if is_content
        )
        run = next(runs, [])
        names = list(takewhile(lambda token: token.is_name, run))
        sides.append(frozenset(token.key for token in names or run[:1]))
    left, right = sides[0] - sides[1], sides[1] - sides[0]
    return (left, right) if left and right else ()


def stance_of(
    texts: Sequence[str],
    clauses: Sequence[Clause],
    tokens: Sequence[Token],
    question: Question,
    written: str,
) -> bool | None:
    if not texts:
        return None
    if NO.match(texts[0]):
        return False
    if YES.match(texts[0]) and (question.asks_whether or texts[0][:4].lower() != "good"):
        return True
    if not question.asks_whether:
        return None
    if FORBIDS.match(texts[0]):
        return False
    if clauses and clauses[0].is_denied and APOLOGY.match(written):
        return False
    is_limited = any(token.word in LIMITS for token in tokens)
    for place, clause in enumerate(clauses):
        repeated = clause.content & question.content
        if clause.is_denied:
            # With other words it may be a yes, as "no charge" is to "Is it free?"
            is_echo = not clause.content - question.content - AFFIRMS - {"anyth"}
            is_refused = place == 0 and clause.content & AFFIRMS
            if repeated >= question.gist or is_refused or (is_echo and (repeated or place < 2)):
                return False
            continue
        is_affirmed = repeated and clause.content & AFFIRMS and question.names <= repeated
        if (repeated and repeated >= question.gist) or (is_affirmed and not is_limited):
            return None if question.options or REGRET.match(texts[0]) else True
    if REGRET.match(texts[0]):
        return False
    is_plain = not (is_limited or any(clause.is_denied for clause in clauses))
    return True if SHORT_YES.match(texts[0]) or (is_plain and ASSENT.match(written)) else None


def option_of(tokens: Sequence[Token], clauses: Sequence[Clause], question: Question) -> int | None:
    for clause in clauses if question.options else ():
        named = [place for place, keys in enumerate(question.options) if keys & clause.content]
        if len(named) == 1 and not clause.is_denied:
            return named[0]
        if len(named) == 2:
            either = question.options[0] | question.options[1]
            first = next(token.key for token in tokens if token.key in either)
            is_both = clause.is_denied or "both" in {token.word for token in tokens}
            return None if is_both else int(first in question.options[1])
    return None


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

    def states(self, fact: Fact) -> bool:
        return fact in self._fact_index

    @cached_property
    def _fact_index(self) -> FactIndex:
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


def statements_of(pair: AnswerPair) -> tuple[Statement, Statement]:
    return statement_of(pair.question, pair.first), statement_of(pair.question, pair.second)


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
        prefixed = not token.is_name and NEGATIVE_PREFIX.fullmatch(token.word)
        base = prefixed and word_token(prefixed[1] or prefixed[2], language, True)
        if base and (base.key in question.keys or base.key in AFFIRMS):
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
