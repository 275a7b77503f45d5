import numpy as np
import pytest
import torch
from scipy import stats

from prudent import InputError, Segment, UnreachableError
from prudent.core.measures import pearson
from prudent.metric import fitting, model
from prudent.metric.head import sparsemax
from prudent.metric.intervals import ErrorBars, Errors, conformal_factor, ece, fit_variance, nll
from prudent.metric.predicting import _moments
from prudent.metric.scoring import cap_share, capped
from prudent.metric.shapes import Output

HUMAN, SAID, SIGMA = np.array([[0, 1, 2, 3], [0.1, 0.7, 2.6, 2], [0.2, 0.5, 0.4, 0.9]])
ERRORS = HUMAN - SAID


def near(value):
    return pytest.approx(value, abs=1e-5)


def test_the_losses_of_the_worked_example():
    half, log_variance = torch.tensor(0.5), torch.tensor(0.25).log()
    assert fitting.heteroscedastic(half, log_variance) == near(-0.193147)
    assert fitting.kl(half, log_variance, torch.tensor(0.09)) == near(0.690826)
    assert fitting.kl(half, log_variance, torch.tensor(0.0)).isfinite()
    found = [fitting.direct(kind, -half, torch.tensor(0.16).log()) for kind in ("abs", "sq", "hts")]
    assert found == near([0.01, 0.0081, -0.135041])
    assert sparsemax(torch.tensor([1, 0.5, -1])).tolist() == near([0.75, 0.25, 0])


def test_passes_combine_by_the_law_of_total_variance():
    draws = [(0.4, 0.3), (0.5, 0.4), (0.9, 0.5)]
    outputs = (Output(torch.tensor([mu]), torch.tensor([sigma**2]).log()) for mu, sigma in draws)
    assert np.concatenate(_moments(outputs, np.asarray)[:3]) == near([0.6, 0.046667, 0.166667])


def test_the_measures_of_the_worked_example():
    assert [pearson(HUMAN, SAID)[0], pearson(abs(ERRORS), SIGMA)[0]] == near([0.852910, 0.896388])
    assert (nll(ERRORS, SIGMA), ece(ERRORS, SIGMA)) == near((0.599700, 0.126212))
    assert fit_variance((ERRORS, SIGMA), (ERRORS, SIGMA), "scale") == near((0, 1.011752))
    fixed = np.full(4, fit_variance((ERRORS, np.ones(4)), (ERRORS, np.ones(4)), "ece")[0])
    assert (fixed[0] ** 2, nll(ERRORS, fixed), ece(ERRORS, fixed)) == near(
        (0.365, 0.91501, 0.06601)
    )
    assert np.isnan(pearson(abs(ERRORS), fixed)[0])
    assert np.isfinite([nll(ERRORS, 0 * SIGMA), ece(ERRORS, 0 * SIGMA)]).all()


def test_weighted_correlation_is_that_of_the_repeated_rows():
    counts = np.array([2, 1, 0, 3])
    expected = stats.pearsonr(HUMAN.repeat(counts), SAID.repeat(counts))[0]
    assert pearson(HUMAN, SAID, counts[None].astype(float))[0] == near(expected)


def test_conformal_ranks_are_exact_and_never_the_maximum_by_default():
    assert [conformal_factor(ERRORS / SIGMA, c) for c in (0.6, 0.8)] == near([1.111111, 1.5])
    assert conformal_factor(np.arange(1.0, 10), 0.3) == 3
    with pytest.raises(UnreachableError, match="at least 9 calibration rows, and there are 5"):
        conformal_factor(np.ones(5), 0.9)


def test_intervals_keep_their_promise_in_each_pair_under_heavy_tails():
    random, held = np.random.default_rng(0), []

    def drawn(count):
        spreads, pairs = random.uniform(0.2, 2, 2 * count), ["aa-bb", "cc-dd"] * count
        noise = random.standard_t(3, 2 * count) * np.tile([1, 5], count)
        return Errors(spreads * noise, spreads, 0 * spreads, pairs)

    for _ in range(300):
        bars, new = ErrorBars.fit(drawn(10), drawn(19), "scale"), drawn(30).by_pair()
        for lp in ("aa-bb", "cc-dd"):
            sigmas = bars.sigma(new[lp].spreads, new[lp].means, lp)
            held.append(np.mean(abs(new[lp][0]) <= conformal_factor(bars.ratios[lp], 0.9) * sigmas))
    assert np.reshape(held, (-1, 2)).mean(0) == pytest.approx([0.9, 0.9], abs=0.015)


def test_the_curve_finds_errors_that_peak_mid_scale_though_the_spread_only_falls():
    random = np.random.default_rng(0)

    def drawn():
        means = random.uniform(-2, 2, 3000)
        due = 0.2 + 0.6 * np.exp(-(means**2))
        return Errors(random.normal(0, due), 1 - means / 5, means, [None] * 3000), due

    (first, _), (second, _), (new, due) = drawn(), drawn(), drawn()
    curved, plain = (
        ErrorBars.fit(first, second, how).sigma(new.spreads, new.means, "*")
        for how in ("curve", "ece")
    )
    assert np.mean(abs(curved / due - 1)) < 0.1 < 0.3 < np.mean(abs(plain / due - 1))


def test_another_pair_borrows_intervals_that_would_hold_for_the_hardest_one():
    random, noise = np.random.default_rng(0), {"aa-bb": 1, "cc-dd": 1, "ee-ff": 3}

    def drawn():
        errors = random.normal(0, np.tile([*noise.values()], 2000))
        return Errors(errors, np.ones(6000), np.zeros(6000), [*noise] * 2000)

    bars = ErrorBars.fit(drawn(), drawn(), "curve")
    group, why = bars.group_for("gg-hh", 0.9, per_pair=True)
    assert why.endswith("aa-bb, cc-dd, ee-ff, and gg-hh is not among them")
    sigma = bars.sigma(1, 0, group)
    assert sigma == pytest.approx(3, rel=0.05)
    assert sigma * conformal_factor(bars.ratios[group], 0.9) == pytest.approx(1.645 * 3, rel=0.05)
    assert bars.chance_below(group, 0) == 0.5


def test_variance_calibration_finds_the_noise_that_a_spread_leaves_out():
    random = np.random.default_rng(0)
    spreads = random.uniform(0.01, 0.2, 20_000)
    rows = (random.normal(0, np.hypot(0.5, 5 * spreads)), spreads)
    assert fit_variance(rows, rows, "ece") == pytest.approx((0.5, 5), rel=0.08)


def test_parts_share_no_source_or_document_whatever_the_order():
    rows = [Segment(f"s{n // 3}", f"t{n}", doc=f"d{n // 12}") for n in range(600)]
    rows.append(Segment("S0", "again", doc="d49"))
    shares = {model.FITTING: 6, model.ERRORS: 2, model.CALIBRATION: 1, model.TEST: 1}
    found = model.divide(rows, shares)
    assert found == model.divide(rows[::-1], shares)
    assert sum(map(len, found.values())) == len(rows)
    assert 120 <= len(found[model.ERRORS]) < 150
    for key in (lambda row: row.doc, lambda row: row.src.lower()):
        assert sum(len({*map(key, own)}) for own in found.values()) == len({*map(key, rows)})
    with pytest.raises(InputError, match="9 for calibration"):
        model.divide(rows[:12], shares)


@pytest.mark.parametrize(("borne_out", "share"), [(0.6, 0.6), (2, 1), (-1, 0.25)])
def test_a_cap_is_as_deep_as_peoples_scores_bear_out(borne_out, share):
    said, scale = np.linspace(-1, 2, 12), (0, 1)
    human = [score + borne_out * (capped(score, scale) - score) for score in said]
    assert cap_share(said, human, scale) == pytest.approx(share)
    assert cap_share(said[:9], human[:9], scale) == 1
