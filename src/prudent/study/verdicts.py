"""Given responses against their gold answers, and those verdicts against people's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from prudent.beliefs.belief import Belief, Sample
from prudent.core.errors import InputError
from prudent.formats.fields import stored, verdict
from prudent.judges.correctness import Correctness
from prudent.quantifiers.toolkit import Toolkit
from prudent.study.labels import judged_part


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What `judge` made of one response.

    Attributes:
        correct: None if the judge, a language model, said neither yes nor no.
        chance: That the response is right. None from a judge that only matches words.
        label: The row's own label, if it has one.
        response: The text that was judged.
        belief: The row.
    """

    correct: bool | None
    chance: float | None
    label: bool | None
    response: str
    belief: Belief = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.correct)

    def to_dict(self) -> dict[str, Any]:
        """As JSON types."""
        return {name: value for name, value in vars(self).items() if name != "belief"}


@dataclass(frozen=True)
class Judging:
    """`label` names the field of people's labels, where that is not `correct`."""

    judge: Correctness
    label: str | None = None

    def label_of(self, belief: Belief) -> bool | None:
        if self.label is None:
            return belief.correct
        return verdict(self.label, stored(belief, self.label))

    def response_of(self, belief: Belief) -> str:
        """Its own, or else its only sample. A row that cannot be judged is refused here."""
        if "confidence_kind" in belief.extra and "answer" not in belief.extra:
            # Its `answer`, a usual name for gold, was read as the references.
            raise InputError("this is a row from `prudent answer`; add its gold as 'references'")
        texts = {*belief.texts} if belief.response is None else {belief.response}
        if len(texts) != 1:
            others = ", ".join(belief.extra)[:200]
            raise InputError(
                "there is no response to judge; "
                + ("`prudent evaluate` chooses among samples, or " if texts else "")
                + "name its field with `response`"
                + (f" (the row also has {others})" if others else "")
            )
        self.judge.require_usable(belief)
        return texts.pop()

    def verdicts(self, beliefs: Sequence[Belief], tools: Toolkit) -> list[Verdict]:
        judge, responses = self.judge, [*map(self.response_of, beliefs)]
        rows = [*zip(beliefs, responses, strict=True)]
        alone = [replace(belief, samples=(Sample(text),), response=text) for belief, text in rows]
        answers = [judged_part(tools.read(belief), belief.texts[0]) for belief in alone]
        chances = judge.chances(beliefs, answers, tools.nli, tools.judge)
        return [
            Verdict(
                correct=None if chance is None else judge.passes(chance),
                chance=chance if judge.gives_chances else None,
                label=self.label_of(belief),
                response=response,
                belief=belief,
            )
            for (belief, response), chance in zip(rows, chances, strict=True)
        ]

    def summary(self, rows: Iterable[Sequence[bool | None]]) -> str:
        """Of rows that each hold a verdict and a label."""
        judged = [(said, label) for said, label in rows if said is not None]
        if not judged:
            return f"the judge {self.judge} gave no verdict"
        right = sum(said for said, _ in judged)
        line = f"{right:,} of {len(judged):,} right ({right / len(judged):.1%}) by {self.judge}"
        if not (pairs := [(said, label) for said, label in judged if label is not None]):
            return line
        agreed, beyond_chance = sum(said == label for said, label in pairs), kappa(pairs)
        line += f"; it agrees with {agreed:,} of {len(pairs):,} labels ({agreed / len(pairs):.1%}"
        return line + (")" if beyond_chance is None else f", kappa {beyond_chance:.2f})")


def kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Cohen's. None where both sides always say the same one thing."""
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    apart_by_chance = first + second - 2 * first * second
    apart = sum(one != other for one, other in pairs) / len(pairs)
    return 1 - apart / apart_by_chance if apart_by_chance else None
