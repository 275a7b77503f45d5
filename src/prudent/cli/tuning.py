"""`prudent tune`: training."""

from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli import tuning_flags as own
from prudent.cli.groups import GroupedCommand, given


def _destinations(command: Any) -> Any:
    path = click.Path(path_type=Path)
    said = "Write the dataset in trl's format, and train nothing."
    command = click.option("--export", type=path, metavar="FILE.jsonl", help=said)(command)
    command = click.option("-o", "--output", type=path, help="A folder for the model.")(command)
    return click.argument("file")(command)


@click.group()
def tune() -> None:
    """Train a model to hedge, or to choose as MBR does.

    Example: prudent tune fut beliefs.jsonl -o hedging-model
    """


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@_destinations
def fut(
    file: str,
    output: Path | None,
    export: Path | None,
    wording: own.WordingFlags,
    confidence: own.ConfidenceFlags,
    targets: own.TargetFlags,
    training: own.TrainingFlags,
    source: own.SourceFlags,
) -> None:
    """Teach a model to say how sure it is. FILE holds prompts or beliefs, and needs no labels.

    Example: prudent tune fut questions.csv -m HuggingFaceTB/SmolLM2-135M-Instruct -o hedging-model
    """
    _tune("fut", file, (output, export), source, given(wording, confidence, targets, training))


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.output_folder
def probe(
    file: str,
    output: Path,
    confidence: own.ConfidenceFlags,
    targets: own.TargetFlags,
    source: own.SourceFlags,
) -> None:
    """Learn to tell confidence from one response.

    Then use it with `hedge -m FOLDER -q probe --greedy`.

    Example: prudent tune probe beliefs.jsonl -o probed-model
    """
    _tune("probe", file, (output, None), source, given(confidence, targets))


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@_destinations
def sft(
    file: str,
    output: Path | None,
    export: Path | None,
    rule: flags.RuleFlags,
    training: own.TrainingFlags,
    source: own.SourceFlags,
) -> None:
    """Train a model on the responses that MBR chooses.

    Example: prudent tune sft beliefs.jsonl --utility chrf -o distilled
    """
    _tune("sft", file, (output, export), source, given(rule, training))


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@_destinations
@click.option("--beta", type=float, default=0.1, help="How near it stays to its start (0.1).")
def dpo(
    file: str,
    output: Path | None,
    export: Path | None,
    beta: float,
    pairs: own.PairFlags,
    rule: flags.RuleFlags,
    training: own.TrainingFlags,
    source: own.SourceFlags,
) -> None:
    """Train a model to prefer the samples that MBR ranks higher.

    Example: prudent tune dpo beliefs.jsonl --pairs best-worst -o distilled
    """
    _tune("dpo", file, (output, export), source, given(pairs, rule, training) | {"beta": beta})


def _tune(
    method: str,
    file: str,
    paths: tuple[Path | None, Path | None],
    source: own.SourceFlags,
    changes: dict[str, Any],
) -> None:
    from prudent.cli import running, settings
    from prudent.core.checks import taken_for
    from prudent.core.errors import InputError
    from prudent.core.settings.tuning import TuneSettings
    from prudent.formats.files import beliefs_in
    from prudent.tune.examples import Recipe
    from prudent.tune.stages import METHODS, Tuning

    (output, export), n, device = paths, source.common.n, source.common.device
    if (path := output or export) is None or (output and export):
        raise InputError("give either -o FOLDER to train, or --export FILE.jsonl")
    running.require_writable(export, file, '{"prompt": ')
    recipe, how = taken_for(Recipe, changes), taken_for(TuneSettings, changes)
    has_policy = "policy" in changes
    changes |= settings.sampling_changes(source.sampling, n)
    policy = settings.policy_from(
        source.meaning, source.judging, default=METHODS[method][1], **changes
    )
    n = policy.sampling.n if has_policy else n
    beliefs = [
        *beliefs_in(settings.input_from(file, source.input, settings.lines_are(source.input), n))
    ]
    model = settings.named_model(source.model, device, policy)
    with messages.staged() as progress:
        tuning = Tuning(method, policy, model, device, recipe, how, progress)
        tuned = tuning.run(beliefs, path, exports=export is not None)
    said = f"{path} is ready, from {tuned.examples:,} examples of {tuned.prompts:,} prompts."
    figures = [f"{name.replace('_', ' ')} {value:.3f}" for name, value in tuned.held_out.items()]
    messages.show([f"{said} On held-out prompts: {', '.join(figures)}." if figures else said])


@tune.command(cls=GroupedCommand)
@click.argument("file")
@flags.output_folder
@click.option("--text", default="text", metavar="FIELD", help="The field with the text (text).")
@click.option("--label", metavar="FIELD", help="The field with its kind (label or act).")
def structure(
    file: str,
    output: Path,
    text: str,
    label: str | None,
    training: own.EmbedderFlags,
    input_flags: flags.InputFlags,
) -> None:
    """Train an embedder for `decide --structure`.

    Each row of FILE has a text and a label, or a list of such objects.

    Example: prudent tune structure acts.csv -o acts-embedder
    """
    from prudent.cli import settings
    from prudent.formats.examples import read_examples
    from prudent.models.loading import require_local

    examples = read_examples(settings.input_from(file, input_flags, "prompts", None), text, label)
    require_local("tuning")
    from prudent.tune.structure import StructureTuning, tune_structure

    with messages.counting("tune") as advanced:
        tuned = tune_structure(examples, output, StructureTuning(**given(training)), advanced)
    said = f"{output} was trained on {tuned.trained_on:,} examples."
    if tuned.held_out:
        said += (
            f" Of {tuned.held_out:,} held out, {tuned.accuracy_after:.1%} lie nearest their own "
            f"label, against {tuned.accuracy_before:.1%} before."
        )
    messages.show([said])
