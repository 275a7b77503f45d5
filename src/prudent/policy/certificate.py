"""What a calibrated threshold depends on, and whether that still holds for an answer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from prudent.core.belief import Belief
from prudent.core.settings.sampling import Sampling
from prudent.policy.policy import Policy, quantifiers_of, rule_options
from prudent.quantifiers import needs
from prudent.quantifiers.base import Need
from prudent.quantifiers.named import QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.kinds import structure_signature
from prudent.rules.named import reads

ANSWERING_VERSION = 1
"""Raise it when a rule, the stopping rule or the normal form of answers changes its results."""

_CHOICES = ("quantifier", "threshold", "early_stop", "vote_threshold")


def settings_of(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """Of the policy, and of the models that it scores with. Hedging is no part of it."""
    names = quantifiers_of(policy)
    used = _needs_of(names)
    scoring = policy.scoring
    settings = {
        **{name: getattr(policy, name) for name in _CHOICES},
        **rule_settings(policy, tools),
        **_drawing(policy.sampling),
        "n": policy.sampling.n,
        "meaning": policy.meaning,
        "extract": scoring.extract,
        "clusters": scoring.clusters,
        "verdicts": scoring.verdicts if "adequacy" in used else None,
        **models_of(names, tools, meaning=policy.early_stop),
        **{f"{name} version": QUANTIFIERS[name].version for name in names},
        "answering version": ANSWERING_VERSION,
        "calibrator and promise": policy.calibration and policy.calibration.seal,
    }
    return _as_stored(settings)


def rule_settings(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """The rule and what it reads, with the revision of each model. This checks that they exist.

    A setting at its default is left out, so that adding one voids no older certificate.
    """
    rule, options = policy.rule, rule_options(policy, tools)
    chosen = {k: v for k, v in vars(policy.choosing).items() if v != getattr(Policy.choosing, k)}
    settings = {"rule": rule, "diagonal": policy.diagonal, **chosen}
    if reads(rule, "utility"):
        settings["utility"] = options.utility().signature
    if "coarse" in chosen:
        settings["coarse"] = options.coarse().signature
    if rule.startswith("structure-"):
        settings["structure"] = structure_signature(policy.choosing.structure, tools.device)
    return settings | ({"rule's meaning": tools.meaning.signature} if rule == "meaning" else {})


def models_of(
    quantifiers: Sequence[str], tools: Toolkit, *, meaning: bool = False
) -> dict[str, str]:
    """Each model that they use, with its revision; with `meaning`, that one in any case."""
    used = _needs_of(quantifiers) + (["meaning"] if meaning else [])
    return {f"{need} model": found for need in used if (found := needs.signature(need, tools))}


def source_of(belief: Belief) -> dict[str, Any]:
    """How a belief's samples were drawn, as far as it says."""
    origin, named = belief.origin, belief.extra.get("model")
    source: dict[str, Any] = {"drawn by": "Prudent" if origin else "another program"}
    if origin is None:
        source["model"] = named if isinstance(named, str) else None
    else:
        source |= {n: getattr(origin, n) for n in ("model", "endpoint", "revision", "dtype")}
        source |= _drawing(origin.sampling)
    return _as_stored(source | {"separate candidates": belief.candidates is not None})


def why_uncertified(policy: Policy, settings: Mapping[str, Any], belief: Belief) -> str | None:
    """Why the policy's calibration does not cover this belief; None if it does.

    `settings` are `settings_of` the policy now.
    """
    if (calibration := policy.calibration) is None:
        return None
    if changed := difference(calibration.settings, settings):
        return f"the policy was calibrated with {changed}"
    source = source_of(belief)
    changes = [difference(seen, source) for seen in calibration.sources]
    return f"the policy was calibrated on samples with {changes[0]}" if all(changes) else None


def difference(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The first, in words."""
    for name in {**before, **now}:
        if before.get(name) != now.get(name):
            return f"{name} {before.get(name)!r}, not {now.get(name)!r}"
    return None


def _needs_of(quantifiers: Sequence[str]) -> list[Need]:
    return sorted({need for name in quantifiers for need in QUANTIFIERS[name].needs})


def _drawing(sampling: Sampling) -> dict[str, Any]:
    """Any seed draws from the same distribution, and a belief can be cut to any n."""
    return {name: value for name, value in asdict(sampling).items() if name not in ("n", "seed")}


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(values)))
