"""`prudent decide`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, flag, given

if TYPE_CHECKING:
    from prudent.formats.reading import Reader
    from prudent.run.decide_job import DecideJob


@dataclass(frozen=True)
class ShowingFlags:
    """Seeing why"""

    nbest: int | None = flag("Also give the K best distinct texts.", metavar="K")
    matrix: bool | None = flag("Also give every candidate's utility against every sample.")
    summary: bool | None = flag("Score the picks against references, on standard error.")
    score_with: str | None = flag("The utility that does so (chrf).", metavar="UTILITY")
    gold_structure: str | None = flag(
        "Each sample's true kind, for cluster optimality in the summary.", metavar="FIELD"
    )
    report: Path | None = flag("Write the summary and heat maps.", metavar="FILE.html")


@dataclass(frozen=True)
class PoolFlags:
    """Input"""

    samples: str | None = flag(
        "Blocks of pseudo-references; FILE then holds only candidates.", metavar="FILE"
    )
    logprobs: str | None = flag("A log-probability for each sample, one a line.", metavar="FILE")
    references: tuple[str, ...] | None = flag(
        "Gold answers, one a line; repeatable.", "-r", "--references", metavar="FILE"
    )
    merge: tuple[str, ...] | None = flag(
        "Another model's pools for the same prompts; repeatable.", metavar="FILE"
    )


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@click.option("--seed", type=int, default=0, help="For the rules that draw at random (0).")
def decide(
    file: str,
    seed: int,
    common: flags.CommonFlags,
    rule_flags: flags.RuleFlags,
    showing: ShowingFlags,
    meaning_flags: flags.MeaningFlags,
    judge_flags: flags.JudgeFlags,
    input_flags: flags.InputFlags,
    pool_flags: PoolFlags,
    output_flags: flags.OutputFlags,
    worker_flags: flags.WorkerFlags,
) -> None:
    """Choose one response for each row. By default that is MBR with chrF.

    Example: prudent decide candidates.txt -n 20 --utility chrf -o best.txt
    """
    from dataclasses import replace

    from prudent.cli import running, settings
    from prudent.core import checks
    from prudent.formats.reading import reading
    from prudent.policy.policy import Policy
    from prudent.run.decide_job import DecideJob

    groups = (rule_flags, meaning_flags, judge_flags)
    policy = settings.policy_from(*groups, default=Policy(utility="chrf"), seed=seed)
    summarises = given(showing).keys() - {"nbest", "matrix"}
    running.require_writable(showing.report, file, "<!doctype html")
    job = DecideJob(
        policy,
        None if pool_flags.merge or pool_flags.samples else common.n,  # n is then the reader's
        common.device,
        nbest=None if showing.nbest is None else checks.whole("nbest", showing.nbest, 1, 100_000),
        matrix=bool(showing.matrix),
        score_with=(showing.score_with or "chrf") if summarises else None,
        gold_structure=showing.gold_structure,
    )
    layout = replace(
        settings.input_from(file, input_flags, "samples", common.n), **given(pool_flags)
    )
    with (
        reading(layout) as reader,
        running.executed(job, reader, output_flags, worker_flags) as asides,
    ):
        if summarises:
            _summarise(job, reader, asides, showing.report)


def _summarise(job: "DecideJob", reader: "Reader", asides: list[Any], report: Path | None) -> None:
    from contextlib import suppress
    from itertools import islice

    from prudent.cli.tables import aligned
    from prudent.core.errors import InputError, RowError
    from prudent.core.notes import warn_once
    from prudent.formats.records import belief_of
    from prudent.report import decisions
    from prudent.rules.named import apply_rule

    table = decisions.summary_table(asides, job.metric)
    for line in aligned(table):
        messages.say(line)
    if job.score_with == job.policy.utility and any("references" in aside for aside in asides):
        warn_once("the picks were chosen by this metric, which flatters them; see --score-with")
    if report is not None:
        decided: list[Any] = []
        for record in islice(reader.records(), decisions.ROWS_DRAWN):
            with suppress(InputError, RowError):  # the run has reported it
                belief = job.admit(belief_of(record, reader.settings.columns))
                decided += zip(
                    [belief], apply_rule(job.policy.rule, [belief], job.options), strict=True
                )
        decisions.write_report(report, table, decided, job.options.utility())
