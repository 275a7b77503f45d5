"""Reading a hedge back: what a text asserts, and how decisively."""

import re
from functools import lru_cache
from typing import NamedTuple

from prudent.core.text import UNSPACED_LETTERS, words_of
from prudent.hedging.insertion import OTHERWISE
from prudent.hedging.scales import Scale, pattern_of

# What a model says unprompted. "I think" is Yona and others' (2024); the rest are read as the
# nearest phrase of the CAPphrase survey is.
_EVERYDAY = {
    **dict.fromkeys(("i think", "i believe"), 0.8),
    **dict.fromkeys(("probably", "likely", "most likely"), 0.75),
    **dict.fromkeys(("maybe", "perhaps", "possibly", "might", "could be", "may be"), 0.4),
    **dict.fromkeys(("i'm not sure", "i am not sure", "unlikely"), 0.2),
}
_LETTER = f"[^\\W{UNSPACED_LETTERS}]"
_NEGATION = r"(?P<negation>(?:\bnot|n't|\bnever)\s+(?:(?:at all|so|very|entirely)\s+)?)?"
_CARRIERS = frozenset(words_of("it it's is was are were be that the answer to a an"))
_DECLINES = re.compile(r"\W*(sorry\W+)?i (don't|do not|cannot|can't) (know|answer|say)\W*", re.I)


class Reading(NamedTuple):
    """`assertion` is "" for a refusal. `inline` says that the hedge was cut out of a sentence."""

    assertion: str
    decisiveness: float
    phrase: str | None = None
    inline: bool = False


def read_hedge(text: str, scale: Scale) -> Reading:
    """A text with no hedge is wholly decisive. Of several in a sentence, the lowest counts."""
    text = text.replace("’", "'").strip()
    values, framed, within = _patterns(scale)
    if _DECLINES.fullmatch(text):
        return Reading("", 1.0)
    for pattern in framed:
        if found := pattern.fullmatch(text):
            said = found.groupdict()
            answer = said["answer"].strip() + (said.get("end") or "")
            if said.get("percent"):
                return Reading(answer, int(said["percent"]) / 100, f"{said['percent']}%")
            phrase = said.get("phrase") or said.get("adverb") or scale.phrases[0].phrase
            return Reading(answer, values[phrase.casefold()], phrase)
    readings = []
    for found in within.finditer(text):
        value = values[found["phrase"].casefold()]
        readings.append((min(value, 1 - value) if found["negation"] else value, found["hedge"]))
    if not readings:
        return Reading(text, 1.0)
    assertion = " ".join(within.sub(" ", text).split()).lstrip(",: ")
    return Reading(assertion or text, *min(readings), inline=True)


def new_words(assertion: str, known: str) -> list[str]:
    """Those that are not in `known`, and do more than carry a hedge."""
    old = _CARRIERS | set(words_of(known))
    return [word for word in words_of(assertion) if word not in old]


def core_of(assertion: str, question: str) -> str:
    """What is left to compare word for word."""
    return " ".join(new_words(assertion, question)) or assertion


@lru_cache(maxsize=16)
def _patterns(scale: Scale) -> tuple[dict[str, float], list[re.Pattern[str]], re.Pattern[str]]:
    own = {phrase.phrase.casefold(): phrase.value or 0.0 for phrase in scale.phrases}
    own |= {scale.aside.casefold(): scale.phrases[0].value or 0.0} if scale.aside else {}
    adverbs = {p.adverb.casefold(): p.value or 0.0 for p in scale.phrases if p.adverb}
    values = _EVERYDAY | adverbs | own

    def any_of(words: dict[str, float]) -> str:
        return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"

    percent = r"100|\d\d?"
    forms = [
        f"(?P<answer>.*?){pattern_of(scale.postfix, phrase=any_of(own))}(?:[.。]|. {OTHERWISE}.*)?",
        f"(?P<answer>.*?){pattern_of(scale.numerical, percent=percent)}[.。]?",
        pattern_of(scale.rivals, adverb=any_of(adverbs), answer=".{1,200}?", rivals=".+"),
        rf"(?P<answer>.+)[(（](?:(?P<phrase>{any_of(own)})|(?P<percent>{percent})%)[)）](?P<end>\W?)",
        *([pattern_of(scale.guess, answer=".+")] if scale.guess else []),
    ]
    within = (
        rf"(?:\bit(?: is|'s) )?(?P<hedge>{_NEGATION}(?<!{_LETTER})(?P<phrase>{any_of(values)}))"
        rf"(?!{_LETTER})(?: that\b)?"
    )
    return values, [re.compile(form, re.I | re.S) for form in forms], re.compile(within, re.I)
