"""How a metric is trained. Knows no model."""

from dataclasses import dataclass
from typing import NamedTuple

from prudent.compare.utilities.encoders import DEFAULT_EMBEDDING_MODEL
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.metric.intervals import VARIANCE_FITS

STORED_SCORES = "base_score"
DUP_LOSSES = ("hts", "abs", "sq")


class Method(NamedTuple):
    """Its quality model's loss, and where dropout stays on while scoring."""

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
_ON_A_BASE = ("fixed", "dup", "mc-dropout", "head-dropout")


@dataclass(frozen=True, kw_only=True)
class MetricSettings:
    """See `train_metric`."""

    method: str = "hts"
    reference_free: bool = False
    encoder: str | None = None
    fine_tune: bool = False
    start: str | None = None
    base: str | None = None
    rescale: bool = False
    members: int | None = None
    passes: int | None = None
    dup_loss: str | None = None
    variance_fit: str = "ece"
    hidden: tuple[int, ...] | None = None
    cues: bool = True
    dropout: float = 0.1
    epochs: int | None = None
    patience: int = 3
    batch_size: int | None = None
    learning_rate: float = 1e-3
    encoder_learning_rate: float = 2e-5
    seed: int = 0

    def __post_init__(self) -> None:
        method = METHODS[checks.one_of("method", self.method, METHODS)]
        checks.one_of("variance fit", self.variance_fit, VARIANCE_FITS)
        checks.one_of("DUP loss", self.dup_loss or "hts", DUP_LOSSES)
        fewest = {"members": 1 + (self.method == "ensemble"), "passes": 2, "seed": 0}
        for name in ("members", "passes", "epochs", "patience", "batch_size", "seed"):
            if (value := getattr(self, name)) is not None:
                checks.whole(
                    name, value, fewest.get(name, 1), 1 << 31 if name == "seed" else 10_000
                )
        for name in ("learning_rate", "encoder_learning_rate"):
            checks.number(name, getattr(self, name), 1e-12, 1000)
        checks.number("dropout", self.dropout, 0, 0.95)
        applies = {
            "members": (self.method in ("ensemble", "hts", "kl"), "ensemble, hts and kl"),
            "passes": (method.dropout, "the dropout methods"),
            "dup_loss": (self.method == "dup", "the method dup"),
            "base": (self.method in _ON_A_BASE, f"the methods {', '.join(_ON_A_BASE)}"),
            "rescale": (self.base, "a base metric"),
            "start": (not self.base, "a metric with no base"),
            "hidden": (not self.start, "a metric that does not start from another"),
            "encoder": (
                not self.start and self.base in (None, STORED_SCORES),
                "a metric that takes none from another",
            ),
        }
        for name, (does, where) in applies.items():
            if getattr(self, name) and not does:
                raise InputError(f"{name.replace('_', '-')} applies only to {where}")
        if method.dropout and (self.base == STORED_SCORES or not self.dropout):
            raise InputError(f"{self.method} needs a model with dropout; use the method dup")

    @property
    def encoder_name(self) -> str:
        return self.encoder or DEFAULT_EMBEDDING_MODEL

    @property
    def member_count(self) -> int:
        return self.members or (5 if self.method == "ensemble" else 1)
