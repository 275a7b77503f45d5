"""One belief as its parsers read it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from prudent.core.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.parsing.base import Parsed, Parser


class Reading:
    """Its samples, candidates and given response are parsed once, together.

    Attributes:
        shown: The belief with each text as a user is given it. Utilities rank these.
        answers: That with each text cut down to its answer. Clusters and votes read these.
        is_vote: Whether answers were picked out of the texts, so that the commonest must win.
    """

    def __init__(self, belief: Belief, parsers: Sequence[Parser]) -> None:
        self.belief = self.shown = self.answers = belief
        self.is_vote = False
        self._parsers = parsers
        self._known: dict[str, Parsed] = {}
        if not parsers:
            return
        response = [] if belief.response is None else [belief.response]
        parsed = self._parse([*belief.samples, *(belief.candidates or ()), *response])
        # A text that was shown stands for the first of its sources that asserts something.
        for text in sorted(parsed, key=lambda text: not text.answer):
            self._known.setdefault(text.shown.strip(), text)
        self.samples = parsed[: len(belief.samples)]
        self.shown = self._rewritten(parsed, lambda text: text.shown)
        self.answers = self._rewritten(parsed, lambda text: text.answer)
        self.is_vote = any(
            text.kind != "text" if text.kind else text.answer not in ("", text.shown)
            for text in parsed
        )

    @cached_property
    def samples(self) -> list[Parsed]:
        return [*map(Parsed.of, self.belief.samples)]

    def of(self, shown: str) -> Parsed:
        """Of one of the belief's texts as it is shown, or of any other text."""
        if not self._parsers:
            return Parsed.of(shown)
        return self._known.get(shown.strip()) or self._parse([*self.belief.samples, shown])[-1]

    def _parse(self, given: Sequence[Sample | str]) -> list[Parsed]:
        texts = [*map(Parsed.of, given)]
        for parser in self._parsers:
            texts = list(parser.parse(self.belief.prompt, texts))
            if len(texts) != len(given) or not all(isinstance(text, Parsed) for text in texts):
                raise InputError(f"the parser {parser.signature} must give a Parsed for each text")
        return texts

    def _rewritten(self, parsed: Sequence[Parsed], part: Callable[[Parsed], str]) -> Belief:
        belief, others = self.belief, [*map(part, parsed[len(self.samples) :])]
        return replace(
            belief,
            samples=tuple(replace(t.sample, text=part(t), refusal=t.refusal) for t in self.samples),
            response=None if belief.response is None else others.pop(),
            candidates=None if belief.candidates is None else tuple(others),
        )
