"""Checks of the arguments that many verbs share."""

from collections.abc import Mapping
from typing import Any

from prudent.core import checks
from prudent.core.belief import Belief
from prudent.models.base import LanguageModel
from prudent.policy.policy import Policy, toolkit_for, with_claim_defaults
from prudent.quantifiers.toolkit import Toolkit


def belief_list(given: object) -> list[Belief]:
    expected = "a Belief or a list of them"
    beliefs = [given] if isinstance(given, Belief) else checks.items("beliefs", given, expected)
    if not all(isinstance(belief, Belief) for belief in beliefs):
        checks.refuse("beliefs", expected, given)
    return list(beliefs)


def policy_with(
    policy: object, settings: Mapping[str, Any], default: Policy | None = None
) -> tuple[Policy, int | None]:
    """The policy under these changes, and how many saved samples it reads; None for all."""
    if not isinstance(policy, Policy | None):
        checks.refuse("policy", "a Policy, such as Policy.load(path)", policy)
    changed = (policy or with_claim_defaults(default or Policy(), settings)).replace(**settings)
    return changed, changed.sampling.n if policy is not None or "n" in settings else None


def prepared(
    beliefs: object,
    policy: object,
    settings: Mapping[str, Any],
    model: LanguageModel | None,
    device: str | None,
    default: Policy | None = None,
) -> tuple[Policy, list[Belief], Toolkit]:
    running, n = policy_with(policy, settings, default)
    given = [b.first(n) if n and b.samples else b for b in belief_list(beliefs)]
    return running, given, toolkit_for(running, model, device)
