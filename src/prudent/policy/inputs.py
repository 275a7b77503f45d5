"""Rows that have a response and a context, and need no samples to be held against it."""

from collections.abc import Sequence
from dataclasses import replace

from prudent.beliefs.belief import Belief, Sample, has_sources
from prudent.formats.fields import claims_in, with_response
from prudent.policy.policy import Policy, quantifiers_of
from prudent.quantifiers.registry import COMBINED, GROUNDEDNESS

NOBODY = "nobody"
"""What a certificate records as having drawn the samples of such a row."""

_STANDS_IN = "\0stands in"


def ready_to_judge(
    policy: Policy, belief: Belief, quantifiers: Sequence[str], *, can_draw: bool
) -> Belief:
    """Return the belief ready for its own response to be judged.

    Where the context is enough, the response stands in for a sample, and is parsed as one.
    """
    by_claims = policy.claims and not quantifiers
    names = quantifiers_of(policy) if {*quantifiers} <= {COMBINED} else quantifiers
    if by_claims or GROUNDEDNESS in names:
        claims_in(belief)  # which refuses a field that is not as it should be
        belief = with_response(belief)
    has_no_model = not can_draw and policy.model is None and policy.scoring.grounding
    needs_none = has_no_model if by_claims else {*names} == {GROUNDEDNESS}
    if belief.samples or not has_sources(belief) or belief.response is None or not needs_none:
        return belief
    return replace(belief, samples=(Sample(belief.response, extra={_STANDS_IN: True}),))


def is_unsampled(belief: Belief) -> bool:
    """Return whether the belief's only sample is a stand-in for its response."""
    return len(belief.samples) == 1 and _STANDS_IN in belief.samples[0].extra
