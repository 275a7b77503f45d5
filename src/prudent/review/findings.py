"""What a check finds, and the two texts and languages that it is handed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

import regex

from prudent.core.notes import warn_once
from prudent.text.lexicon import babel_locale
from prudent.text.markdown import Span as Span
from prudent.text.words import UNSPACED_SCRIPTS, word_pattern

Severity: TypeAlias = Literal["critical", "major"]

UNSPACED = regex.compile(f"[{UNSPACED_SCRIPTS}]")
WORD = word_pattern()

_LETTER = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_DENSE = (  # how many letters of English one character stands for, beyond one
    (re.compile("[\u3400-\u9fff\uf900-\ufaff]+"), 2.0),
    (re.compile("[\u3041-\u30ff]+"), 0.35),
    (re.compile("[\uac00-\ud7a3]+"), 1.3),
    (re.compile("[\u1200-\u137f]+"), 0.7),
)
_LENGTHS = {  # beside English; rough, save for those that the benchmark develops on
    0.8: "he",
    0.88: "ar fa ur ps",
    0.95: "zh vi yo",
    1.0: "en cs sk sl hr bs sr sv da nb nn is et lt lv th hi bn ne mr gu pa ja ko af am cy sw",
    1.08: "ro ru uk be bg mk pl pt es ca gl it nl fi hu tr az kk id ms sq eu te kn si hy ka",
    1.17: "de fr el fil ga km",
    1.28: "ta ml my",
}
USUAL_LENGTH = {code: ratio for ratio, codes in _LENGTHS.items() for code in codes.split()}

_MOST_QUOTED = 60  # characters


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a translation.

    Attributes:
        flag: The check that found it, such as "number".
        severity: "critical" or "major". Only a critical one lowers the score.
        side: Where the span lies: "mt", or "src" for something that was lost.
        span: The start and end in that text, counted without the text's outer white space. It
            is (0, 0) if the check cannot tell where the fault lies.
        text: The text of the span.
        reason: The explanation for a reviewer.
    """

    flag: str
    severity: Severity
    side: Literal["src", "mt"]
    span: Span
    text: str
    reason: str

    def to_dict(self) -> dict[str, Any]:
        """Return the finding as JSON types."""
        return vars(self) | {"span": list(self.span)}


class Side(NamedTuple):
    """The source or the translation, as the checks read it.

    Attributes:
        prose: The text with its markup blanked, so that a span means the same in both.
        language: A code without a region, as named or else as detected, or None if neither.
    """

    name: Literal["src", "mt"]
    text: str
    prose: str
    language: str | None
    locale: str | None = None

    @property
    def whole(self) -> Span:
        return 0, len(self.text)

    def at(self, span: Span) -> str:
        return self.prose[span[0] : span[1]]

    def finding(self, flag: str, severity: Severity, span: Span, reason: str) -> Finding:
        return Finding(flag, severity, self.name, span, self.text[span[0] : span[1]], reason)

    def quote(self, span: Span) -> str:
        text = " ".join(self.text[span[0] : span[1]].split())
        return f"“{text if len(text) <= _MOST_QUOTED else text[: _MOST_QUOTED - 1] + '…'}”"


class Pair(NamedTuple):
    """A source and its translation, with their sentences aligned.

    Attributes:
        sentences: The spans that answer each other, in source and translation; at least one.
        is_named: Whether the languages were given, and not guessed.
        plural_for: The one number that this plural form stands for, which may then be in words.
    """

    src: Side
    mt: Side
    sentences: list[tuple[Span, Span]]
    is_named: bool
    plural_for: int | None = None


@cache
def language_name(code: str | None) -> str:
    return str(babel_locale("en").languages.get(code, code))  # type: ignore[union-attr]


def size_of(text: str) -> float:
    """Return about how many letters a text would take in an alphabet."""
    size: float = sum(map(len, _LETTER.findall(text)))
    if text.isascii():
        return size
    return size + sum(more * sum(map(len, script.findall(text))) for script, more in _DENSE)


def note_skipped(checks: str, language: str | None) -> None:
    """Warn that a check does not know a language. The note on `lp` covers a missing one."""
    if language:
        warn_once(f"{checks} does not know the language '{language}', and is skipped for it")


def flags_of(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(finding.flag for finding in findings))


def critical_flags(findings: Iterable[Finding]) -> tuple[str, ...]:
    return flags_of(finding for finding in findings if finding.severity == "critical")
