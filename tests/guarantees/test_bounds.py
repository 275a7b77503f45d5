"""The bounds beyond the plain one, against exact arithmetic and simulation."""

import numpy as np
import pytest
from scipy.stats import beta, binom

from prudent.guarantees import assisted, forecast, sets
from prudent.guarantees.calibration import Calibration, Drift, levels_of
from prudent.guarantees.calibrator import Calibrator
from prudent.guarantees.ledger import Track, anytime_bounds, anytime_p_values


def chance_of_ever_passing(true_risk, first, last, risk=0.1, delta=0.1):
    """Exactly, with a look after every answer: the paths that have not passed are carried on."""
    alive = binom.pmf(np.arange(first + 1), first, true_risk)
    for answered in range(first, last + 1):
        alive = alive * (anytime_p_values(answered, np.arange(answered + 1), risk, first) > delta)
        alive = np.convolve(alive, [1 - true_risk, true_risk])
    return 1 - alive.sum()


@pytest.mark.parametrize("first", [0, 60])
def test_looking_after_every_label_stays_within_delta(first):
    assert 0.03 < chance_of_ever_passing(0.1, first, 400) <= 0.1
    assert chance_of_ever_passing(0.04, first, 400) > 0.95


def test_the_first_look_costs_less_than_villes_bound():
    exact, first, ville = (
        binom.cdf(10, 200, 0.1),
        anytime_p_values(200, 10, 0.1, 200),
        anytime_p_values(200, 10, 0.1),
    )
    assert exact < first < ville


def test_anytime_bounds_are_wider_than_clopper_and_pearsons_and_close_in():
    low, high = anytime_bounds(30, 200, 0.1)
    assert 0.08 < low < beta.ppf(0.1, 30, 171) < beta.ppf(0.9, 31, 170) < high < 0.24
    assert anytime_bounds(0, 1, 0.1)[0] == 0
    assert anytime_bounds(1, 1, 0.1)[1] == 1


def test_a_threshold_that_passed_is_withdrawn_when_later_labels_refute_it():
    def rows(count, wrong):
        return {"question": (np.ones(count), np.arange(count) < wrong)}

    passed = Track([0.0], [1.0]).after(rows(100, 1), 0.1)
    assert passed.place(0.1, 0.1) == 0
    assert passed.after(rows(100, 15), 0.1).place(0.1, 0.1) == 0
    assert passed.after(rows(100, 30), 0.1).place(0.1, 0.1) == -1


def judged(random, size, risk, misses, alarms):
    wrong, slip = random.random(size) < risk, random.random(size)
    said = np.where(wrong, slip > misses, slip < alarms)
    return assisted.JudgedRows(np.ones(size), wrong, said, np.arange(size) < size / 6)


def passes(true_risk, misses, alarms, sets=100):
    """The fitting rows always show a judge that is nearly perfect."""
    random = np.random.default_rng(0)
    fitting, always = judged(random, 3000, 0.15, 0.03, 0.01), np.zeros(1)
    drawn = (judged(random, 720, true_risk, misses, alarms) for _ in range(sets))
    return sum(assisted.assisted_p_values(always, fitting, d, 0.2, 0.1)[0] <= 0.1 for d in drawn)


def test_a_good_judge_saves_labels_and_one_that_is_blind_certifies_nothing_false():
    alone = binom.cdf(binom.ppf(0.1, 120, 0.2) - 1, 120, 0.15)
    assert passes(0.15, 0.03, 0.01) > 100 * alone + 20
    assert passes(0.201, 0.5, 0) <= binom.ppf(0.99, 100, 0.1)


def test_a_useless_judge_is_not_used():
    random = np.random.default_rng(0)
    fitting, rows = (judged(random, 1200, 0.15, 0.5, 0.5) for _ in range(2))
    [p] = assisted.assisted_p_values(np.zeros(1), fitting, rows, 0.2, 0.1)
    assert p == pytest.approx(binom.cdf(rows.wrong[:200].sum(), 200, 0.2))


@pytest.mark.parametrize("count", [22, 100, 1000])
def test_a_sets_bar_is_the_least_that_covers_but_for_delta(count):
    """The k-th smallest of n uniform scores covers a share that is Beta(k, n + 1 - k)."""
    rank = int(sets.bar_for([n / 10_000 for n in range(1, count + 1)], 0.9, 0.1) * 10_000 + 0.5)
    assert beta.cdf(0.9, rank, count + 1 - rank) <= 0.1 < beta.cdf(0.9, rank - 1, count + 2 - rank)


def test_too_few_rows_bound_no_set():
    assert sets.fewest_rows(0.9, 0.1) == 22
    assert sets.bar_for([0.0] * 21, 0.9, 0.1) == sets.EVERY_CLASS
    assert sets.bar_for([n / 100 for n in range(1, 100)], 0.9, 0.9) == 0.9  # ceil(100 * 0.9)


def test_a_cascade_keeps_what_the_first_stage_is_good_at():
    random = np.random.default_rng(0)

    def stages(size):
        confidence = np.array([random.choice([0.98, 0.4], size), random.choice([0.97, 0.3], size)])
        return forecast.StageOutcomes(confidence, random.random((2, size)) > confidence)

    path = forecast.ThresholdPath.planned(stages(300), 500, 0.1, 0.1)
    first, second = path.certified([stages(500)], 0.1, 0.1)
    assert 0.4 < first < 0.98
    assert 0.3 < second < 0.97
    hopeless = stages(500)._replace(wrong=random.random((2, 500)) < 0.2)
    assert path.certified([stages(500), hopeless], 0.1, 0.1) is None


def watching(confidences, **how):
    counts = {"questions": 1, "answered": 0, "wrong": 0, "levels": levels_of(confidences)}
    rest = {"quantifier": "", "labels": "", "seen": "", "settings": {}, "sources": ({},)}
    return Drift(
        Calibration(risk=0.1, delta=0.1, calibrator=Calibrator({}, 0), **counts, **rest), **how
    )


def test_false_alarms_are_no_commoner_than_stated_even_with_ties_and_few_rows():
    random, sounded = np.random.default_rng(0), 0
    for _ in range(150):
        stream = random.choice([0.2, 0.9, 0.9, 0.9, np.nan], 120).tolist()
        drift = watching(stream[:20], patience=500)
        sounded += any(drift.observe(confidence, False) for confidence in stream[20:])
    assert 0 < sounded <= binom.ppf(0.99, 150, 100 / 500)


def test_old_traffic_hides_no_change_and_the_alarm_ends_with_it():
    random = np.random.default_rng(0)
    drift = watching(random.random(300))
    assert not any(drift.observe(c, False) for c in random.random(5000).tolist())
    assert sum(drift.observe(c / 2, False) for c in random.random(3000).tolist()) == 1
    assert drift.first_alarm < 5060
    assert "less sure" in drift.warning
    for confidence in random.random(1200).tolist():
        drift.observe(confidence, False)
    assert drift.warning is None
