from itertools import permutations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from prudent.core import measures, stats

ROWS = st.lists(
    st.tuples(st.sampled_from([0, 0.1, 0.3, 0.7, 1]), st.booleans()), min_size=2, max_size=40
)


def measured(confidence, wrong, weights=None):
    confidence, wrong = np.array(confidence, dtype=float), np.array(wrong, dtype=bool)
    weights = np.ones((1, len(wrong))) if weights is None else np.array([weights], dtype=float)
    found = measures.ranking_measures(confidence, wrong, weights)
    found |= measures.calibration_measures(confidence, wrong, weights)
    return {name: values[0] for name, values in found.items()}


def test_the_worked_example():
    confidence, wrong = [0.9, 0.8, 0.8, 0.4, 0.1], [0, 0, 1, 0, 1]
    due = {
        "auroc": 0.75,
        "auprc": 0.75,
        "aurc": 0.246667,
        "prr": 0.567901,
        "ece": 0.28,
        "brier": 0.212,
    }
    assert measured(confidence, wrong) == pytest.approx(due, abs=1e-5)
    curve = measures.risk_curve(np.array(confidence), np.array(wrong, dtype=bool))
    assert curve == pytest.approx([0, 0.25, 1 / 3, 0.25, 0.4])


@given(ROWS)
def test_they_equal_scikit_learn_under_ties(rows):
    confidence, wrong = map(np.array, zip(*rows, strict=True))
    assume(0 < wrong.sum() < len(wrong))
    found = measured(confidence, wrong)
    assert found["auroc"] == pytest.approx(roc_auc_score(wrong, -confidence))
    assert found["auprc"] == pytest.approx(average_precision_score(wrong, -confidence))
    assert found["brier"] == pytest.approx(brier_score_loss(~wrong, confidence))


@given(ROWS.map(lambda rows: rows[:5]))
def test_aurc_is_the_mean_over_every_order_of_ties(rows):
    def area(order):
        losses = [wrong for _, wrong in sorted(order, key=lambda row: -row[0])]
        return np.mean(np.cumsum(losses) / np.arange(1, len(losses) + 1))

    due = np.mean([area(order) for order in permutations(rows)])
    assert measured(*zip(*rows, strict=True))["aurc"] == pytest.approx(due)


@given(ROWS, st.randoms())
def test_a_weight_is_a_repeated_row(rows, random):
    weights = [1, *(random.randrange(3) for _ in rows[1:])]
    repeated = [row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)]
    due = measured(*zip(*repeated, strict=True))
    assert measured(*zip(*rows, strict=True), weights) == pytest.approx(due, nan_ok=True)


def test_a_constant_score_is_chance_in_any_order():
    found = measured([0.5] * 6, [1, 1, 0, 0, 0, 0])
    assert (found["auroc"], found["prr"], found["auprc"]) == pytest.approx((0.5, 0, 1 / 3))


def test_one_class_is_undefined_and_nan_is_refused():
    assert np.isnan(
        [measured([0.1, 0.9], [0, 0])[name] for name in ("auroc", "auprc", "prr")]
    ).all()
    with pytest.raises(ValueError, match="NaN"):
        measured([np.nan, 0.9], [0, 1])


def test_bins_are_closed_on_the_right():
    assert measures.bin_of(np.array([0, 0.1, 0.11, 1 - 14 / 20, 1])).tolist() == [0, 0, 1, 2, 9]


def test_intervals_cover_the_truth_when_rows_come_in_groups():
    random, covered = np.random.default_rng(0), 0
    for trial in range(100):
        values = np.repeat(random.normal(size=60), 5)
        [weights] = stats.resamples(np.repeat(range(60), 5).tolist(), seed=trial)
        low, high = stats.interval(weights @ values / weights.sum(1))
        covered += low < 0 < high
    assert 88 <= covered < 100


def test_the_split_is_two_to_three_and_never_changes():
    parts = [stats.is_for_fitting(stats.digest(str(number))) for number in range(5000)]
    assert np.mean(parts) == pytest.approx(0.4, abs=0.02)
    # Another split would let `calibrate` certify on rows that an older `evaluate` has shown.
    assert "".join("f" if part else "c" for part in parts[:24]) == "cfffcffcffcfcfcfcfcccffc"
