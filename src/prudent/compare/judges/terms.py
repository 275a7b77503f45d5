"""A text as the learned judge reads it: terms with one spelling for each number, date and unit."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import count, pairwise

from prudent.compare.judges import numerals
from prudent.compare.judges import vocabulary as known
from prudent.compare.judges.matching import opens_with_letter_a, pieces
from prudent.text.negation import is_negation
from prudent.text.sentences import sentence_texts

Date = tuple[str | None, str | None, str | None]
"""Year, month and day, where given."""

_BREAK = re.compile(r"[,;:](?!\S)|[，、；()—|]| / ")
_YEAR_FIRST = re.compile(r"(?<![\d-])(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)(?!\d)[日일]?")
_YEAR_LAST = re.compile(r"(?<![\d./-])(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)")
_SHORT_RANGE = re.compile(r"\b(1\d|20)(\d\d)[-/](\d\d)\b(?!-)")
_ORDINAL_END = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b", re.IGNORECASE)
_FOOTNOTE = re.compile(
    r"(?:(?<=[a-z]{2})|(?<=0s))\d{1,3}(?=[.,]\s|\.$)|\[\^?\d\d?\^?\]|(?<=[a-z]{3})\^\d+"
)
_GLUED = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2}|\d)")
_GLUED_WORD = re.compile(r"(?:and|as|is|in|was|who|for|on)$|^(?:the|is|of|in|was|are|by|called)")
_SHORTHANDS = {"&": " and ", "USA": "United States of America", "per cent": "%"}
_SHORTHANDS |= {"km/h": " kph", "km per hour": " kph", "miles per hour": " mph"}
_SHORTHAND = re.compile(rf"&|(?<![A-Za-z])(?:{'|'.join(_SHORTHANDS)})\b")
_SHORT_SCALE = re.compile(r"([$£€][\d.]{1,9}) ?(k|m|bn|b)\b", re.IGNORECASE)
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_DO_NOT = re.compile(r"\b(do|does|did)n['’]t\b")
_POSSESSIVE = re.compile(r"['’]s\b")
_LIST_MARK = re.compile(r"^[ \t]*(?:\d\d?[.)]|[-*•]) +(?=[^\d\s])", re.MULTILINE)
_NUMBER = re.compile(r"-?\d")
_SENTENCE = 40
_ENDINGS = ("ies", "ing", "ed", "es", "s", "e", "y")
_AFTER_THE_PRONOUN_I = {"am", "think", "believe", "do", "would", "can", "cant", "cannot"}
_BEFORE_THE_PRONOUN_ONE = {"no", "the", "this", "that", "which", "any"}
_BEFORE_THEIR_NUMBER = {"$", "€", "£", "¥", "₹", "ad"}
_UNIT_NAMES = {unit: name for name, unit in reversed(known.UNITS.items())}
_MOST_NUMBER_WORDS = 16
_READ_OF_EACH_END = 5000  # characters


class Terms:
    """`clauses` and `sentences` number the one that each of `terms` stands in."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.terms: list[str] = []
        self.clauses: list[int] = []
        self.sentences: list[int] = []
        clauses = count()
        for sentence in sentence_texts(_prepared(text)):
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
        kept = [t for t in distinct if t not in known.FUNCTION_WORDS or (t == "a" and has_letter_a)]
        return kept or distinct

    @cached_property
    def negations(self) -> frozenset[str]:
        """The terms that deny something. "No" is left out, as it may be an answer or a number."""
        return frozenset(filter(is_negation, self.all - {"no"}))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem, self.all))

    @cached_property
    def pairs(self) -> frozenset[tuple[str, str]]:
        return frozenset(pairwise(self.terms))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each stem stands."""
        places: dict[str, list[int]] = {}
        for place, term in enumerate(self.terms):
            places.setdefault(stem(term), []).append(place)
        return places

    @cached_property
    def names(self) -> frozenset[str]:
        """Terms with a capital inside a sentence."""
        return frozenset(pieces(" ".join(re.findall(r"(?<=[\w,] )[A-Z]\w+", self.text))))

    @cached_property
    def dates(self) -> list[Date]:
        terms = ["", "", *(term for term in self.terms if term not in ("of", "de")), "", ""]
        dates: list[Date] = []
        for place, month in enumerate(terms):
            if month in known.MONTH_NAMES:
                before, after, then = terms[place - 1], terms[place + 1], terms[place + 2]
                day = next((t for t in (after, before) if t.isdigit() and len(t) < 3), None)
                year = next((t for t in (after, then) if t.isdigit() and len(t) == 4), None)
                if day or year:
                    dates.append((year, month, day))
        return dates

    @cached_property
    def quantities(self) -> list[tuple[str, str, Fraction]]:
        """For each number with a unit: the number, what it measures, and how much that is."""
        return [
            (term, unit[0], value * unit[1])
            for term, after in pairwise(self.terms)
            if (unit := known.UNITS.get(after)) and (value := numerals.value_of(term)) is not None
        ]

    @cached_property
    def amounts(self) -> dict[tuple[str, Fraction], str]:
        return {(measure, amount): number for number, measure, amount in self.quantities}

    @cached_property
    def capitals(self) -> frozenset[str]:
        """Words in capitals, which may be acronyms."""
        return frozenset(re.findall(r"\b[A-Z]{2,6}\b", self.text.replace(".", "")))

    @cached_property
    def initials(self) -> str:
        return "".join(term[0] for term in self.content)

    @cached_property
    def joined(self) -> dict[str, str]:
        """Each two neighbours as one word, with the first of them."""
        return {one + other: one for one, other in pairwise(self.terms) if one.isalpha()}

    @cached_property
    def unglued(self) -> dict[str, str]:
        """What is left of terms that may have run into a function word, as markup was stripped."""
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
            sides += term in known.ALTERNATIVES
            if term in content:
                parts.setdefault((clause, sides), []).append(term)
        return list(parts.values())

    def starts_of(self, phrase: Sequence[str]) -> list[int]:
        """Where these terms stand in a row, whatever their endings."""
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
    """A very long text's opening and end, which is where it gives its answer."""
    if len(text) <= 2 * _READ_OF_EACH_END:
        return text
    # No word is cut in two, where there are spaces.
    opening, end = text[:_READ_OF_EACH_END], text[-_READ_OF_EACH_END:]
    return f"{opening.rsplit(' ', 1)[0]}\n{end.split(' ', 1)[-1]}"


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
        text = _GLUED.sub(" ", _FOOTNOTE.sub("", _LIST_MARK.sub("", text)))
    text = numerals.in_plain_digits(_POSSESSIVE.sub("s", _DO_NOT.sub(r"\1 not", text)))
    text = _SHORTHAND.sub(lambda short: _SHORTHANDS[short[0]], text)
    if not re.search(r"\d", text):
        return text
    text = _SHORT_SCALE.sub(lambda sum_: f"{sum_[1]} {_SHORT_SCALES[sum_[2].lower()]}", text)
    text = _YEAR_FIRST.sub(lambda date: _spelt_date(date[0], *date.groups()), text)
    text = _YEAR_LAST.sub(_spelt_year_last, text)
    text = _SHORT_RANGE.sub(lambda r: f"{r[1]}{r[2]} {r[1]}{r[3]}" if r[3] > r[2] else r[0], text)
    return _ORDINAL_END.sub("", text)


def _spelt_year_last(date: re.Match[str]) -> str:
    """The month comes first, unless it cannot or the parts are set off by dots."""
    month, mark, day, year = date.groups()
    if mark == "." or int(month) > 12:
        month, day = day, month
    return _spelt_date(date[0], year, month, day)


def _spelt_date(written: str, year: str, month: str, day: str) -> str:
    is_date = 1 <= int(month) <= 12 and 1 <= int(day) <= 31
    return f" {known.MONTH_NAMES[int(month) - 1]} {day} {year} " if is_date else written


def _terms(found: list[str]) -> Iterator[str]:
    place, last = 0, ""
    while place < len(found):
        word, after = found[place], "".join(found[place + 1 : place + 2])
        value, end = _number_at(found, place, last)
        if value is not None:
            yield (term := str(value))
            if last in _BEFORE_THEIR_NUMBER:
                yield _unit(last) or last
        elif word in known.MONTHS and (is_number(last) or is_number(after) or after == "de"):
            yield (term := known.MONTH_NAMES[known.MONTHS[word] - 1])
        elif is_number(last) and word in ("°", "degrees", "degree") and after in known.UNITS:
            term = last
        elif is_number(last) and (unit := _unit(word)):
            yield (term := unit)
        elif word == "the" or (word in _BEFORE_THEIR_NUMBER and is_number(after)):
            term = last if word == "the" else word
        else:
            yield (term := word)
        place, last = max(end, place + 1), term


def _unit(word: str) -> str | None:
    unit = known.UNITS.get(word) or known.UNITS.get(word.removesuffix("s"))
    return _UNIT_NAMES[unit] if unit and word != "s" else None


def _number_at(found: list[str], start: int, last: str) -> tuple[Fraction | None, int]:
    """The number that starts here, in digits or words, and where it ends."""
    word, after = found[start], "".join(found[start + 1 : start + 2])
    if word in ("minus", "negative") and not is_number(last) and after not in ("", word):
        value, end = _unsigned_at(found, start + 1)
        return (-value, end) if value else (None, start)
    if word in ("i", "v", "x"):
        is_numeral = len(last) > 2 and last not in known.FUNCTION_WORDS and last.isalpha()
        if is_numeral and after not in _AFTER_THE_PRONOUN_I:
            return Fraction({"i": 1, "v": 5, "x": 10}[word]), start
    if word in known.ROMAN:
        return Fraction(known.ROMAN[word]), start
    if word == "one" and (after == "of" or (start and found[start - 1] in _BEFORE_THE_PRONOUN_ONE)):
        return None, start
    if word in known.ORDINALS and not (word == "second" and is_number(last)):
        return Fraction(known.ORDINALS[word]), start
    return (Fraction(1, 2), start) if word == "half" else _unsigned_at(found, start)


def _unsigned_at(found: list[str], start: int) -> tuple[Fraction | None, int]:
    first = found[start]
    if is_number(first):
        # A code such as 02134 is not the number 2134.
        group = None if re.fullmatch(r"0\d{2,}", first) else numerals.value_of(first)
    elif first in known.CARDINALS or first in known.HAN_DIGITS:
        group = Fraction(known.CARDINALS.get(first) or known.HAN_DIGITS.get(first, 0))
    else:
        is_scale = first in ("十", "dozen", "hundred", "thousand", "million")
        group = Fraction(known.SCALES[first]) if is_scale else None
    if group is None:
        return None, start
    total, end, room = Fraction(0), start + 1, 0
    if not is_number(first) and group and group % 10 == 0:
        room = 10 if group < 100 else int(group)
    for word in found[end : end + _MOST_NUMBER_WORDS]:
        small = known.CARDINALS.get(word, known.HAN_DIGITS.get(word))
        if word in known.SCALES:
            room = known.SCALES[word]
            if room >= 1000:
                total, group = total + (group or 1) * room, Fraction(0)
            else:
                low = group % 100 if word == "十" else group
                group += (low or 1) * room - low
        elif word in known.PARTS and not room and first in known.CARDINALS:
            return group / known.PARTS[word], end + 1
        elif (small := small or known.ORDINALS.get(word)) and small < room:
            group, room = group + small, 10 if small >= 20 else 0
        elif not (word in ("and", "零") and room >= 100 and _continues(found, end + 1)):
            break
        end += 1
    return total + group, end


def _continues(found: list[str], place: int) -> bool:
    return any(w in known.CARDINALS or w in known.HAN_DIGITS for w in found[place : place + 1])
