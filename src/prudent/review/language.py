"""The check `language`, by py3langid, whose model comes in its package."""

import re
import tempfile
import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from prudent.core.errors import ModelError
from prudent.review.findings import Finding, Pair
from prudent.review.locales import (
    UNSPACED,
    USUAL_LENGTH,
    WORD,
    babel_locale,
    language_name,
    note_skipped,
    size_of,
)
from prudent.review.scripts import why_foreign

_KIN = (  # too alike to tell apart in one sentence
    *("nb nn", "hr bs sr", "id ms", "zh wuu yue", "ar ary arz", "he hbo", "en pcm", "el grc"),
    *("uz uzs", "lv ltg", "es ext an", "mr gom", "ku sdh"),
)
_FAMILIES = {code: kin.split() for kin in _KIN for code in kin.split()}
_NEIGHBOURS = ("nb nn da sv", "cs sk", "es gl pt ca", "hi mr ne", "hr bs sr sl", "nl af", "bg mk")
_OUR_CODES = {"no": "nb", "tl": "fil"}
_OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*", re.A)  # of a command
_FEWEST_LETTERS = 12
_MOST_READ = 1000  # characters
_LEAD, _LEAD_OF_ROOT = 10.0, 2.0  # in log-likelihood, and more by the root of the length
_GUESS_LEAD = 8.0
_loading = threading.Lock()


def language_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    if not pair.is_named or mt.language is None:
        return
    if said := why_foreign(src, mt):
        yield mt.finding("language", "critical", mt.whole, said)
        return
    if babel_locale(mt.language) is None or mt.language not in _known():
        return note_skipped("the language check", mt.language)
    # Names and terms that were kept say nothing of the language around them.
    kept = {word for word in WORD.findall(src.prose) if not word.islower()}
    kept = {word for word in kept if not UNSPACED.match(word)}
    spans = [mt.whole, *(span for _, span in pair.sentences if len(pair.sentences) > 1)]
    for span in spans:
        text = WORD.sub(lambda word: "" if word[0] in kept else word[0], mt.at(span))
        if other := _other_language(text, mt.language):
            what = "the translation" if span == mt.whole else mt.quote(span)
            said = f"{what} reads as {language_name(other)}, not {language_name(mt.language)}"
            yield mt.finding("language", "critical", span, said)
            if span == mt.whole:
                return


def guessed_language(text: str) -> str | None:
    """Of the widely written ones, if it is clearly ahead."""
    if size_of(text) < _FEWEST_LETTERS:
        return None
    (best, score), *rest = (item for item in _scores(text).items() if item[0] in USUAL_LENGTH)
    rival = next(value for code, value in rest if code not in _FAMILIES.get(best, ()))
    return best if score - rival > _GUESS_LEAD else None


def _other_language(text: str, language: str) -> str | None:
    text = " ".join(_OPTION.sub("", text).split())[:_MOST_READ]
    letters = size_of("".join(letter for letter in text if not letter.isdigit()))
    if letters < _FEWEST_LETTERS:
        return None
    scores = _scores(text)
    own = _FAMILIES.get(language, [language])
    if language == "ja" and letters < 3 * _FEWEST_LETTERS:  # a heading may be all in kanji
        own = ["ja", *_FAMILIES["zh"]]
    best = next(code for code in scores if code in USUAL_LENGTH or code in own)
    lead = scores[best] - max(scores[code] for code in own if code in scores)
    is_close = any({best, language} <= {*codes.split()} for codes in _NEIGHBOURS)
    needed = _LEAD * (1 + is_close) + _LEAD_OF_ROOT * letters**0.5
    return best if lead > needed else None


@lru_cache(maxsize=256)
def _scores(text: str) -> dict[str, float]:
    """Best first."""
    with _loading:
        identifier = _identifier()
    ranked = identifier.rank(text[:_MOST_READ])
    return {_OUR_CODES.get(code, code): float(score) for code, score in ranked}


@cache
def _known() -> frozenset[str]:
    return frozenset(_scores("a"))


@cache
def _identifier() -> Any:
    """Our own, as a user's code may narrow the languages of the package's."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    try:
        return LanguageIdentifier.from_model_file(MODEL_FILE)
    except OSError as error:
        raise ModelError(
            f"could not unpack the language identifier in the temporary folder "
            f"'{tempfile.gettempdir()}': {error.strerror}; free some space there, or set TMPDIR"
        ) from error
