"""What the study commands share: from their flags to the observations of a file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from prudent.cli import settings
from prudent.cli.flags import LabelFlags, StudyFlags
from prudent.cli.running import reported
from prudent.core.errors import InputError
from prudent.formats.reading import reading
from prudent.run.observe_job import observe_file
from prudent.study.labels import LabelSource
from prudent.study.marks import read_marks, with_marks
from prudent.study.observing import Observed, Observer
from prudent.study.setup import quantifiers_to_try, uncalibrated


def observer_from(
    study: StudyFlags,
    labels: LabelFlags | None,
    quantifiers: Sequence[str] | None,
    kind: type[Observer] = Observer,
    **manner: bool,
) -> Observer:
    policy = settings.policy_from(study.policy, study.rule, study.meaning, study.scoring)
    if labels and labels.marks and (labels.judge or labels.label):
        raise InputError("labels come from --marks, --judge or --label; give only one")
    return kind(
        policy=uncalibrated(policy) if kind is Observer else policy,
        model=settings.named_model(study.model, study.common.device, policy),
        device=study.common.device,
        n=settings.samples_wanted(study.policy, policy, study.common.n),
        quantifiers=() if quantifiers is None else quantifiers_to_try(quantifiers),
        labelling=None
        if labels is None or labels.marks
        else LabelSource(labels.judge, labels.label),
        group=labels.group if labels else None,
        **manner,
    )


@contextmanager
def observed(
    command: str,
    file: str,
    observer: Observer,
    study: StudyFlags,
    sheet: str | None = None,
    response: str | None = None,
) -> Iterator[Observed]:
    """When the block ends, so does the program, with status 1, if rows failed."""
    marks = None if sheet is None else read_marks(sheet)
    layout = settings.input_from(file, study.input, "samples", study.common.n, response)
    with reported(command, "are left out") as report:
        with reading(layout) as reader, closing(report):
            found = observe_file(observer, reader, settings.run_options(study.workers), report)
        yield found if marks is None else with_marks(found, marks)
