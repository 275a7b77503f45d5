"""A policy: every setting between a prompt and an answer, and its file."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

from prudent.compare.meaning.entailment import Entailment
from prudent.compare.meaning.named import DEFAULT_NLI_MODEL, MEANINGS
from prudent.compare.utilities.named import plain_utility
from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.settings.choosing import CHOOSING_SETTINGS, Choosing
from prudent.core.settings.sampling import SETTINGS, Sampling
from prudent.core.settings.scoring import SCORING_SETTINGS, Scoring
from prudent.formats.documents import read_document, write_document
from prudent.guarantees.calibration import Calibration
from prudent.hedging.insertion import STYLES
from prudent.hedging.scale_files import resolved_scale
from prudent.hedging.scales import Scale
from prudent.models.loading import DEFAULT_MODEL, ModelSource, ModelSpec
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.base import RuleOptions
from prudent.rules.named import RULES, reads, require_read
from prudent.rules.utilities import Helpers, UtilityLike, build_utility, terms_of

FORMAT_VERSION = 1

# Left to itself a chat model rambles, and no two of its samples mean quite the same.
_BRIEFLY = Sampling(template="{prompt}\nAnswer in one short sentence.")
_AS_USUAL, _PLAINLY = Choosing(), Scoring()


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How to answer. `ask` and `answer` both run this one object, and `calibrate` certifies it.

    Attributes:
        model: The model that the command line loads when none is named.
        sampling: How beliefs are drawn.
        early_stop: Stop short of `sampling.n` samples once their vote is settled.
        vote_threshold: For `early_stop`: the share that a meaning needs. By default `threshold`.
        rule: What chooses the response: one that `prudent list` shows.
        utility: For mbr and its kin: as `prudent.utility` takes it.
        tokenizer: For the utility bleu.
        diagonal: For the rule mbr: a sample votes for itself too.
        choosing: The rule's other settings.
        meaning: How samples are compared: nli, or lexical, which needs no model.
        nli_model: A Hugging Face id or folder, or your own `Entailment`.
        scoring: What else quantifiers may use.
        quantifier: The confidence. Until it is calibrated, it must be one from 0 to 1.
        threshold: Abstain below this confidence. Setting it yourself certifies nothing.
        hedge: The style: rivals, postfix, numerical, interweave or none.
        scale: The hedge's phrases: plain, fut, survey, ipcc, a file's path, or a `Scale`.
        claims: Hedge a long answer claim by claim, each by its support among the other samples.
        drop_below: With `claims`, leave out those with less support than this.
        calibration: What `calibrate` found. With it, confidence is the chance of being right.
    """

    model: str | None = None
    sampling: Sampling = _BRIEFLY
    early_stop: bool = False
    vote_threshold: float | None = None
    rule: str = "mbr"
    utility: UtilityLike = "rouge-1"
    tokenizer: str | None = None
    diagonal: bool = False
    choosing: Choosing = _AS_USUAL
    meaning: str = "nli"
    nli_model: str | Entailment = DEFAULT_NLI_MODEL
    scoring: Scoring = _PLAINLY
    quantifier: str = "agreement"
    threshold: float | None = None
    hedge: str = "rivals"
    scale: str | Scale = "plain"
    claims: bool = False
    drop_below: float | None = None
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.model is not None:
            checks.text("model", self.model)
        for name, kind in (("sampling", Sampling), ("choosing", Choosing), ("scoring", Scoring)):
            if not isinstance(getattr(self, name), kind):
                checks.refuse(name, f"a {kind.__name__}", getattr(self, name))
        if not isinstance(self.calibration, Calibration | None):
            checks.refuse("calibration", "what calibrate made", self.calibration)
        self._check_rule()
        checks.flag("diagonal", self.diagonal)
        checks.flag("early_stop", self.early_stop)
        checks.one_of("meaning", self.meaning, MEANINGS)
        if not hasattr(self.nli_model, "probabilities"):
            checks.text("nli_model", self.nli_model)
        self._check_quantifier()
        for name in ("threshold", "vote_threshold", "drop_below"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, checks.number(name, value, 0, 1))
        checks.one_of("hedge style", self.hedge, STYLES)
        object.__setattr__(self, "scale", resolved_scale(self.scale))
        if not checks.flag("claims", self.claims) and self.drop_below is not None:
            raise InputError("drop-below applies to claims; add --claims")
        if self.claims and (self.calibration or self.early_stop):
            raise InputError("calibration and early stopping go by whole answers, not by claims")

    def _check_rule(self) -> None:
        RULES[self.rule]
        terms = [*terms_of(self.utility), *terms_of(self.choosing.coarse)]
        if self.tokenizer is not None:
            if "bleu" not in (term.name for term in terms):
                raise InputError(f"a tokenizer applies to the utility bleu, not {self.utility}")
            plain_utility("bleu", tokenizer=checks.text("tokenizer", self.tokenizer))
        for name, value in vars(self.choosing).items():
            if value != getattr(_AS_USUAL, name):
                require_read(self.rule, name)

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
        """A copy with some settings changed: its own, or those of a group such as `sampling`."""
        grouped = [name for names in _GROUPS.values() for name in names]
        own = checks.fields_among("setting", changes, [*_FIELDS, *grouped])
        for group, names in _GROUPS.items():
            if theirs := {name: own.pop(name) for name in names if name in own}:
                own[group] = replace(own.get(group, getattr(self, group)), **theirs)
        return replace(self, **own)

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON types."""
        if not isinstance(self.nli_model, str):
            raise InputError("a policy with your own Entailment object cannot be stored")
        return vars(self) | {
            "sampling": asdict(self.sampling),
            "choosing": {k: v for k, v in vars(self.choosing).items() if reads(self.rule, k)},
            "scoring": self.scoring.to_dict(),
            "scale": self.scale if isinstance(self.scale, str) else self.scale.to_dict(),
            "calibration": self.calibration and asdict(self.calibration),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as one JSON file."""
        require_no_code(self)
        write_document(Path(path), "policy", FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a policy file. Settings that it leaves out keep their defaults."""
        stored = read_document(Path(path), "policy", FORMAT_VERSION)
        try:
            own = checks.fields_among("setting", stored, _FIELDS)
            for group, names in _GROUPS.items():
                theirs = checks.fields_among(f"{group} setting", own.get(group, {}), names)
                own[group] = replace(getattr(cls, group), **theirs)
            if own.get("calibration") is not None:
                own["calibration"] = Calibration.from_dict(own["calibration"])
            return require_no_code(cls(**own))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


_FIELDS = tuple(field.name for field in fields(Policy))
_GROUPS = {"sampling": SETTINGS, "choosing": CHOOSING_SETTINGS, "scoring": SCORING_SETTINGS}

_AT_LENGTH = Sampling(max_tokens=256)

_Policy = TypeVar("_Policy", bound=Policy)


def with_claim_defaults(default: Policy, changes: Mapping[str, Any]) -> Policy:
    """A default that is about to get these changes. Claims want a long answer, not a brief one."""
    return replace(default, sampling=_AT_LENGTH) if changes.get("claims") else default


def require_no_code(policy: _Policy) -> _Policy:
    """Opening a policy file must never run what it names."""
    for form in (policy.utility, policy.choosing.coarse):
        if not isinstance(form, str) or "python" in (term.name for term in terms_of(form)):
            raise InputError(
                "a policy file cannot hold a Python utility; register yours under the entry point "
                "prudent.utilities, and use its name"
            )
    return policy


def rule_options(policy: Policy, tools: Toolkit, *, resamples: bool = False) -> RuleOptions:
    helpers = Helpers(tools.nli, tools.judge, tools.device)
    return RuleOptions(
        utility=cache(partial(build_utility, policy.utility, policy.tokenizer, helpers)),
        coarse=cache(partial(build_utility, policy.choosing.coarse, policy.tokenizer, helpers)),
        meaning=lambda: tools.meaning,
        choosing=policy.choosing,
        diagonal=policy.diagonal,
        seed=policy.sampling.seed,
        device=tools.device,
        resamples=resamples,
    )


def calibration_in_use(policy: Policy) -> Calibration | None:
    """None also where the policy has been given another quantifier than was calibrated."""
    calibration = policy.calibration
    return calibration if calibration and calibration.quantifier == policy.quantifier else None


def quantifiers_of(policy: Policy) -> tuple[str, ...]:
    """Those that its confidence is made from."""
    calibration = calibration_in_use(policy)
    return tuple(calibration.calibrator.weights) if calibration else (policy.quantifier,)


def own_model(policy: Policy, device: str | None) -> ModelSpec:
    """The model to load where none is named. A file never says where keys and prompts go."""
    if endpoint := policy.calibration and policy.calibration.sources[0].get("endpoint"):
        raise InputError(
            f"the policy was calibrated on {policy.model} at an endpoint; add --base-url {endpoint}"
        )
    return ModelSpec(name=policy.model or DEFAULT_MODEL, device=device)


def toolkit_for(policy: Policy, model: ModelSource | None, device: str | None) -> Toolkit:
    return Toolkit(policy.meaning, policy.nli_model, policy.scoring, model, device)


HEDGING = Policy(sampling=Sampling(n=20), quantifier="non-contradiction")
"""Eikema and others' (2025) settings, where `hedge`, `faithfulness` and `tune fut` start from."""
