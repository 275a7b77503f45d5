"""A cascade's second stage, which is given the questions that the first will not answer."""

from collections.abc import Iterable
from dataclasses import replace

from prudent.beliefs.belief import Belief, question_of, require_samples
from prudent.core.errors import InputError
from prudent.core.stats import digest
from prudent.guarantees.calibration import Stage
from prudent.policy.answer import UNCERTIFIED, Answer, is_void
from prudent.policy.policy import Policy


class Saved:
    """The second model's stored beliefs, found by their question and, among repeats, their id."""

    def __init__(self, beliefs: Iterable[Belief]) -> None:
        self._beliefs: dict[tuple[str, object], Belief] = {}
        self.digest = ""
        for belief in beliefs:
            require_samples(belief)
            question = question_of(belief)
            self.digest = digest(self.digest, question, *belief.texts)
            for key in ((question, belief.id), (question, None)):
                self._beliefs.setdefault(key, belief)

    def beside(self, first: Belief) -> Belief:
        """Return the second model's belief on the same question, with the first's other fields."""
        question = question_of(first)
        own = self._beliefs.get((question, first.id)) or self._beliefs.get((question, None))
        if own is None:
            raise InputError(
                f"the stages' questions differ: `then` lacks {first.question[:60]!r}; sample both "
                "models on the same questions"
            )
        extra = {name: value for name, value in first.extra.items() if name != "model"}
        references = own.references or first.references
        return replace(own, id=first.id, references=references, extra={**extra, **own.extra})


def stage_of(policy: Policy) -> Stage | None:
    return policy.calibration.then if policy.calibration else None


def second_policy(first: Policy, stage: Stage) -> Policy:
    return replace(
        first,
        model=stage.model,
        sampling=stage.sampling.replace(seed=first.sampling.seed),
        quantifier=stage.calibration.quantifier,
        threshold=stage.threshold,
        calibration=stage.calibration,
    )


def to_draw(first: Belief) -> Belief:
    """Return the question alone, without anything that the first model gave."""
    return replace(first, samples=(), origin=None, candidates=None, response=None, correct=None)


def joined(first: Answer, second: Answer) -> Answer:
    """Return the second stage's answer, uncertified if either stage is."""
    voids = [note for note in first.notes if note.startswith(UNCERTIFIED)]
    notes = tuple(dict.fromkeys([*second.notes, *voids]))
    holds = first.certified and not is_void(second)
    return replace(second, certified=holds, notes=notes, stage=2)
