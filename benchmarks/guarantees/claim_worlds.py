"""Does the certificate on claims hold when an answer's claims fail together?

The risk is 0.25 and delta 0.1. A world's true risk at a threshold comes from 200,000 answers. The
unguarded row takes each claim for an independent answer.
"""

import logging

import numpy as np
from scipy.stats import binom, norm

from benchmarks.common import parser, print_table, require
from prudent.core.errors import UnreachableError
from prudent.study.claims import ObservedClaim, certify_claims
from prudent.study.observing import Observation

RISK, DELTA = 0.25, 0.1
_BLANK = Observation(None, "", "", "", None, [], "", None, {}, None, None, [], 0)

# The chance that a claim is false at each support, and how far an answer's claims go together.
WORLDS = {
    "Every threshold is just too risky": (lambda support: 0.26 + 0 * support, 0.7),
    "The same, and an answer's claims are all true or all false": (lambda s: 0.26 + 0 * s, 1),
    "Risk falls with support": (lambda support: 0.7 * (1 - support), 0.7),
    "Risk steps up below a half": (lambda support: np.where(support > 0.5, 0.08, 0.9), 0.7),
}


def answers(random, count, chance, dependence):
    """For each claim, its answer, its support and whether it is false."""
    sizes = random.integers(2, 15, count)
    answer = np.repeat(np.arange(count), sizes)

    def uniform(shared, together):
        noise = random.normal(size=len(answer))
        return norm.cdf(together**0.5 * shared[answer] + (1 - together) ** 0.5 * noise)

    support = uniform(random.normal(size=count), 0.5).round(2)
    return answer, support, uniform(random.normal(size=count), dependence) < chance(support)


def observations(random, answer, support, false):
    claims = {}
    for own, level, is_false in zip(answer.tolist(), support.tolist(), false.tolist(), strict=True):
        claims.setdefault(own, []).append(
            ObservedClaim("", level, level, level, level, not is_false)
        )
    return [_BLANK._replace(group=str(random.random()), claims=own) for own in claims.values()]


def outcomes(random, world, sets, size=150, *, is_guarded=True):
    """For each calibration: whether it certifies, the share that it keeps, and whether falsely."""
    _, supports, falses = answers(random, 200_000, *world)
    for _ in range(sets):
        answer, *claims = answers(random, size, *world)
        rows = observations(random, answer if is_guarded else np.arange(len(answer)), *claims)
        try:
            kept = supports >= certify_claims(rows, RISK, DELTA).threshold
            yield True, kept.mean(), falses[kept].mean() > RISK
        except UnreachableError:
            yield False, 0, False


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--sets", type=int, default=2000)
    sets = arguments.parse_args().sets
    logging.getLogger("prudent").setLevel(logging.ERROR)
    cases = [(name, world, sets, True) for name, world in WORLDS.items()]
    cases.insert(2, ("The same, unguarded", cases[1][1], sets // 10, False))

    def rows():
        for seed, (name, world, count, is_guarded) in enumerate(cases):
            found = outcomes(np.random.default_rng(seed), world, count, is_guarded=is_guarded)
            passed, kept, false = np.mean([*found], axis=0)
            yield name, f"{passed:.1%}", f"{kept:.2f}", f"{false:.1%}"
            require(not is_guarded or false <= binom.ppf(0.999, count, DELTA) / count, name)

    print_table(["World", "Certifies", "Mean share kept", "Falsely"], rows())


if __name__ == "__main__":
    main()
