"""`prudent tune`: training."""

from dataclasses import dataclass
from pathlib import Path

import click

from prudent.cli import flags, messages
from prudent.cli.groups import GroupedCommand, flag, given


@dataclass(frozen=True)
class TrainingFlags:
    """Training"""

    model: str | None = flag(
        "To start from (sentence-transformers/all-MiniLM-L6-v2).", "-m", "--model"
    )
    epochs: int | None = flag("Passes over the examples (2).")
    batch_size: int | None = flag("Examples a step (32).")
    learning_rate: float | None = flag("At its peak (0.0001).")
    seed: int | None = flag("The same seed gives the same model (0).")
    device: str | None = flag("Where it trains, such as cpu or cuda:1.")


@click.group()
def tune() -> None:
    """Train a model."""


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
    training: TrainingFlags,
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
