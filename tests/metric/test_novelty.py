import numpy as np
import pytest

import prudent
from prudent import Segment
from prudent.metric.intervals import UsualSources, _Cloud

RANDOM = np.random.default_rng(0)
MIXING = RANDOM.normal(size=(6, 24))


def world(count, shift=0.0):
    """Vectors near a plane far from zero, as an encoder's are. Noise falls with length."""
    lengths = RANDOM.integers(20, 200, count)
    noise = RANDOM.normal(shift, size=(count, 24)) * 12 / np.sqrt(lengths)[:, None]
    rows = [Segment(f"{n:05}" + "x" * length, "y", lp="en-de") for n, length in enumerate(lengths)]
    return rows, 20 * (-1) ** np.arange(24) + RANDOM.normal(size=(count, 6)) @ MIXING + noise


def test_the_distance_is_mahalanobis_with_shrinkage():
    _, vectors = world(300)
    units = (vectors - vectors.mean(0)) / vectors.std(0)
    inverse = np.linalg.inv(np.cov(units.T, bias=True) + 0.5 * np.eye(24))
    due = np.log(0.5 * ((units @ inverse) * units).sum(1))
    assert _Cloud.around(vectors).log_distances(vectors) == pytest.approx(due)


def test_like_rows_are_uniform_at_any_length_and_moved_ones_are_far():
    usual = UsualSources.from_arrays(UsualSources.fit(*world(600)).arrays())
    rows, vectors = world(2000)
    shares, is_far = usual.novelty(rows, vectors)
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)
    assert abs(np.corrcoef(shares, [len(row.src) for row in rows])[0, 1]) < 0.1
    assert is_far.mean() < 0.005
    assert usual.novelty(*world(200, shift=3))[1].mean() > 0.9


@pytest.mark.real_model
def test_the_built_in_metric_tells_chat_from_the_encyclopedia_it_was_calibrated_on(caplog):
    metric = prudent.load_metric()
    [usual] = metric.score(
        [
            (
                "The town was granted a charter in 1254, and its walls were rebuilt after the war.",
                "Die Stadt erhielt 1254 eine Urkunde; die Mauern wurden nach dem Krieg erneuert.",
            )
        ],
        lp="en-de",
    )
    assert usual.guaranteed
    assert usual.novelty < 0.7
    assert "unlike" not in caplog.text
    chat = [
        (f"lol omg ur gonna luv it, thx bro!! c u @ {n}", f"Danke, bis um {n}") for n in range(30)
    ]
    found = metric.score(chat, lp="en-de")
    assert min(row.novelty for row in found) > 0.99
    assert not any(row.guaranteed for row in found)
    assert caplog.text.count("unlike those that the metric was calibrated on") == 1
