"""Observing a file for a study, with the runner's readers, checks and workers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from prudent.core.belief import Belief
from prudent.core.survey import Fact, Survey
from prudent.formats.reading import Reader
from prudent.run.jobs import SUMMARY, Job, Row
from prudent.run.runner import RunOptions, Watcher, run
from prudent.run.sinks import StreamSink
from prudent.study.observing import Observation, Observed, Observer


@dataclass(frozen=True)
class _ObserveJob(Job):
    observer: Observer

    command = "observe"
    columns = ()
    has_asides = True

    @property
    def wants_gpu(self) -> bool:
        return self.observer.policy.meaning == "nli" and self.observer.device != "cpu"

    def settings(self) -> Row:
        """Its rows are never resumed. What models said is in the comparison cache."""
        return {}

    def admit(self, belief: Belief) -> Belief:
        return self.observer.admit(belief)

    def facts(self, belief: Belief) -> Iterable[Fact]:
        return self.observer.facts(belief)

    def surveyed(self, survey: Survey) -> Job:
        return _ObserveJob(self.observer.surveyed(survey))

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        return [{SUMMARY: found} for found in self.observer.observe(beliefs)]


def observe_file(
    observer: Observer, reader: Reader, options: RunOptions, watcher: Watcher
) -> Observed:
    """Rows that fail are reported to `watcher` and left out."""
    with Path(os.devnull).open("wb") as nowhere:
        job, survey, found = run(
            _ObserveJob(observer), reader, options, watcher, StreamSink(nowhere)
        )
    assert isinstance(job, _ObserveJob)
    return Observed(job.observer, survey, [Observation(*values) for values in found if values])
