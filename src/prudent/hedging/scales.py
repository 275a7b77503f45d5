"""Which words stand for which confidence: built-in scales, their translations and users' own."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, fields
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.files import Input
from prudent.formats.columns import number_in, plain_name
from prudent.formats.reading import reading
from prudent.formats.records import parse_json

_SLOT = re.compile(r"\{(\w+)\}")
_SLOTS_OF_FRAME = {
    "postfix": {"phrase"},
    "numerical": {"percent"},
    "guess": {"answer"},
    "rivals": {"adverb", "answer", "rivals"},
}
_GUESSING: dict[str, Any] = {
    "guess": "I don't know, but my best guess is: {answer}",
    "aside": "unconfirmed",
}

_MAX_BYTES = 1 << 20

# What a model says unprompted. "I think" is Yona and others' (2024); the rest are read as the
# nearest phrase of the CAPphrase survey is.
_EVERYDAY = {
    **dict.fromkeys(("i think", "i believe"), 0.8),
    **dict.fromkeys(("probably", "likely", "most likely"), 0.75),
    **dict.fromkeys(("maybe", "perhaps", "possibly", "might", "could be", "may be"), 0.4),
    **dict.fromkeys(("i'm not sure", "i am not sure", "unlikely"), 0.2),
}

LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "ru", "zh", "ja", "ko", "hi", "ar")
VERDICTS = {"unsupported": "not in the sources", "contradicted": "the sources say otherwise"}
"""The asides for a claim that the context does not bear out."""

_TRANSLATED_FIELDS = ("postfix", "numerical", "guess", "aside", "rivals", "either")


class Phrase(NamedTuple):
    """Words for the confidences above the previous phrase's `high`, up to and including its own.

    `value` is what a reader takes it for, by default the middle of that range. With an `adverb`,
    it can open a sentence that names rivals.
    """

    phrase: str
    high: float
    value: float | None = None
    adverb: str | None = None


@dataclass(frozen=True)
class Scale:
    """Phrases from the least sure to the surest, and the sentences that hold them.

    Attributes:
        guess: If given, it words the lowest phrase's answers, which are then not asserted.
        aside: What stands for the lowest phrase within a long answer, if `guess` is given.
        either: What joins two rivals.
    """

    phrases: tuple[Phrase, ...]
    _: KW_ONLY
    postfix: str = "It is {phrase}."
    numerical: str = "I am {percent}% sure."
    guess: str | None = None
    aside: str | None = None
    rivals: str = "{adverb} {answer}, but it might be {rivals}."
    either: str = " or "

    def __post_init__(self) -> None:
        given = [Phrase(*phrase) for phrase in checks.items("phrases", self.phrases)]
        highs = [0.0, *(checks.number("high", phrase.high, 0, 1) for phrase in given)]
        if len(given) < 2 or highs[-1] != 1 or any(a >= b for a, b in pairwise(highs)):
            raise InputError("a scale needs two or more phrases, whose ranges rise to a high of 1")
        phrases = []
        for phrase, (low, high) in zip(given, pairwise(highs), strict=True):
            if not (words := " ".join(checks.text("a phrase", phrase.phrase).split())):
                raise InputError("a phrase is blank")
            value = round((low + high) / 2, 9) if phrase.value is None else phrase.value
            adverb = phrase.adverb and checks.text("an adverb", phrase.adverb)
            phrases.append(Phrase(words, high, checks.number("value", value, low, high), adverb))
        if len({phrase.phrase.casefold() for phrase in phrases}) < len(phrases):
            raise InputError("a phrase stands twice in the scale, so it could not be read back")
        object.__setattr__(self, "phrases", tuple(phrases))
        for name, slots in _SLOTS_OF_FRAME.items():
            if (frame := getattr(self, name)) is None and name == "guess":
                continue
            if sorted(_SLOT.findall(checks.text(name, frame))) != sorted(slots):
                wanted = ", ".join(f"{{{slot}}}" for slot in sorted(slots))
                raise InputError(f"{name} must hold {wanted} once, and no other slot")
        checks.text("either", self.either), checks.text("aside", self.aside or "")

    def phrase_for(self, confidence: float) -> Phrase:
        checks.number("confidence", confidence, 0, 1)
        return next(phrase for phrase in self.phrases if confidence <= phrase.high)

    def is_guess(self, phrase: Phrase) -> bool:
        return self.guess is not None and phrase == self.phrases[0]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"phrases": [phrase._asdict() for phrase in self.phrases]}


@dataclass(frozen=True, eq=False)
class Phrasebook:
    """A language's scale, and what else a hedge in it needs.

    Attributes:
        otherwise: What introduces a rival that is a whole sentence, or "" to leave such out.
        everyday: What a model says unprompted, and how decisive that is.
        asides: The form that a phrase takes in brackets, where it is another.
        verdicts: The language's words for `VERDICTS`.
        is_translation: False where the words are the scale's own.
    """

    scale: Scale
    otherwise: str
    everyday: Mapping[str, float]
    asides: Mapping[str, str]
    verdicts: Mapping[str, str]
    is_translation: bool = True

    @property
    def stop(self) -> str:
        return last if (last := self.scale.postfix[-1]) in "。।" else "."

    @property
    def space(self) -> str:
        return "" if self.stop == "。" else " "


def _by_medians(medians: Mapping[str, float]) -> tuple[Phrase, ...]:
    """Return ranges that give each confidence the phrase whose median reading is nearest."""
    highs = [*(round((a + b) / 2, 9) for a, b in pairwise(medians.values())), 1.0]
    return tuple(map(Phrase, medians, highs, medians.values()))


_UPPER = (
    Phrase("possible", 0.55, adverb="Possibly"),
    Phrase("likely", 0.7, adverb="Probably"),
    Phrase("quite likely", 0.8, adverb="Quite likely"),
    Phrase("very likely", 0.9, adverb="Very likely"),
)
_PLAIN = (
    Phrase("I don't know", 0.2),
    Phrase("only a guess", 0.3, adverb="At a guess,"),
    Phrase("uncertain", 0.4, adverb="Perhaps"),
    *_UPPER,
)

SCALES = {
    # FUT's lowest phrases read as a denial of the model's own best guess.
    "plain": Scale((*_PLAIN, Phrase("certain", 1)), **_GUESSING),
    # Eikema and others (2025).
    "fut": Scale(
        (
            Phrase("impossible", 0.1),
            Phrase("almost impossible", 0.2),
            Phrase("unlikely", 0.3),
            Phrase("somewhat doubtful", 0.4),
            *(phrase._replace(adverb=None) for phrase in _UPPER),
            Phrase("certain", 1),
        )
    ),
    # Kucharski's CAPphrase survey (2026); "uncertain" and "possible" from Belem and others (2024).
    "survey": Scale(
        _by_medians(
            {
                "highly unlikely": 0.05,
                "unlikely": 0.2,
                "uncertain": 0.4,
                "about even": 0.5,
                "possible": 0.6,
                "likely": 0.75,
                "highly likely": 0.9,
                "almost certain": 0.95,
            }
        )
    ),
    # The IPCC's ranges nest; each confidence gets the narrowest that holds it.
    "ipcc": Scale(
        (
            Phrase("exceptionally unlikely", 0.01),
            Phrase("extremely unlikely", 0.05),
            Phrase("very unlikely", 0.1),
            Phrase("unlikely", 0.33),
            Phrase("about as likely as not", 0.66),
            Phrase("likely", 0.9),
            Phrase("very likely", 0.95),
            Phrase("extremely likely", 0.99),
            Phrase("virtually certain", 1),
        )
    ),
}
# Samples can be unanimous, but a chance of being right is never whole.
_PLAIN_FOR_CHANCES = Scale((*_PLAIN, Phrase("almost certain", 1)), **_GUESSING)


def scale_for(scale: str | Scale, *, calibrated: bool = False) -> Scale:
    if isinstance(scale, Scale):
        return scale
    return _PLAIN_FOR_CHANCES if calibrated and scale == "plain" else SCALES[scale]


def resolved_scale(given: object) -> str | Scale:
    """Return a built-in scale's name, or a `Scale`. A file is read now, so a policy holds it."""
    if isinstance(given, Scale):
        return given
    if isinstance(given, Mapping):
        return _scale(given)
    if not isinstance(given, os.PathLike):
        name = checks.text("scale", given)
        if name in SCALES or not (Path(name).suffix or Path(name).exists()):
            return checks.one_of("scale", name, SCALES)
    return _read(Path(given))  # type: ignore[arg-type]


def filled(frame: str, **values: object) -> str:
    """Fill a frame's slots in one pass, so that braces in a value are never taken for slots."""
    return _SLOT.sub(lambda slot: str(values[slot[1]]), frame)


def pattern_of(frame: str, **patterns: str) -> str:
    """Return a regular expression for a filled frame, with a named group for each slot."""
    pieces = _SLOT.split(frame.rstrip(".。"))
    return "".join(
        f"(?P<{piece}>{patterns[piece]})" if place % 2 else re.escape(piece)
        for place, piece in enumerate(pieces)
    )


def is_translated(scale: Scale) -> bool:
    """Return whether a scale has translations. Only the default has; others keep their words."""
    return scale in (scale_for("plain"), scale_for("plain", calibrated=True))


@cache
def phrasebook_of(language: str, scale: Scale) -> Phrasebook | None:
    """Translate a scale that `is_translated`. Return None for English and unknown languages."""
    if (table := _tables().get(language)) is None:
        return None
    words = [table["abstention"][:-1], *table["phrases"]]
    if scale != scale_for("plain"):
        words[-1] = table["almost"]
    phrases = tuple(
        english._replace(phrase=phrase, adverb=adverb)
        for english, phrase, adverb in zip(
            scale.phrases, words, [None, *table["adverbs"], None], strict=True
        )
    )
    own = Scale(phrases, **{name: table[name] for name in _TRANSLATED_FIELDS})
    asides = table.get("asides", {})
    return Phrasebook(own, table["otherwise"], table["everyday"], asides, table["verdicts"])


@lru_cache(maxsize=16)
def untranslated(scale: Scale) -> Phrasebook:
    """Return a phrasebook of the scale's own words, which are English unless a user wrote them."""
    otherwise = "Another possibility: " if scale.rivals == Scale.rivals else ""
    return Phrasebook(scale, otherwise, _EVERYDAY, {}, VERDICTS, is_translation=False)


def abstention_in(language: str | None) -> str:
    """Return "I don't know." in the language, or in English if it has no phrasebook."""
    return str(_tables().get(language or "", {}).get("abstention", "I don't know."))


def _read(path: Path) -> Scale:
    if path.is_file() and path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over a scale's limit of {_MAX_BYTES:,} bytes")
    layout = None if path.suffix.lower() in (".json", ".jsonl", ".xlsx", ".tsv") else "csv"
    header_has = {"prompt": "phrase"}  # finds the header below any title
    with reading(Input(path=str(path), input_format=layout, columns=header_has)) as reader:
        is_json = reader.format == "json"
        content = reader.file.opening_text if is_json else [row for _, row in reader.rows()]
    try:
        stored = parse_json(content) if isinstance(content, str) else content
        return _scale({"phrases": stored} if isinstance(stored, list) else stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _scale(stored: object) -> Scale:
    own = checks.fields_among("scale setting", stored, [field.name for field in fields(Scale)])
    rows = [_row(row) for row in checks.items("phrases", own.pop("phrases", ()))]
    rows.sort(key=lambda row: row["high"])
    unit = 100 if rows and rows[-1]["high"] == 100 else 1
    phrases, reached = [], 0.0
    for row in rows:
        if abs(row.get("low", reached) - reached) > 1e-9:
            raise InputError(
                f"'{row['phrase']}' begins at {row['low']:g} and the phrase before it ends at "
                f"{reached:g}; ranges must meet, with no gap or overlap"
            )
        reached, value = row["high"], row["value"] / unit if "value" in row else None
        phrases.append(Phrase(row["phrase"], reached / unit, value, row.get("adverb")))
    return Scale(tuple(phrases), **own)


def _row(row: object) -> dict[str, Any]:
    cells = row.items() if isinstance(row, Mapping) else ()
    own = {plain_name(name): cell for name, cell in cells if cell not in ("", None)}
    if not {"phrase", "high"} <= own.keys():
        checks.refuse("each row", "one with a phrase and a high, the top of its range", row)
    for name in own.keys() & {"low", "high", "value"}:
        own[name] = checks.number(f"{name} of '{own['phrase']}'", number_in(own[name]), 0, 100)
    return own


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("phrasebooks.toml").read_text("utf-8"))
