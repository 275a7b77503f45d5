"""Observing a file for a study, with the runner's checks and workers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prudent.beliefs.belief import Belief
from prudent.core.settings.files import RunOptions
from prudent.core.survey import Fact, Survey
from prudent.formats.reading import RowSource
from prudent.jobs.protocol import SUMMARY, Job, Row
from prudent.jobs.runner import run
from prudent.jobs.sinks import StreamSink
from prudent.study.observing import Observation, Observed, Observer


@dataclass(frozen=True)
class _ObserveJob(Job):
    observer: Observer

    command = "observe"
    columns = ()
    has_summaries = True

    def settings(self) -> Row:
        """Return no settings, as these rows are never resumed."""
        return {}

    def admit(self, belief: Belief) -> Belief:
        return self.observer.admit(belief)

    def facts(self, belief: Belief) -> Iterable[Fact]:
        return self.observer.facts(belief)

    def surveyed(self, survey: Survey) -> Job:
        return replace(self, observer=self.observer.surveyed(survey))

    def rows(self, beliefs: Sequence[Belief]) -> list[Row]:
        return [{SUMMARY: found} for found in self.observer.observe(beliefs)]


def observe_file(observer: Observer, reader: RowSource, options: RunOptions) -> Observed:
    """Return the observations of a file's rows. Rows that fail are reported and left out."""
    with Path(os.devnull).open("wb") as nowhere:
        job = _ObserveJob(observer.pipeline, observer)
        fitted, survey, found, _ = run(job, reader, options, StreamSink(nowhere))
    assert isinstance(fitted, _ObserveJob)
    return Observed(fitted.observer, survey, [Observation(*values) for values in found if values])
