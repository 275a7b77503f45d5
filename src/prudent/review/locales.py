"""What is known of a language by its code, and how long a text in it is."""

import re
from functools import cache

import regex

from prudent.core.notes import warn_once
from prudent.text.lexicon import babel_locale

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
WORD = regex.compile(
    rf"(?V1)[{_UNSPACED}]|[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
    rf"[[\p{{L}}\p{{M}}\p{{N}}\u200c\u200d]--[{_UNSPACED}]]*"
)
"""In a script without spaces, each character is one."""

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


@cache
def language_name(code: str | None) -> str:
    return str(babel_locale("en").languages.get(code, code))  # type: ignore[union-attr]


def size_of(text: str) -> float:
    """About how many letters the same would take in an alphabet."""
    size: float = sum(map(len, _LETTER.findall(text)))
    if text.isascii():
        return size
    return size + sum(more * sum(map(len, script.findall(text))) for script, more in _DENSE)


def note_skipped(checks: str, language: str | None) -> None:
    """A language that could not even be guessed is covered by the note on `lp`."""
    if language:
        warn_once(f"{checks} does not know the language '{language}', and is skipped for it")
