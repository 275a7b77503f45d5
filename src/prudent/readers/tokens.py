"""A sentence as the words, facts and clauses by which it is compared."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, permutations
from typing import NamedTuple

from prudent.readers.facts import Fact, split_facts
from prudent.text.negation import is_marked, negations_in, without_idioms
from prudent.text.tables import table
from prudent.text.words import CONTENT, LETTER, UNSPACED, rarity, stem, unaccented

_CLASSES = table("word_classes")
WORDS = {name: frozenset(own.split()) for name, own in _CLASSES.items() if isinstance(own, str)}
"""Classes of words by name. `text/data/word_classes.toml` says what each class is."""
CONJUNCTIONS = WORDS["and"] | WORDS["or"]
OPPOSITES = {pair for group in _CLASSES["opposites"] for pair in permutations(group.split(), 2)}
_SYNONYMS = {word: group.split()[0] for group in _CLASSES["synonyms"] for word in group.split()}

_ENDS = r"(?:\s?[,.!;:，。、！،।–—]| - |$)"
YES = re.compile(
    r"\W{0,3}(?:(?:yes|yeah|yep|absolutely|definitely|indeed|correct|(?:good|great) news|ja|oui|sí"
    r"|sì|sim|tak|evet|да|так|हाँ|हां|जी हाँ|نعم|是的?|对的?|可以的?|はい|네|예)" + _ENDS + r"|yes\b)",
    re.I,
)
NO = re.compile(
    r"\W{0,3}(?:no|nope|not (?:yet|currently|at all)|nein|non|não|nee|nej|nie|hayır|нет|ні|नहीं"
    r"|जी नहीं|لا|不是?|不可以|不行|いいえ|아니요|아니오)" + _ENDS,
    re.I,
)

FACT_RARITY = 3.0
_PIECE = re.compile(
    r"[습입합됩]니다|[이예]에?요"
    rf"|(?P<character>[{UNSPACED}])"
    rf"|(?P<word>(?:[A-Z]\.){{2,5}}|[A-Z]{{2,5}}-[A-Z]\b|[a-z]{{2,9}}-[A-Z]{{2,5}}\b"
    rf"|{LETTER}+(?:'(?:t|s|re|ll|ve|d|m)\b|[+#]{{1,2}}(?!\w))?)"
    r"|[,;:()&，、；：،—–<>=≤≥]"
)
_HIRAGANA = re.compile("[\u3041-\u309f]")
DENIAL = "¬"


class Token(NamedTuple):
    """A word, a fact, a mark, or a character of a script without spaces.

    Attributes:
        key: What is compared, such as a stem.
        is_asked: The question has this token too.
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
    """A clause of an answer.

    Attributes:
        content: The keys of the words that matter.
        leads: The clause is in the answer's key sentence, or before it.
        negated: The keys of the words that follow a negation or an "until".
    """

    content: frozenset[str]
    is_denied: bool
    leads: bool
    facts: tuple[Token, ...]
    negated: frozenset[str]


def tokens_of(sentence: str, language: str) -> list[Token]:
    tokens: list[Token] = []
    for part in split_facts(without_idioms(sentence, language), language):
        if isinstance(part, Fact):
            tokens.append(Token(part.key, rarity=FACT_RARITY, fact=part))
            continue
        start = 0
        for first, end in negations_in(part, language, excluding=True):
            _add_words(tokens, part[start:first], language)
            tokens.append(Token(DENIAL, part[first:end].casefold()))
            is_verb = (
                is_marked(language, "inflects") and rarity(tokens[-1].word, language) > CONTENT
            )
            start = first if is_verb else end
        _add_words(tokens, part[start:], language)
    return tokens


@lru_cache(maxsize=16384)
def word_token(written: str, language: str, is_first: bool) -> Token:
    word = written.replace(".", "").casefold()
    is_capital = written[0].isupper() and word.partition("'")[0] != "i"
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
        key = _SYNONYMS.get(key, key)
    if word == "a" and is_name:
        key = "A"
    return Token(key, word, weight, is_name and weight >= CONTENT)


def clauses_of(sentence: Sequence[Token], leads: bool) -> Iterator[Clause]:
    """Yield a sentence's clauses. "Without" and "with no" start one, as they deny only that."""
    parts: list[list[Token]] = [[]]
    for before, token in pairwise([Token(""), *sentence]):
        is_aside = token.word in WORDS["without"] or (
            token.word == "no" and before.word in WORDS["with"]
        )
        if is_aside or token.word in WORDS["starts_clause"]:
            parts.append([])
        parts[-1].append(token)
    for part in parts:
        if tokens := [token for token in part if token.word not in WORDS["starts_clause"]]:
            yield Clause(
                frozenset(token.key for token in tokens if token.is_content),
                any(token.key == DENIAL for token in tokens),
                leads,
                tuple(token for token in tokens if token.fact),
                frozenset(_negated(part)),
            )


def _add_words(tokens: list[Token], text: str, language: str) -> None:
    for piece in _PIECE.finditer(text):
        if piece["word"]:
            tokens.append(word_token(piece["word"], language, not tokens or tokens[-1].key == ":"))
        elif piece["character"]:
            weight = 0 if _HIRAGANA.match(piece[0]) else rarity(piece[0], language)
            tokens.append(Token(piece[0], piece[0], weight, is_character=True))
        else:
            tokens.append(Token(piece[0], piece[0]))


def _negated(clause: Sequence[Token]) -> Iterator[str]:
    """Yield the words that follow a negation or an "until". In "not until" the two cancel."""
    is_negated = False
    for token in clause:
        if token.key == DENIAL or token.word in WORDS["until"]:
            is_negated = not is_negated
        elif is_negated and token.is_content:
            yield token.key
