"""An answer read in the light of its question: what it adds, and whether it says yes or no."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from prudent.compare.meaning import cues
from prudent.compare.meaning.facts import Fact, split_facts
from prudent.compare.meaning.languages import (
    LETTER,
    UNSPACED,
    language_of,
    rarity,
    stem,
    unaccented,
)
from prudent.compare.meaning.plain import plain_sentences
from prudent.core.belief import Belief
from prudent.core.text import word_count

CONTENT = 1.3
"""The rarity from which a word carries content: "get" is below it, and "need" above."""
NAME_WEIGHT = 3
FACT_RARITY = 3.0
_LATER_SENTENCES = 0.3
_QUESTION_CHARACTERS = 600
_PIECE = re.compile(
    rf"(?P<no>{cues.UNSPACED_NEGATION.pattern})|[습입합됩]니다|[이예]에?요"
    rf"|(?P<character>[{UNSPACED}])"
    rf"|(?P<word>(?:[A-Z]\.){{2,5}}|{LETTER}+(?:'(?:t|s|re|ll|ve|d|m)\b|[+#]{{1,2}}(?!\w))?)"
    r"|[,;:()&，、；：،—–<>=≤≥]"
)
_HIRAGANA = re.compile("[\u3041-\u309f]")
_DENIAL = "¬"
_FULL_STOPS = tuple(".!。！।")


class Token(NamedTuple):
    """A word, a fact, a mark, or a character of a script without spaces.

    Attributes:
        key: What is compared, such as a stem.
        is_asked: It is in the question too.
    """

    key: str
    word: str = ""
    rarity: float = 0
    is_name: bool = False
    is_character: bool = False
    is_asked: bool = False
    fact: Fact | None = None

    @property
    def is_content(self) -> bool:
        return self.rarity >= CONTENT

    @property
    def is_new(self) -> bool:
        return self.rarity >= CONTENT and not self.is_asked


class Clause(NamedTuple):
    """`content` is the keys of its words that matter. `leads` if it is in the key sentence."""

    content: frozenset[str]
    is_denied: bool
    leads: bool
    facts: tuple[Token, ...]


class Question(NamedTuple):
    keys: frozenset[str]
    content: frozenset[str]
    names: frozenset[str]
    options: tuple[frozenset[str], ...]
    asks_whether: bool
    asks_figure: bool
    asks_name: bool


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
    def is_sentence(self) -> bool:
        """Not a bare phrase: it takes up the question, or has a few words and a full stop."""
        echoed = len({t.key for s in self.sentences for t in s if t.is_asked and t.is_content})
        is_closed = any(text.endswith(_FULL_STOPS) for text in self.texts)
        return echoed > 1 or (is_closed and (echoed > 0 or word_count(self.text[:200]) > 4))


def statement_of(question: str, answer: str) -> Statement:
    """Of a long prompt, only the end is the question."""
    question = question.strip()
    if len(question) > _QUESTION_CHARACTERS:
        question = _asking_part(question)
    return (_read_long if len(answer) > 4000 else _read_short)(question, answer)


def are_sentences(belief: Belief) -> bool:
    """Whether a third of its samples are, or more."""
    count = sum(statement_of(belief.question, text).is_sentence for text in belief.texts)
    return 3 * count >= len(belief.samples)


def _asking_part(prompt: str) -> str:
    """The last line that asks, since a passage pasted beside it would hold every answer."""
    lines = prompt.splitlines()
    line = next(
        (line for line in reversed(lines) if line.rstrip().endswith(("?", "？"))), lines[-1]
    )
    return line if len(line) < _QUESTION_CHARACTERS else re.split(r"[.!。] ?", line[-300:])[-1]


def _read(prompt: str, answer: str) -> Statement:
    texts = plain_sentences(answer)
    language = language_of(f"{prompt[-200:]} {' '.join(texts[:9])}")
    question = _question(prompt, language)
    sentences = [
        _marked([*_unprefixed(_tokens(text, language), question)], question.keys) for text in texts
    ]
    first, last = _key_sentences(texts, sentences, question)
    clauses = [
        clause
        for place, sentence in enumerate(sentences)
        for clause in _clauses(sentence, place <= last)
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
        _stance(texts, clauses, tokens, question, bool(cues.ASSENT.match(answer))),
        _option(tokens, clauses, question),
    )


_read_short, _read_long = lru_cache(maxsize=2048)(_read), lru_cache(maxsize=16)(_read)


@lru_cache(maxsize=256)
def _question(prompt: str, language: str) -> Question:
    text = " ".join(plain_sentences(prompt.replace("?", "").replace("？", "")))
    tokens = _tokens(text, language)
    keys = {key for token in tokens for key in (token.key, unaccented(token.word))}
    keys |= {a.key + b.key for a, b in pairwise(tokens) if a.is_character and b.is_character}
    options = _options(tokens)
    if language == "en":
        asks_whether = bool(cues.ASKS_WHETHER.search(text)) and not re.match("(?i)wh|how", text)
    else:
        is_question = prompt.endswith(("?", "？", "؟", "吗", "か", "か。"))
        asks_whether = is_question and language in cues.ASKS_WHAT_IN
        asks_whether = asks_whether and not cues.ASKS_WHAT.search(text)
    return Question(
        frozenset(keys),
        frozenset(token.key for token in tokens if token.is_content),
        frozenset(token.key for token in tokens if token.is_name or token.fact),
        options,
        asks_whether,
        bool(cues.ASKS_FIGURE.search(text)),
        bool(cues.ASKS_NAME.search(text)) and not asks_whether,
    )


def _options(tokens: Sequence[Token]) -> tuple[frozenset[str], ...]:
    """What is peculiar to each side of an "or"."""
    place = next((i for i, token in enumerate(tokens) if token.word in cues.OR), None)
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


def _tokens(sentence: str, language: str) -> list[Token]:
    tokens: list[Token] = []
    for part in split_facts(cues.NO_DENIAL.sub(" ", sentence), language):
        if isinstance(part, Fact):
            key = f"{part.kind}:{part.value}{part.system if part.kind == 'money' else ''}"
            tokens.append(Token(key, rarity=FACT_RARITY, fact=part))
            continue
        for piece in _PIECE.finditer(part):
            if piece["word"]:
                tokens.append(_word(piece["word"], language, not tokens or tokens[-1].key == ":"))
            elif piece["character"]:
                weight = 0 if _HIRAGANA.match(piece[0]) else rarity(piece[0], language)
                tokens.append(Token(piece[0], piece[0], weight, is_character=True))
            else:
                tokens.append(Token(_DENIAL if piece["no"] else piece[0], piece[0]))
    return tokens


@lru_cache(maxsize=16384)
def _word(written: str, language: str, is_first: bool) -> Token:
    word = written.replace(".", "").casefold()
    is_capital = written[0].isupper() and word.partition("'")[0] != "i"
    if word.endswith("n't") or word in cues.NEGATIONS.get(language, ()):
        return Token(_DENIAL, word)
    word = word.partition("'")[0]
    weight = rarity(word, language)
    # German gives every noun a capital, and every language the first word.
    says_little = is_first or language == "de"
    is_name = is_capital and (
        not says_little or (is_first and weight >= 4) or written[1:].isupper()
    )
    if is_name:
        weight = weight if len(word) > 1 and weight < 0.7 and written.istitle() else max(weight, 2)
    is_inflected = not is_name or language in ("en", "de", "ru")
    key = stem(word, language) if is_inflected else unaccented(word)
    if language == "en":
        key = cues.SYNONYMS.get(key, key)
    if word == "a" and is_name:
        key = "A"
    return Token(key, word, weight, is_name and weight >= CONTENT)


def _unprefixed(tokens: Sequence[Token], question: Question) -> Iterator[Token]:
    """Where the question is whether it is refundable, "unrefundable" is a denial."""
    for token in tokens:
        prefixed = not token.is_name and cues.NEGATIVE_PREFIX.fullmatch(token.word)
        base = prefixed and _word(prefixed[1] or prefixed[2], "en", True)
        if base and (base.key in question.keys or base.key in cues.AFFIRMS):
            yield from (Token(_DENIAL), base)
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


def _clauses(sentence: Sequence[Token], leads: bool) -> Iterator[Clause]:
    """A clause starts at "without" and at "with no", which deny only what follows."""
    parts: list[list[Token]] = [[]]
    for before, token in pairwise([Token(""), *sentence]):
        is_aside = token.word in cues.WITHOUT or (token.word == "no" and before.word in cues.WITH)
        if is_aside or token.word in cues.STARTS_CLAUSE:
            parts.append([])
        if token.word not in cues.STARTS_CLAUSE:
            parts[-1].append(token)
    for tokens in parts:
        if tokens:
            yield Clause(
                frozenset(token.key for token in tokens if token.is_content),
                any(token.key == _DENIAL for token in tokens),
                leads,
                tuple(token for token in tokens if token.fact),
            )


def _stance(
    texts: Sequence[str],
    clauses: Sequence[Clause],
    tokens: Sequence[Token],
    question: Question,
    assents: bool,
) -> bool | None:
    if not texts:
        return None
    if cues.NO.match(texts[0]):
        return False
    if cues.YES.match(texts[0]) and (question.asks_whether or texts[0][:4].lower() != "good"):
        return True
    if not question.asks_whether:
        return None
    is_limited = any(token.word in cues.LIMITS for token in tokens)
    for place, clause in enumerate(clauses):
        repeated = clause.content & question.content
        if clause.is_denied:
            # With other words it may be a yes, as "no charge" is to "Is it free?"
            is_echo = not clause.content - question.content - cues.AFFIRMS
            is_refused = place == 0 and clause.content & cues.AFFIRMS
            if repeated == question.content or is_refused or (is_echo and (repeated or place < 2)):
                return False
            continue
        is_affirmed = repeated and clause.content & cues.AFFIRMS and question.names <= repeated
        if (repeated and repeated == question.content) or (is_affirmed and not is_limited):
            return None if question.options or cues.REGRET.match(texts[0]) else True
    if cues.REGRET.match(texts[0]):
        return False
    is_plain = not (is_limited or any(clause.is_denied for clause in clauses))
    return True if cues.SHORT_YES.match(texts[0]) or (is_plain and assents) else None


def _option(tokens: Sequence[Token], clauses: Sequence[Clause], question: Question) -> int | None:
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
