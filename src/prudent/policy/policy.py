"""A policy: every setting between a prompt and an answer, and its file."""

import os
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from prudent.core import checks
from prudent.core.errors import InputError
from prudent.core.identity import ModelId, stored_id
from prudent.core.settings.base import taken
from prudent.core.settings.defaults import TASK_DEFAULTS
from prudent.core.settings.metric import DEFAULT_METRIC
from prudent.core.settings.policy import GROUPS, Choosing, PolicySettings, Scoring
from prudent.core.settings.sampling import Sampling
from prudent.formats.documents import read_document, write_document
from prudent.guarantees.calibration import VERDICT, Calibration
from prudent.hedging.scales import resolved_scale
from prudent.models.loading import identify
from prudent.parsing.registry import parsers_for
from prudent.policy.settling import WEIGHTS
from prudent.quantifiers.registry import COMBINED, GROUNDEDNESS, QUANTIFIERS
from prudent.readers.protocol import Reader
from prudent.rules.registry import RULES, reads, why_unread
from prudent.rules.utilities import options_of, runs_code, with_metric_named

FORMAT_VERSION = 4


@dataclass(frozen=True, kw_only=True)
class Policy(PolicySettings):
    """How to answer. A `Pipeline` runs this one object everywhere, and `calibrate` certifies it.

    Its `calibration` is what `calibrate` found; with it, confidence is the chance of being right.
    In Python, `utility` may also be what `prudent.utility` takes, `meaning` a function
    `(question, a, b) -> bool`, `nli_model` an `Entailment`, `reader` a `Reader` and `scale` a
    `Scale`.
    """

    calibration: Calibration | None = None
    _judge: ModelId | None = field(default=None, repr=False, compare=False)  # when it was saved
    _has_chosen_length: bool = field(default=False, repr=False)  # else it is as the request needs

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.calibration, Calibration | None):
            checks.refuse("calibration", "what calibrate made", self.calibration)
        if not (isinstance(self.meaning, str) or callable(self.meaning)):
            checks.refuse("`meaning`", "a name or a function (question, a, b)", self.meaning)
        if not hasattr(self.nli_model, "probabilities"):
            checks.text("nli_model", self.nli_model)
        if not isinstance(self.reader, str | Reader):
            checks.refuse("`reader`", "a name, a folder or a Reader object", self.reader)
        self._check_claims()
        vars(self)["scale"] = resolved_scale(self.scale)
        if self.scoring.extract != Scoring.extract:  # which is sound, and slow to import
            parsers_for(self.scoring.extract)
        vars(self)["_has_chosen_length"] |= self.sampling.max_tokens != Sampling.max_tokens
        vars(self)["utility"] = with_metric_named(self.utility, DEFAULT_METRIC)
        if (
            coarse := with_metric_named(self.choosing.coarse, DEFAULT_METRIC)
        ) != self.choosing.coarse:
            vars(self)["choosing"] = replace(self.choosing, coarse=coarse)
        self._check_rule()
        self._check_quantifier()

    def _check_claims(self) -> None:
        is_of_claims = bool(self.calibration and self.calibration.claims)
        if self.claims and self.early_stop:
            raise InputError("early stopping goes by whole answers, not by claims")
        if self.claims and self.calibration and not is_of_claims:
            raise InputError(
                "this calibration goes by whole answers, not by claims; make a policy with "
                "`prudent calibrate --claims`"
            )
        if is_of_claims and not self.claims:
            raise InputError("the policy was calibrated on claims, so it needs `claims`")

    def _check_rule(self) -> None:
        RULES[self.rule]
        options = options_of(self.utility, self.choosing.coarse)
        if self.tokenizer is not None:
            if "tokenizer" not in options:
                raise InputError(f"a tokenizer applies to the utility bleu, not {self.utility}")
            from prudent.utilities.lexical import Bleu

            Bleu(self.tokenizer)
        for name, value in vars(self.choosing).items():
            if value != getattr(Choosing, name) and not reads(self.rule, name):
                raise InputError(why_unread(self.rule, name))

    def _check_quantifier(self) -> None:
        if self.calibration and certifies_replies(self):
            checks.fields_among("weight", self.calibration.calibrator.weights, WEIGHTS)
        elif calibration := calibration_in_use(self):
            for name in calibration.calibrator.weights:
                QUANTIFIERS[name]
        elif self.quantifier == COMBINED or not QUANTIFIERS[self.quantifier].is_share:
            raise InputError(
                f"{self.quantifier} is not a confidence between 0 and 1 until it is calibrated; "
                f"use consensus, or make a policy with `prudent calibrate -q {self.quantifier}`"
            )

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some settings changed, also those of a group such as `sampling`."""
        if not changes:
            return self
        grouped = [name for usual in GROUPS.values() for name in vars(usual)]
        own = checks.fields_among("setting", changes, [*_FIELDS, *grouped])
        for group, usual in GROUPS.items():
            if theirs := taken(type(usual), own):
                own[group] = replace(own.get(group, getattr(self, group)), **theirs)
        judge = own.get("scoring", self.scoring).judge_model
        is_same_judge = judge == self.scoring.judge_model and "judge_model" not in changes
        own["_has_chosen_length"] = self._has_chosen_length or "max_tokens" in changes
        return replace(self, **own, _judge=self._judge if is_same_judge else None)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON types."""
        if not isinstance(self.meaning, str):
            raise InputError("a policy with your own function as `meaning` cannot be stored")
        if not isinstance(self.nli_model, str):
            raise InputError("a policy with your own Entailment object cannot be stored")
        if not isinstance(self.reader, str):
            raise InputError(
                "a policy with your own Reader object cannot be stored; register the reader under "
                "the entry point prudent.readers, and use its name"
            )
        length = self.sampling.max_tokens if self._has_chosen_length else None
        return {name: getattr(self, name) for name in _FIELDS} | {
            "sampling": self.sampling.to_dict() | {"max_tokens": length},
            "choosing": {k: v for k, v in vars(self.choosing).items() if reads(self.rule, k)},
            "scoring": self.scoring.to_dict(),
            "scale": self.scale if isinstance(self.scale, str) else self.scale.to_dict(),
            "calibration": self.calibration and self.calibration.to_dict(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as one JSON file."""
        stored, judge = self._without_code().to_dict(), self.scoring.judge_model
        if saved := self._judge if isinstance(judge, str | None) else identify(judge):
            stored["judge"] = saved.to_dict()
        write_document(Path(path), "policy", FORMAT_VERSION, stored)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a policy file. A setting that it leaves out has its default."""
        stored = read_document(Path(path), "policy", FORMAT_VERSION)
        try:
            own = checks.fields_among("setting", stored, [*_FIELDS, "judge"])
            for group, usual in GROUPS.items():
                theirs = checks.fields_among(f"{group} setting", own.get(group, {}), vars(usual))
                if "max_tokens" in theirs and theirs["max_tokens"] is None:
                    del theirs["max_tokens"]
                own["_has_chosen_length"] = own.get("_has_chosen_length") or "max_tokens" in theirs
                own[group] = replace(usual, **theirs)
            if own.get("calibration") is not None:
                own["calibration"] = Calibration.from_dict(own["calibration"])
            if (judge := own.pop("judge", None)) is not None:
                judge = stored_id(checks.fields_among("judge field", judge, ModelId("").to_dict()))
                own["_judge"] = judge if judge.name == own["scoring"].judge_model else None
            return cls(**own)._without_code()
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def _without_code(self) -> Self:
        """Refuse a Python utility, since opening a policy file must never run what it names."""
        if runs_code(self.utility) or runs_code(self.choosing.coarse):
            raise InputError(
                "a policy file cannot hold a Python utility; register yours under the entry point "
                "prudent.utilities, and use its name"
            )
        return self


_FIELDS = tuple(member.name for member in fields(Policy) if member.repr)


@cache
def default_policy(task: str) -> Policy:
    """Return the policy that a task starts from."""
    own = {name: value for name, value in TASK_DEFAULTS[task].items() if name != "quantifiers"}
    return Policy().replace(**own)


def calibration_in_use(policy: Policy) -> Calibration | None:
    """Return the policy's calibration, or None if it has none for its present quantifier."""
    calibration = policy.calibration
    return calibration if calibration and calibration.quantifier == policy.quantifier else None


def certifies_replies(policy: Policy) -> bool:
    """Return whether the policy was calibrated on the verdicts of `check`."""
    return policy.quantifier == VERDICT and calibration_in_use(policy) is not None


def signals_of(policy: Policy) -> set[str]:
    """Return the signals that a verdict may rest on. Calibration drops those that do not help."""
    if policy.calibration is None:
        return set(policy.signals)
    weighed = {name.split()[-2] for name in policy.calibration.calibrator.weights}
    return {"schema", "context", *weighed, *["samples"] * bool(policy.field_thresholds)}


def quantifiers_of(policy: Policy) -> tuple[str, ...]:
    """Return the quantifiers that the policy's confidence is made from."""
    if certifies_replies(policy):
        return GROUNDEDNESS, "agreement"  # which rest on the same readers as its signals
    calibration = calibration_in_use(policy)
    return tuple(calibration.calibrator.weights) if calibration else (policy.quantifier,)


def model_of(policy: Policy) -> ModelId | None:
    """Return the model that the policy names, at the revision and dtype it was calibrated on."""
    source = policy.calibration.sources[0] if policy.calibration else {}
    if policy.model is None:
        return None
    return stored_id(source) if source.get("model") == policy.model else ModelId(policy.model)
