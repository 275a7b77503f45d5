"""The flags of `prudent tune`."""

from dataclasses import dataclass
from pathlib import Path

from prudent.cli import flags
from prudent.cli.groups import flag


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
    bf16: bool | None = flag("Compute in bfloat16. Slow on a processor that lacks it.")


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
