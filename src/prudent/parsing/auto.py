"""The forms that an answer can take, and telling which of them a belief's samples have."""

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

_UNDRESSING = (without_thinking, own_turns, set_refusals_aside)


def _as_text(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    return [t if t.kind else replace(t, shown=nfc(t.shown), kind="text") for t in texts]


def _closed(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """What could be read is whole, though words after it were cut off."""
    return [as_whole(text) if text.answer else text for text in texts]


def _less_broken_remark(prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
    """Words that break off after a whole block of code are not shown."""
    return [
        replace(text, shown="".join(text.shown.rpartition("```")[:2]))
        if text.answer and text.sample.is_cut_off and "```" in text.shown
        else text
        for text in texts
    ]


_STEPS: dict[str, tuple[Step, ...]] = {
    "tool-calls": (tool_calls.parse, _as_text),
    "json": (json_answers.parse, _closed),
    "json-unordered": (partial(json_answers.parse, ordered=False), _closed),
    "code": (code.parse, _less_broken_remark, _closed),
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
    return Steps(name, (*_UNDRESSING, *_STEPS[name]))


def json_form(path: str = "") -> Steps:
    field = partial(json_answers.parse_field, path=path)
    return Steps(f"json:{path}", (*_UNDRESSING, field, _closed)) if path else form("json")


class Auto(NamedTuple):
    signature: str = "auto"
    reader: Reader = LEXICAL

    def with_reader(self, reader: Reader) -> "Auto":
        return self._replace(reader=reader)

    def chosen_for(self, prompt: Prompt | None, samples: Sequence[Parsed]) -> Steps:
        replies = Steps("", _UNDRESSING).with_reader(self.reader).parse(prompt, samples)
        name = next((name for name, fits in _FITS.items() if fits(prompt, replies)), "text")
        return form(name).with_reader(self.reader)

    def parse(self, prompt: Prompt | None, texts: Sequence[Parsed]) -> list[Parsed]:
        return self.chosen_for(prompt, texts).parse(prompt, texts)


def asks_for_structure(prompt: Prompt | None) -> bool:
    return json_answers.is_asked_for(prompt) or code.is_asked_for(prompt)
