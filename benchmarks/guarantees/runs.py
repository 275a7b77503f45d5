"""Count the false certificates for agents' runs, in worlds where a task's runs fail together."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.common import parser, print_table
from prudent.guarantees.calibration import ALONE
from prudent.policy.runs import SUPPORT
from prudent.study.runs import Example, certify
from prudent.transcripts.signals import SIGNALS

RISK, DELTA = 0.2, 0.1


class World(NamedTuple):
    """An agent and its tasks.

    Attributes:
        failing: The share of tasks' runs that fail.
        together: The correlation of the luck of a task's runs.
        signal: How far the signals tell failures.
        sizes: The runs of a task that tends to succeed, and of one that tends to fail.
    """

    failing: float
    together: float
    signal: float
    sizes: tuple[int, int]

    def draw(self, tasks, seed):
        random = np.random.default_rng(seed)
        luck = random.normal(size=tasks)
        task = np.repeat(np.arange(tasks), np.where(ndtr(luck) < self.failing, *self.sizes[::-1]))

        def mixed(shared):
            own = random.normal(size=len(task))
            return self.together**0.5 * shared[task] + (1 - self.together) ** 0.5 * own

        failed = ndtr(mixed(luck)) < self.failing
        length, doubt = (mixed(random.normal(size=tasks)) + self.signal * failed for _ in "ab")
        signals = {"reply_length": np.exp(length)}
        return task, failed, signals | ({SUPPORT: expit(-doubt)} if self.sizes != (1, 1) else {})


WORLDS = {
    "Identical runs, no signal": World(0.205, 1, 0, (8, 8)),
    "Failing tasks are run more often": World(0.08, 1, 0, (2, 6)),
    "Succeeding tasks are run more often": World(0.205, 1, 0, (6, 2)),
    "Related runs, weak signal": World(0.3, 0.6, 0.5, (4, 4)),
    "Related runs, strong signal": World(0.35, 0.6, 1.5, (4, 4)),
    "One run a task, strong signal": World(0.35, 0, 1.5, (1, 1)),
}


def attempts(world, tasks, repeats, *, as_independent=False):
    """Yield for each calibration whether it is false, and the share of runs that it accepts."""
    task, failed, signals = world.draw(50_000, seed=0)
    by_task = 1 / np.bincount(task)[task]
    for seed in range(1, repeats + 1):
        names, wrong, own = world.draw(tasks, seed)
        examples = [
            Example(
                f"{seed} {place if as_independent else name}",
                dict.fromkeys(SIGNALS, 0.0) | {key: column[place] for key, column in own.items()},
                not wrong[place],
            )
            for place, name in enumerate(names)
        ]
        found = certify(examples, None, RISK, DELTA)
        is_false, accepted = False, 0.0
        for way, threshold in found.thresholds.items():
            fitted = found.alone if way == ALONE else found.compared
            terms = (fitted.weights.get(key, 0) * np.arcsinh(v) for key, v in signals.items())
            kept = expit(fitted.intercept + sum(terms)) >= threshold
            rates = failed[kept].mean(), np.average(failed[kept], weights=by_task[kept])
            is_false, accepted = is_false or max(rates) > RISK, max(accepted, kept.mean())
        yield is_false, accepted


if __name__ == "__main__":
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--repeats", type=int, default=300)
    arguments.add_argument("--tasks", type=int, default=200)
    given = arguments.parse_args()
    tried = [(name, world, False) for name, world in WORLDS.items()]
    tried.append((f"{tried[0][0]}, wrongly counted as independent", tried[0][1], True))
    table = []
    for name, world, is_naive in tried:
        found = attempts(world, given.tasks, given.repeats, as_independent=is_naive)
        false, accepted = np.array([*found]).T
        share = f"{accepted[accepted > 0].mean():.0%}" if accepted.any() else ""
        table.append([name, f"{(accepted > 0).mean():.1%}", f"{false.mean():.1%}", share])
    print_table(["World", "Certified", "False", "Runs accepted, where certified"], table)
