"""An answer as the sentences, words and clauses by which it is compared."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from prudent.readers.facts import Fact, split_facts
from prudent.text.negation import is_marked, negations_in, without_idioms
from prudent.text.words import CONTENT, LETTER, UNSPACED, rarity, stem, unaccented


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEGATIVE_PREFIX = re.compile(
    r"(?:un|in|im|non)(\w{3,}[ai]ble|valid|active|correct|safe|able)|un(\w{4,}e[dt]|\w{3,}(?:lich|ig|bar))"
)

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
ASSENT = re.compile(r"of course|certainly|natürlich|selbstverständlich|bien sûr|当然", re.I)
SHORT_YES = re.compile(r"(?:it|we|you|they) (?:do|does|is|are|can)[.!,]", re.I)
FORBIDS = re.compile(r"(?:please )?(?:don't|do not|never) (?!worry|forget)", re.I)
APOLOGY = re.compile(
    r"(?:i'm |i am |we're )?(?:sorry|afraid)|(?:es )?tut|désolé|lo siento"
    r"|很?抱歉|对不起|माफ|申し訳",
    re.I,
)
REGRET = re.compile(r"(?:unfortunately|sadly|leider|malheureusement|lamentablemente)\b", re.I)

ASKS_WHETHER = re.compile(
    r"(?:^|[.!,] )(?!\w+ (?:you|u) (?:please |help me )?"
    r"(?:tell|explain|give|list|name|know|show|recommend|suggest|describe|summari|write))"
    r"(?:is|are|was|were|am|do|does|did|can|could|will|would|should|may|must|has|have|had)"
    r"(?:n't)? [^.!]{0,300}$",
    re.I,
)
ASKS_WHAT = re.compile(
    r"\b(?:wer|wen|wem|was|wann|wo\w{0,5}|wie\w{0,5}|warum|welche\w?|qui|que(?<!ce que)|quoi|quand"
    r"|où|comment|combien|pourquoi|quel\w{0,3}|qué|quién\w{0,2}|cuál\w{0,2}|cuándo|dónde|cómo"
    r"|cuánt\w{1,2}|quem|qua[li]\w?|quando|onde|como|quant\w{1,2}|chi|che|cosa|dove|come|perché"
    r"|wat|waar\w{0,3}|wanneer|hoe\w{0,4}|welke?|кто|что|где|когда|как\w{0,3}|сколько|почему|куда"
    r"|من|ماذا|ما|متى|أين|كيف|كم|لماذا)\b|कौन|कब|कहाँ|कहां|कैसे|कितन|क्यों|(?<= )क्या"
    r"|[谁誰哪几何]|什么|多[少久长大]|怎|どこ|いつ|どの|どう|どれ|どちら|いくら|いくつ|누구|언제|어디|얼마|무엇|어떻|몇",
    re.I,
)
ASKS_WHAT_IN = _words("de fr es pt it nl ru ar hi zh ja ko")
ASKS_FIGURE = re.compile(
    r"\b(?:how (?:long|many|much|old|far|big|large|tall|high|often|soon|fast)|when|cost|price|fee"
    r"|port|size|weight|height|length|width|depth|distance|speed|capacity|temperature|pressure"
    r"|dose|torque|voltage|rate|percent\w*|amount|age|population|duration|life|max(?:imum)?|minimum"
    r"|limit|number|code|date|year|time|address|e-?mail|deadline|version|wie (?:lange|viel\w?)|wann"
    r"|kostet|combien|quand|cuánt\w+|cuándo|quant\w+|quando|hoe ?(?:lang|veel)|сколько|когда"
    r"|كم|متى)\b|कितन|कब|多[少久长]|几|时候|いつ|いくら|何[日年時]|どの[くぐ]らい|얼마|언제|몇",
    re.I,
)
ASKS_NAME = re.compile(
    r"\b(?:whom?|whose|where|which|name[ds]?|called|what (?:\w+ )?(?:country|city|state|company"
    r"|team|band|film|movie|album|song|book|show|language)|wer|wo|qui|où|quién|dónde|quem|onde|кто|где)"
    r"\b(?! (?:do|can|should) (?:i|we)\b)",
    re.I,
)

OR = _words("or oder ou o или")
AND = _words("and und et y e en и & , 、 と 和") | OR
STARTS_CLAUSE = _words(
    "but if unless because so although though while whereas however when once aber wenn weil mais "
    "pero porque mas ma maar но если , ; : ( ) ， 、 ； ： ، — –"
)
UNTIL = _words("until till unless before bis bevor hasta")
IF = _words("if when wenn falls")
WITHOUT = _words("without ohne sans sin sem senza zonder bez без")
WITH = _words("with at for")
LIMITS = _words("only except instead nur seulement uniquement solo sólo apenas только")
AFFIRMS = _words(
    "avail support includ possibl elig accept allow offer permit welcom moglich verfugbar erlaubt"
)
"""Stems that say yes to whatever was asked."""

_SYNONYMS = (
    "ship deliv deliveri shipment, click select choos tap press hit pick, go open head navig "
    "visit, buy bought purchas, start begin began begun, cost price charg, "
    "need requir must necessari, email mail, contact reach, get receiv obtain, play portray, "
    "wrote written write author, "
    "film movi, mount mt, sing sang sung perform, win won, locat situat found lie, larg big, "
    "usual typic normal general, about around approxim rough, "
    "street st, road rd, avenu ave, delet remov, use util, "
    "make made, send sent, show display appear"
)
SYNONYMS = {word: group.split()[0] for group in _SYNONYMS.split(",") for word in group.split()}
"""English stems, each with the one that stands for it."""

_OPPOSITES = (
    "before after, on off, up down, in out, over under, above below, more less fewer, most least, "
    "left right, with without, all some, always sometimes, can must, may must, first last, "
    "vor nach, mit ohne, avant après, con sin, 前 后 後, 上 下, 左 右"
)
OPPOSITES = frozenset(
    (one, other)
    for group in map(str.split, _OPPOSITES.split(","))
    for one in group
    for other in group
    if one != other
)
"""Words too common to weigh anything, which yet reverse a sentence."""
MAKES_ANOTHER_NAME = _words("new north south east west northern southern jr sr ii iii iv plus pro")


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


def _add_words(tokens: list[Token], text: str, language: str) -> None:
    for piece in _PIECE.finditer(text):
        if piece["word"]:
            tokens.append(word_token(piece["word"], language, not tokens or tokens[-1].key == ":"))
        elif piece["character"]:
            weight = 0 if _HIRAGANA.match(piece[0]) else rarity(piece[0], language)
            tokens.append(Token(piece[0], piece[0], weight, is_character=True))
        else:
            tokens.append(Token(piece[0], piece[0]))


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
        key = SYNONYMS.get(key, key)
    if word == "a" and is_name:
        key = "A"
    return Token(key, word, weight, is_name and weight >= CONTENT)


def clauses_of(sentence: Sequence[Token], leads: bool) -> Iterator[Clause]:
    """A clause starts at "without" and at "with no", which deny only what follows."""
    parts: list[list[Token]] = [[]]
    for before, token in pairwise([Token(""), *sentence]):
        is_aside = token.word in WITHOUT or (token.word == "no" and before.word in WITH)
        if is_aside or token.word in STARTS_CLAUSE:
            parts.append([])
        parts[-1].append(token)
    for part in parts:
        if tokens := [token for token in part if token.word not in STARTS_CLAUSE]:
            yield Clause(
                frozenset(token.key for token in tokens if token.is_content),
                any(token.key == DENIAL for token in tokens),
                leads,
                tuple(token for token in tokens if token.fact),
                frozenset(_negated(part)),
            )


def _negated(clause: Sequence[Token]) -> Iterator[str]:
    """Yield the words that follow a negation or an "until". In "not until" the two cancel."""
    is_negated = False
    for token in clause:
        if token.key == DENIAL or token.word in UNTIL:
            is_negated = not is_negated
        elif is_negated and token.is_content:
            yield token.key
