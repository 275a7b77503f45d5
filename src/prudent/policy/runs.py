"""Scoring agents' finished runs, and deciding which a policy accepts without a person."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from prudent.beliefs.belief import Belief
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.stats import digest
from prudent.formats.migrate import SEAL
from prudent.formats.runs import RunRow
from prudent.guarantees.calibration import ALONE, COMPARED, Calibration
from prudent.guarantees.calibrator import Calibrator
from prudent.policy.certificate import (
    READING,
    READING_VERSION,
    REPLIES,
    SYSTEM,
    asked_traits,
    group_in,
    why_unbound,
)
from prudent.text.normalise import normalise
from prudent.transcripts.signals import SIGNALS, CheckedStep, check_steps, total_signals
from prudent.transcripts.steps import read_transcript

VERSIONS = {"signals version": 1, READING: READING_VERSION}
"""Raise the first whenever any run gets other signals or shipped weights, so certificates lapse."""

SUPPORT = "support"
WEIGHTS = Path(__file__).with_name("run_weights.json")

_LISTED_WRITES = "list of write_calls"


@dataclass(frozen=True)
class StepScore:
    """One step of a run: a tool call or, where `tool` is None, the way that the run ended.

    Attributes:
        turn: The place of its turn among the run's messages, from 0.
        id: The id of the call.
        confidence: What the run would get if this step's doubts were its only ones. It ranks the
            steps, and is not calibrated.
        doubts: What speaks against the step, in words.
    """

    turn: int
    id: str | None
    tool: str | None
    confidence: float
    doubts: tuple[str, ...]


@dataclass(frozen=True)
class RunScore:
    """What `runs` says of one run.

    Attributes:
        confidence: The estimated chance that the run succeeded, or None if it could not be read.
        steps: Its tool calls and its ending, the weakest first.
        compared_with: How many other runs of its task went into the confidence.
        accepted: Under a policy, whether the run may finish without a person.
        certified: Under a policy, whether its promise covers this run.
        reason: Why the run is not certified.
        error: Why the row could not be read.
        extra: The row's other fields.
    """

    id: Any
    confidence: float | None = None
    steps: tuple[StepScore, ...] = ()
    compared_with: int = 0
    accepted: bool | None = None
    certified: bool | None = None
    reason: str | None = None
    error: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the row that `prudent runs` writes."""
        own = vars(self) | {"steps": [asdict(s) | {"doubts": [*s.doubts]} for s in self.steps]}
        own["extra"] = dict(self.extra) or None
        return {name: v for name, v in own.items() if v is not None or name == "confidence"}


class Conduct(NamedTuple):
    """What runs are compared by: the changes that a run made, and the tools that it used."""

    changes: frozenset[str]
    tools: frozenset[str]


class Run(NamedTuple):
    """A run that has been read. `task` is its value of the grouping field, if it has one."""

    row: RunRow
    task: str | None
    opening: str  # a digest of the user's first turn
    traits: dict[str, list[str]]
    steps: list[CheckedStep]

    @classmethod
    def read(cls, row: RunRow, group: str | None) -> Self:
        """Check a row's steps. Raise `InputError` if the row is malformed."""
        if row.error:
            raise InputError(row.error)
        listed = checks.items("messages", row.messages, "a list of chat messages")
        transcript, writes = read_transcript(listed), row.write_calls
        if writes is not None:
            writes = {str(id) for id in checks.items("write_calls", writes, "a list of calls' ids")}
        steps = check_steps(transcript, writes)
        belief = Belief(transcript.turns, extra={str(k): v for k, v in row.others.items()})
        traits = {SYSTEM: [*map(sys.intern, asked_traits(Belief(transcript.turns))[SYSTEM])]}
        traits[REPLIES] = [*filter(None, [group_in(belief, "model")])]
        traits[_LISTED_WRITES] = ["none" if writes is None else "any"]
        first = next((turn.content for turn in transcript.turns if turn.role == "user"), "")
        task = group_in(belief, group) if group else None
        return cls(row, task, digest(normalise(first)), traits, steps)

    @property
    def conduct(self) -> Conduct:
        changes = frozenset(step.change for step in self.steps if step.change)
        return Conduct(changes, frozenset(step.tool for step in self.steps if step.tool))


class Peers:
    """The runs of one task, counted by their conduct."""

    def __init__(self) -> None:
        self.size = 0
        self._counts = Counter[Conduct]()
        self._chances: dict[Conduct, float] = {}

    def add(self, conduct: Conduct, chance: float, count: int = 1) -> None:
        """Count a run, with the chance that it gets on its own from the shipped weights."""
        self.size += count
        self._counts[conduct] += count
        self._chances[conduct] = self._chances.get(conduct, 0) + count * chance

    def support(self, own: Conduct) -> float:
        """Return the share of the task's runs that made the same changes.

        Each counts by its own chance, and by as little as half of that if it used other tools.
        """
        alike = (
            chance * (1 + _overlap(own.tools, other.tools)) / 2
            for other, chance in self._chances.items()
            if other.changes == own.changes
        )
        return round(sum(alike) / self.size, 9)  # so that the order of the rows cannot matter

    def against(self, step: CheckedStep, own: Conduct) -> tuple[float, list[str]]:
        """Return the support of one step, and a doubt if other runs differ from it."""
        if step.tool is None:
            differing = {other for other in self._counts if other.changes > own.changes}
        else:
            differing = {o for o in self._counts if step.change and step.change not in o.changes}
        support = sum(c for other, c in self._chances.items() if other not in differing)
        count = sum(self._counts[other] for other in differing)
        how = "did not make this change" if step.tool else "made a change that this run did not"
        doubt = f"{count:,} of {self.size - 1:,} other runs {how}"
        return support / self.size, [doubt] * bool(count)


@cache
def shipped(way: str) -> Calibrator:
    """Return the weights that come with Prudent, for runs that are `ALONE` or `COMPARED`."""
    return Calibrator(**json.loads(WEIGHTS.read_text("utf-8"))[way])


def chance_of(calibrator: Calibrator, steps: Sequence[CheckedStep], support: float = 0) -> float:
    signals = dict.fromkeys(calibrator.weights, 0.0) | total_signals(steps) | {SUPPORT: support}
    return calibrator.chance(signals) or 0.0


def peers_by_task(runs: Iterable[Run], alone: Calibrator | None = None) -> dict[str, Peers]:
    tasks: dict[str, Peers] = {}
    for run in runs:
        if run.task is not None:
            chance = chance_of(alone or shipped(ALONE), run.steps)
            tasks.setdefault(run.task, Peers()).add(run.conduct, chance)
    return tasks


def sign_of(signal: str) -> int:
    return -1 if signal in SIGNALS else 1


@dataclass(frozen=True)
class RunScorer:
    """Scores runs among the `tasks` of their file, by calibrated or shipped weights."""

    calibration: Calibration | None = None
    tasks: Mapping[str, Peers] = field(default_factory=dict)

    def score(self, run: Run) -> RunScore:
        peers = self.tasks.get(run.task or "")
        way = self._way(peers.size if peers else 1)
        peers = peers if way == COMPARED and peers and peers.size > 1 else None
        calibrator, conduct = self._calibrator(COMPARED if peers else ALONE), run.conduct
        confidence = chance_of(calibrator, run.steps, peers.support(conduct) if peers else 0)
        steps = []
        for step in run.steps:
            support, doubts = peers.against(step, conduct) if peers else (0, [])
            chance = round(chance_of(calibrator, [step], support), 4)
            steps.append(StepScore(step.turn, step.id, step.tool, chance, (*step.doubts, *doubts)))
        steps.sort(key=lambda step: step.confidence)
        size = peers.size if peers else 1
        verdict = self._verdict(run, confidence, way, size)
        others = run.row.others
        return RunScore(run.row.id, confidence, tuple(steps), size - 1, extra=others, **verdict)

    def failed(self, row: RunRow, cause: str) -> RunScore:
        """Return the result for a row that cannot be read, which no policy accepts."""
        no = None if self.calibration is None else False
        return RunScore(row.id, accepted=no, certified=no, error=cause, extra=row.others)

    def _calibrator(self, way: str) -> Calibrator:
        if not (self.calibration and self.calibration.runs):
            return shipped(way)
        return self.calibration.runs.compared if way == COMPARED else self.calibration.calibrator

    def _way(self, size: int) -> str:
        """Return which promise applies to a run whose task has so many runs."""
        if not (self.calibration and (promises := self.calibration.runs)):
            return COMPARED
        if COMPARED not in promises.shares:
            return ALONE
        # If tasks of one run stood beside larger ones in calibration, the promise is for the mix.
        return COMPARED if size > 1 or (promises.fewest == 1 and self._compares_any) else ALONE

    @cached_property
    def _compares_any(self) -> bool:
        return any(peers.size > 1 for peers in self.tasks.values())

    def _verdict(self, run: Run, confidence: float, way: str, size: int) -> dict[str, Any]:
        if not ((calibration := self.calibration) and (promises := calibration.runs)):
            return {}
        threshold = (calibration.thresholds or {}).get(way)
        reason = why_unbound(calibration.binding or {}, run.traits)
        reason = reason and reason.replace("this question", "this run")
        if calibration.settings.get(SEAL) != calibration.seal:
            reason = "the policy was edited after it was calibrated"
        elif any(calibration.settings.get(name) != now for name, now in VERSIONS.items()):
            reason = (
                "Prudent has changed how it reads runs since this policy was calibrated; certify "
                "it again with `prudent calibrate --runs`"
            )
        elif threshold is None:
            reason = (
                f"the policy is certified only where other runs have the same '{promises.group}', "
                "and this run has none"
            )
        elif way == COMPARED and not promises.fewest <= size <= promises.most:
            span = " to ".join(map(str, dict.fromkeys([promises.fewest, promises.most])))
            reason = f"the policy was calibrated on tasks of {span} runs, and this one has {size}"
        accepted = threshold is not None and confidence >= threshold
        return {"accepted": accepted, "certified": reason is None, "reason": reason}


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1.0


def require_group(group: str | None, tasks: Mapping[str, Peers]) -> None:
    if group is not None and not tasks:
        raise InputError(f"no run has the field '{group}', which `group` names")
