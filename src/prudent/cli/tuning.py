"""The commands under `prudent tune`, which train models."""

from pathlib import Path
from typing import Any

import click

from prudent.cli import flags, messages
from prudent.cli.command import command, flags_of, own_flag
from prudent.core.errors import InputError
from prudent.core.settings.policy import PolicySettings
from prudent.core.settings.tuning import ReaderSettings, Recipe, StructureSettings, TuneSettings

_SOURCE = [*flags.OVERWRITE, *flags.COMMON, *flags.MODEL, *flags.SAMPLING, *flags.MEANING]
_SOURCE += [*flags.JUDGE, *flags.INPUT]
_CONFIDENCE = [*flags.POLICY_FILE, *flags_of("Policy", PolicySettings, "quantifier")]
_CONFIDENCE += flags_of("Examples", Recipe, "targets", "balance")
_TRAINING = [
    *own_flag("output", "The folder to write the trained model to.", Path),
    *own_flag(
        "export",
        "Write the training examples as a dataset for the library trl, and train nothing.",
        Path,
        metavar="FILE.jsonl",
    ),
    *flags_of("Training", TuneSettings, but=["beta"]),
    *_SOURCE,
]
_WORDING = flags_of("Policy", PolicySettings, "hedge", "scale")
_PAIRS = flags_of("Examples", Recipe, "pairs", "stride", "margin")
_PAIRS += flags_of("Training", TuneSettings, "beta")


@command(
    _TRAINING,
    _CONFIDENCE,
    _WORDING,
    common="output model n hedge scale export epochs learning_rate device overwrite",
    task="fut",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def fut(**settings: Any) -> None:
    """Teach a model to say how sure it is. FILE holds prompts or beliefs, and needs no labels.

    Example: prudent tune fut questions.csv -m HuggingFaceTB/SmolLM2-135M-Instruct -o hedging-model
    """
    _tune("fut", **settings)


@command(
    _CONFIDENCE,
    _SOURCE,
    common="output model n quantifier policy columns device overwrite",
    task="probe",
    epilog=flags.ABOUT_FILE,
)
@flags.file
@flags.folder
def probe(**settings: Any) -> None:
    """Train a probe that tells confidence from one response.

    Then use it with `hedge -m FOLDER -q probe --greedy`.

    Example: prudent tune probe beliefs.jsonl -o probed-model
    """
    _tune("probe", **settings)


@command(
    _TRAINING,
    flags.RULE,
    common="output model n utility rule export epochs learning_rate device overwrite",
    task="sft",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def sft(**settings: Any) -> None:
    """Train a model on the responses that MBR chooses.

    Example: prudent tune sft beliefs.jsonl --utility chrf -o distilled
    """
    _tune("sft", **settings)


@command(
    _TRAINING,
    _PAIRS,
    flags.RULE,
    common="output model n utility pairs export epochs learning_rate device overwrite",
    task="dpo",
    epilog=flags.ABOUT_FILE,
)
@flags.file
def dpo(**settings: Any) -> None:
    """Train a model to prefer the samples that MBR ranks higher.

    Example: prudent tune dpo beliefs.jsonl --pairs best-worst -o distilled
    """
    _tune("dpo", **settings)


@command(
    own_flag("text", "The field with each row's text. Default: text.", metavar="FIELD"),
    own_flag(
        "label",
        "The field with the kind of each row's text. By default it is label or act.",
        metavar="FIELD",
    ),
    [*flags.OVERWRITE, *flags_of("Training", StructureSettings), *flags.INPUT],
    common="output text label model epochs learning_rate device overwrite",
)
@flags.file
@flags.folder
def structure(file: str, **settings: Any) -> None:
    """Train an embedder for `decide --structure`.

    Each row of FILE has a text and a label, or a list of such objects.

    Example: prudent tune structure acts.csv -o acts-embedder
    """
    from prudent.api.tuning import tune_structure

    _report(tune_structure(file, **settings), "rows")


@command(
    own_flag("response", "The field with each row's reply.", metavar="FIELD"),
    [*flags.OVERWRITE, *flags_of("Training", ReaderSettings), *flags.INPUT],
    common="output response label epochs overwrite",
)
@flags.file
@flags.folder
def reader(file: str, **settings: Any) -> None:
    """Adapt the reader that checks claims to your own replies.

    Each row of FILE has a context, a response and a label. Give the folder as --reader.

    Example: prudent tune reader labelled.jsonl -o shop-reader
    """
    from prudent.api.tuning import tune_reader

    _report(tune_reader(file, **settings), "rows")


@click.group(commands=[fut, probe, sft, dpo, reader, structure])
def tune() -> None:
    """Train a language model, or adapt the reader.

    Example: prudent tune fut beliefs.jsonl -o hedging-model
    """


def _tune(
    method: str, file: str, output: Path | None = None, export: Path | None = None, **settings: Any
) -> None:
    from prudent.api.tuning import tune_model

    if (path := output or export) is None or (output and export):
        raise InputError("give either -o FOLDER to train, or --export FILE.jsonl")
    _report(tune_model(method, file, path, export=export is not None, **settings), "prompts")


def _report(tuned: Any, unit: str) -> None:
    said = f"{tuned.path} is ready, from {tuned.examples:,} examples of {tuned.prompts:,} {unit}."
    figures = [f"{name.replace('_', ' ')} {value:.3f}" for name, value in tuned.held_out.items()]
    messages.show(f"{said} On held-out {unit}: {', '.join(figures)}." if figures else said)
