"""`prudent hedge` and `prudent faithfulness`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, flag, given
from prudent.cli.tables import aligned

if TYPE_CHECKING:
    from prudent.study.cmfg import Faithfulness


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.response
@click.option("--report", type=click.Path(path_type=Path), metavar="FILE.html", help="Write one.")
def hedge(
    file: str,
    response: str | None,
    report: Path | None,
    answering: flags.AnsweringFlags,
    input_flags: flags.InputFlags,
    output_flags: flags.OutputFlags,
    worker_flags: flags.WorkerFlags,
) -> None:
    """Say how sure the model is of each response. A row without one gets the best sample.

    Example: prudent hedge beliefs.jsonl --style postfix
    """
    from prudent.cli import running, settings
    from prudent.formats.reading import reading
    from prudent.policy.policy import HEDGING
    from prudent.report.answers import write_report
    from prudent.run.policy_jobs import HedgeJob

    running.require_writable(report, file, "<!doctype html")
    job = HedgeJob(**settings.answering_from(answering, HEDGING), reports=report is not None)
    lines_are = settings.lines_are(input_flags)
    with (
        reading(
            settings.input_from(file, input_flags, lines_are, answering.common.n, response)
        ) as reader,
        running.executed(job, reader, output_flags, worker_flags) as rows,
    ):
        if report is not None:
            write_report(report, [row for row in rows if row])


@dataclass(frozen=True)
class MeasuringFlags:
    """Measuring"""

    decisiveness: str | None = flag("Read it by phrases (default), or by an lm as judge.")
    judge: str | None = flag("Against references: contains (default), exact, f1, nli or lm.")
    empty_bins: str | None = flag("In cMFG: skip them (default), or count them as half or zero.")
    prompt_to_hedge: bool | None = flag("The baseline: ask the model itself to hedge.")


@click.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.response
@click.option("--samples", metavar="FILE", help="Fresh beliefs for FILE's rows, matched by id.")
@flags.as_json
def faithfulness(
    file: str,
    response: str | None,
    samples: str | None,
    as_json: bool,
    measuring: MeasuringFlags,
    answering: flags.AnsweringFlags,
    input_flags: flags.InputFlags,
) -> None:
    """Measure how well hedges match confidence (cMFG).

    A row's hedged response is held to its samples. What a row lacks is drawn from the model: a
    greedy response, and fresh samples.

    Example: prudent faithfulness questions.csv -m my-tuned-model
    """
    from prudent.cli import settings
    from prudent.formats.files import beliefs_in, read_beliefs, with_samples_of
    from prudent.policy.policy import HEDGING, own_model, toolkit_for
    from prudent.study.cmfg import summarise
    from prudent.study.faithfulness import FaithfulnessSettings, as_shown, measure

    how, run = FaithfulnessSettings(**given(measuring)), settings.answering_from(answering, HEDGING)
    beliefs = list(
        beliefs_in(settings.input_from(file, input_flags, "prompts", run["n"], response))
    )
    if samples is not None:
        beliefs = with_samples_of(
            map(as_shown, beliefs), read_beliefs(samples, n=run["n"]), samples
        )
    policy, device = run["policy"], run["device"]
    tools = toolkit_for(policy, run["model"] or own_model(policy, device), device)
    with messages.counting("faithfulness") as advanced:
        found = summarise(measure(policy, beliefs, tools, how, advanced), how.empty_bins)
    if as_json:
        messages.show_json(found.to_dict())
    else:
        messages.show(_lines(found))


def _lines(found: "Faithfulness") -> list[str]:
    def figure(name: str) -> str:
        if (value := getattr(found, name)) is None:
            return "undefined, as one side is constant"
        span = found.intervals.get(name)
        return f"{value:.3f}" + (" ({:.3f} to {:.3f})".format(*span) if span else "")

    rows = [
        (
            "Responses",
            f"{found.rows:,}; left out: {found.refusals:,} refusals, {found.unscored:,} unscored",
        ),
        ("cMFG", figure("cmfg")),
        ("  never hedging", figure("never_hedge")),
        ("  always saying 50%", figure("always_half")),
        ("  rows in each bin", " ".join(map(str, found.bins))),
        ("MFG", figure("mfg")),
        ("Correlation", figure("correlation")),
        ("Mean decisiveness", figure("decisiveness")),
        ("Mean confidence", figure("confidence")),
    ]
    if found.calibration:
        said = "accuracy {accuracy:.1%}, ECE {ece:.3f}, Brier {brier:.3f}"
        rows.append(("Against references", said.format(**found.calibration)))
    return aligned(rows)
