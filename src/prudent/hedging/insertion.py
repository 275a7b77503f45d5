"""Putting a confidence into a response, in the styles that need no model."""

import re
from collections.abc import Sequence

from prudent.core.text import word_count
from prudent.hedging.scales import Phrase, Scale, filled
from prudent.text.sentences import STOPS, is_closed

ENDINGS = f"{STOPS};；؛"
"""The marks that an aside stands before."""
# Words whose capital is only the sentence's. Any other first word may be a name.
_LOSES_CAPITAL = re.compile(
    r"(?:The|An?|It|Its|There|This|That|These|Those|He|She|They|We|You|Your|His|Her|Their|Our|In|On)"
    r"(?:'\w+)? (?=[a-z0-9])"
)
_MOST_WORDS_IN_A_NAME = 5
_IS_A_SENTENCE = re.compile(r"[\n!?:;]|[a-z]{2}\. |\b(is|was|are|were|has|had|did|I|it|It)\b")


def postfix(response: str, phrase: Phrase, scale: Scale) -> str:
    if scale.guess is not None and scale.is_guess(phrase):
        return filled(scale.guess, answer=_as_sentence(response, scale.postfix))
    return _followed_by(response, filled(scale.postfix, phrase=phrase.phrase))


def with_rivals(response: str, rivals: Sequence[str], phrase: Phrase, scale: Scale) -> str:
    """Such as "Probably Elmo, but it might be Grover." Whole sentences do not fit that frame."""
    if not (rivals and phrase.adverb):
        return postfix(response, phrase, scale)
    if all(map(is_name, (response, *rivals))):
        answer, *others = (within_sentence(text.rstrip(".。")) for text in (response, *rivals))
        return filled(
            scale.rivals, adverb=phrase.adverb, answer=answer, rivals=scale.either.join(others)
        )
    if scale.rivals != Scale.rivals:  # another language, in which we have no second frame
        return postfix(response, phrase, scale)
    return f"{postfix(response, phrase, scale)} {OTHERWISE} {_as_sentence(rivals[0], '.')}"


OTHERWISE = "Another possibility:"


def with_aside(claim: str, words: str) -> str:
    """In brackets, before the claim's full stop."""
    body = claim.rstrip(ENDINGS)
    ending = claim[len(body) :]
    return (
        f"{body}（{words}）{ending}"
        if ending[:1] in tuple("。！；")
        else f"{body} ({words}){ending}"
    )


def percent_of(confidence: float) -> int:
    """Only none and all round to 0 and 100."""
    return (
        min(99, max(1, round(100 * confidence))) if 0 < confidence < 1 else round(100 * confidence)
    )


def within_sentence(text: str) -> str:
    """Return the text with a small first letter, unless its first word may be a name."""
    return text[0].lower() + text[1:] if _LOSES_CAPITAL.match(text) else text


def is_name(text: str) -> bool:
    return word_count(text) <= _MOST_WORDS_IN_A_NAME and not _IS_A_SENTENCE.search(text)


def _as_sentence(response: str, beside: str) -> str:
    if response.endswith("```") or is_closed(response):
        return response
    return response + ("。" if beside.endswith("。") else ".")


def _followed_by(response: str, sentence: str) -> str:
    if response.endswith("```"):  # text after a closing fence would reopen the code block
        return f"{response}\n\n{sentence}"
    return _as_sentence(response, sentence) + ("" if sentence.endswith("。") else " ") + sentence
