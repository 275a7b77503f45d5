"""The batch command `judge`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prudent.beliefs.belief import Belief
from prudent.core.errors import InputError
from prudent.core.survey import Fact, Survey
from prudent.jobs.protocol import SUMMARY, Job, Row, with_extra
from prudent.judges import learned
from prudent.policy.certificate import READING, READING_VERSION
from prudent.study.labels import Judging


@dataclass(frozen=True)
class JudgeJob(Job):
    """Judges each row. A row that cannot be judged fails, and a file of only such is refused."""

    judging: Judging

    command = "judge"
    has_summaries = True
    columns = ("id", "correct", "chance", "label", "response", "extra", "error")

    @property
    def loads_model(self) -> bool:
        return self.judging.judge.name in ("nli", "lm")

    def admit(self, belief: Belief) -> Belief:
        self.judging.label_of(belief)
        if belief.response is None and len({*belief.texts}) > 1:  # a file for another command
            self.judging.response_of(belief)
        return belief

    def facts(self, belief: Belief) -> Iterator[Fact]:
        try:
            self.judging.response_of(belief)
        except InputError as error:
            yield "unusable", str(error)
        else:
            yield "kind", "usable"

    def surveyed(self, survey: Survey) -> Job:
        if (causes := survey.values("unusable")) and not survey.counts["kind", "usable"]:
            raise InputError(f"{survey.first_place['unusable', causes[0]]}: {causes[0]}")
        return self

    def settings(self) -> Row:
        judge, tools = self.judging.judge, self.pipeline.tools()
        settings: Row = {"judge": str(judge), "label": self.judging.label}
        settings["extract"] = self.pipeline.policy.scoring.extract
        if self.loads_model:
            model = tools.nli() if judge.name == "nli" else tools.judge()
            return settings | {"judge_model": model.signature}
        return settings | {"judge's version": learned.VERSION, READING: READING_VERSION}

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        return [
            with_extra(verdict.belief, verdict.to_dict())
            | {SUMMARY: [verdict.correct, verdict.label]}
            for verdict in self.judging.verdicts(beliefs, self.pipeline.tools())
        ]

    def lines(self, row: Row) -> list[str]:
        return ["" if row.get("correct") is None else str(row["correct"]).lower()]
