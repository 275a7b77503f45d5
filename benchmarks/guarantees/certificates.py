"""Does the certificate hold, and is it any use?

First on simulated worlds whose true risk is known. Then on TriviaQA beside MAPIE, which gets the
same calibrated confidence, the same grid and each of its procedures.
"""

import logging
import warnings

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks.common import parser, print_table, require
from benchmarks.data.questions import TRIVIA, observed, stored
from prudent import Policy
from prudent.core.errors import InputError
from prudent.guarantees.forecast import Forecast
from prudent.study.certify import Certifier
from prudent.study.counting import calibrator_for, outcomes_of, split
from prudent.study.observing import Observation

RISK, DELTA = 0.2, 0.1
FITTING, CERTIFYING = 200, 300
SCORE = "self-consistency"
LEVELS = np.linspace(0, 1, 41)
WORLDS = {
    "Errors fall from 60% to 0 with the score": 0.6 * (1 - LEVELS),
    "20.1% wrong at every score": np.full(len(LEVELS), 0.201),
    "20.1% wrong in the surer half, 60% below": np.where(LEVELS > 0.5, 0.201, 0.6),
    "The surest tenth are 40% wrong, the next 5%": np.select(
        [LEVELS > 0.9, LEVELS > 0.5], [0.4, 0.05], 0.6
    ),
}
PROCEDURES = ["bonferroni_holm", "fixed_sequence", "split_fixed_sequence"]


def row(score, correct):
    return Observation(0, "", "", "", None, [], "", None, {SCORE: score}, correct, None, [], 10)


def our_threshold(calibrator, fitting, certifying):
    return Certifier(calibrator, fitting, RISK, DELTA).thresholds({"": {"question": certifying}})[
        ""
    ]


def simulate(chance_wrong, sets, random):
    """For each calibration set: the policy's true coverage and risk; zeros if there is none."""
    outcomes = np.zeros((sets, 2))
    for outcome in outcomes:
        levels = random.integers(len(LEVELS), size=FITTING + CERTIFYING)
        right = random.random(len(levels)) >= chance_wrong[levels]
        rows = [*map(row, LEVELS[levels].tolist(), right.tolist())]
        calibrator = calibrator_for(rows[:FITTING], [SCORE], "logistic")
        if (threshold := our_threshold(calibrator, rows[:FITTING], rows[FITTING:])) is not None:
            answered = np.array([calibrator.chance({SCORE: s}) >= threshold for s in LEVELS])
            outcome[:] = answered.mean(), chance_wrong[answered].mean()
    return outcomes


def mapie_threshold(fitting, certifying, procedure):
    def data(part):
        return np.nan_to_num(part.confidence, nan=-1)[:, None], (~part.wrong).astype(int)

    # Its own grid has thresholds that answer nothing, and with those it almost never certifies.
    controller = BinaryClassificationController(
        lambda x: np.c_[1 - x, x],
        "precision",
        1 - RISK,
        1 - DELTA,
        list_predict_params=np.sort(Forecast(*fitting).thresholds),
        fwer_method=procedure,
    )
    if procedure == "split_fixed_sequence":
        controller.learn_fixed_sequence_order(*data(fitting))
    return controller.calibrate(*data(certifying)).best_predict_param


def beside_mapie(rows, names, draws, random, *, redraw_fitting):
    """[draws, methods, 2]: coverage and risk over the rows that the draws come from."""
    fitting, held_out = split(rows)
    population = rows if redraw_fitting else held_out.by_group()[""]["question"]

    def drawn(count):
        return [population[place] for place in random.integers(len(population), size=count)]

    outcomes = np.zeros((draws, 1 + len(PROCEDURES), 2))
    for outcome in outcomes:
        fitting = drawn(FITTING) if redraw_fitting else fitting
        certifying = drawn(CERTIFYING)
        try:
            calibrator = calibrator_for(fitting, names, "logistic")
        except InputError:
            continue
        *parts, truth = (outcomes_of(calibrator, own) for own in (fitting, certifying, population))
        ours = our_threshold(calibrator, fitting, certifying)
        thresholds = [ours, *(mapie_threshold(*parts, p) for p in PROCEDURES)]
        for place, threshold in enumerate(thresholds):
            if threshold is not None:
                answered = truth.confidence >= threshold
                outcome[place] = answered.mean(), truth.wrong[answered].mean()
    return outcomes


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", type=int, default=2000)
    arguments.add_argument("--draws", type=int, default=200)
    arguments.add_argument("--meaning", default=Policy.meaning)
    options = arguments.parse_args()
    warnings.simplefilter("ignore")  # MAPIE warns of each draw that it cannot certify
    logging.getLogger("prudent").setLevel(logging.ERROR)
    random = np.random.default_rng(0)

    table = []
    for name, chance_wrong in WORLDS.items() if options.sets else ():
        coverage, risk = simulate(chance_wrong, options.sets, random).T
        table.append(
            [
                name,
                f"{(coverage > 0).mean():.1%}",
                f"{coverage.mean():.2f}",
                f"{(risk > RISK).mean():.1%}",
            ]
        )
        require((risk > RISK).mean() <= DELTA + 3 * (DELTA / options.sets) ** 0.5, name)
    print_table(["World", "Certified", "Mean coverage", "True risk over the target"], table)

    random = np.random.default_rng(1)
    sets = {
        name: observed(stored(options.data, name, 10), ["cheap"], meaning=options.meaning)
        for name in TRIVIA
    }
    for redraw, title in (
        (True, "Both parts resampled"),
        (False, "Prudent's split, held-out rows resampled"),
    ):
        table, coverages = [], []
        for name, (observer, _, rows, _) in sets.items():
            found = beside_mapie(
                rows, observer.quantifiers, options.draws, random, redraw_fitting=redraw
            )
            coverage, risk = found[..., 0], found[:, 0, 1]
            cells = [f"{(c > 0).mean():.0%}, {c.mean():.3f}" for c in coverage.T]
            table.append([name, *cells, f"{(risk > RISK).mean():.1%}"])
            coverages.append(coverage.mean(0))
        table.append(["**mean coverage**", *(f"{c:.3f}" for c in np.mean(coverages, 0)), ""])
        print_table([title, "Prudent", *PROCEDURES, "Ours over the target"], table)


if __name__ == "__main__":
    main()
