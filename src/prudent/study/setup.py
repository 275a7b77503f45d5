"""What each study starts from, the same for the API and the commands."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.policy.policy import Policy
from prudent.quantifiers import selection
from prudent.quantifiers.named import COMBINED


def quantifiers_to_try(asked: Sequence[str]) -> tuple[str, ...]:
    """Several are always combined, so `combined` adds nothing; alone, it means the cheap ones."""
    selection.require_known(asked)
    return tuple(name for name in asked if name != COMBINED) or ("cheap",)


def uncalibrated(policy: Policy) -> Policy:
    """A policy's way of responding, to be studied afresh."""
    return replace(policy, quantifier=Policy.quantifier, threshold=None, calibration=None)
