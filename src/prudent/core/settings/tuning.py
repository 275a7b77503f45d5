"""How a language model or an embedder is trained. Knows no model."""

from dataclasses import dataclass

from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting
from prudent.core.settings.defaults import DEFAULT_STRUCTURE_ENCODER


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """Which examples are made of the beliefs."""

    targets: int = setting(10, "Samples of each prompt to learn from.", low=1)
    balance: bool = setting(False, "Resample them to as many in each tenth of confidence.")
    pairs: str = setting(
        "best-worst",
        "The ranks that are paired",
        choices=("best-worst", "best-middle-worst", "consecutive"),
        called="pair strategy",
    )
    stride: int = setting(1, "For consecutive: ranks apart.", low=1)
    margin: float = setting(0.0, "A pair's utilities must differ by more than this.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stride > 1 and self.pairs != "consecutive":
            raise InputError("`stride` applies to the pair strategy consecutive")


@dataclass(frozen=True, kw_only=True)
class TuneSettings(Settings):
    """How a language model learns them."""

    full: bool = setting(False, "Train every weight, in place of LoRA adapters.")
    lora_rank: int = setting(16, "Of the adapters.", low=1, high=1 << 16)
    freeze_encoder: bool = setting(False, "Of an encoder-decoder, train only the decoder.")
    epochs: float = setting(3, "Passes over the examples.", low=1e-3, high=1000)
    learning_rate: float | None = setting(
        None,
        "At its peak; else 0.0002, or in full 0.00001; for dpo a quarter; for a decoder's own "
        "hedges under LoRA 0.001.",
        low=1e-12,
    )
    batch_size: int = setting(
        8, "Examples a pass; prompts for fut, and for T5-like models.", low=1, high=1 << 16
    )
    accumulate: int = setting(1, "Passes a step.", low=1, high=1 << 16)
    beta: float = setting(0.1, "How near the model stays to its start.", low=1e-6)
    bf16: bool = setting(False, "Compute in bfloat16. Slow on a processor that lacks it.")

    def rate_for(self, *, pairs: bool, appends: bool = False) -> float:
        usual = (1e-5 if self.full else 1e-3 if appends else 2e-4) / (4 if pairs else 1)
        return self.learning_rate or usual


@dataclass(frozen=True, kw_only=True)
class StructureSettings(Settings):
    """How an embedder learns kinds of response."""

    model: str = setting(DEFAULT_STRUCTURE_ENCODER, "To start from.")
    epochs: int = setting(2, "Passes over the examples.", low=1)
    batch_size: int = setting(32, "Examples a step.", low=4, high=512)
    learning_rate: float = setting(1e-4, "At its peak.", low=0, high=1)
    seed: int = setting(0, "The same seed gives the same model.", high=2**32 - 1)
    device: str | None = setting(None, "Where it trains, such as cpu or cuda:1.")
