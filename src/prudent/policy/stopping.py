"""Whether a vote is settled before all of its samples are drawn.

The rest of the vote is forecast as beta-binomial. That is no guarantee of its own: a policy is
certified under the same rule, and so its certificate covers however it stops.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

SURE = 0.98
DEFAULT_VOTE_THRESHOLD = 0.6
_FIRST_ROUND = 4
_PRIOR = 0.5  # Jeffreys'


def rounds(cap: int) -> Iterator[int]:
    """Yield the sample counts at which the vote is looked at. Each look reads the prompt again."""
    count = _FIRST_ROUND
    while count < cap:
        yield count
        count += max(2, count // 6)
    yield cap


def is_settled(votes: Sequence[int], drawn: int, cap: int, threshold: float) -> bool:
    """Return whether more samples could hardly change if the leader wins with `threshold`.

    `votes` counts the samples of each meaning so far. Blanks and refusals do not vote.
    """
    needed = math.ceil(threshold * cap - 1e-9)
    leader, *rivals = sorted([*votes, 0], reverse=True)  # 0 stands for a meaning not yet seen
    chances = [_reaches(needed, count, drawn, cap) for count in (leader, *rivals)]
    if leader < threshold * drawn or not leader:
        return sum(chances) <= 1 - SURE
    # Only where two can reach the threshold is it not enough that the leader does.
    overtaken = _is_behind(leader, rivals[0]) if 2 * needed <= cap else 0
    return chances[0] - overtaken >= SURE


@lru_cache(maxsize=65_536)
def _reaches(needed: int, count: int, drawn: int, cap: int) -> float:
    """Return the chance that an answer with `count` votes of `drawn` gets `needed` of all `cap`."""
    left, yes, no = cap - drawn, count + _PRIOR, drawn - count + _PRIOR
    return math.fsum(
        math.exp(
            log_beta(more + yes, left - more + no)
            - log_beta(yes, no)
            - log_beta(more + 1, left - more + 1)
        )
        / (left + 1)
        for more in range(max(0, needed - count), left + 1)
    )


def _is_behind(leader: int, rival: int) -> float:
    """Return the chance that the rival is truly the likelier (Aggarwal and others 2023)."""
    both = leader + rival + 1
    return float(sum(math.comb(both, k) for k in range(rival + 1)) / 2**both)


def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
