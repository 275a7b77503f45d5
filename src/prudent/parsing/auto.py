"""The forms that an answer can take, and the parser `auto`, which chooses among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from prudent.beliefs.belief import Prompt
from prudent.parsing import code, final, json_answers, labels, options, tool_calls
from prudent.parsing.protocol import Parsed, Step, Steps
from prudent.parsing.refusals import set_refusals_aside
from prudent.parsing.trimming import as_whole, own_turns, without_thinking
from prudent.readers.protocol import Reader
from prudent.readers.rules import LEXICAL
from prudent.text.json_values import nfc
from prudent.text.markdown import fences_in

_TRIMMING = (without_thinking, own_turns, set_refusals_aside)


def _as_text(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    return [t if t.kind else replace(t, shown=nfc(t.shown), kind="text") for t in texts]


def _mark_whole(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Mark each text whose answer could be read as complete, even if later words were cut off."""
    return [as_whole(text) if text.answer else text for text in texts]


def _without_broken_remark(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Remove what breaks off after the last whole block of code."""

    def trimmed(text: Parsed) -> Parsed:
        ends = [fence.end for fence in fences_in(text.shown) if fence.is_closed]
        return replace(text, shown=text.shown[: ends[-1]]) if ends else text

    return [trimmed(text) if text.answer and text.sample.is_cut_off else text for text in texts]


_STEPS: dict[str, tuple[Step, ...]] = {
    "tool-calls": (tool_calls.parse, _as_text),
    "json": (json_answers.parse, _mark_whole),
    "json-unordered": (partial(json_answers.parse, ordered=False), _mark_whole),
    "code": (code.parse, _without_broken_remark, _mark_whole),
    "choice": (options.options,),
    "final": (final.final_answers,),
    "number": (final.numbers,),
    "label": (labels.parse,),
    "text": (_as_text,),
}
# The first that fits wins.
_FITS = {
    "tool-calls": tool_calls.fits,
    "json": json_answers.fits,
    "code": code.fits,
    "choice": options.fits,
    "final": final.fits,
    "label": labels.fits,
}


def form(name: str) -> Steps:
    """Return the parser for one form of answer."""
    return Steps(name, (*_TRIMMING, *_STEPS[name]))


def json_form(path: str = "") -> Steps:
    """Return the parser for a whole JSON value, or for the one field at `path`."""
    field = partial(json_answers.parse_field, path=path)
    return Steps(f"json:{path}", (*_TRIMMING, field, _mark_whole)) if path else form("json")


class Auto(NamedTuple):
    """The parser that reads a belief in the first form that fits its samples."""

    signature: str = "auto"
    reader: Reader = LEXICAL

    def with_reader(self, reader: Reader) -> "Auto":
        return self._replace(reader=reader)

    def chosen_for(self, prompt: Prompt | None, samples: Sequence[Parsed]) -> Steps:
        replies = Steps("", _TRIMMING).with_reader(self.reader).parse(prompt, samples)
        name = next((name for name, fits in _FITS.items() if fits(prompt, replies)), "text")
        return form(name).with_reader(self.reader)

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        return self.chosen_for(prompt, texts).parse(prompt, texts)


def asks_for_structure(prompt: Prompt | None) -> bool:
    return json_answers.is_asked_for(prompt) or code.is_asked_for(prompt)
