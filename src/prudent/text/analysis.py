"""One analysis of a text, which every part of Prudent shares."""

from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from prudent.text.language import detect_language
from prudent.text.markdown import Block, Span, blocks_of
from prudent.text.negation import negations_in
from prudent.text.sentences import sentences_in

if TYPE_CHECKING:
    from prudent.text.values import Value

_LONG = 4000  # characters; only a few texts that are longer stay in the cache


class Text:
    """A text and its parts. Each part is computed on first use, and its spans index `string`."""

    def __init__(self, string: str, language: str | None = None) -> None:
        self.string = string
        self._language = language

    def __getitem__(self, span: Span) -> str:
        return self.string[span[0] : span[1]]

    @cached_property
    def language(self) -> str | None:
        """The language that was given, or else the one that is detected, or None if unsure."""
        return self._language or detect_language(self.string)

    @cached_property
    def blocks(self) -> Block:
        """The root of the text's Markdown blocks."""
        return blocks_of(self.string)

    @cached_property
    def sentences(self) -> tuple[Span, ...]:
        """The sentences of its paragraphs, headings and table cells. Code has none."""
        own = (sentences_in(self.string, b.lines, self._language) for b in self.blocks.walk())
        return tuple(chain.from_iterable(own))

    @cached_property
    def negations(self) -> tuple[Span, ...]:
        """The words that deny something, as "not" does, though not in "not only"."""
        return tuple(negations_in(self.string, self.language))

    @cached_property
    def values(self) -> "tuple[Value, ...]":
        """The text's numbers, quantities, sums of money, dates, times, addresses and codes."""
        from prudent.text.scanning import read_values  # its patterns take time to compile

        return tuple(read_values(self.string, self.language))


def analyse(text: str, language: str | None = None) -> Text:
    """Return the analysis of a text, which is cached. Without a `language`, it is detected."""
    return (_analyse_long if len(text) > _LONG else _analyse_short)(text, language)


_analyse_short, _analyse_long = lru_cache(maxsize=2048)(Text), lru_cache(maxsize=16)(Text)
