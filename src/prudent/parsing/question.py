"""What a prompt says about how to read its answers."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.text.language import detect_language
from prudent.text.numbers import plain_digits
from prudent.text.scanning import read_values
from prudent.text.values import Value

_LONGEST = 4000
_FOR_NUMBER = re.compile(
    r"\b(?:how (?:many|much|far|old|fast|tall)|calculate|compute|solve|evaluate|simplify"
    r"|(?:what|find|determine)(?: is| was| will be|'s)?(?: the| his| her| their)?(?: \w+)? "
    r"(?:sum|product|total|number|value|remainder|probability|area|volume|average|mean|percent"
    r"|percentage|fraction|perimeter|difference|cost|profit|speed)"
    r"|wie ?viele?|berechne|combien|calcul\w+|cu[áa]nt[oa]s?|quant[oiae]s?|сколько|kaç|berapa|كم)\b"
    r"|多少|几|计算|いくつ|いくら|몇|얼마|कितन|कति|\d ?[+*×÷^] ?\d|\d [-/x] \d",
    re.I,
)
_FOR_DATE = re.compile(
    r"\b(?:(?:what|which)(?: is| was| will be)?(?: the| \w+'s)? date|datum|quelle date|qué fecha)\b"
    r"|[MD]{2}/[MD]{2}/YY|YYYY-MM|几月几|日期|何月何日",
    re.I,
)
_FOR_PROSE = re.compile(
    r"\b(?:why|describe|write (?:an?|me)|summari[sz]e|compare|list|translate|how (?:do|can|to))\b",
    re.I,
)
_POLAR = re.compile(
    r"(?:^|[.:,\n] ?)(?:is|are|was|were|do|does|did|can|could|will|would|has|have|had|should)"
    r" (?!you )(?:(?! or )[^.?\n]){1,300}\?|[吗か]\?",
    re.I,
)
_FOR_VERDICT = re.compile(
    r"\b(?:yes\W{0,3}(?:or|/)\W{0,3}no|true\W{0,3}(?:or|/)\W{0,3}false)\b", re.I
)
_FOR_SET = re.compile(
    r"\b(?:solve|roots|solutions|zeros|values?|find all|factors|divisors)\b", re.I
)
_FOR_ORDER = re.compile(r"\b(?:sort|ordered|sequence|respectively|ascending|descending)", re.I)
_FOR_CASE = re.compile(
    r"\b(?:(?:upper|lower|camel|title)[- ]?case|capitali[sz]|case.sensitive)", re.I
)
_LETTER = re.compile(r"(?<![^\W\d]|['’])[^\W\d](?![^\W\d_])")
_TURN = re.compile(r"^(Q|Question|Problem|Input|User|Human|Frage|问题?)(?=:)", re.M)


class Question(NamedTuple):
    """What the user's last turn asks for.

    Attributes:
        numbers: The values that the question states.
        language: The language whose conventions answers are read by. English, if none shows.
        day_first: Whether 03/04/2020 is in April, or None if the question names no format.
        variables: The letters that the question uses on their own, and the three coordinates.
        wants_set: Whether "1, 2" and "2, 1" are the same answer.
        turn_label: In a prompt of examples, what each question starts with, such as "Q".
    """

    words: frozenset[str]
    numbers: frozenset[object]
    language: str
    day_first: bool | None
    variables: frozenset[str]
    turn_label: str | None
    wants_number: bool
    wants_date: bool
    wants_version: bool
    wants_verdict: bool
    wants_set: bool
    minds_case: bool
    is_polar: bool

    @classmethod
    def of(cls, prompt: Prompt | None) -> "Question":
        return cls._of(last_turn(prompt))

    @classmethod
    @lru_cache(maxsize=64)
    def _of(cls, text: str) -> "Question":
        turns = list(_TURN.finditer(text))
        text = text[turns[-1].start() :] if turns else text
        language = detect_language(text) or "en"
        is_narrow = not _FOR_PROSE.search(text)
        order = re.search("DD/MM|MM/DD", text, re.I)
        return cls(
            words=frozenset(re.findall(r"\w+", text.casefold())),
            numbers=frozenset(value.candidates[0] for value in read_values(text, language)),
            language=language,
            day_first=order[0][0] in "Dd" if order else None,
            variables=frozenset([*_LETTER.findall(text), *"xyz"]),
            turn_label=turns[-1][1] if turns else None,
            wants_number=is_narrow and bool(_FOR_NUMBER.search(text)),
            wants_date=is_narrow and bool(_FOR_DATE.search(text)),
            wants_version=bool(re.search(r"\b(?:version|release|section|chapter)\b", text, re.I)),
            wants_verdict=bool(_FOR_VERDICT.search(text)),
            wants_set=bool(_FOR_SET.search(text)) and not _FOR_ORDER.search(text),
            minds_case=bool(_FOR_CASE.search(text)),
            is_polar=bool(_POLAR.search(text)),
        )

    def values_in(self, reply: str) -> list[Value]:
        """Return a reply's values. An amount's span takes in its rate, as in "$5 a month"."""
        values: list[Value] = []
        for value in read_values(reply, self.language, self.day_first):
            if value.kind != "rate":
                values.append(value)
            elif values and value.unit in values[-1].per:
                values[-1] = values[-1]._replace(span=(values[-1].span[0], value.span[1]))
        return values

    def own_turn(self, reply: str) -> str:
        """Return a reply without the further questions that a model goes on to ask itself."""
        if self.turn_label is None:
            return reply
        return re.split(rf"(?<=\S)\s{{0,9}}\n{self.turn_label}:", reply, maxsplit=1)[0]


def last_turn(prompt: Prompt | None) -> str:
    """Return the end of the user's last turn, where the question and its options are."""
    if prompt is not None and not isinstance(prompt, str):
        prompt = next((turn.content for turn in reversed(prompt) if turn.role == "user"), "")
    return plain_text((prompt or "")[-_LONGEST:])


def plain_text(text: str) -> str:
    """Return a text in NFC, with its digits, signs and full-width forms in ASCII."""
    return text if text.isascii() else plain_digits(unicodedata.normalize("NFC", text))
