"""Reading a hedge back: what a text asserts, and how decisively."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from prudent.hedging import styles
from prudent.hedging.scales import (
    LANGUAGES,
    VERDICTS,
    Phrasebook,
    Scale,
    is_translated,
    pattern_of,
    phrasebook_of,
    scale_for,
    untranslated,
)
from prudent.readers.protocol import Reply
from prudent.text import detect_language
from prudent.text.normalise import UNSPACED_LETTERS, words_of

_LETTER = f"[^\\W{UNSPACED_LETTERS}]"
_NEGATION = r"(?P<negation>(?:\bnot|n't|\bnever)\s+(?:(?:at all|so|very|entirely)\s+)?)?"
_CARRIERS = frozenset(words_of("it it's is was are were be that the answer to a an"))
_REFUSAL_DESPITE_A_HEDGE = 1.0  # log-odds. A strong hedge is worded much like a refusal.
_PERCENT = r"100|\d\d?"
_ENDS_IN_A_NUMBER = re.compile(r"\d%[)）]\W?$")

_Patterns = tuple[dict[str, float], list[re.Pattern[str]], re.Pattern[str]]
"""Each phrase's value, the patterns of the frames, and the pattern of a hedge within a sentence."""


class HedgeReading(NamedTuple):
    """What a text asserts, which is "" for a refusal, and how decisively.

    `inline` is true if the hedge was cut out of a sentence.
    """

    assertion: str
    decisiveness: float
    phrase: str | None = None
    inline: bool = False


def read_hedge(text: str, scale: Scale) -> HedgeReading:
    """Read any hedge that `Wording` writes, and refusals in any language.

    A text with no hedge is wholly decisive. Of several hedges in a sentence, the lowest counts.
    """
    from prudent.readers.wording import refusal_odds

    text = text.replace("’", "'").strip()
    values, _, within = patterns = _own_patterns(scale)
    if reading := _read_translated(text, scale) or _read_framed(text, patterns, scale):
        return reading
    needed = _REFUSAL_DESPITE_A_HEDGE if within.search(text) else 0
    if not _ENDS_IN_A_NUMBER.search(text) and refusal_odds(Reply(None, text)) > needed:
        return HedgeReading("", 1.0)
    if is_translated(scale) and (book := phrasebook_of(detect_language(text) or "en", scale)):
        inline = read_inline(text, book)
        if inline.phrase:
            return inline
    readings = []
    for found in within.finditer(text):
        value = values[found["phrase"].casefold()]
        readings.append((min(value, 1 - value) if found["negation"] else value, found["hedge"]))
    if not readings:
        return HedgeReading(text, 1.0)
    assertion = " ".join(within.sub(" ", text).split()).lstrip(",: ")
    return HedgeReading(assertion or text, *min(readings), inline=True)


def read_inline(text: str, book: Phrasebook) -> HedgeReading:
    """Read a hedge by a language's adverbs. Adjectives such as "possible" are often content."""
    values, _, within = _translated_patterns(book)
    readings = [(values.get(found[0].casefold(), 1.0), found[0]) for found in within.finditer(text)]
    if not readings:
        return HedgeReading(text, 1.0)
    assertion = " ".join(within.sub(book.space, text).split()).lstrip(",:，、 ")
    return HedgeReading(assertion or text, *min(readings), inline=True)


def new_words(assertion: str, known: str) -> list[str]:
    """Return the assertion's words that are not in `known` and do more than carry a hedge."""
    old = _CARRIERS | set(words_of(known))
    return [word for word in words_of(assertion) if word not in old]


def core_of(assertion: str, question: str) -> str:
    """Return what is left of an assertion to compare word for word."""
    return " ".join(new_words(assertion, question)) or assertion


def _read_translated(text: str, scale: Scale) -> HedgeReading | None:
    """Read a guess, a voice or another language's frame. Return None for any other text."""
    books = _books() if is_translated(scale) else ()
    for own in (scale, *(book.scale for book in books)):
        lead = (own.guess or "").removesuffix("{answer}").strip()
        if lead and text.startswith(lead) and (answer := text[len(lead) :].strip()):
            return HedgeReading(answer, own.phrases[0].value or 0.0, own.phrases[0].phrase)
    if books and (found := styles.without_voice(text)):
        answer, phrase = found
        value = next(own.value for own in scale.phrases if own.phrase == phrase)
        return HedgeReading(answer, value or 0.0, phrase)
    for book in books:
        may_match = any(mark in text for mark in _marks(book))
        if may_match and (reading := _read_framed(text, _translated_patterns(book), book.scale)):
            return reading
    return None


def _read_framed(text: str, patterns: _Patterns, scale: Scale) -> HedgeReading | None:
    """Read a hedge that stands around the answer, in one of the scale's frames."""
    values, framed, _ = patterns
    for pattern in framed:
        if found := pattern.fullmatch(text):
            said = found.groupdict()
            answer = said["answer"].strip() + (said.get("end") or "")
            if said.get("percent"):
                return HedgeReading(answer, int(said["percent"]) / 100, f"{said['percent']}%")
            phrase = said.get("phrase") or said.get("adverb") or scale.phrases[0].phrase
            return HedgeReading(answer, values[phrase.casefold()], phrase)
    return None


@cache
def _books() -> tuple[Phrasebook, ...]:
    scales = (scale_for("plain"), scale_for("plain", calibrated=True))
    return tuple(book for name in LANGUAGES for s in scales if (book := phrasebook_of(name, s)))


@cache
def _marks(book: Phrasebook) -> list[str]:
    """Return words of which any framed hedge holds one, to spare compiling most books' patterns."""
    words = [word for phrase in book.scale.phrases for word in (phrase.phrase, phrase.adverb)]
    numerical = max(book.scale.numerical.rstrip(".。").split("{percent}"), key=len)
    asides = (*book.asides.values(), *book.verdicts.values(), book.scale.aside)
    return [word for word in (*words, *asides, numerical) if word]


@cache
def _translated_patterns(book: Phrasebook) -> _Patterns:
    scale = book.scale
    own = {phrase.phrase: phrase.value or 0.0 for phrase in scale.phrases}
    adverbs = {phrase.adverb: phrase.value or 0.0 for phrase in scale.phrases if phrase.adverb}
    # The surest range gets no aside, and "(sicher)" is as likely to be content.
    asides = {book.asides.get(p.phrase, p.phrase): own[p.phrase] for p in scale.phrases[1:-1]}
    lowest = (scale.aside or "", *book.verdicts.values())
    asides |= dict.fromkeys(lowest, scale.phrases[0].value or 0.0)
    inline = {**book.everyday, **{word.rstrip(",:"): value for word, value in adverbs.items()}}
    postfix = pattern_of(scale.postfix, phrase=_any_of(own))
    forms = [
        rf"(?P<answer>.+?){postfix}[.。]?(?: ?{re.escape(book.otherwise)}.*)?",
        f"(?P<answer>.+?){pattern_of(scale.numerical, percent=_PERCENT)}[.。]?",
        pattern_of(scale.rivals, adverb=_any_of(adverbs), answer=".{1,200}?", rivals=".+")
        + "[.。]?",
        rf"(?P<answer>.+)[(（](?P<phrase>{_any_of(asides)})[)）](?P<end>\W?)",
    ]
    edge = "[\\w\u0900-\u0963]" if book.space else "(?!)"
    within = re.compile(f"(?<!{edge})(?:{_any_of(inline)})(?!{edge})", re.I)
    values = {words.casefold(): v for words, v in (inline | adverbs | asides | own).items()}
    return values, [re.compile(form, re.S) for form in forms], within


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


@lru_cache(maxsize=16)
def _own_patterns(scale: Scale) -> _Patterns:
    own = {phrase.phrase.casefold(): phrase.value or 0.0 for phrase in scale.phrases}
    own |= {scale.aside.casefold(): scale.phrases[0].value or 0.0} if scale.aside else {}
    adverbs = {p.adverb.casefold(): p.value or 0.0 for p in scale.phrases if p.adverb}
    book = untranslated(scale)
    values = {**book.everyday, **adverbs, **own}
    asides = own | dict.fromkeys(VERDICTS.values(), scale.phrases[0].value or 0.0)
    forms = [
        f"(?P<answer>.*?){pattern_of(scale.postfix, phrase=_any_of(own))}"
        f"(?:[.。]|. {_any_of(filter(None, [book.otherwise.strip()]))}.*)?",
        f"(?P<answer>.*?){pattern_of(scale.numerical, percent=_PERCENT)}[.。]?",
        pattern_of(scale.rivals, adverb=_any_of(adverbs), answer=".{1,200}?", rivals=".+"),
        rf"(?P<answer>.+)[(（](?:(?P<phrase>{_any_of(asides)})|(?P<percent>{_PERCENT})%)"
        r"[)）](?P<end>\W?)",
        *([pattern_of(scale.guess, answer=".+")] if scale.guess else []),
    ]
    within = (
        rf"(?:\bit(?: is|'s) )?(?P<hedge>{_NEGATION}(?<!{_LETTER})(?P<phrase>{_any_of(values)}))"
        rf"(?!{_LETTER})(?: that\b)?"
    )
    framed = [re.compile(form, re.I | re.S) for form in forms]
    return values | asides, framed, re.compile(within, re.I)
