"""The settings for training a translation metric, and for its intervals and reviews."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting

ALL_PAIRS = "*"
DEFAULT_COVERAGE = 0.9
VARIANCE_FITS = ("curve", "ece", "scale")
STORED_SCORES = "base_score"
BUILT_IN_METRICS = ("labse-align", "minilm")
DEFAULT_METRIC = BUILT_IN_METRICS[0]
DEFAULT_DEPTH = 9  # of its 12 layers; the last three cost a third more, and score no better
ENDPOINT_SETTINGS = ("base_url", "api_key_env", "concurrency", "timeout", "retries")
DUP_LOSSES = ("hts", "abs", "sq")
_ON_A_BASE = ("fixed", "dup", "mc-dropout", "head-dropout")


class Method(NamedTuple):
    """A training method: its loss, and where dropout stays on while scoring."""

    loss: str = "mse"
    dropout: str | None = None


METHODS = {
    "fixed": Method(),
    "mc-dropout": Method(dropout="everywhere"),
    "head-dropout": Method(dropout="head"),
    "ensemble": Method(),
    "hts": Method("hts"),
    "hts-mcd": Method("hts", "everywhere"),
    "kl": Method("kl"),
    "dup": Method(),
}


def _count(default: int | None, help: str) -> Any:
    return setting(default, help, low=1, high=10_000)


@dataclass(frozen=True, kw_only=True)
class MetricSettings(Settings):
    """How a metric is trained."""

    method: str = setting(
        "hts", "How the metric estimates the error of each score.", choices=METHODS
    )
    reference_free: bool = setting(
        False, "Train a metric that reads only the source and the translation, with no reference."
    )
    encoder: str | None = setting(
        None,
        "The text encoder: a Hugging Face id or a folder. By default it is the first 9 layers of "
        "LaBSE.",
    )
    fine_tune: bool = setting(
        False, "Train the encoder too. By default only the layers on top of it are trained."
    )
    start: str | None = setting(None, "Continue training from this metric.", metavar="METRIC")
    base: str | None = setting(
        None,
        "Learn only error bars, for this metric or for the scores in the column base_score.",
        metavar="METRIC",
    )
    rescale: bool = setting(
        False, "Map the metric's scores to the scale of people's scores, by a fitted line."
    )
    members: int | None = _count(
        None,
        "The number of models in an ensemble. By default it is 5, or 1 for the methods hts and kl.",
    )
    passes: int | None = setting(
        None,
        "For the dropout methods, how often each row is scored. By default it is 100 times.",
        low=2,
        high=10_000,
    )
    dup_loss: str | None = setting(
        None,
        "For the method dup, the loss with which it learns to predict the error.",
        choices=DUP_LOSSES,
        called="DUP loss",
    )
    variance_fit: str = setting(
        "curve",
        "How the error bars are calibrated: by a curve over the score and for the least "
        "calibration error, for that error alone, or by the likeliest single factor.",
        choices=VARIANCE_FITS,
        called="variance fit",
    )
    hidden: tuple[int, ...] | None = setting(
        None, "The size of a hidden layer. By default there are two, of 128 and 32.", low=1
    )
    cues: bool = setting(
        True, "Also give the metric the lengths, the repetition and how the tokens align."
    )
    dropout: float = setting(
        0.1,
        "The dropout rate in the metric's head and in its mix of the encoder's layers.",
        low=0,
        high=0.95,
    )
    epochs: int | None = _count(
        None, "The most passes over the rows. By default it is 30, or 3 when fine-tuning."
    )
    patience: int = _count(3, "Stop training after this many epochs with no improvement.")
    batch_size: int | None = _count(
        None, "The rows in one training step. By default it is up to 64, or 16 when fine-tuning."
    )
    learning_rate: float = setting(
        1e-3, "The learning rate of the layers on top of the encoder.", low=1e-12, high=1000
    )
    encoder_learning_rate: float = setting(
        2e-5,
        "When fine-tuning, the learning rate of the encoder's top layer.",
        low=1e-12,
        high=1000,
    )
    seed: int = setting(0, "The random seed. The same seed gives the same metric.", high=1 << 31)

    def __post_init__(self) -> None:
        super().__post_init__()
        method = METHODS[self.method]
        if self.method == "ensemble":
            checks.whole("`members`", self.member_count, 2)
        applies = {
            "members": (self.method in ("ensemble", "hts", "kl"), "ensemble, hts and kl"),
            "passes": (method.dropout, "the dropout methods"),
            "dup_loss": (self.method == "dup", "the method dup"),
            "base": (self.method in _ON_A_BASE, f"the methods {', '.join(_ON_A_BASE)}"),
            "rescale": (self.base, "a base metric"),
            "start": (not self.base, "a metric with no base"),
            "hidden": (not self.start, "a metric that does not start from another"),
            "encoder": (not self.start, "a metric that takes none from another"),
        }
        for name, (does, where) in applies.items():
            if getattr(self, name) and not does:
                raise InputError(f"`{name}` applies only to {where}")
        if method.dropout and (self.base == STORED_SCORES or not self.dropout):
            raise InputError(f"{self.method} needs a model with dropout; use the method dup")

    @property
    def member_count(self) -> int:
        return self.members or (5 if self.method == "ensemble" else 1)


@dataclass(frozen=True)
class IntervalSettings(Settings):
    """The settings of a score's error bars."""

    coverage: float = setting(
        DEFAULT_COVERAGE, "The share of people's scores that the error bars should contain."
    )
    per_pair: bool = setting(
        True, "Make the coverage hold within each language pair, and not only over all rows."
    )
    below: float | None = setting(
        None,
        "Also give the chance that people would score each translation below this quality.",
        metavar="QUALITY",
    )
    review_above: float = setting(
        0.5,
        "Mark a row for review if its chance of being below the given quality is at least this.",
        low=0,
        high=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.coverage < 1:
            checks.refuse("coverage", "between 0 and 1, such as 0.9", self.coverage)


@dataclass(frozen=True, kw_only=True)
class ReviewSettings(Settings):
    """How much of a delivery to read, and what else to check it against."""

    glossary: str | None = setting(
        None, "A CSV or TBX file of terms that translations must use.", metavar="FILE"
    )
    review: str | None = setting(
        None,
        "Mark the worst rows for review: a share such as 10%, or a number of rows.",
        metavar="SHARE",
    )
    miss_rate: str | None = setting(
        None,
        "Mark enough rows for review that at most this share of the bad ones is left unread.",
        metavar="SHARE",
    )
    delta: float = setting(
        0.1,
        "The chance that more bad rows are left unread than the miss rate allows.",
        low=1e-9,
        high=0.5,
    )
    label: str | None = setting(
        None, "The field in which a reviewer says whether a row is correct.", metavar="FIELD"
    )
    labels: str | None = setting(
        None, "A file with a reviewer's labels for some of the rows, matched by id.", metavar="FILE"
    )
    report: Path | None = setting(
        None, "Write the rows to review as an HTML page.", metavar="FILE.html"
    )

    def __post_init__(self) -> None:
        for name in ("review", "miss_rate"):
            if isinstance(value := getattr(self, name), int | float):
                vars(self)[name] = str(value)
        super().__post_init__()
        if self.review is not None and self.miss_rate is not None:
            raise InputError("give `review` or `miss_rate`, as each decides how much to read")
        if self.review is not None:
            self.rows_of(0)
        if self.miss_rate is not None and not 0 < self.most_missed < 1:
            checks.refuse("`miss_rate`", "a share such as 0.1 or 10%", self.miss_rate)

    @property
    def most_missed(self) -> float:
        return float(_share(self.miss_rate or ""))

    def rows_of(self, total: int) -> int:
        review = (self.review or "").strip()
        if re.fullmatch(r"[1-9]\d{0,11}", review):
            return int(review)
        if not 0 < (share := _share(review)) <= 1:
            checks.refuse("`review`", "a share such as 10% or 0.1, or a number of rows", review)
        return math.ceil(share * total)


def _share(text: str) -> Fraction:
    """Parse a share such as "0.1" or "10%". Return 0 if the text is no share."""
    found = re.fullmatch(r"(\d{0,3}\.?\d{1,20}(?:e-\d\d?)?) ?(%)?", text.strip())
    return Fraction(found[1]) / (100 if found[2] else 1) if found else Fraction(0)
