"""The settings of the studies: their labels, a policy's target, and measuring faithfulness."""

from dataclasses import dataclass

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting
from prudent.core.settings.defaults import DEFAULT_JUDGE

DEFAULT_DELTA = 0.1

_LEAST = 1e-4


@dataclass(frozen=True, kw_only=True)
class LabelSettings(Settings):
    """What tells right from wrong."""

    judge: str | None = setting(
        None, f"Against references: {DEFAULT_JUDGE}, or see `prudent list`."
    )
    label: str | None = setting(None, "Labels: the response's, or each sample's.", metavar="FIELD")
    marks: str | None = setting(None, "A marked sheet from `prudent label`.", metavar="FILE")
    group: str | None = setting(
        None, "Rows that belong together; else a question's.", metavar="FIELD"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.marks and (self.judge or self.label):
            raise InputError("labels come from `marks`, `judge` or `label`; give only one")


@dataclass(frozen=True, kw_only=True)
class Target(Settings):
    """A risk to certify, or the costs of a wrong answer and of silence."""

    risk: float | None = setting(None, "The share of answers that may be wrong.")
    delta: float = setting(DEFAULT_DELTA, "The chance that this promise is untrue.")
    cost_wrong: float | None = setting(None, "In place of a risk: the cost of a wrong answer.")
    cost_silence: float | None = setting(None, "The cost of none. This certifies nothing.", low=0)
    calibrator: str = setting(
        "logistic", "From scores to chances", choices=("logistic", "isotonic")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_share("delta", self.delta)
        if self.risk is not None and (self.cost_wrong, self.cost_silence) == (None, None):
            require_share("risk", self.risk)
        elif self.risk is not None or self.cost_wrong is None or self.cost_silence is None:
            raise InputError("give a target: `risk`, or both `cost_wrong` and `cost_silence`")
        elif self.cost_silence >= self.cost_wrong:
            raise InputError("silence costs no less than a wrong answer, so always answer")

    @property
    def break_even(self) -> float:
        """The chance of being right at which answering costs as much as silence."""
        return 1 - (self.cost_silence or 0) / (self.cost_wrong or 1)


@dataclass(frozen=True, kw_only=True)
class FaithfulnessSettings(Settings):
    """How hedges are held against confidence."""

    decisiveness: str = setting("phrases", "What reads a hedge", choices=("phrases", "lm"))
    judge: str = setting(DEFAULT_JUDGE, "Against references: one that `prudent list` shows.")
    empty_bins: str = setting("skip", "In cMFG they count as", choices=("skip", "half", "zero"))
    prompt_to_hedge: bool = setting(False, "The baseline: ask the model itself to hedge.")


def require_share(name: str, value: object) -> float:
    if not _LEAST <= checks.number(name, value) <= 1 - _LEAST:
        checks.refuse(name, "a share between 0 and 1, such as 0.1 for 10%", value)
    return checks.number(name, value)
