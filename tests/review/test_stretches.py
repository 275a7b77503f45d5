"""Stretches with no counterpart, and a whole review, by the built-in metric."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import prudent
from prudent.review.coverage import unmatched_runs

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_run_is_the_one_that_brute_force_finds():
    random, found = np.random.default_rng(0), 0
    for _ in range(50):
        best = np.append(random.uniform(0.3, 0.9, 11), 0.95)
        runs = {(a, b): (0.65 - best[a:b]).sum() for a, b in combinations(range(13), 2)}
        due = max(runs, key=runs.get) if max(runs.values()) > 0.45 else (0, 0)
        assert unmatched_runs(np.tile(best[:, None], 5)) == [*due, 0, 0]
        found += due != (0, 0)
    assert 10 < found < 45


@pytest.fixture(scope="module")
def metric():
    return prudent.load_metric()


@pytest.mark.real_model
def test_a_lost_phrase_is_marked_though_the_length_is_plausible(metric):
    source = (
        "The <b>museum</b> opens on Monday despite the heavy snow and stays open until late in the "
        "evening."
    )
    whole = (
        "Das <b>Museum</b> öffnet am Montag trotz des starken Schneefalls und bleibt bis in den "
        "späten Abend hinein geöffnet."
    )
    rows = [(source, whole), (source, whole.replace(" trotz des starken Schneefalls", ""))]
    assert prudent.check_translations(rows, lp="en-de") == [[], []]
    sound, lacking = metric.score(rows, lp="en-de")
    [finding] = lacking.findings
    assert (sound.findings, finding.flag) == ((), "omission")
    assert finding.text == "despite the heavy snow"
    assert finding.text == source[slice(*finding.span)]


@pytest.mark.real_model
def test_the_example_delivery_sends_its_faulty_rows_to_review(metric):
    rows = prudent.read_segments(EXAMPLES / "delivery.xlf")
    review = prudent.review_translations(rows, metric, below=-0.5, glossary=EXAMPLES / "terms.csv")
    read = {rows[place].id for place in review.to_read}
    assert read == {"greeting", "returns", "undo", "cart", "delivery"}
