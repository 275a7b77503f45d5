"""What a calibrated threshold depends on, and whether that still holds for an answer."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from prudent.compare.utilities.base import Utility
from prudent.core.belief import Belief
from prudent.core.identity import difference
from prudent.core.settings.base import settings_of
from prudent.core.settings.policy import Choosing, Scoring
from prudent.core.settings.sampling import Sampling
from prudent.guarantees.calibration import SEAL, Calibration
from prudent.parsing.named import parsers_for
from prudent.policy.binding import Traits, why_unbound, why_ungrouped
from prudent.policy.choosing import goes_by_meaning, rule_options
from prudent.policy.policy import Policy, quantifiers_of
from prudent.policy.unsampled import NOBODY, is_unsampled
from prudent.quantifiers import needs
from prudent.quantifiers.base import Need
from prudent.quantifiers.named import COMBINED, QUANTIFIERS
from prudent.quantifiers.toolkit import Toolkit
from prudent.rules.filters import glossary_signature
from prudent.rules.kinds import structure_signature
from prudent.rules.named import RULES, reads
from prudent.text import VERSION as TEXT_VERSION

ANSWERING_VERSION = 1
"""Raise it when a rule, the stopping rule or the normal form of answers changes its results."""

CLAIMS_VERSION = 1
OF_GROUNDING = ("grounding", "claims version")
"""Raise it when cutting, support or grounding changes its results."""

_CHOICES = ("quantifier", "threshold", "early_stop", "vote_threshold")
_OF_CLAIMS = ("claims", "atomic", "drop_below")


def certified_settings(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """Of the policy, and of the models that it scores with. Hedging is no part of it."""
    names = quantifiers_of(policy)
    used = _needs_of(names)
    scoring = policy.scoring
    settings = {
        **{name: getattr(policy, name) for name in _CHOICES},
        **rule_settings(policy, tools),
        **_drawing(policy.sampling),
        "n": policy.sampling.n,
        "meaning": policy.meaning if isinstance(policy.meaning, str) else tools.meaning.signature,
        "extract": extract_signature(policy),
        "edition": scoring.edition,
        "clusters": scoring.clusters,
        "precision": tools.precision,
        "verdicts": scoring.verdicts if "adequacy" in used else None,
        **models_of(names, tools, meaning=policy.early_stop or goes_by_meaning(policy)),
        **{f"{name} version": QUANTIFIERS[name].version for name in names},
        "answering version": ANSWERING_VERSION,
        "grounding": scoring.grounding,
        SEAL: policy.calibration and policy.calibration.seal,
    }
    if policy.claims or scoring.grounding:
        settings["claims version"] = f"{CLAIMS_VERSION}:text-{TEXT_VERSION}"
    if policy.claims:
        settings |= {name: getattr(policy, name) for name in _OF_CLAIMS}
        settings |= models_of((), tools, meaning=True)
        settings |= {"splitter": tools.judge().signature} if policy.atomic else {}
    return as_json(settings)


def task_settings(
    policy: Policy, tools: Toolkit, task: str, names: Sequence[str], first_n: int | None
) -> dict[str, Any]:
    """What a resumed run must share with the one before."""
    rule = rule_settings(policy, tools)
    rule |= {"extract": extract_signature(policy), "edition": policy.scoring.edition}
    if task == "decide":
        return as_json(rule | {"n": first_n, "seed": policy.sampling.seed})
    settings: dict[str, Any] = policy.to_dict() | {"first_n": first_n}
    del settings["choosing"]["checks"]  # the rule's settings have it where it has an effect
    del settings["ambiguity_threshold"]  # no file is asked back about
    del settings["scoring"]["precision"]  # and the models' signatures have this
    settings |= settings.pop("sampling") | settings.pop("choosing") | settings.pop("scoring") | rule
    settings["calibration"] = policy.calibration and policy.calibration.seal
    own = quantifiers_of(policy) if task == "answer" or COMBINED in names else ()
    settings |= models_of([name for name in (*names, *own) if name != COMBINED], tools)
    if task == "quantify":
        return as_json({"quantifiers": names} | settings)
    settings["meaning"] = tools.meaning.signature
    if policy.hedge == "interweave" or policy.atomic:
        settings |= {"rewriter": tools.judge().signature, "rewriter dtype": tools.judge().id.dtype}
    return as_json(settings)


def rule_settings(policy: Policy, tools: Toolkit) -> dict[str, Any]:
    """The rule and what it reads, with the revision of each model. This checks that they exist.

    A setting at its default is left out, so that adding one voids no older certificate.
    """
    rule, options = policy.rule, rule_options(policy, tools)
    declared = settings_of(Choosing)
    chosen = {k: v for k, v in vars(options.choosing).items() if v != declared[k].absent}
    settings = {"rule": rule, "diagonal": policy.diagonal, **chosen}
    if reads(rule, "utility"):
        settings |= _signed("utility", options.utility())
    if glossary := policy.choosing.glossary:
        settings["glossary"] = glossary_signature(glossary)
    if "coarse" in chosen:
        settings |= _signed("coarse", options.coarse())
    if RULES[rule].loads_model:
        settings["structure"] = structure_signature(policy.choosing.structure, tools.device)
    if reads(rule, "meaning"):
        settings["rule's meaning"] = tools.meaning.signature
    if _reads_text(policy):
        settings["text version"] = TEXT_VERSION
    return settings


def _reads_text(policy: Policy) -> bool:
    """Return whether a parser, claims or checks read text. A meaning's signature says so itself."""
    extract, choosing = policy.scoring.extract, policy.choosing
    forms = [extract] if isinstance(extract, str) else extract or ()
    parses = any(form.partition(":")[0] not in ("none", "regex", "thinking") for form in forms)
    checks = choosing.glossary or {*choosing.drop} - {"cut-off", "empty"}
    return bool(parses or policy.claims or (choosing.checks and checks))


def models_of(
    quantifiers: Sequence[str], tools: Toolkit, *, meaning: bool = False
) -> dict[str, str]:
    """Each model that they use, with its revision; with `meaning`, that one in any case."""
    used = _needs_of(quantifiers) + (["meaning"] if meaning else [])
    found = {f"{need} model": needs.signature(need, tools) for need in used}
    found |= {f"{need} dtype": needs.dtype(need, tools) for need in used}
    return {name: value for name, value in found.items() if value}


def extract_signature(policy: Policy) -> str | list[str] | None:
    scoring = policy.scoring
    signatures = [parser.signature for parser in parsers_for(scoring.extract, scoring.edition)]
    return signatures[0] if len(signatures) == 1 else signatures or None


def source_of(belief: Belief) -> dict[str, Any]:
    """How a belief's samples were drawn, as far as it says."""
    origin, named = belief.origin, belief.extra.get("model")
    if is_unsampled(belief):
        return {"drawn by": NOBODY, "model": named if isinstance(named, str) else None}
    source: dict[str, Any] = {"drawn by": "Prudent" if origin else "another program"}
    if origin is None:
        source["model"] = named if isinstance(named, str) else None
    else:
        source |= origin.id.to_dict() | _drawing(origin.sampling)
    return as_json(source | {"separate candidates": belief.candidates is not None})


def why_void(calibration: Calibration, settings: Mapping[str, Any], belief: Belief) -> str | None:
    """Why the calibration does not cover this belief under these `certified_settings`."""
    if changed := stored_difference(calibration.settings, settings):
        return f"the policy was calibrated with {changed}"
    changes = [stored_difference(seen, source_of(belief)) for seen in calibration.sources]
    return f"the policy was calibrated on samples with {changes[0]}" if all(changes) else None


def why_outside(calibration: Calibration, belief: Belief, traits: Traits) -> str | None:
    """Why this conversation is not of the kinds that were calibrated on."""
    return why_unbound(calibration.binding or {}, traits) or why_ungrouped(calibration, belief)


def stored_difference(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """A setting that a file lacks means what was done before there was one."""
    declared = [settings_of(group) for group in (Sampling, Choosing, Scoring, Policy)]
    absent = as_json({name: s.absent for group in declared for name, s in group.items()})
    lacking = {name: absent[name] for name in now if name in absent and name not in before}
    return difference({**before, **lacking}, now)


def _signed(name: str, utility: Utility) -> dict[str, Any]:
    dtypes = getattr(utility, "dtypes", None)  # of the language models that it asks
    return {name: utility.signature} | ({f"{name} dtype": dtypes} if dtypes else {})


def _needs_of(quantifiers: Sequence[str]) -> list[Need]:
    return sorted({need for name in quantifiers for need in QUANTIFIERS[name].needs})


def _drawing(sampling: Sampling) -> dict[str, Any]:
    """Any seed draws from the same distribution, and a belief can be cut to any n."""
    return {
        name: getattr(sampling, name) for name, s in settings_of(Sampling).items() if s.certifies
    }


def as_json(values: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(values)))
