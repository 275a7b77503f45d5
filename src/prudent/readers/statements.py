"""An answer read in the light of its question."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from prudent.readers.facts import Fact, FactIndex
from prudent.readers.protocol import AnswerPair
from prudent.readers.tokens import (
    DENIAL,
    NO,
    WORDS,
    YES,
    Clause,
    Token,
    clauses_of,
    tokens_of,
    word_token,
)
from prudent.readers.wording import plain_sentences
from prudent.text import detect_language
from prudent.text.normalise import word_count
from prudent.text.sentences import sentence_texts
from prudent.text.words import unaccented

_QUESTION_CHARACTERS = 600

_NEGATIVE_PREFIX = re.compile(
    r"(?:un|in|im|non)(\w{3,}[ai]ble|valid|active|correct|safe|able)|un(\w{4,}e[dt]|\w{3,}(?:lich|ig|bar))"
)
_ASSENT = re.compile(r"of course|certainly|natürlich|selbstverständlich|bien sûr|当然", re.I)
_SHORT_YES = re.compile(r"(?:it|we|you|they) (?:do|does|is|are|can)[.!,]", re.I)
_FORBIDS = re.compile(r"(?:please )?(?:don't|do not|never) (?!worry|forget)", re.I)
_APOLOGY = re.compile(
    r"(?:i'm |i am |we're )?(?:sorry|afraid)|(?:es )?tut|désolé|lo siento"
    r"|很?抱歉|对不起|माफ|申し訳",
    re.I,
)
_REGRET = re.compile(r"(?:unfortunately|sadly|leider|malheureusement|lamentablemente)\b", re.I)

_ASKS_WHETHER = re.compile(
    r"(?:^|[.!,] )(?!\w+ (?:you|u) (?:please |help me )?"
    r"(?:tell|explain|give|list|name|know|show|recommend|suggest|describe|summari|write))"
    r"(?:is|are|was|were|am|do|does|did|can|could|will|would|should|may|must|has|have|had)"
    r"(?:n't)? [^.!]{0,300}$",
    re.I,
)
_ASKS_WHAT = re.compile(
    r"\b(?:wer|wen|wem|was|wann|wo\w{0,5}|wie\w{0,5}|warum|welche\w?|qui|que(?<!ce que)|quoi|quand"
    r"|où|comment|combien|pourquoi|quel\w{0,3}|qué|quién\w{0,2}|cuál\w{0,2}|cuándo|dónde|cómo"
    r"|cuánt\w{1,2}|quem|qua[li]\w?|quando|onde|como|quant\w{1,2}|chi|che|cosa|dove|come|perché"
    r"|wat|waar\w{0,3}|wanneer|hoe\w{0,4}|welke?|кто|что|где|когда|как\w{0,3}|сколько|почему|куда"
    r"|من|ماذا|ما|متى|أين|كيف|كم|لماذا)\b|कौन|कब|कहाँ|कहां|कैसे|कितन|क्यों|(?<= )क्या"
    r"|[谁誰哪几何]|什么|多[少久长大]|怎|どこ|いつ|どの|どう|どれ|どちら|いくら|いくつ|누구|언제|어디|얼마|무엇|어떻|몇",
    re.I,
)
_ASKS_WHAT_IN = ("de", "fr", "es", "pt", "it", "nl", "ru", "ar", "hi", "zh", "ja", "ko")
_ASKS_FIGURE = re.compile(
    r"\b(?:how (?:long|many|much|old|far|big|large|tall|high|often|soon|fast)|when|cost|price|fee"
    r"|port|size|weight|height|length|width|depth|distance|speed|capacity|temperature|pressure"
    r"|dose|torque|voltage|rate|percent\w*|amount|age|population|duration|life|max(?:imum)?|minimum"
    r"|limit|number|code|date|year|time|address|e-?mail|deadline|version|wie (?:lange|viel\w?)|wann"
    r"|kostet|combien|quand|cuánt\w+|cuándo|quant\w+|quando|hoe ?(?:lang|veel)|сколько|когда"
    r"|كم|متى)\b|कितन|कब|多[少久长]|几|时候|いつ|いくら|何[日年時]|どの[くぐ]らい|얼마|언제|몇",
    re.I,
)
_ASKS_NAME = re.compile(
    r"\b(?:whom?|whose|where|which|name[ds]?|called|what (?:\w+ )?(?:country|city|state|company"
    r"|team|band|film|movie|album|song|book|show|language)|wer|wo|qui|où|quién|dónde|quem|onde|кто|где)"
    r"\b(?! (?:do|can|should) (?:i|we)\b)",
    re.I,
)

NAME_WEIGHT = 3
_LATER_SENTENCES = 0.3
_FULL_STOPS = tuple(".!。！।")


class Question(NamedTuple):
    """What a prompt asks.

    Attributes:
        keys: The keys of all its tokens. `content` has only those that matter.
        main_content: The content without a closing condition, such as "if I leave".
        options: The keys of each side, if the question is "A or B".
    """

    keys: frozenset[str]
    content: frozenset[str]
    main_content: frozenset[str]
    names: frozenset[str]
    options: tuple[frozenset[str], ...]
    asks_whether: bool
    asks_figure: bool
    asks_name: bool


@dataclass(frozen=True, eq=False)
class Statement:
    """One answer, which is read once however many others it is compared with.

    Attributes:
        texts: The sentences, without markup and courtesies. `text` joins them.
        lead: The key sentence, which is the first that adds to the question.
        terms: The weight of each word that the answer adds to the question.
        stance: True for yes and False for no, where that can be told.
        option: Which side of the question's "A or B" the answer names first.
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
        """Whether the answer takes up the question, or has a few words and a full stop."""
        echoed = len({t.key for s in self.sentences for t in s if t.is_asked and t.is_content})
        is_closed = any(text.endswith(_FULL_STOPS) for text in self.texts)
        return echoed > 1 or (is_closed and (echoed > 0 or word_count(self.text[:200]) > 4))


def asking_part(prompt: str) -> str:
    """Return a long prompt's last question, since a pasted passage would hold every answer."""
    if len(prompt := prompt.strip()) <= _QUESTION_CHARACTERS:
        return prompt
    lines = prompt.splitlines()
    line = next(
        (line for line in reversed(lines) if line.rstrip().endswith(("?", "？"))), lines[-1]
    )
    return line if len(line) < _QUESTION_CHARACTERS else sentence_texts(line[-300:])[-1]


def statement_of(question: str, answer: str) -> Statement:
    """Return an answer as read beside its question. Recent results are remembered."""
    return (_read_long if len(answer) > 4000 else _read_short)(asking_part(question), answer)


def statements_of(pair: AnswerPair) -> tuple[Statement, Statement]:
    return statement_of(pair.question, pair.first), statement_of(pair.question, pair.second)


@lru_cache(maxsize=256)
def _question_of(prompt: str, language: str) -> Question:
    text = " ".join(plain_sentences(prompt.replace("?", "").replace("？", "")))
    tokens = tokens_of(text, language)
    keys = {key for token in tokens for key in (token.key, unaccented(token.word))}
    keys |= {a.key + b.key for a, b in pairwise(tokens) if a.is_character and b.is_character}
    options = _options(tokens)
    if language == "en":
        asks_whether = bool(_ASKS_WHETHER.search(text)) and not re.match("(?i)wh|how", text)
    else:
        is_question = prompt.endswith(("?", "？", "؟", "吗", "か", "か。"))
        asks_whether = is_question and language in _ASKS_WHAT_IN
        asks_whether = asks_whether and not _ASKS_WHAT.search(text)
    content = frozenset(token.key for token in tokens if token.is_content)
    main = takewhile(lambda token: token.word not in WORDS["if"], tokens)
    return Question(
        frozenset(keys),
        content,
        content & {token.key for token in main} or content,
        frozenset(token.key for token in tokens if token.is_name or token.fact),
        options,
        asks_whether,
        bool(_ASKS_FIGURE.search(text)),
        bool(_ASKS_NAME.search(text)) and not asks_whether,
    )


def _options(tokens: Sequence[Token]) -> tuple[frozenset[str], ...]:
    """Return the keys that set apart the two sides of an "or"."""
    place = next((i for i, token in enumerate(tokens) if token.word in WORDS["or"]), None)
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


def _stance_of(
    texts: Sequence[str],
    clauses: Sequence[Clause],
    tokens: Sequence[Token],
    question: Question,
    written: str,
) -> bool | None:
    """Return True for an answer that says yes, False for one that says no, and otherwise None."""
    if not texts:
        return None
    if NO.match(texts[0]):
        return False
    if YES.match(texts[0]) and (question.asks_whether or texts[0][:4].lower() != "good"):
        return True
    if not question.asks_whether:
        return None
    if _FORBIDS.match(texts[0]):
        return False
    if clauses and clauses[0].is_denied and _APOLOGY.match(written):
        return False
    is_limited = any(token.word in WORDS["limits"] for token in tokens)
    for place, clause in enumerate(clauses):
        repeated = clause.content & question.content
        if clause.is_denied:
            # With other words it may be a yes, as "no charge" is to "Is it free?"
            is_echo = not clause.content - question.content - WORDS["affirms"] - {"anyth"}
            is_refused = place == 0 and clause.content & WORDS["affirms"]
            if (
                repeated >= question.main_content
                or is_refused
                or (is_echo and (repeated or place < 2))
            ):
                return False
            continue
        is_affirmed = repeated and clause.content & WORDS["affirms"] and question.names <= repeated
        if (repeated and repeated >= question.main_content) or (is_affirmed and not is_limited):
            return None if question.options or _REGRET.match(texts[0]) else True
    if _REGRET.match(texts[0]):
        return False
    is_plain = not (is_limited or any(clause.is_denied for clause in clauses))
    return True if _SHORT_YES.match(texts[0]) or (is_plain and _ASSENT.match(written)) else None


def _option_of(
    tokens: Sequence[Token], clauses: Sequence[Clause], question: Question
) -> int | None:
    """Return which side of the question's "A or B" an answer names first, if any."""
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


def _read(prompt: str, answer: str) -> Statement:
    texts = plain_sentences(answer)
    language = detect_language(" ".join(texts[:9]), prompt) or "en"
    question = _question_of(prompt, language)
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
        _stance_of(texts, clauses, tokens, question, answer),
        _option_of(tokens, clauses, question),
    )


def _unprefixed(tokens: Sequence[Token], question: Question, language: str) -> Iterator[Token]:
    """Yield the tokens, with "unrefundable" as a denial where the question has "refundable"."""
    for token in tokens:
        prefixed = not token.is_name and _NEGATIVE_PREFIX.fullmatch(token.word)
        base = prefixed and word_token(prefixed[1] or prefixed[2], language, True)
        if base and (base.key in question.keys or base.key in WORDS["affirms"]):
            yield from (Token(DENIAL), base)
        else:
            yield token


def _marked(tokens: Sequence[Token], asked: frozenset[str]) -> tuple[Token, ...]:
    """Mark the tokens that the question has. A character counts only along with a neighbour."""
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
    """Return the places of the first and last key sentence. A lead-in brings its list along."""
    adding = [i for i, sentence in enumerate(sentences) if any(t.is_new for t in sentence)]
    if question.asks_figure:
        adding = [i for i in adding if any(t.fact and t.is_new for t in sentences[i])] or adding
    first = adding[0] if adding else 0
    is_list = any(text.endswith((":", "：")) for text in texts[max(first - 1, 0) : first + 1])
    return first, len(texts) - 1 if is_list else first


def _terms(sentence: Sequence[Token]) -> Iterator[tuple[str, float]]:
    """Yield each new word and each pair of new characters with its weight. Facts are left out."""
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


_read_short, _read_long = lru_cache(maxsize=2048)(_read), lru_cache(maxsize=16)(_read)
