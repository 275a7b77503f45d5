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
    """Where the labels come from. Beside `label` or `marks`, a judge only assists."""

    judge: str | None = setting(
        None,
        f"What judges a response against its gold answers. By default it is {DEFAULT_JUDGE}; "
        "`prudent list` shows the others.",
    )
    label: str | None = setting(
        None,
        "The field with your own labels: one for the row's response, or one for each sample.",
        metavar="FIELD",
    )
    marks: str | None = setting(
        None,
        "A sheet from `prudent label` in which people marked the answers right or wrong.",
        metavar="FILE",
    )
    group: str | None = setting(
        None,
        "The field that names related rows, which then count as one. By default paraphrases of a "
        "question are found and grouped.",
        metavar="FIELD",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.marks and self.label:
            raise InputError("people's labels come from `marks` or from `label`; give only one")


@dataclass(frozen=True, kw_only=True)
class Counting(Settings):
    """What a risk is a share of, and how often a calibration is repeated."""

    unit: str | None = setting(
        None,
        "Whether the error rate counts each distinct question once, or each request. By default "
        "a log counts requests, and for other rows it must hold both ways.",
        choices=("question", "request"),
    )
    by: str | None = setting(
        None,
        "Bound the error rate separately for each value of this field, such as a topic.",
        metavar="FIELD",
    )
    sequential: bool = setting(
        False, "Use wider bounds that stay valid if you add labels and run the command again."
    )


@dataclass(frozen=True, kw_only=True)
class Target(Settings):
    """A risk to certify, the costs of a wrong answer and of silence, or the coverage of sets."""

    risk: float | None = setting(
        None, "The largest share of the given answers that may be wrong, such as 0.1."
    )
    delta: float = setting(
        DEFAULT_DELTA, "The chance that the bound on the error rate does not hold."
    )
    cost_wrong: float | None = setting(
        None,
        "The cost of a wrong answer. Costs set the threshold instead of a risk, and certify "
        "nothing.",
    )
    cost_silence: float | None = setting(
        None, "The cost of giving no answer, in the same unit as the cost of a wrong one.", low=0
    )
    calibrator: str = setting(
        "logistic",
        "How scores are turned into chances of being right.",
        choices=("logistic", "isotonic"),
    )
    classes: tuple[str, ...] = setting(
        (),
        "The possible answers. The policy then gives a set of them, and has a coverage instead of "
        "a risk.",
        metavar="A,B",
    )
    coverage: float | None = setting(
        None, "When giving sets of classes, the share of sets that must hold the true class."
    )

    def __post_init__(self) -> None:
        given = self.classes
        named = [given] if isinstance(given, str) else checks.texts("`classes`", given)
        names = named[0].split(",") if len(named) == 1 else named
        vars(self)["classes"] = [name.strip() for name in names]
        super().__post_init__()
        require_share("delta", self.delta)
        if self.classes or self.coverage is not None:
            self._check_sets()
        elif self.risk is not None and (self.cost_wrong, self.cost_silence) == (None, None):
            require_share("risk", self.risk)
        elif self.risk is not None or self.cost_wrong is None or self.cost_silence is None:
            raise InputError("give a target: `risk`, or both `cost_wrong` and `cost_silence`")
        elif self.cost_silence >= self.cost_wrong:
            raise InputError("silence costs no less than a wrong answer, so always answer")

    def _check_sets(self) -> None:
        if not self.classes or self.coverage is None:
            raise InputError("sets need both `classes` and `coverage`, such as 0.9")
        if (self.risk, self.cost_wrong, self.cost_silence) != (None, None, None):
            raise InputError("sets have a `coverage` in place of a `risk` or costs; give only one")
        require_share("coverage", self.coverage)
        distinct = {name.casefold() for name in self.classes} - {""}
        if not 1 < len(distinct) == len(self.classes):
            checks.refuse("`classes`", "two or more distinct names", ",".join(self.classes))

    @property
    def break_even(self) -> float:
        """The chance of being right at which answering costs as much as silence."""
        return 1 - (self.cost_silence or 0) / (self.cost_wrong or 1)


@dataclass(frozen=True, kw_only=True)
class FaithfulnessSettings(Settings):
    """How hedges are compared with confidence."""

    decisiveness: str = setting(
        "phrases",
        "What reads how sure a response sounds: a list of phrases, or a language model.",
        choices=("phrases", "lm"),
    )
    judge: str = setting(
        DEFAULT_JUDGE,
        "What judges a response against its gold answers. `prudent list` shows the judges.",
    )
    empty_bins: str = setting(
        "skip",
        "How the score cMFG counts a range of confidence that has no responses.",
        choices=("skip", "half", "zero"),
    )
    prompt_to_hedge: bool = setting(
        False, "Measure a baseline, in which the prompt asks the model itself to hedge."
    )


def require_share(name: str, value: object) -> float:
    if not _LEAST <= checks.number(name, value) <= 1 - _LEAST:
        checks.refuse(name, "a share between 0 and 1, such as 0.1 for 10%", value)
    return checks.number(name, value)
