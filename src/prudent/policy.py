"""A policy: every setting between a prompt and an answer, and its file."""

import os
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from prudent import checks
from prudent.abstain.calibration import Calibration
from prudent.errors import InputError
from prudent.formats.documents import read_document, write_document
from prudent.hedging.insertion import STYLES
from prudent.hedging.phrases import SCALES
from prudent.meaning.entailment import Entailment
from prudent.meaning.named import DEFAULT_NLI_MODEL, MEANINGS
from prudent.models.loading import DEFAULT_MODEL, ModelOptions, ModelSource
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.named import RULES
from prudent.sampling import SETTINGS, Sampling
from prudent.scoring import SCORING_SETTINGS, Scoring
from prudent.utilities.named import UTILITIES, utility

FORMAT_VERSION = 1

# Left to itself a chat model rambles, and no two of its samples mean quite the same.
_BRIEFLY = Sampling(template="{prompt}\nAnswer in one short sentence.")
_PLAINLY = Scoring()


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How to answer. `ask` and `answer` both run this one object, and `calibrate` certifies it.

    Attributes:
        model: The model that the command line loads when none is named.
        sampling: How beliefs are drawn.
        early_stop: Stop short of `sampling.n` samples once their vote is settled.
        vote_threshold: For `early_stop`: the share that a meaning needs. By default `threshold`.
        rule: What chooses the response: mbr, map, majority or meaning.
        utility: For the rule mbr.
        tokenizer: For the utility bleu.
        diagonal: For the rule mbr: a sample votes for itself too.
        meaning: How samples are compared: nli, or lexical, which needs no model.
        nli_model: A Hugging Face id or folder, or your own `Entailment`.
        scoring: What else quantifiers may use.
        quantifier: The confidence. Until it is calibrated, it must be one from 0 to 1.
        threshold: Abstain below this confidence. Setting it yourself certifies nothing.
        hedge: postfix, or none.
        scale: The hedge's phrases: plain, or fut as published.
        calibration: What `calibrate` found. With it, confidence is the chance of being right.
    """

    model: str | None = None
    sampling: Sampling = _BRIEFLY
    early_stop: bool = False
    vote_threshold: float | None = None
    rule: str = "mbr"
    utility: str = "rouge-1"
    tokenizer: str | None = None
    diagonal: bool = False
    meaning: str = "nli"
    nli_model: str | Entailment = DEFAULT_NLI_MODEL
    scoring: Scoring = _PLAINLY
    quantifier: str = "agreement"
    threshold: float | None = None
    hedge: str = "postfix"
    scale: str = "plain"
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.model is not None:
            checks.text("model", self.model)
        for name, kind in (("sampling", Sampling), ("scoring", Scoring)):
            if not isinstance(getattr(self, name), kind):
                checks.refuse(name, f"a {kind.__name__}", getattr(self, name))
        if not isinstance(self.calibration, Calibration | None):
            checks.refuse("calibration", "what calibrate made", self.calibration)
        RULES[self.rule]
        UTILITIES[self.utility]
        if self.tokenizer is not None:
            utility(self.utility, tokenizer=checks.text("tokenizer", self.tokenizer))
        checks.flag("diagonal", self.diagonal)
        checks.flag("early_stop", self.early_stop)
        checks.one_of("meaning", self.meaning, MEANINGS)
        if not hasattr(self.nli_model, "probabilities"):
            checks.text("nli_model", self.nli_model)
        self._check_quantifier()
        for name in ("threshold", "vote_threshold"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.number(name, value, 0, 1))
        checks.one_of("hedge", self.hedge, STYLES)
        checks.one_of("scale", self.scale, SCALES)

    def _check_quantifier(self) -> None:
        if calibration := calibration_in_use(self):
            for name in calibration.calibrator.weights:
                QUANTIFIERS[name]
        elif self.quantifier == COMBINED or not QUANTIFIERS[self.quantifier].is_share:
            raise InputError(
                f"{self.quantifier} is not a confidence between 0 and 1 until it is calibrated; "
                f"use agreement, or make a policy with `prudent calibrate -q {self.quantifier}`"
            )

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed: its own, its sampling's or its scoring's."""
        own = checks.fields_among("setting", changes, [*_FIELDS, *SETTINGS, *SCORING_SETTINGS])
        drawing = {name: own.pop(name) for name in SETTINGS if name in own}
        scoring = {name: own.pop(name) for name in SCORING_SETTINGS if name in own}
        changed = replace(self, **own)
        return replace(
            changed,
            sampling=changed.sampling.replace(**drawing),
            scoring=replace(changed.scoring, **scoring),
        )

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON types."""
        if not isinstance(self.nli_model, str):
            raise InputError("a policy with your own Entailment object cannot be stored")
        return vars(self) | {
            "sampling": asdict(self.sampling),
            "scoring": self.scoring.to_dict(),
            "calibration": self.calibration and asdict(self.calibration),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as one JSON file."""
        write_document(Path(path), "policy", FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a policy file. Settings that it leaves out keep their defaults."""
        stored = read_document(Path(path), "policy", FORMAT_VERSION)
        try:
            own = checks.fields_among("setting", stored, _FIELDS)
            drawing = checks.fields_among("sampling setting", own.pop("sampling", {}), SETTINGS)
            scoring = checks.fields_among(
                "scoring setting", own.pop("scoring", {}), SCORING_SETTINGS
            )
            if own.get("calibration") is not None:
                own["calibration"] = Calibration.from_dict(own["calibration"])
            return cls(**own, sampling=_BRIEFLY.replace(**drawing), scoring=Scoring(**scoring))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


_FIELDS = tuple(field.name for field in fields(Policy))


def calibration_in_use(policy: Policy) -> Calibration | None:
    """None also where the policy has been given another quantifier than was calibrated."""
    calibration = policy.calibration
    return calibration if calibration and calibration.quantifier == policy.quantifier else None


def quantifiers_of(policy: Policy) -> tuple[str, ...]:
    """Those that its confidence is made from."""
    calibration = calibration_in_use(policy)
    return tuple(calibration.calibrator.weights) if calibration else (policy.quantifier,)


def own_model(policy: Policy, device: str | None) -> ModelOptions:
    """The model to load where none is named. A file never says where keys and prompts go."""
    if endpoint := policy.calibration and policy.calibration.sources[0].get("endpoint"):
        raise InputError(
            f"the policy was calibrated on {policy.model} at an endpoint; add --base-url {endpoint}"
        )
    return ModelOptions(name=policy.model or DEFAULT_MODEL, device=device)


def toolkit_for(policy: Policy, model: ModelSource | None, device: str | None) -> Toolkit:
    return Toolkit(policy.meaning, policy.nli_model, policy.scoring, model, device)
