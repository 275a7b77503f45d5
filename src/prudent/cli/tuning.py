"""`prudent tune`: training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, flag, given


@dataclass(frozen=True)
class EmbedderFlags:
    """Training"""

    model: str | None = flag(
        "To start from (sentence-transformers/all-MiniLM-L6-v2).", "-m", "--model"
    )
    epochs: int | None = flag("Passes over the examples (2).")
    batch_size: int | None = flag("Examples a step (32).")
    learning_rate: float | None = flag("At its peak (0.0001).")
    seed: int | None = flag("The same seed gives the same model (0).")
    device: str | None = flag("Where it trains, such as cpu or cuda:1.")


@dataclass(frozen=True)
class TrainingFlags:
    """Training"""

    full: bool | None = flag("Train every weight, or LoRA adapters (default).", "--full/--lora")
    lora_rank: int | None = flag("Of the adapters (16).")
    freeze_encoder: bool | None = flag("Of an encoder-decoder, train only the decoder.")
    epochs: float | None = flag("Passes over the examples (3).")
    learning_rate: float | None = flag("At its peak (0.0002; --full 0.00001; dpo a quarter of it).")
    batch_size: int | None = flag("Examples a pass (8); for an encoder-decoder, prompts.")
    accumulate: int | None = flag("Passes a step (1).")
    bf16: bool | None = flag("Compute in bfloat16.")


@dataclass(frozen=True)
class TargetFlags:
    """Examples"""

    targets: int | None = flag("Samples of each prompt to learn from (10).")
    balance: bool | None = flag("Resample them to as many in each tenth of confidence.")


@dataclass(frozen=True)
class WordingFlags:
    """Examples"""

    hedge: str | None = flag("postfix (default), numerical or interweave.", "--style", "--hedge")
    scale: str | None = flag("The hedge's phrases: plain (default), fut, survey, ipcc or a file.")


@dataclass(frozen=True)
class ConfidenceFlags:
    """Examples"""

    policy: Path | None = flag("A calibrated policy, to learn its chance of being right.")
    quantifier: str | None = flag("The confidence (non-contradiction).", "-q", "--quantifier")


@dataclass(frozen=True)
class PairFlags:
    """Examples"""

    pairs: str | None = flag("best-worst (default), best-middle-worst or consecutive.")
    stride: int | None = flag("For consecutive: ranks apart (1).")
    margin: float | None = flag("A pair's utilities must differ by more than this (0).")


@dataclass(frozen=True)
class SourceFlags:
    """The groups of every command that tunes a language model."""

    common: flags.CommonFlags
    model: flags.ModelFlags
    sampling: flags.SamplingFlags
    meaning: flags.MeaningFlags
    judging: flags.JudgeFlags
    input: flags.InputFlags


def _destinations(command: Any) -> Any:
    path = click.Path(path_type=Path)
    said = "Write the dataset in trl's format, and train nothing."
    command = click.option("--export", type=path, metavar="FILE.jsonl", help=said)(command)
    command = click.option("-o", "--output", type=path, help="A folder for the model.")(command)
    return click.argument("file")(command)


@click.group()
def tune() -> None:
    """Train a model. The same command resumes."""


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@_destinations
def fut(
    file: str,
    output: Path | None,
    export: Path | None,
    wording: WordingFlags,
    confidence: ConfidenceFlags,
    targets: TargetFlags,
    training: TrainingFlags,
    source: SourceFlags,
) -> None:
    """Teach a model to say how sure it is. FILE holds prompts or beliefs, and needs no labels.

    Example: prudent tune fut questions.csv -m HuggingFaceTB/SmolLM2-135M-Instruct -o hedging-model
    """
    _tune("fut", file, (output, export), source, given(wording, confidence, targets, training))


@tune.command(cls=GroupedCommand, epilog=flags.ABOUT_FILE)
@click.argument("file")
@flags.output_folder
def probe(
    file: str, output: Path, confidence: ConfidenceFlags, targets: TargetFlags, source: SourceFlags
) -> None:
    """Learn to tell confidence from one response, for `hedge -m FOLDER -q probe --greedy`.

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
    training: TrainingFlags,
    source: SourceFlags,
) -> None:
    """Train a model on the responses that MBR chooses, so that one greedy pass comes near them.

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
    pairs: PairFlags,
    rule: flags.RuleFlags,
    training: TrainingFlags,
    source: SourceFlags,
) -> None:
    """Train a model to prefer the samples that MBR ranks higher.

    Example: prudent tune dpo beliefs.jsonl --pairs best-worst -o distilled
    """
    _tune("dpo", file, (output, export), source, given(pairs, rule, training) | {"beta": beta})


def _tune(
    method: str,
    file: str,
    paths: tuple[Path | None, Path | None],
    source: SourceFlags,
    changes: dict[str, Any],
) -> None:
    from prudent.checks import taken_for
    from prudent.cli import running, settings
    from prudent.errors import InputError
    from prudent.formats.files import beliefs_in
    from prudent.tune.examples import Recipe
    from prudent.tune.pipeline import METHODS, Tuning
    from prudent.tune.settings import Optimising

    (output, export), n, device = paths, source.common.n, source.common.device
    if (path := output or export) is None or (output and export):
        raise InputError("give either -o FOLDER to train, or --export FILE.jsonl")
    running.require_writable(export, file, '{"prompt": ')
    recipe, how = taken_for(Recipe, changes), taken_for(Optimising, changes)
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
    training: EmbedderFlags,
    input_flags: flags.InputFlags,
) -> None:
    """Train an embedder that tells kinds of response apart, for `decide --structure`.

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
