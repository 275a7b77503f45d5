"""The phrases with which each language declines, read from `refusals.toml` on first use."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

_GAP = ".{0,70}?"
_NAMED = re.compile(r"<(\w+)>")
# Spellings that differ between writers: Arabic vowel marks and hamza, nukta, candrabindu, ё.
_SPELLING = str.maketrans(
    "’أإآёँ", "'اااеं", "*_\u093c\u0640" + "".join(map(chr, range(0x64B, 0x653)))
)
_SHORT_FORMS = {
    "can't": "cannot",
    "cant": "cannot",
    "can not": "cannot",
    "won't": "will not",
    "dont": "do not",
    "n't": " not",
    "'m": " am",
    "'ve": " have",
    "'d": " would",
    "'ll": " will",
    "'re": " are",
    "'s": " is",
}
_SHORT_FORM = re.compile(
    r"\b(?:can'?t|can not|won't|dont)\b|\Bn't\b|(?<=\w)'(?:m|ve|d|ll|re)\b"
    r"|(?:(?<=\bit)|(?<=\bthat)|(?<=\bthere))'s\b"
)
_EDGES = " .,;:!?¡¿…。，、；：！？।؟،؛\"'“”„«»「」()（）[]<>#-–—•"


class Phrases(NamedTuple):
    """One language's. The head of `refusals.toml` says what each is."""

    apologies: re.Pattern[str]
    bare: re.Pattern[str]
    declines: re.Pattern[str]
    firm: re.Pattern[str]
    verdicts: re.Pattern[str]
    pleasantries: re.Pattern[str]
    lead_ins: re.Pattern[str]
    asides: re.Pattern[str]
    guesses: re.Pattern[str]
    statements: re.Pattern[str]
    reports: re.Pattern[str]
    turns: re.Pattern[str]


def languages_cued_by(text: str) -> list[str]:
    """Those in which it might decline. For most answers there is none."""
    text = text.lower().replace("’", "'").replace("_", " ")
    return [name for name, cue in _cues(text.isascii()) if cue.search(text)]


def folded(clause: str) -> str:
    """As the phrases are spelt, and without the marks or emoji around it."""
    clause = unicodedata.normalize("NFC", clause).casefold().translate(_SPELLING)
    clause = "".join(mark for mark in clause if mark < "\u2600" or _is_written(mark))
    clause = _SHORT_FORM.sub(lambda found: _SHORT_FORMS[found[0]], " ".join(clause.split()))
    return clause.strip(_EDGES)


@cache
def phrases_of(language: str) -> Phrases:
    own = {name: _pattern(language, name) for name in Phrases._fields}
    own["pleasantries"] = f"(?:{own['pleasantries']} ?){{1,4}}"
    return Phrases(
        *(re.compile(own[name], re.I if name in ("guesses", "turns") else 0) for name in own)
    )


def _is_written(mark: str) -> bool:
    return unicodedata.category(mark) != "So" and mark != "\ufe0f"


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("refusals.toml").read_text("utf-8"))


@cache
def _cues(only_ascii: bool) -> list[tuple[str, re.Pattern[str]]]:
    return [
        (name, re.compile(_pattern(name, "cues", "apologies")))
        for name, table in _tables().items()
        if not only_ascii or re.search("[a-z]{2}", table["cues"][0])
    ]


def _pattern(language: str, *names: str) -> str:
    table = _tables()[language]
    pattern = "|".join(one for name in names for one in table.get(name, ())) or "(?!)"
    while _NAMED.search(pattern):
        pattern = _NAMED.sub(lambda found: f"(?:{table['words'][found[1]]})", pattern)
    edge = "" if table.get("joins_words") else r"\b"
    return f"{edge}(?:{pattern.replace('~', _GAP)}){edge}"
