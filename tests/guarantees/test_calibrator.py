import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from prudent.guarantees.calibrator import fit_calibrator
from prudent.quantifiers.registry import sign_of


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    share, entropy = random.integers(11, size=400) / 10, random.exponential(size=400)
    right = random.random(400) < 1 / (1 + np.exp(entropy - 3 * share))
    return {"agreement": share, "semantic-entropy": entropy}, right


def chances(calibrator, scores):
    rows = zip(*scores.values(), strict=True)
    return [calibrator.chance(dict(zip(scores, row, strict=True))) for row in rows]


def test_logistic_equals_scikit_learn(data):
    scores, right = data
    inputs = StandardScaler().fit_transform(np.arcsinh(np.c_[*scores.values()]))
    due = LogisticRegression(tol=1e-10).fit(inputs, right).predict_proba(inputs)[:, 1]
    assert chances(fit_calibrator(scores, right, sign_of), scores) == pytest.approx(due, abs=1e-5)


def test_isotonic_equals_scikit_learn_between_and_beyond_the_data(data):
    (_, entropy), right = data[0].values(), data[1]
    fitted = fit_calibrator({"semantic-entropy": entropy}, right, sign_of, "isotonic")
    new = np.linspace(0, 12, 300)
    peer = IsotonicRegression(out_of_bounds="clip").fit(-np.arcsinh(entropy), right)
    assert chances(fitted, {"semantic-entropy": new}) == pytest.approx(
        peer.predict(-np.arcsinh(new))
    )


def test_a_score_never_counts_against_its_direction_and_is_then_not_needed(data):
    scores, right = data
    backwards = {"p-true": scores["semantic-entropy"], "self-consistency": np.full(400, 0.3)}
    assert list(
        fit_calibrator({"agreement": scores["agreement"]} | backwards, right, sign_of).weights
    ) == ["agreement"]


def test_an_undefined_score_has_no_chance(data):
    assert fit_calibrator(*data, sign_of).chance({"agreement": 1, "semantic-entropy": None}) is None
