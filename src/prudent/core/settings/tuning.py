"""The settings for training a language model or an embedder."""

from dataclasses import dataclass

from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting
from prudent.core.settings.defaults import DEFAULT_STRUCTURE_ENCODER


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """Which training examples are made from the beliefs."""

    targets: int = setting(10, "The number of samples of each prompt to train on.", low=1)
    balance: bool = setting(
        False, "Resample the examples so that each tenth of the range of confidence has as many."
    )
    pairs: str = setting(
        "best-worst",
        "Which of a prompt's ranked samples are paired as better and worse.",
        choices=("best-worst", "best-middle-worst", "consecutive"),
        called="pair strategy",
    )
    stride: int = setting(
        1, "For consecutive pairs, how many ranks apart the two samples are.", low=1
    )
    margin: float = setting(
        0.0, "Keep only the pairs whose utilities differ by more than this.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stride > 1 and self.pairs != "consecutive":
            raise InputError("`stride` applies to the pair strategy consecutive")


@dataclass(frozen=True, kw_only=True)
class TuneSettings(Settings):
    """How a language model is trained on the examples."""

    full: bool = setting(False, "Train every weight of the model, instead of LoRA adapters.")
    lora_rank: int = setting(16, "The rank of the LoRA adapters.", low=1, high=1 << 16)
    freeze_encoder: bool = setting(False, "Train only the decoder of an encoder-decoder model.")
    epochs: float = setting(3, "The number of passes over the examples.", low=1e-3, high=1000)
    learning_rate: float | None = setting(
        None,
        "The peak learning rate. By default it is 0.0002 with LoRA and 0.00001 without, a quarter "
        "of that for dpo, and 0.001 when a decoder learns hedges with LoRA.",
        low=1e-12,
    )
    batch_size: int = setting(
        8,
        "The examples in one forward pass. For fut and for encoder-decoder models it counts "
        "prompts.",
        low=1,
        high=1 << 16,
    )
    accumulate: int = setting(
        1,
        "The number of forward passes whose gradients make one training step.",
        low=1,
        high=1 << 16,
    )
    beta: float = setting(
        0.1, "DPO's beta. A higher value keeps the model nearer to where it started.", low=1e-6
    )
    bf16: bool = setting(
        False, "Compute in bfloat16, which is slow on a processor that does not support it."
    )

    def rate_for(self, *, pairs: bool, appends: bool = False) -> float:
        usual = (1e-5 if self.full else 1e-3 if appends else 2e-4) / (4 if pairs else 1)
        return self.learning_rate or usual


@dataclass(frozen=True, kw_only=True)
class StructureSettings(Settings):
    """How an embedder learns kinds of response."""

    model: str = setting(DEFAULT_STRUCTURE_ENCODER, "The embedding model to start from.")
    epochs: int = setting(2, "The number of passes over the examples.", low=1)
    batch_size: int = setting(32, "The number of examples in one training step.", low=4, high=512)
    learning_rate: float = setting(1e-4, "The peak learning rate.", low=0, high=1)
    seed: int = setting(0, "The random seed. The same seed gives the same model.", high=2**32 - 1)
    device: str | None = setting(None, "Where the model is trained, such as cpu or cuda:1.")


@dataclass(frozen=True)
class ReaderSettings(Settings):
    """How our reader learns from a user's labelled replies."""

    label: str = setting(
        "correct",
        "The field that says whether the context supports a reply, or one of its `claims`.",
        metavar="FIELD",
    )
    epochs: int = setting(2, "The number of passes over the rows.", low=1, high=100)
