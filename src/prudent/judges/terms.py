"""A text as the learned judge reads it: a sequence of terms."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import count, pairwise

from prudent.judges.matching import opens_with_letter_a, pieces, values_in
from prudent.text.dates import Day
from prudent.text.negation import is_negation
from prudent.text.numbers import roman_value
from prudent.text.sentences import sentence_texts
from prudent.text.tables import table
from prudent.text.values import Value

_CLASSES = table("answers")["judge"]
FUNCTION_WORDS = frozenset(pieces(_CLASSES["function_words"]))
ALTERNATIVES = frozenset(pieces(_CLASSES["alternatives"]))
THAN = frozenset(pieces(_CLASSES["than"]))
THAN_AFTER_A_DEGREE = frozenset(pieces(_CLASSES["than_after_a_degree"]))
DEGREES = frozenset(pieces(_CLASSES["degrees"]))
MONTH_NAMES = pieces(_CLASSES["months"])
RIVALS = {word: rivals for rivals in _CLASSES["rivals"] for word in rivals.split()}
COMPARATIVES = {
    word: (scale, direction)
    for scale, entry in enumerate(_CLASSES["scales"])
    for direction, words in enumerate(entry.split("/"))
    for word in pieces(words)
}
"""Each word of comparison, with its scale and its direction on that scale."""

_BREAK = re.compile(r"[,;:](?!\S)|[，、；()—|]| / ")
_SHORT_RANGE = re.compile(r"\b(1\d|20)(\d\d)[-–/](\d\d)\b(?![-/])")
# These start with the rare character and then look back, which is several times as fast.
_FOOTNOTE = re.compile(
    r"\d(?:(?<=[a-z]{2}.)|(?<=0s.))\d{0,2}(?=[.,]\s|\.$)|\[\^?\d\d?\^?\]|\^(?<=[a-z]{3}.)\d+"
)
_GLUED = re.compile(r"[A-Z\d](?<=[a-z]{2}.)(?:(?<=\d)|(?=[a-z]{2}))")
_GLUED_WORD = re.compile(r"(?:and|as|is|in|was|who|for|on)$|^(?:the|is|of|in|was|are|by|called)")
_USA = re.compile(r"USA(?<![A-Za-z]...)\b")
_DO_NOT = re.compile(r"(d(?<!\w.)(?:o|oes|id))n['’]t\b")
_POSSESSIVE = re.compile(r"['’]s\b")
_LIST_MARK = re.compile(r"^[ \t]*(?:\d\d?[.)]|[-*•]) +(?=[^\d\s])", re.MULTILINE)
_NUMBER = re.compile(r"-?\d")
_SENTENCE = 40
_ENDINGS = ("ies", "ing", "ed", "es", "s", "e", "y")
_AFTER_THE_PRONOUN_I = {"am", "think", "believe", "do", "would", "can", "cant", "cannot"}
_READ_OF_EACH_END = 5000  # characters


class Terms:
    """A text's terms. `clauses` and `sentences` give the number of the one that each term is in."""

    def __init__(self, text: str, language: str = "en") -> None:
        self.text, self.language = text, language
        plain, self.values = values_in(_prepared(text), language)
        self.terms: list[str] = []
        self.clauses: list[int] = []
        self.sentences: list[int] = []
        clauses = count()
        for sentence in sentence_texts(_respelt(plain, self.values)):
            place = self.sentences[-1] + 1 if self.sentences else 0
            for part, clause in zip(_BREAK.split(sentence), clauses, strict=False):
                found = list(_terms(pieces(part))) if part else []
                self.terms += found
                self.clauses += [clause] * len(found)
                self.sentences += [place] * len(found)
        self.all = frozenset(self.terms)
        self.numbers = [term for term in self.terms if is_number(term)]

    @cached_property
    def content(self) -> list[str]:
        """Each term once, without function words unless there is nothing else."""
        distinct = list(dict.fromkeys(self.terms))
        has_letter_a = self.terms[-1:] == ["a"] or opens_with_letter_a(self.text)
        kept = [t for t in distinct if t not in FUNCTION_WORDS or (t == "a" and has_letter_a)]
        return kept or distinct

    @cached_property
    def has_negation(self) -> bool:
        return any(map(is_denial, self.all))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.all))

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        return frozenset(pairwise(self.terms))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The places of each stem."""
        places: dict[str, list[int]] = {}
        for place, term in enumerate(self.terms):
            places.setdefault(stem(term), []).append(place)
        return places

    @cached_property
    def names(self) -> frozenset[str]:
        """The terms that have a capital inside a sentence."""
        return frozenset(pieces(" ".join(re.findall(r"(?<=[\w,] )[A-Z]\w+", self.text))))

    @cached_property
    def dates(self) -> list[Value]:
        """The dates that have a day or a year."""
        days = ((value, value.candidates[0]) for value in self.values)
        return [value for value, day in days if isinstance(day, Day) and (day.day or day.year)]

    @cached_property
    def times(self) -> list[Value]:
        return [value for value in self.values if value.kind == "time"]

    @cached_property
    def amounts(self) -> dict[str, Fraction]:
        """The number that each term of an amount stands for."""
        return {str(value.number): value.number for value in self.values if value.is_amount}

    @cached_property
    def quantities(self) -> list[tuple[str, Value]]:
        """Each amount that has a unit, with the term of its number."""
        return [(str(v.number), v) for v in self.values if v.is_amount and v.units]

    @cached_property
    def capitals(self) -> frozenset[str]:
        """The words in capitals, which may be acronyms."""
        return frozenset(re.findall(r"\b[A-Z]{2,6}\b", self.text.replace(".", "")))

    @cached_property
    def initials(self) -> str:
        return "".join(term[0] for term in self.content)

    @cached_property
    def joined(self) -> dict[str, str]:
        """Each two neighbouring terms written as one word, mapped to the first of them."""
        return {one + other: one for one, other in pairwise(self.terms) if one.isalpha()}

    @cached_property
    def unglued(self) -> dict[str, str]:
        """What is left of each term that may have run into a function word."""
        cuts = ((term, _GLUED_WORD.sub("", term, 1)) for term in self.content if len(term) > 5)
        return {left: term for term, left in cuts if len(left) > 3}

    @cached_property
    def by_opening(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for term in self.content:
            groups.setdefault(term[:2], []).append(term)
        return groups

    @cached_property
    def parts(self) -> list[list[str]]:
        """The content of each clause, and of each side of an "or"."""
        parts: dict[tuple[int, int], list[str]] = {}
        content, sides = set(self.content), 0
        for term, clause in zip(self.terms, self.clauses, strict=True):
            sides += term in ALTERNATIVES
            if term in content:
                parts.setdefault((clause, sides), []).append(term)
        return list(parts.values())

    def starts_of(self, phrase: Sequence[str]) -> list[int]:
        """Return where the terms of a phrase stand in a row, whatever their endings."""
        stems = [stem(term) for term in phrase]
        if not stems or not self.stems.issuperset(stems):
            return []
        return [
            start
            for start in self.places[stems[0]][:50]
            if [stem(term) for term in self.terms[start : start + len(stems)]] == stems
        ]


read = lru_cache(maxsize=2048)(Terms)


def abridged(text: str) -> str:
    """Return the opening and the end of a very long text, which is where it gives its answer."""
    if len(text) <= 2 * _READ_OF_EACH_END:
        return text
    # No word is cut in two, where there are spaces.
    opening, end = text[:_READ_OF_EACH_END], text[-_READ_OF_EACH_END:]
    return f"{opening.rsplit(' ', 1)[0]}\n{end.split(' ', 1)[-1]}"


def is_denial(term: str) -> bool:
    """Return whether a term denies something. "No" does not count, as it may be the answer."""
    return term != "no" and is_negation(term)


def is_year(term: str) -> bool:
    return bool(re.fullmatch(r"1\d{3}|20\d\d", term))


@lru_cache(maxsize=1 << 16)
def is_number(term: str) -> bool:
    return bool(_NUMBER.match(term))


@lru_cache(maxsize=1 << 16)
def stem(term: str) -> str:
    if term.isalpha():
        term = term.replace("iz", "is")
        for ending in _ENDINGS:
            if term.endswith(ending) and len(term) - len(ending) >= 4 - (ending == "s"):
                return term.removesuffix(ending)
    return term


def _prepared(text: str) -> str:
    if len(text) > _SENTENCE:
        text = _GLUED.sub(r" \g<0>", _FOOTNOTE.sub("", _LIST_MARK.sub("", text)))
    text = _POSSESSIVE.sub("s", _DO_NOT.sub(r"\1 not", text))
    text = _USA.sub("United States of America", text).replace("&", " and ")
    return _SHORT_RANGE.sub(lambda r: f"{r[1]}{r[2]} {r[1]}{r[3]}" if r[3] > r[2] else r[0], text)


def unit_term(value: Value) -> str:
    """Return the one term that stands for a value's unit, however that is spelt."""
    return re.sub("[ -]", "", value.unit.name.lower()) if value.unit else ""


def _respelt(text: str, values: Sequence[Value]) -> str:
    """Return the text with one spelling for each amount, date and time."""
    parts, done = [], 0
    for value in values:
        meaning, written = value.candidates[0], text[slice(*value.span)]
        if value.is_amount:
            qualifier = text[value.figure[1] : value.span[1]].split()[:1] if value.words else []
            terms: list[object] = [meaning, *qualifier, unit_term(value)]
        elif isinstance(meaning, Day):
            month = MONTH_NAMES[meaning.month - 1].title()
            terms = [month, meaning.day or "", meaning.year or ""]
        elif value.kind == "time" and not (written.istitle() and written.isalpha()):
            terms = [_clock(int(value.number), is_settled=len(value.candidates) == 1)]
        else:
            continue
        parts += [text[done : value.span[0]], *map(str, terms)]
        done = value.span[1]
    return " ".join([*parts, text[done:]])


def _clock(seconds: int, *, is_settled: bool) -> str:
    hour, minute, second = seconds // 3600, seconds // 60 % 60, seconds % 60
    clock = f"{hour % 12 or 12}:{minute:02}:{second:02}".removesuffix(":00").removesuffix(":00")
    return f"{clock} {'am' if hour < 12 else 'pm'}" if is_settled else clock


def _terms(found: list[str]) -> Iterator[str]:
    """Leave out "the", and read Roman numerals. A lone I, V or X is one only after a name."""
    last = ""
    for word, after in pairwise([*found, ""]):
        if word != "the":
            follows_name = len(last) > 2 and last.isalpha() and last not in FUNCTION_WORDS
            is_lone_numeral = follows_name and word != "l" and after not in _AFTER_THE_PRONOUN_I
            may_be_numeral = word[0] in "ivxl" and (len(word) > 1 or is_lone_numeral)
            last = str((may_be_numeral and roman_value(word)) or word)
            yield last
