import numpy as np
import pytest
from scipy.stats import binom, binomtest

from prudent.guarantees import thresholds
from prudent.guarantees.forecast import Forecast, answers_needed
from prudent.study.counting import Outcomes


def try_target(forecast, certifying, risk, delta):
    weights = forecast.plan(len(certifying.wrong), risk, delta).weights
    p = thresholds.p_values(*thresholds.tally(*certifying, forecast.thresholds), risk)
    place = thresholds.widest_certified(p, weights, delta)
    return None if place < 0 else forecast.thresholds[place]


def part(random, size, chance_wrong):
    confidence = random.random(size)
    return Outcomes(confidence, random.random(size) < chance_wrong(confidence))


def test_the_worked_example():
    p = thresholds.p_values(np.array([10, 60, 100, 150]), np.array([0, 1, 4, 20]), 0.1)
    assert p == pytest.approx([0.348678, 0.013777, 0.023711, 0.927912], abs=1e-5)
    assert thresholds.widest_certified(p, np.full(4, 0.25), 0.1) == 2
    assert thresholds.widest_certified(p, np.eye(4)[0], 0.1) == -1


def test_a_level_is_handed_on_only_by_a_pass():
    weights = np.array([0.5, 0.5, 0])
    assert thresholds.widest_certified(np.array([0.01, 0.09, 0.09]), weights, 0.1) == 2
    assert thresholds.widest_certified(np.array([0.06, 0.09, 0.0]), weights, 0.1) == -1


def test_answering_nothing_certifies_nothing():
    assert thresholds.p_values(np.array([0]), np.array([0]), 0.5) == [1]


@pytest.mark.parametrize(("level", "due"), [(0.1, 22), (0.05, 59)])
def test_the_fewest_answers(level, due):
    assert thresholds.fewest_answers(level, level) == due


def test_the_grid_keeps_ties_whole():
    confidence = np.array([0.2] * 5 + [0.5] * 5 + [0.9] * 10)
    grid = thresholds.grid_for(confidence)
    assert grid == pytest.approx([0.7, 0.35, 0])
    answered, errors = thresholds.tally(np.r_[confidence, np.nan], np.arange(21) % 2 == 0, grid)
    assert (answered.tolist(), errors.tolist()) == ([10, 15, 20], [5, 7, 10])


@pytest.mark.parametrize(("errors", "answered"), [(0, 20), (7, 50), (9, 9)])
def test_bounds_equal_scipys(errors, answered):
    due = binomtest(errors, answered).proportion_ci(0.8)
    assert thresholds.risk_bounds(errors, answered, 0.1) == pytest.approx(tuple(due))


def test_a_target_just_out_of_reach_is_certified_no_more_often_than_delta():
    """The fitting rows are made to look good, so only the test itself stands in the way."""
    random = np.random.default_rng(0)
    forecast = Forecast(*part(random, 200, lambda c: 1 - c))
    passes = sum(
        try_target(forecast, part(random, 300, lambda c: 0.201), 0.2, 0.1) is not None
        for _ in range(300)
    )
    assert 0 < passes <= binom.ppf(0.99, 300, 0.1)


def test_a_target_in_reach_is_certified_as_often_as_forecast():
    random = np.random.default_rng(0)
    forecast = Forecast(*part(random, 3000, lambda c: 1 - c))
    found = [try_target(forecast, part(random, 80, lambda c: 1 - c), 0.2, 0.1) for _ in range(150)]
    passed = np.array([threshold for threshold in found if threshold is not None])
    assert len(passed) / 150 == pytest.approx(forecast.plan(80, 0.2, 0.1).chance, abs=0.12)
    assert np.sum((1 - passed) / 2 > 0.2) <= binom.ppf(
        0.99, 150, 0.1
    )  # the true risk of a threshold here
    size = forecast.questions_needed(0.2, 0.1)
    found = [try_target(forecast, part(random, size, lambda c: 1 - c), 0.2, 0.1) for _ in range(50)]
    assert 35 <= 50 - found.count(None) < 50


def test_no_number_of_labels_certifies_what_is_untrue():
    confidence = np.full(400, 0.6)
    assert Forecast(confidence, np.arange(400) % 5 < 2).questions_needed(0.2, 0.1) is None


def test_the_planned_number_of_labels_has_the_promised_power():
    answers = answers_needed(0.2, 0.1, true_risk=0.1)
    errors = np.random.default_rng(0).binomial(answers, 0.1, 20_000)
    assert np.mean(binom.cdf(errors, answers, 0.2) <= 0.1) == pytest.approx(0.83, abs=0.04)
