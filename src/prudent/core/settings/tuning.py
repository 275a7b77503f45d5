"""How a language model is trained, and what came of it. Knows no model."""

from dataclasses import dataclass
from pathlib import Path

from prudent.core import checks


@dataclass(frozen=True, kw_only=True)
class TuneSettings:
    """See `prudent.tune_model`."""

    full: bool = False
    lora_rank: int = 16
    freeze_encoder: bool = False
    epochs: float = 3
    learning_rate: float | None = None
    batch_size: int = 8
    accumulate: int = 1
    beta: float = 0.1
    bf16: bool = False

    def __post_init__(self) -> None:
        for name in ("lora_rank", "batch_size", "accumulate"):
            checks.whole(name, getattr(self, name), 1, 1 << 16)
        checks.number("epochs", self.epochs, 1e-3, 1000)
        checks.number("beta", self.beta, 1e-6)
        if self.learning_rate is not None:
            checks.number("learning_rate", self.learning_rate, 1e-12)

    def rate_for(self, *, pairs: bool) -> float:
        usual = (1e-5 if self.full else 2e-4) / (4 if pairs else 1)
        return self.learning_rate or usual


@dataclass(frozen=True)
class Tuned:
    """What a tuning wrote, and from how many examples and prompts.

    Attributes:
        held_out: Figures on prompts that it did not train on: the loss before and after, or a
            probe's correlation with the samples' confidence. Empty under 20 prompts.
    """

    path: Path
    examples: int
    prompts: int
    held_out: dict[str, float]
