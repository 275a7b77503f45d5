"""The batch command `runs`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.stats import digest
from prudent.core.survey import Fact, Survey
from prudent.formats.beliefs import storable_fields
from prudent.formats.runs import UNPARSED, RunRow, run_row
from prudent.guarantees.calibration import ALONE
from prudent.jobs.protocol import Job, Row
from prudent.policy.runs import (
    VERSIONS,
    WEIGHTS,
    Conduct,
    Peers,
    Run,
    RunScore,
    RunScorer,
    chance_of,
    require_group,
    shipped,
)


@dataclass(frozen=True)
class RunsJob(Job):
    """Scores each run. The runner's first pass gathers what the runs of each task did."""

    scorer: RunScorer
    group: str | None
    needs_group: bool  # the user named it, and did not just give a policy that has one
    names: Mapping[str, str]

    command = "runs"
    loads_model = False

    @property
    def columns(self) -> tuple[str, ...]:
        verdict = ("accepted", "certified", "reason") if self.scorer.calibration else ()
        return ("id", "confidence", *verdict, "compared_with", "steps", "extra", "error")

    def settings(self) -> Row:
        calibration = self.scorer.calibration
        own = {"group": self.group, "calibration": calibration and calibration.seal}
        return {**VERSIONS, **own, "weights": digest(WEIGHTS.read_text("utf-8"))}

    def admit(self, belief: Belief) -> Belief:
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        if self.group is None:
            return
        with suppress(InputError):  # the row fails in the second pass
            run = Run.read(self._row(belief), self.group)
            yield "readable", ""
            if run.task is not None:
                chance = chance_of(shipped(ALONE), run.steps)
                yield "run", json.dumps([run.task, *map(sorted, run.conduct), chance])

    def surveyed(self, survey: Survey) -> Job:
        tasks: dict[str, Peers] = {}
        for fact in survey.values("run"):
            task, changes, tools, chance = json.loads(fact)
            conduct = Conduct(frozenset(changes), frozenset(tools))
            tasks.setdefault(task, Peers()).add(conduct, chance, survey.counts["run", fact])
        if self.needs_group and survey.values("readable"):
            require_group(self.group, tasks)
        return replace(self, scorer=replace(self.scorer, tasks=tasks))

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        runs = [Run.read(self._row(belief), self.group) for belief in beliefs]
        return [_written(self.scorer.score(run)) for run in runs]

    def failed_row(self, belief: Belief, cause: str) -> Row:
        failed = self.scorer.failed(self._row(belief), cause)
        with suppress(InputError):
            return _written(failed)
        return replace(failed, extra={}).to_dict()

    def lines(self, row: Row) -> list[str]:
        return ["" if row["confidence"] is None else f"{row['confidence']:.6g}"]

    def _row(self, belief: Belief) -> RunRow:
        return run_row(belief.extra[UNPARSED], belief.id, self.names)


def _written(score: RunScore) -> Row:
    return replace(score, extra=storable_fields(dict(score.extra))).to_dict()
