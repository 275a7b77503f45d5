"""The check `language`, by py3langid, whose model comes in its package."""

import re
from collections.abc import Iterator

from prudent.review.findings import Finding, Pair
from prudent.review.locales import (
    UNSPACED,
    USUAL_LENGTH,
    WORD,
    language_name,
    note_skipped,
    size_of,
)
from prudent.review.scripts import why_foreign
from prudent.text.language import language_scores
from prudent.text.lexicon import babel_locale

_KIN = (  # too alike to tell apart in one sentence
    *("nb nn", "hr bs sr", "id ms", "zh wuu yue", "ar ary arz", "he hbo", "en pcm", "el grc"),
    *("uz uzs", "lv ltg", "es ext an", "mr gom", "ku sdh"),
)
_FAMILIES = {code: kin.split() for kin in _KIN for code in kin.split()}
_NEIGHBOURS = ("nb nn da sv", "cs sk", "es gl pt ca", "hi mr ne", "hr bs sr sl", "nl af", "bg mk")
_OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*", re.A)  # of a command
_FEWEST_LETTERS = 12
_MOST_READ = 1000  # characters
_LEAD, _LEAD_OF_ROOT = 10.0, 2.0  # in log-likelihood, and more by the root of the length


def language_findings(pair: Pair) -> Iterator[Finding]:
    src, mt = pair.src, pair.mt
    if not pair.is_named or mt.language is None:
        return
    if said := why_foreign(src, mt):
        yield mt.finding("language", "critical", mt.whole, said)
        return
    if babel_locale(mt.language) is None or mt.language not in language_scores("a"):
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


def _other_language(text: str, language: str) -> str | None:
    text = " ".join(_OPTION.sub("", text).split())[:_MOST_READ]
    letters = size_of("".join(letter for letter in text if not letter.isdigit()))
    if letters < _FEWEST_LETTERS:
        return None
    scores = language_scores(text)
    own = _FAMILIES.get(language, [language])
    if language == "ja" and letters < 3 * _FEWEST_LETTERS:  # a heading may be all in kanji
        own = ["ja", *_FAMILIES["zh"]]
    best = next(code for code in scores if code in USUAL_LENGTH or code in own)
    lead = scores[best] - max(scores[code] for code in own if code in scores)
    is_close = any({best, language} <= {*codes.split()} for codes in _NEIGHBOURS)
    needed = _LEAD * (1 + is_close) + _LEAD_OF_ROOT * letters**0.5
    return best if lead > needed else None
