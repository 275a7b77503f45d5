from dataclasses import replace

import numpy as np
import pytest

import prudent
from prudent import Segment
from prudent.metric.novelty import UsualSources, _Cloud, are_novel, some_sources
from tests.support.translations import scored

RANDOM = np.random.default_rng(0)
MIXING = RANDOM.normal(size=(6, 24))


@pytest.fixture(autouse=True)
def reseeded():
    RANDOM.bit_generator.state = np.random.default_rng(1).bit_generator.state


def world(count, shift=0.0, lp="en-de"):
    """Vectors near a plane far from zero, as an encoder's are. Noise falls with length."""
    lengths = RANDOM.integers(20, 200, count)
    noise = RANDOM.normal(shift, size=(count, 24)) * 12 / np.sqrt(lengths)[:, None]
    rows = [Segment(f"{n:05}" + "x" * length, "y", lp=lp) for n, length in enumerate(lengths)]
    return rows, 20 * (-1) ** np.arange(24) + RANDOM.normal(size=(count, 6)) @ MIXING + noise


def test_the_distance_is_mahalanobis_with_shrinkage():
    _, vectors = world(300)
    units = (vectors - vectors.mean(0)) / vectors.std(0)
    inverse = np.linalg.inv(np.cov(units.T, bias=True) + 0.5 * np.eye(24))
    due = np.log(0.5 * ((units @ inverse) * units).sum(1))
    assert _Cloud.around(vectors).log_distances(vectors) == pytest.approx(due)


def test_like_rows_are_uniform_and_moved_ones_are_far():
    usual = UsualSources.from_arrays(UsualSources.fit(*world(600)).arrays())
    rows, vectors = world(2000)
    shares, is_far = usual.novelty(rows, vectors)
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.06)
    lengths = np.array([len(row.src) for row in rows])
    assert abs(np.corrcoef(shares[lengths > 115], lengths[lengths > 115])[0, 1]) < 0.1
    assert is_far.mean() == pytest.approx(0.05, abs=0.02)
    assert usual.novelty(*world(200, shift=3))[1].mean() > 0.9
    assert usual.novelty([Segment("x" * 400, "y")], vectors[[shares.argmin()]])[1].all()


def test_a_source_is_held_against_those_of_its_own_pair():
    (rows, vectors), (others, moved) = world(300), world(300, shift=3, lp="ro-en")
    usual = UsualSources.fit(rows + others, np.vstack([vectors, moved]))
    usual = UsualSources.from_arrays(usual.arrays())
    far = [usual.novelty(*world(200, shift=3, lp=lp))[1].mean() for lp in ("ro-en", "en-de")]
    assert far[0] < 0.1 < 0.9 < far[1]


@pytest.mark.parametrize("count", [3, 6, 20, 64])
def test_chance_alone_seldom_makes_a_file_novel(count):
    assert np.mean([*map(are_novel, RANDOM.uniform(size=(2000, count)))]) < 0.017
    assert are_novel(np.full(count, 0.9))


def test_the_sources_that_are_surveyed_do_not_depend_on_the_order():
    rows = world(40)[0] * 2 + world(3, lp="ro-en")[0]
    assert some_sources(rows, 10) == some_sources(rows[::-1], 10)
    assert len({(row.src, row.lp) for row in some_sources(rows, 10)}) == 13


def test_no_row_of_an_unlike_file_is_guaranteed_wherever_it_stands(trained, monkeypatch, caplog):
    monkeypatch.setattr("prudent.metric.model._ROWS_AT_A_TIME", 4)
    metric, like = prudent.load_metric(trained), scored(40, seed=9)
    first = next(row for row, s in zip(like, metric.score(like), strict=True) if s.guaranteed)
    assert "unlike" not in caplog.text
    odd = [replace(row, src="bad " * (3 + n % 9) + str(n)) for n, row in enumerate(like)]
    assert not any(found.guaranteed for found in metric.score([first, *odd]))
    assert caplog.text.count("these xx-yy sources are unlike") == 1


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
    assert usual.novelty < 0.85
    assert "unlike" not in caplog.text
    chat = [
        (f"lol omg ur gonna luv it, thx bro!! c u @ {n}", f"Danke, bis um {n}") for n in range(30)
    ]
    found = metric.score(chat, lp="en-de")
    assert min(row.novelty for row in found) > 0.99
    assert not any(row.guaranteed for row in found)
    assert caplog.text.count("unlike those that the metric was calibrated on") == 1
