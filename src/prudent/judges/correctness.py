"""Judging whether a response is right, by a row's gold answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.judges import learned, matching, objections
from prudent.readers import llm
from prudent.readers.llm import LmJudge
from prudent.readers.nli import NliModel
from prudent.readers.protocol import ENTAILMENT, AnswerPair

_BY_WORDS = {
    "exact": matching.exact,
    "contains": matching.contains,
    "f1": matching.token_f1,
    "rouge-l": matching.rouge_l,
    "number": matching.number,
}
JUDGES = ("learned", *_BY_WORDS, "nli", "lm")
_BARS = {"learned": 0.5, "f1": 0.5, "rouge-l": 0.3, "nli": 0.5, "lm": 0.5}


@dataclass(frozen=True)
class Correctness:
    """A response is right if its measure against some gold answer is above `bar`."""

    name: str
    bar: float

    @classmethod
    def parse(cls, form: str) -> Self:
        """Read a judge's name, which may carry another bar, as "f1:0.7" does."""
        name, colon, bar = checks.text("judge", form).partition(":")
        checks.one_of("judge", name, JUDGES)
        if not colon:
            return cls(name, _BARS.get(name, 0))
        if name not in _BARS:
            raise InputError(f"the judge {name} takes no bar; {', '.join(_BARS)} do")
        try:
            return cls(name, checks.number("the judge's bar", float(bar), 0, 0.999))
        except ValueError:
            checks.refuse("the judge's bar", "a number from 0 to under 1", bar)

    def __str__(self) -> str:
        return self.name if self.bar == _BARS.get(self.name, 0) else f"{self.name}:{self.bar:g}"

    @property
    def gives_chances(self) -> bool:
        return self.name not in _BY_WORDS

    def require_usable(self, belief: Belief) -> None:
        if not (golds := _written(belief)):
            raise InputError("there is no gold answer (references) to judge by")
        if self.name == "number" and not any(map(matching.last_number, golds)):
            raise InputError(f"the judge number finds none in the gold answer {golds[0][:60]!r}")

    def verdicts(
        self,
        beliefs: Sequence[Belief],
        responses: Sequence[str],
        nli: Callable[[], NliModel],
        judge: Callable[[], LmJudge],
    ) -> list[bool | None]:
        """Return whether each response is right, or None where the judge gave no verdict."""
        chances = self.chances(beliefs, responses, nli, judge)
        return [None if chance is None else self.passes(chance) for chance in chances]

    def passes(self, chance: float) -> bool:
        """Return the verdict that goes with a chance."""
        return chance > self.bar

    def chances(
        self,
        beliefs: Sequence[Belief],
        responses: Sequence[str],
        nli: Callable[[], NliModel],
        judge: Callable[[], LmJudge],
    ) -> list[float | None]:
        """Return the chance that each response is right, or None. A judge of words gives 0 or 1."""
        rows = zip(beliefs, responses, strict=True)
        if self.name == "learned":
            cases = [learned.Case(b.question, _written(b), text) for b, text in rows]
            return list(learned.chances(cases))
        if self.name == "nli":
            return self._by_entailment(beliefs, responses, nli())
        if self.name == "lm":
            return self._by_model(beliefs, responses, judge())
        return [float(self._matches(belief, response)) for belief, response in rows]

    def _matches(self, belief: Belief, response: str) -> bool:
        measure, looks_within = _BY_WORDS[self.name], self.name not in ("exact", "number")
        has_figures = any(map(str.isdigit, response))
        language = learned.language_of(belief.question, response) if has_figures else "en"

        def plain(text: str) -> str:
            return text if language == "en" else matching.in_plain_digits(text, language)

        return any(
            measure(plain(response), plain(gold)) > self.bar
            and not (looks_within and objections.prefers_another(belief.question, gold, response))
            for gold in _written(belief)
        )

    def _by_entailment(
        self, beliefs: Sequence[Belief], responses: Sequence[str], nli: NliModel
    ) -> list[float | None]:
        """Try one gold answer a round, for the responses that have entailed none so far."""
        golds = [gold_answers(belief) for belief in beliefs]
        best = [
            max((matching.exact(response, gold) for gold in own), default=0.0)
            for response, own in zip(responses, golds, strict=True)
        ]
        for turn in range(max(map(len, golds), default=0)):
            rows = [i for i, text in enumerate(responses) if text.strip() and best[i] <= self.bar]
            rows = [i for i in rows if turn < len(golds[i])]
            pairs = [AnswerPair(beliefs[i].question, responses[i], golds[i][turn]) for i in rows]
            for row, chance in zip(rows, nli.relate(pairs)[:, ENTAILMENT].tolist(), strict=True):
                best[row] = max(best[row], chance)
        return list(best)

    def _by_model(
        self, beliefs: Sequence[Belief], responses: Sequence[str], judge: LmJudge
    ) -> list[float | None]:
        asked = [
            llm.is_correct(belief, response, gold_answers(belief)) if response.strip() else []
            for belief, response in zip(beliefs, responses, strict=True)
        ]
        replies = iter(judge.chance([p for some in asked for p in some], "Yes", "No").tolist())
        chances: list[float | None] = []
        for some in asked:
            own = [next(replies) for _ in some]
            best = max((chance for chance in own if not math.isnan(chance)), default=0.0)
            chances.append(None if not self.passes(best) and any(map(math.isnan, own)) else best)
        return chances


def gold_answers(belief: Belief) -> list[str]:
    """Return the distinct gold answers, whatever their case or punctuation, without blanks."""
    distinct: dict[tuple[str, ...], str] = {}
    for gold in _written(belief):
        distinct.setdefault(matching.words(gold), gold)
    return list(distinct.values())


def _written(belief: Belief) -> list[str]:
    """Return every spelling of the gold answers, since "$5" and "€5" have the same words."""
    return [gold.strip() for gold in belief.references or () if gold.strip()]
