"""The flags of `prudent metric`."""

from dataclasses import dataclass
from pathlib import Path

from prudent.cli.groups import flag


@dataclass(frozen=True)
class TableFlags:
    """Input"""

    lp: str | None = flag("The language pair of rows that name none, such as ro-en.")
    column: tuple[str, ...] | None = flag(
        "Your name for a field, such as mt=Ausgabe; repeatable.", metavar="FIELD=NAME"
    )
    input_format: str | None = flag("jsonl, json, csv, tsv, xlsx or parquet.")
    encoding: str | None = flag("Such as cp1251, where it cannot be told.")
    sheet: str | None = flag("Of a workbook.")


@dataclass(frozen=True)
class TextFlags:
    """Plain text, in place of FILE"""

    source: str | None = flag("A source in each line.", "-s", "--source", metavar="FILE")
    translations: tuple[str, ...] | None = flag(
        "One system's translations; repeatable.", "-t", "--translations", metavar="FILE"
    )
    reference: str | None = flag("A reference in each line.", "-r", "--references", metavar="FILE")


@dataclass(frozen=True)
class RunningFlags:
    """Options"""

    device: str | None = flag("Where models run, such as cpu or cuda:1.")
    dtype: str | None = flag("Of the encoder's products: float32 (default), bfloat16 or float16.")


@dataclass(frozen=True)
class IntervalFlags:
    """Intervals"""

    coverage: float | None = flag("The share of people's scores that they should hold (0.9).")
    per_pair: bool | None = flag(
        "Hold it within each language pair (yes), or only over all.", "--per-pair/--overall"
    )


@dataclass(frozen=True)
class ReviewFlags:
    """Review"""

    below: float | None = flag("Give each row's chance of being under this.", metavar="QUALITY")
    review_above: float | None = flag("Mark rows for review from this chance (0.5).")


@dataclass(frozen=True)
class ScoresFlags:
    """Output"""

    output: Path | None = flag("By default standard output.", "-o", "--output")
    format: str | None = flag("jsonl, csv, tsv or lines; by default the extension's.")
    overwrite: bool | None = flag("Replace the output.")


@dataclass(frozen=True)
class CalibratingFlags:
    """Calibration"""

    rescale: bool | None = flag("Fit a line from the metric's scores to people's.")
    variance_fit: str | None = flag("ece (default), or scale: one factor, by likelihood.")


@dataclass(frozen=True)
class MethodFlags:
    """Method"""

    method: str | None = flag(
        "hts (default), fixed, mc-dropout, head-dropout, ensemble, hts-mcd, kl or dup."
    )
    reference_free: bool | None = flag("Read only source and translation.")
    base: str | None = flag(
        "Add error bars to this frozen metric; or base_score, to the scores in that column.",
        metavar="METRIC",
    )
    start: str | None = flag("Go on training from this metric.", metavar="METRIC")
    members: int | None = flag("Models in an ensemble (5); with hts or kl, 1.")
    passes: int | None = flag("With dropout on (100).")
    dup_loss: str | None = flag("hts (default), abs or sq.")


@dataclass(frozen=True)
class FittingFlags:
    """Fitting"""

    encoder: str | None = flag("A Hugging Face id or a folder (multilingual MiniLM).")
    fine_tune: bool | None = flag("Train the encoder too; by default it is frozen.")
    hidden: tuple[int, ...] | None = flag("A hidden layer's size; repeatable (128, 32).", type=int)
    cues: bool | None = flag("Also read lengths, repetition and overlap (yes).", "--cues/--no-cues")
    dropout: float | None = flag("In the head and the mix of layers (0.1).")
    epochs: int | None = flag("At most (30; fine-tuning, 3).")
    patience: int | None = flag("Epochs without a gain before it stops (3).")
    batch_size: int | None = flag("Rows a step (up to 64; fine-tuning, 16).")
    learning_rate: float | None = flag("Of the head (0.001).")
    encoder_learning_rate: float | None = flag("Of the encoder's top layer (0.00002).")
    seed: int | None = flag("The same seed gives the same metric (0).")
