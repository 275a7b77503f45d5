from pathlib import Path

import pytest

import prudent


def test_a_stored_metric_of_version_3_keeps_its_scores_intervals_and_novelty():
    metric = prudent.load_metric(Path(__file__).with_name("stored") / "metric-3")
    found = metric.score([("a b c d", "d c b a"), ("e f g h", "bad bad bad bad")], lp="xx-yy")
    figures = [figure for row in found for figure in (row.score, row.low, row.novelty)]
    assert figures == pytest.approx([-2.5677, -4.3695, 0.295, -3.4617, -5.2633, 0.995], abs=0.01)
